//! How a change of the check becomes edits of a TargetGroupConfiguration.

use serde_json::{Value as Json, json};

use super::backend::{GatewayBackend, INTERVAL, PATH, PORT, PROTOCOL, TIMEOUT};
use super::configuration::{CHECK, Layer, OF_TARGET_GROUP};
use crate::clouds::aws::keys::TRAFFIC_PORT;
use crate::clouds::aws::ports;
use crate::clouds::common::{probed_protocol, status_list};
use crate::findings::invalid_health_check;
use crate::k8s::Object;
use crate::lb::fixes::{free_name, new_object};
use crate::lb::{BackendModel, Finding, Fix, Spot};
use crate::model::check::{CheckFields, PortChoice};
use crate::model::protocol::Protocol;
use crate::model::stages::Severity;
use crate::yaml::Change;

impl GatewayBackend<'_> {
    pub(super) fn set_in_configuration(&self, change: &CheckFields) -> Fix {
        if self.siblings.would_suffer_from(change) {
            return split_service();
        }
        let set = |key, value: Json| self.set(CHECK, &[key], value);
        let (target, mode) = (self.prediction.target, self.prediction.mode);
        let mut fixes = Vec::from_iter(change.port.map(|port| match port {
            PortChoice::Serving => set(PORT, TRAFFIC_PORT.into()),
            PortChoice::Fixed(port) => match ports::value_for(target, mode, port) {
                Some(value) => set(PORT, value.into()),
                None => self.use_pod_targets().and(set(PORT, port.to_string().into())),
            },
        }));
        fixes.extend(change.path.as_ref().map(|path| set(PATH, path.as_str().into())));
        // The HTTP version, and with it gRPC, is a setting of the whole target group.
        fixes.extend(change.protocol.and_then(|protocol| match protocol {
            Protocol::Grpc => None,
            Protocol::Http2 => Some(set(PROTOCOL, Protocol::Https.name().into())),
            protocol => Some(set(PROTOCOL, protocol.name().into())),
        }));
        let codes = change.accepted_statuses.as_ref().map(status_list);
        fixes.extend(codes.map(|codes| self.set(CHECK, &["matcher", "httpCode"], codes)));
        if let Some(timing) = change.timing().map(|timing| self.limits.fit(timing)) {
            fixes.push(set(INTERVAL, timing.interval_seconds.into()));
            fixes.push(set(TIMEOUT, timing.timeout_seconds.into()));
        }
        fixes.into_iter().fold(Fix::default(), Fix::and)
    }

    /// Sets the protocol of users' requests.
    pub(super) fn set_protocol(&self, protocol: Protocol) -> Fix {
        if self.siblings.exist {
            split_service()
        } else {
            self.set("protocol", &[], protocol.name())
        }
    }

    /// Sets something in the Service's own configuration, since a default covers other Services
    /// too. A setting is taken whole, so one that was inherited is copied first.
    pub(super) fn set(&self, setting: &str, within: &[&str], value: impl Into<Json>) -> Fix {
        let (object, fix) = match self.configuration.of_service {
            Some(object) => (object.clone(), Fix::default()),
            None => {
                let object = self.new_configuration();
                let fix = Fix::default().create(&object);
                (object, fix)
            }
        };
        let in_effect = self.configuration.layer_with(setting);
        let own = in_effect.filter(|layer| layer.object.key() == object.key());
        let layer = own.cloned().unwrap_or_else(|| Layer::default_of(&object));
        let inherited = in_effect.filter(|_| own.is_none()).map(|it| it.node()[setting].to_json());
        let copy = inherited.map(|whole| Change::set_if_absent(&layer.path(&[setting]), whole));
        let change = Change::set(&layer.path(&[&[setting], within].concat()), value);
        fix.edit_all(&object, copy.into_iter().chain([change]))
    }

    pub(super) fn path_with_tcp(&self) -> Option<Finding> {
        let layer = self.configuration.layer_with(CHECK)?;
        let check = &layer.node()[CHECK];
        if self.prediction.check.protocol != Protocol::Tcp || check[PATH].is_null() {
            return None;
        }
        let message = format!("the check only opens a TCP connection, so `{PATH}` has no effect");
        let protocol = probed_protocol(&self.prediction).name();
        let fix = Fix::saying("A path needs a check over HTTP or HTTPS.");
        let finding =
            invalid_health_check::RULE.finding(Spot::new(layer.object, check[PATH].line), message);
        Some(if check[PROTOCOL].is_null() && !self.siblings.do_probes_differ {
            finding.severity(Severity::Warning).fix(fix.and(self.set(CHECK, &[PROTOCOL], protocol)))
        } else {
            finding.severity(Severity::Info).fix(fix)
        })
    }

    fn new_configuration(&self) -> Object {
        let target = self.prediction.target;
        let service = &target.service.object;
        let is_taken = |name: &str| {
            target.store.object(&OF_TARGET_GROUP, &service.name.sibling(name)).is_some()
        };
        let spec = json!({"targetReference": {"name": service.name.name}});
        let name = free_name(&service.name.name, is_taken);
        new_object(OF_TARGET_GROUP.api_version, OF_TARGET_GROUP.kind, &name, service, spec)
    }
}

fn split_service() -> Fix {
    Fix::saying(
        "Its settings hold for every port of a Service, and another port needs different ones. So \
         first give this port a Service of its own, and name that in the route.",
    )
}
