//! How an intent becomes edits of a BackendConfig and of its Service.

use serde_json::{Value as Json, json};

use super::BACKEND_CONFIGS;
use super::annotations::{APP_PROTOCOLS, BACKEND_CONFIG, Family, NEG};
use super::backend::{Config, IngressBackend};
use crate::k8s::Object;
use crate::lb::fixes::{Fix, Placeholders, free_name, new_object};
use crate::lb::{Step, TargetMode};
use crate::model::check::{CheckFields, PATH_PLACEHOLDER, PortChoice};
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;
use crate::yaml::edit::keys;
use crate::yaml::{Change, Node};

impl IngressBackend<'_> {
    pub(super) fn set_in_backend_config(&self, change: &CheckFields) -> Fix {
        let mut change = change.clone();
        let mut fix = Fix::default();
        if let Some(PortChoice::Fixed(pod_port)) = change.port {
            let (checked_port, to_reach_it) = self.reach(pod_port);
            change.port = Some(PortChoice::Fixed(checked_port));
            fix = to_reach_it;
        }
        let mut changes = health_check_changes(&change);
        changes.extend(self.complete_timing());

        fix.and(self.edit_config(changes, "spec.healthCheck", change.is_only_timing()))
    }

    /// Changes `field` of this port's BackendConfig. One that is shared is copied first, unless the
    /// change `suits_all`.
    pub(super) fn edit_config(&self, changes: Vec<Change>, field: &str, suits_all: bool) -> Fix {
        match (&self.config, &self.prediction.settings) {
            (Config::Found(name), Some(shared)) if self.shares_config && !suits_all => {
                let copy = self.new_config(shared.object.tree["spec"].to_json());
                Fix::saying(format!(
                    "Other ports use the BackendConfig {}, so this one gets a copy of it.",
                    name.name
                ))
                .create_copy(&copy, &name.name)
                .edit_all(&copy, changes)
                .and(self.attach_config(&copy.name.name))
            }
            (_, Some(own)) => Fix::default().edit_all(&own.object, changes),
            // Making it anew would wipe the settings of one that exists.
            (Config::Missing(name), None) => Fix::saying(format!(
                "The BackendConfig {} was not seen: set that under its {field}.",
                name.name
            )),
            (_, None) => {
                let config = self.new_config(json!({}));
                Fix::default()
                    .create(&config)
                    .edit_all(&config, changes)
                    .and(self.attach_config(&config.name.name))
            }
        }
    }

    pub(super) fn set_app_protocol(&self, protocol: Protocol) -> Fix {
        let target = self.target();
        let port = target.port;
        let is_taken = |name: &str| target.service.ports.iter().any(|port| port.name == name);
        let is_name_new = port.name.is_empty();
        let name = if is_name_new {
            free_name(&protocol.name().to_lowercase(), is_taken)
        } else {
            port.name.clone()
        };
        let mut fix = Fix::saying(if is_name_new {
            format!(
                "Name the Service's port {name}, and give that name {protocol} in \
                app-protocols."
            )
        } else {
            format!("In app-protocols, set the port `{name}` to {protocol}.")
        });
        if is_name_new {
            fix = fix.and(target.set_port_field("name", name.as_str()));
            // The empty key stands for a port with no name, so it must follow the port.
            let configs = BACKEND_CONFIG.entries(&target.service.object).unwrap_or_default();
            let ports = configs.iter().find(|(key, _)| key.eq_ignore_ascii_case("ports"));
            if let Some((key, _)) = ports.filter(|(_, ports)| ports.get("").is_some()) {
                let follow = Change::relocate(&[key, ""], &[key, &name]);
                fix = fix.and(self.edit_annotation(&BACKEND_CONFIG, vec![follow]));
            }
        }

        let mut changes = Vec::new();
        if target.service.ports.len() == 1 {
            changes.push(Change::set(&[], json!({})));
        }
        // These keys were meant for this port, and name none.
        for key in [String::new(), port.number.to_string(), port.target.to_string()] {
            if key != name && (key.is_empty() || !is_taken(&key)) {
                changes.push(Change::remove(&[&key]));
            }
        }
        changes.push(Change::set(&[&name], protocol.name()));
        fix.and(self.edit_annotation(&APP_PROTOCOLS, changes))
    }

    pub(super) fn use_negs(&self) -> Fix {
        self.edit_annotation(&NEG, vec![Change::set(&["ingress"], true)])
    }

    /// Gives this port a BackendConfig, and leaves every other port as it is.
    pub(super) fn attach_config(&self, name: &str) -> Fix {
        let target = self.target();
        let port = target.port;
        let change = if target.service.ports.len() == 1 {
            Change::set(&[], json!({"default": name}))
        } else if port.name.is_empty() {
            Change::set(&["ports", &port.number.to_string()], name)
        } else {
            Change::set(&["ports", &port.name], name)
        };
        self.edit_annotation(&BACKEND_CONFIG, vec![change])
    }

    /// Edits the JSON in an annotation, under the key that counts, and repairs it first if need be.
    pub(super) fn edit_annotation(&self, family: &Family, changes: Vec<Change>) -> Fix {
        let target = self.target();
        let service = &target.service.object;
        let annotation = family.read(service);
        let key = annotation.as_ref().map_or(family.usual_key, |annotation| annotation.key);
        let at = keys(&["metadata", "annotations", key]);

        let mut fix = Fix::default();
        if let Some(broken) = annotation.filter(|annotation| annotation.entries.is_err()) {
            let meant = family.meant_by(&broken.node.text(), target);
            let repair = Change::Replace {
                at: at.clone(),
                old: broken.node.clone(),
                new: json!(meant.to_string()).into(),
            };
            fix = fix.edit(service, repair);
        }
        fix.edit(service, Change::InJsonText { at, changes })
    }

    /// An existing check keeps the half of its timing that a BackendConfig leaves out, whatever a
    /// new check would get. With both halves written down, the two cannot differ.
    fn complete_timing(&self) -> Option<Change> {
        let set = self.prediction.overrides()?;
        let timing = self.prediction.check.timing;
        let (key, seconds) = match (set.interval_seconds, set.timeout_seconds) {
            (Some(_), None) => ("timeoutSec", timing.timeout_seconds.min(timing.interval_seconds)),
            (None, Some(_)) => {
                ("checkIntervalSec", timing.interval_seconds.max(timing.timeout_seconds))
            }
            _ => return None,
        };
        Some(Change::set_if_absent(&["spec", "healthCheck", key], seconds))
    }

    /// The port that a check must name to get to a port of the pod, and what else that takes.
    fn reach(&self, pod_port: u16) -> (u16, Fix) {
        let target = self.target();
        let mut exposing =
            target.service.ports.iter().filter(|port| target.pod_port(port) == Some(pod_port));

        match (self.prediction.mode, exposing.find_map(|port| port.node_port)) {
            (TargetMode::Pods, _) => (pod_port, Fix::default()),
            (TargetMode::Nodes, Some(node_port)) => (
                node_port,
                Fix::saying(format!(
                    "The check goes through nodes, so it names the nodePort, {node_port}."
                )),
            ),
            _ => (
                pod_port,
                Fix::saying(
                    "A check reaches a port of the pod only through a NEG, which needs a \
                     VPC-native cluster.",
                )
                .and(self.use_negs()),
            ),
        }
    }

    fn new_config(&self, spec: Json) -> Object {
        let target = self.target();
        let service = &target.service.object;
        let port =
            if self.has_sibling_ports { format!("-{}", target.port.number) } else { String::new() };
        let is_taken = |name: &str| {
            target.store.object(&BACKEND_CONFIGS, &service.name.sibling(name)).is_some()
        };
        let name = free_name(&format!("{}{port}-health-check", service.name.name), is_taken);
        new_object(BACKEND_CONFIGS.api_version, BACKEND_CONFIGS.kind, &name, service, spec)
    }
}

