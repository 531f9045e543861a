//! How an intent becomes edits of an Ingress, or of the pods whose probe is to be copied.

use serde_json::json;

use super::backend::ApplicationGatewayBackend;
use super::{HOST, INTERVAL, PATH, PORT, PROTOCOL, TIMEOUT};
use crate::lb::azure::Advice;
use crate::lb::fixes::Remedy;
use crate::lb::{Probed, common};
use crate::model::intent::{CheckChange, PortChoice};
use crate::model::protocol::Protocol;
use crate::yaml::Change;

impl ApplicationGatewayBackend<'_> {
    pub fn annotate(&self, change: &CheckChange) -> Remedy {
        if let Some(remedy) = self.split_if_shared() {
            return remedy;
        }
        let start = if self.is_default_backend { self.make_it_a_rule() } else { Remedy::default() };
        let mut settings = settings(change, self.prediction.target.serving_port());
        // One key sets the protocol of users' requests too, so the probe can only follow those.
        let traffic = self.prediction.traffic_protocol;
        if change.protocol.is_some_and(|protocol| protocol.is_tls() == traffic.is_tls()) {
            settings.push((PROTOCOL, scheme(traffic).to_owned()));
        }
        settings
            .into_iter()
            .fold(start, |remedy, (key, value)| remedy.and(self.annotations.set(key, value)))
    }

    /// What to do instead, if an annotation would change the probes of other Services too.
    pub fn split_if_shared(&self) -> Option<Remedy> {
        let service = &self.prediction.target.service.object.name;
        let is_shared = self.ingress.backends.iter().any(|other| other.service != *service);
        is_shared.then(|| Remedy::of(common::Advice::Split { kind: "Ingress" }))
    }

    /// `None` for a running pod, which cannot be edited.
    pub fn declare_port(&self, probed: Probed<'_>) -> Option<Remedy> {
        let port = self.prediction.target.serving_port()?;
        if !probed.pod.is_editable() || probed.container.is_native_sidecar {
            return None;
        }
        let index = probed.container.index.to_string();
        let ports = [probed.pod.template_path, &["spec", "containers", &index, "ports"]].concat();
        let change = Change::include(&ports, json!({"containerPort": port}));
        Some(Remedy::of(Advice::DeclarePort(port)).edit(&probed.pod.object, change))
    }

    /// Beside other rules, only the user knows which hosts the default backend should serve.
    pub fn make_it_a_rule(&self) -> Remedy {
        let object = &self.ingress.object;
        let spec = &object.tree["spec"];
        let remedy = Remedy::of(Advice::MakeItARule);
        if !spec["rules"].items().is_empty() || spec["defaultBackend"].is_null() {
            return remedy;
        }
        let path =
            json!({"path": "/", "pathType": "Prefix", "backend": spec["defaultBackend"].to_json()});
        remedy
            .edit(object, Change::set(&["spec", "rules"], json!([{"http": {"paths": [path]}}])))
            .edit(object, Change::remove(&["spec", "defaultBackend"]))
    }
}

/// The value of `backend-protocol`.
pub fn scheme(protocol: Protocol) -> &'static str {
    if protocol.is_tls() { "https" } else { "http" }
}

pub fn settings(change: &CheckChange, serving_port: Option<u16>) -> Vec<(&'static str, String)> {
    let mut settings =
        Vec::from_iter(change.path.as_ref().map(|path| (PATH, path.as_str().to_owned())));
    settings.extend(change.host.clone().map(|host| (HOST, host)));
    let port = change.port.and_then(|port| match port {
        PortChoice::Serving => serving_port,
        PortChoice::Fixed(port) => Some(port),
    });
    settings.extend(port.map(|port| (PORT, port.to_string())));
    if let Some(timing) = change.timing {
        settings.push((INTERVAL, timing.interval_seconds.to_string()));
        settings.push((TIMEOUT, timing.timeout_seconds.to_string()));
    }
    settings
}
