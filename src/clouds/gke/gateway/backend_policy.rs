//! The timeouts and the request log that a GCPBackendPolicy sets.

use foldhash::HashMap;
use serde_json::json;

use super::backend::GatewayBackend;
use super::policy;
use crate::clouds::gke::timeouts;
use crate::k8s::{Name, Object, Resource, Store};
use crate::lb::fixes::{free_name, new_object};
use crate::lb::{Fix, Reported, RequestLog, TimeoutChange, Timeouts};
use crate::model::check::CheckFields;
use crate::yaml::{Change, Node};

pub static BACKEND_POLICIES: Resource = Resource::namespaced(
    "GCPBackendPolicy",
    "networking.gke.io/v1",
    "gcpbackendpolicies",
    "the timeouts that they set are unknown",
);

/// The `sampleRate` that logs every request.
const EVERY_REQUEST: i64 = 1_000_000;

/// Of several policies for one Service, the oldest counts.
pub fn by_service(store: &Store) -> HashMap<Name, &Object> {
    let mut policies =
        Vec::from_iter(store.objects(BACKEND_POLICIES.group(), BACKEND_POLICIES.kind));
    policies.sort_by_cached_key(|policy| policy.tree["metadata"]["creationTimestamp"].text());
    policies.into_iter().rev().filter_map(|one| Some((policy::target_of(one)?, one))).collect()
}

impl GatewayBackend<'_> {
    pub(super) fn read_timeouts(&self) -> Timeouts {
        let of_check = self.prediction.settings.as_ref();
        let threshold = of_check
            .and_then(|it| it.object.tree["spec"]["default"]["unhealthyThreshold"].as_int());
        let mut timeouts = timeouts::of(&self.policy_settings());
        timeouts.unhealthy_threshold = Some(threshold.unwrap_or(2));
        timeouts.ends_busy_websockets = self.is_classic;
        if self.is_policy_hidden() {
            timeouts.request_seconds = None;
        }
        timeouts
    }

    pub(super) fn write_timeout(&self, change: TimeoutChange) -> Fix {
        let (at, seconds): (&[&str], _) = match change {
            TimeoutChange::RequestSeconds(seconds) => (&["spec", "default", "timeoutSec"], seconds),
            TimeoutChange::DrainingSeconds(seconds) => {
                (&["spec", "default", "connectionDraining", "drainingTimeoutSec"], seconds)
            }
            TimeoutChange::UnhealthyThreshold(count) => return self.set_threshold(count),
        };
        let change = Change::set(at, seconds);
        match self.backend_policy {
            Some(policy) => Fix::of_edit(policy, change),
            None if self.is_policy_hidden() => {
                Fix::saying(format!("That is {} of the Service's GCPBackendPolicy.", at.join(".")))
            }
            None => {
                let policy = self.new_backend_policy();
                Fix::default().create(&policy).edit(&policy, change)
            }
        }
    }

    pub(super) fn log_of_requests(&self, reported: &Reported) -> RequestLog {
        let logging = &self.policy_settings()["logging"];
        let is_on = logging["enabled"].is_true() && logging["sampleRate"].as_int() > Some(0);
        match self.backend_policy {
            Some(policy) if !is_on => RequestLog::Off(format!(
                "{policy} turns the load balancer's log off, since it lacks \
                `logging: {{enabled: true, sampleRate: {EVERY_REQUEST}}}`."
            )),
            _ => timeouts::request_log(self.prediction.target, reported),
        }
    }

    /// A new HealthCheckPolicy has a shorter timing by default, so the present one is written down.
    fn set_threshold(&self, count: i64) -> Fix {
        let fix = self.set_in_policy(&CheckFields::of_timing(self.prediction.check.timing));
        let policy = fix.edits.first().map(|edit| edit.object.clone());
        let change = Change::set(&["spec", "default", "unhealthyThreshold"], count);
        fix.and(policy.map(|policy| Fix::of_edit(&policy, change)).unwrap_or_default())
    }

    /// A policy without `logging` would turn off the log that the Service has had so far.
    fn new_backend_policy(&self) -> Object {
        let target = self.prediction.target;
        let service = &target.service.object;
        let is_taken = |name: &str| {
            target.store.object(&BACKEND_POLICIES, &service.name.sibling(name)).is_some()
        };
        let spec = json!({
            "targetRef": policy::reference_to(target.service),
            "default": {"logging": {"enabled": true, "sampleRate": EVERY_REQUEST}},
        });
        let name = free_name(&service.name.name, is_taken);
        new_object(BACKEND_POLICIES.api_version, BACKEND_POLICIES.kind, &name, service, spec)
    }

    fn policy_settings(&self) -> Node {
        self.backend_policy.map(|policy| policy.tree["spec"]["default"].clone()).unwrap_or_default()
    }

    fn is_policy_hidden(&self) -> bool {
        let target = self.prediction.target;
        target.store.coverage.is_refused(&BACKEND_POLICIES, target.namespace())
    }
}