pub fn set_check_with_placeholders(change: &CheckFields, placeholders: &Placeholders<'_>) -> Fix {
    let name = placeholder_config_name(placeholders.workload, change.path.as_ref());
    let mut config = json!({
        "apiVersion": BACKEND_CONFIGS.api_version,
        "kind": BACKEND_CONFIGS.kind,
        "metadata": {"name": name},
    });
    if !placeholders.namespace.is_empty() {
        config["metadata"]["namespace"] = placeholders.namespace.into();
    }
    let mut config = Node::from(config);
    for change in health_check_changes(change) {
        change.apply(&mut config);
    }
    let annotation = format!("{}={}", BACKEND_CONFIG.usual_key, json!({"default": name}));
    Fix::default()
        .then(Step::Apply(config))
        .say("Apply that, and attach it to your Service:")
        .then(placeholders.kubectl(&["annotate", "service", "SERVICE", &annotation]))
        .say(
            "If the Service has a BackendConfig already, add the healthCheck to that one. Behind \
            a Gateway, set requestPath in a HealthCheckPolicy instead. `probelens check` prints \
            either with the real names.",
        )
}

pub fn set_protocol_with_placeholders(protocol: Protocol, placeholders: &Placeholders<'_>) -> Fix {
    let annotation =
        format!("{}={}", APP_PROTOCOLS.usual_key, json!({"PORT-NAME": protocol.name()}));
    Fix::saying("Give the Service's port a name, since GKE ignores a number here:")
        .then(placeholders.kubectl(&["annotate", "service", "SERVICE", "--overwrite", &annotation]))
        .say(
            "If a BackendConfig sets healthCheck.type, change that too. Behind a Gateway, set \
            the port's appProtocol instead. `probelens check` prints the fix with the real names.",
        )
}

/// A fixed port in `change` is the one that the check names.
fn health_check_changes(change: &CheckFields) -> Vec<Change> {
    let set = |key, value: Json| Change::set(&["spec", "healthCheck", key], value);
    let mut changes = Vec::new();
    if let Some(timing) = change.timing() {
        changes.push(set("checkIntervalSec", timing.interval_seconds.into()));
        changes.push(set("timeoutSec", timing.timeout_seconds.into()));
    }
    changes.extend(change.protocol.map(|protocol| set("type", protocol.name().into())));
    changes.extend(change.path.as_ref().map(|path| set("requestPath", path.as_str().into())));
    changes.extend(change.port.map(|port| match port {
        PortChoice::Fixed(port) => set("port", port.into()),
        PortChoice::Serving => Change::remove(&["spec", "healthCheck", "port"]),
    }));
    changes
}

/// With no workload to name it after, the path keeps one app's fix from replacing another's.
fn placeholder_config_name(workload: Option<&str>, path: Option<&RequestPath>) -> String {
    if let Some(workload) = workload.filter(|name| is_dns_label(name)) {
        return format!("{workload}-health-check");
    }
    let known = path.map(RequestPath::as_str).filter(|path| *path != PATH_PLACEHOLDER);
    let path = known.unwrap_or_default().to_ascii_lowercase();
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(["health-check"].into_iter().chain(words)).join("-")
}

fn is_dns_label(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}
