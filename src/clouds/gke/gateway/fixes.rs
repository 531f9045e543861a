//! How an intent becomes edits of a HealthCheckPolicy.

use serde_json::{Value as Json, json};

use super::POLICIES;
use super::backend::GatewayBackend;
use super::policy::{block_of, reference_to};
use crate::k8s::Object;
use crate::lb::fixes::{Fix, free_name, new_object};
use crate::model::check::{CheckFields, PortChoice};
use crate::yaml::Change;

impl GatewayBackend<'_> {
    pub(super) fn set_in_policy(&self, change: &CheckFields) -> Fix {
        if self.siblings.would_suffer_from(change) {
            return Fix::saying(
                "One policy holds for every port of a Service, and another port needs a different \
                 check. So first give this port a Service of its own, and name that in the route.",
            );
        }
        let mut fix = Fix::default();

        let policy = match &self.prediction.settings {
            Some(settings) => settings.object.clone(),
            None => {
                let policy = self.new_policy();
                fix = fix.create(&policy);
                policy
            }
        };
        fix = fix.edit_all(&policy, self.field_changes(change));

        // Every fix writes into the block of the present protocol, so that block is renamed last.
        let present = self.prediction.check.protocol;
        let Some(wanted) = change.protocol.filter(|&wanted| wanted != present) else {
            return fix;
        };
        let [from, to] = [present, wanted].map(block_of);
        let renaming = Change::relocate(
            &["spec", "default", "config", &from],
            &["spec", "default", "config", &to],
        );
        fix = fix
            .edit_last(&policy, Change::set(&["spec", "default", "config", "type"], wanted.name()))
            .edit_last(&policy, renaming);
        if !wanted.has_paths() {
            for key in ["requestPath", "host"] {
                fix = fix
                    .edit_last(&policy, Change::remove(&["spec", "default", "config", &to, key]));
            }
        }
        fix
    }

    fn field_changes(&self, change: &CheckFields) -> Vec<Change> {
        let check = &self.prediction.check;
        let block = block_of(check.protocol);
        let field = |key| ["spec", "default", "config", &block, key];
        let set = |key, value: Json| Change::set(&field(key), value);

        let mut changes = Vec::new();
        if let Some(timing) = change.timing() {
            changes.push(Change::set(
                &["spec", "default", "checkIntervalSec"],
                timing.interval_seconds,
            ));
            changes.push(Change::set(&["spec", "default", "timeoutSec"], timing.timeout_seconds));
        }
        changes.push(Change::set(&["spec", "default", "config", "type"], check.protocol.name()));
        // The published schema refuses a block with no `portSpecification`.
        match change.port {
            Some(PortChoice::Fixed(port)) => {
                changes.push(set("port", port.into()));
                changes.push(set("portSpecification", "USE_FIXED_PORT".into()));
                changes.push(Change::remove(&field("portName")));
            }
            Some(PortChoice::Serving) => {
                changes.push(set("portSpecification", "USE_SERVING_PORT".into()));
                changes.extend(["port", "portName"].map(|key| Change::remove(&field(key))));
            }
            None => {
                let how = if check.port.is_some() { "USE_FIXED_PORT" } else { "USE_SERVING_PORT" };
                changes.push(Change::set_if_absent(&field("portSpecification"), how));
                let policy = self.prediction.settings.as_ref().map(|settings| &settings.object);
                if policy.is_some_and(|one| one.tree.at(&field("portSpecification")).is_null()) {
                    changes.push(Change::remove(&field("portName")));
                }
            }
        }
        if change.protocol.unwrap_or(check.protocol).has_paths() {
            changes
                .extend(change.path.as_ref().map(|path| set("requestPath", path.as_str().into())));
            changes.extend(change.host.as_deref().map(|host| set("host", host.into())));
        }
        changes
            .extend(change.grpc_service.as_deref().map(|name| set("grpcServiceName", name.into())));
        changes
    }

    fn new_policy(&self) -> Object {
        let target = self.prediction.target;
        let service = &target.service.object;
        let is_taken =
            |name: &str| target.store.object(&POLICIES, &service.name.sibling(name)).is_some();
        let name = free_name(&format!("{}-health-check", service.name.name), is_taken);
        let spec = json!({"targetRef": reference_to(target.service)});
        new_object(POLICIES.api_version, POLICIES.kind, &name, service, spec)
    }
}
