//! The check that GKE Gateway creates: its defaults, then the HealthCheckPolicy.

use super::{POLICIES, Policies, policy};
use crate::clouds::common::{Siblings, fields};
use crate::clouds::gke::{firewall_rule, show_live_check};
use crate::findings::shared::references::Misnamed;
use crate::findings::{invalid_health_check, missing_service};
use crate::k8s::Object;
use crate::k8s::resource::SERVICES;
use crate::lb::{
    Backend, BackendModel, Facts, Finding, Fix, Prediction, Reported, RequestLog, Settings, Spot,
    Target, TargetMode, TimeoutChange, Timeouts,
};
use crate::model::check::{Check, CheckFields, Origin, Timing};
use crate::model::probers::GOOGLE_HC;
use crate::model::protocol::Protocol;
use crate::model::stages::Severity;
use crate::yaml::Change;

/// The `appProtocol` of HTTP/2 without TLS.
const H2C: &str = "kubernetes.io/h2c";

#[derive(Debug)]
pub struct GatewayBackend<'a> {
    pub prediction: Prediction<'a>,
    /// One policy holds for these too.
    pub siblings: Siblings,
    pub backend_policy: Option<&'a Object>,
    pub is_classic: bool,
    /// What is wrong with the fields of its policy.
    flaws: Vec<Finding>,
    /// A policy for a Service that is not there, and whose name is like this one's.
    stray_policy: Option<&'a Object>,
}

impl<'a> GatewayBackend<'a> {
    pub fn new(
        backend: &Backend<'_>,
        target: &'a Target<'a>,
        policies: &Policies<'a>,
        siblings: Siblings,
    ) -> Self {
        let policy = policies.of(target);
        let stray_policy = if policy.is_none() { policies.stray_for(target) } else { None };
        let (settings, flaws) = policy.map(policy::read).unzip();
        let flaws = flaws.unwrap_or_default();

        let app_protocol = &target.port.app_protocol;
        let traffic_protocol =
            Protocol::named(app_protocol).filter(|it| it.has_paths()).unwrap_or(Protocol::Http);
        let default_timing = Timing::even(if policy.is_some() { 5 } else { 15 });
        let mut check = Check::new(traffic_protocol, default_timing, GOOGLE_HC.success);
        if let Some(settings) = &settings {
            check = Check { origin: Origin::Settings, ..check.with(&settings.fields) };
        } else if target.store.coverage.is_refused(&POLICIES, target.namespace()) {
            check.origin = Origin::Unknown;
        }

        let prediction = Prediction {
            is_created: fields::are_accepted(&flaws) && target.service.r#type != "ExternalName",
            can_be_judged: fields::are_as_meant(&flaws)
                && check.origin != Origin::Unknown
                && stray_policy.is_none(),
            serves_pages: app_protocol != H2C && !target.is_named_for_grpc(),
            tls_protocol: if target.is_named_for_grpc() {
                Protocol::Http2
            } else {
                Protocol::Https
            },
            settings,
            unused_settings: policies.unused_by(target),
            ..Prediction::new(target, check, TargetMode::Pods, traffic_protocol)
        };
        let backend_policy = policies.of_backends.get(&target.service.key()).copied();
        let is_classic = super::is_classic(target.store, backend);
        Self { prediction, siblings, backend_policy, is_classic, flaws, stray_policy }
    }

    fn misnamed_target(&self) -> Option<Finding> {
        let (policy, target) = (self.stray_policy?, self.prediction.target);
        let at = ["spec", "targetRef", "name"];
        let written = policy.tree.at(&at);
        let meant = target.service.object.name.name.as_str();
        let is_sure = target.store.coverage.is_complete(&SERVICES, target.namespace());
        let misnamed = Misnamed { kind: "Service", written: &written.text(), meant, is_sure };
        let renaming = Fix::of_edit(policy, Change::set(&at, meant));
        Some(
            misnamed
                .finding(&missing_service::RULE, Spot::new(policy, written.line), renaming)
                .severity(Severity::Warning),
        )
    }

    /// Google's guide gives `port` alone, and the published schema refuses that.
    fn port_without_specification(&self) -> Option<Finding> {
        let Settings { object, fields, at } = self.prediction.settings.as_ref()?;
        let block = policy::block_of(fields.protocol?);
        let key = ["spec", "default", "config", &block, "portSpecification"];
        if fields.port.is_none() || !object.tree.at(&key).is_null() {
            return None;
        }
        let message = format!(
            "{object} sets `port` without `portSpecification`, which its published schema \
                refuses"
        );
        let fix = Fix::saying("Set it to USE_FIXED_PORT.")
            .edit(object, Change::set(&key, "USE_FIXED_PORT"));
        Some(
            invalid_health_check::RULE
                .finding(at.port.clone(), message)
                .severity(Severity::Info)
                .fix(fix),
        )
    }
}

impl<'a> BackendModel<'a> for GatewayBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn validate(&self, _facts: &Facts<'_, 'a>) -> Vec<Finding> {
        let flaws = self.flaws.iter().cloned();
        flaws.chain(self.port_without_specification()).chain(self.misnamed_target()).collect()
    }

    fn set_check(&self, change: &CheckFields) -> Fix {
        self.set_in_policy(change)
    }

    fn set_traffic_protocol(&self, protocol: Protocol) -> Fix {
        Fix::saying(format!("Set the Service port's appProtocol to {protocol}."))
            .and(self.prediction.target.set_port_field("appProtocol", protocol.name()))
    }

    fn speak_grpc(&self, is_plain: bool) -> Option<Fix> {
        let target = self.prediction.target;
        let written = &target.port.app_protocol;
        let can_work = |chosen: Protocol| chosen.has_paths() && !(is_plain && chosen.is_tls());
        if written == H2C || Protocol::named(written).is_some_and(can_work) {
            return None;
        }
        let advice = format!(
            "Set the Service port's appProtocol to {H2C}, or to HTTP2 if the app serves \
                TLS."
        );
        Some(Fix::saying(advice).and(target.set_port_field("appProtocol", H2C)))
    }

    fn timeouts(&self) -> Timeouts {
        self.read_timeouts()
    }

    fn set_timeout(&self, change: TimeoutChange) -> Fix {
        self.write_timeout(change)
    }

    fn request_log(&self, reported: &Reported) -> Option<RequestLog> {
        Some(self.log_of_requests(reported))
    }

    fn admit_checkers(&self) -> Fix {
        firewall_rule::for_backend(&self.prediction)
    }

    fn show_live_check(&self, name: &str, is_regional: bool) -> Fix {
        show_live_check(name, is_regional)
    }
}
