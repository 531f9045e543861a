//! How an intent becomes edits of an Ingress, or of the pods whose probe is to be copied.

use serde_json::json;

use super::backend::ApplicationGatewayBackend;
use super::{ApplicationGateway, HOST, INTERVAL, PATH, PORT, PROTOCOL, STATUSES, TIMEOUT};
use crate::clouds::common;
use crate::clouds::common::status_list;
use crate::k8s::BackendRef;
use crate::lb::fixes::Fix;
use crate::lb::{Controller, PodProbe, Target};
use crate::model::check::{CheckFields, PortChoice};
use crate::model::protocol::Protocol;
use crate::yaml::Change;

impl ApplicationGatewayBackend<'_> {
    pub fn annotate(&self, change: &CheckFields) -> Fix {
        if let Some(fix) = self.split_if_shared() {
            return fix;
        }
        let start = if self.is_default_backend { self.make_it_a_rule() } else { Fix::default() };
        let mut settings = settings(change, self.prediction.target.serving_port());
        // One key sets the protocol of users' requests too, so the probe can only follow those.
        let traffic = self.prediction.traffic_protocol;
        if change.protocol.is_some_and(|protocol| protocol.is_tls() == traffic.is_tls()) {
            settings.push((PROTOCOL, scheme(traffic).to_owned()));
        }
        settings
            .into_iter()
            .fold(start, |fix, (key, value)| fix.and(self.annotations.set(key, value)))
    }

    /// What to do instead, if an annotation would change the probes of other Services or ports too.
    pub fn split_if_shared(&self) -> Option<Fix> {
        let Target { service, port, .. } = self.prediction.target;
        let is_other = |other: &BackendRef| {
            let meant = ApplicationGateway.port_meant(service, &other.port);
            other.service != service.object.name
                || meant.is_some_and(|meant| meant.index != port.index)
        };
        self.ingress.backends.iter().any(is_other).then(|| common::split("Ingress"))
    }

    /// `None` for a running pod, which cannot be edited.
    pub fn declare_port(&self, probe: PodProbe<'_>) -> Option<Fix> {
        let port = self.prediction.target.serving_port()?;
        if !probe.pod.is_editable() || probe.container.is_native_sidecar {
            return None;
        }
        let index = probe.container.index.to_string();
        let ports = [probe.pod.template_path, &["spec", "containers", &index, "ports"]].concat();
        let change = Change::include(&ports, json!({"containerPort": port}));
        Some(
            Fix::saying(format!("List port {port} in that container, and the probe is copied."))
                .edit(&probe.pod.object, change),
        )
    }

    /// Beside other rules, only the user knows which hosts the default backend should serve.
    pub fn make_it_a_rule(&self) -> Fix {
        let object = &self.ingress.object;
        let spec = &object.tree["spec"];
        let fix = Fix::saying("Make the default backend a rule for the path /.");
        if !spec["rules"].items().is_empty() || spec["defaultBackend"].is_null() {
            return fix;
        }
        let path =
            json!({"path": "/", "pathType": "Prefix", "backend": spec["defaultBackend"].to_json()});
        fix.edit(object, Change::set(&["spec", "rules"], json!([{"http": {"paths": [path]}}])))
            .edit(object, Change::remove(&["spec", "defaultBackend"]))
    }
}

/// The value of `backend-protocol`.
pub fn scheme(protocol: Protocol) -> &'static str {
    if protocol.is_tls() { "https" } else { "http" }
}

pub fn settings(change: &CheckFields, serving_port: Option<u16>) -> Vec<(&'static str, String)> {
    let mut settings =
        Vec::from_iter(change.path.as_ref().map(|path| (PATH, path.as_str().to_owned())));
    settings.extend(change.host.clone().map(|host| (HOST, host)));
    let port = change.port.and_then(|port| match port {
        PortChoice::Serving => serving_port,
        PortChoice::Fixed(port) => Some(port),
    });
    settings.extend(port.map(|port| (PORT, port.to_string())));
    settings.extend(
        change.accepted_statuses.as_ref().map(|statuses| (STATUSES, status_list(statuses))),
    );
    if let Some(timing) = change.timing() {
        settings.push((INTERVAL, timing.interval_seconds.to_string()));
        settings.push((TIMEOUT, timing.timeout_seconds.to_string()));
    }
    settings
}
