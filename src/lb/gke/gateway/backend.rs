//! The check that GKE Gateway creates: its defaults, then the HealthCheckPolicy.

use super::{POLICIES, policy};
use crate::k8s::Object;
use crate::k8s::resource::SERVICES;
use crate::lb::cause::{Referent, Shared, UnusedSettings};
use crate::lb::fixes::Remedy;
use crate::lb::gke::{Advice, Cause, grpc, network, timing};
use crate::lb::settings::Flaw;
use crate::lb::{
    BackendModel, Case, Check, Origin, Prediction, Probed, Problem, Target, TargetMode, query_of,
};
use crate::model::findings::Severity;
use crate::model::intent::{CheckChange, Timing};
use crate::model::observation::RequestPath;
use crate::model::probers::GOOGLE_HC;
use crate::model::protocol::Protocol;
use crate::yaml::Change;

#[derive(Debug)]
pub struct GatewayBackend<'a> {
    pub prediction: Prediction<'a>,
    /// Another port of the Service needs a different check, and one policy holds for both.
    pub do_ports_differ: bool,
    /// A policy for a Service that is not there, and whose name is like this one's.
    pub stray_policy: Option<&'a Object>,
}

impl<'a> GatewayBackend<'a> {
    pub fn new(
        target: &'a Target<'a>,
        policy: Option<&Object>,
        unused_settings: Option<UnusedSettings>,
        stray_policy: Option<&'a Object>,
        do_ports_differ: bool,
    ) -> Self {
        let settings = policy.map(policy::read);
        let overrides = settings.as_ref().map(|settings| &settings.overrides);
        let flaws = settings.as_ref().map_or(&[][..], |settings| &settings.flaws);
        let origin = match policy {
            Some(_) => Origin::Settings,
            None if target.store.coverage.is_refused(&POLICIES, target.namespace()) => {
                Origin::Unknown
            }
            None => Origin::Default,
        };
        let traffic_protocol =
            Protocol::named(&target.port.app_protocol).filter(|protocol| protocol.has_paths());
        let traffic_protocol = traffic_protocol.unwrap_or(Protocol::Http);
        let protocol = overrides.and_then(|set| set.protocol).unwrap_or(traffic_protocol);
        let path = overrides.and_then(|set| set.path.as_deref()).unwrap_or("/");
        let default_seconds = if policy.is_some() { 5 } else { 15 };
        let default_timing =
            Timing { interval_seconds: default_seconds, timeout_seconds: default_seconds };

        let prediction = Prediction {
            target,
            check: Check {
                protocol,
                path: protocol.has_paths().then(|| RequestPath::new(path)),
                origin,
                port: overrides.and_then(|set| set.port),
                host: overrides.and_then(|set| set.host.clone()),
                query: query_of(path),
                grpc_service: overrides.and_then(|set| set.grpc_service.clone()),
                response: overrides.and_then(|set| set.response.clone()),
                timing: timing::with_overrides(default_timing, overrides),
                accepted_statuses: GOOGLE_HC.success.to_vec(),
            },
            is_created: !flaws.iter().any(Flaw::is_fatal)
                && target.service.r#type != "ExternalName",
            can_be_judged: flaws.iter().all(Flaw::is_placeholder)
                && origin != Origin::Unknown
                && stray_policy.is_none(),
            mode: TargetMode::Pods,
            through_port: None,
            traffic_protocol,
            tls_protocol: if grpc::is_served_by(target) {
                Protocol::Http2
            } else {
                Protocol::Https
            },
            readiness: target.readiness_probe(),
            is_probe_copied: false,
            settings,
            unused_settings,
        };
        Self { prediction, do_ports_differ, stray_policy }
    }

    fn misnamed_target(&self) -> Option<Problem> {
        let policy = self.stray_policy?;
        let at = ["spec", "targetRef", "name"];
        let written = policy.tree.at(&at);
        let target = self.prediction.target;
        let meant = target.service.object.name.name.clone();
        let remedy = Remedy::of_edit(policy, Change::set(&at, meant.as_str()));
        let cause = Shared::Misnamed {
            referent: Referent::Service,
            written: written.text(),
            meant,
            is_sure: target.store.coverage.is_complete(&SERVICES, target.namespace()),
        };
        Some(Problem::new(cause, policy, written.line).severity(Severity::Warning).fix(remedy))
    }

    /// Google's guide gives `port` alone, and the published schema refuses that.
    fn port_without_specification(&self) -> Option<Problem> {
        let policy =
            self.prediction.settings.as_ref().filter(|policy| policy.overrides.port.is_some())?;
        let block = policy::block_of(policy.overrides.protocol?);
        let at = ["spec", "default", "config", &block, "portSpecification"];
        if !policy.object.tree.at(&at).is_null() {
            return None;
        }
        let problem = Problem::new(
            Cause::PortWithoutSpecification,
            &policy.object,
            policy.overrides.lines.port,
        );
        let remedy = Remedy::of_edit(&policy.object, Change::set(&at, "USE_FIXED_PORT"));
        Some(problem.severity(Severity::Info).fix(remedy))
    }
}

impl<'a> BackendModel<'a> for GatewayBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn setup_problems(&self, _case: &Case<'_, 'a>) -> Vec<Problem> {
        self.port_without_specification().into_iter().chain(self.misnamed_target()).collect()
    }

    fn check_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        let target = self.prediction.target;
        let mut problems = Vec::from_iter(timing::problem(case, |_| self.prediction.check.timing));
        let written = &target.port.app_protocol;
        if written != grpc::H2C && !Protocol::named(written).is_some_and(Protocol::has_paths) {
            problems
                .extend(grpc::problem(case, Some(target.set_port_field("appProtocol", grpc::H2C))));
        }
        problems
    }

    fn network_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        Vec::from_iter(network::policy_problem(case, Remedy::default))
    }

    fn unread_probe(&self, case: &Case<'_, 'a>, probed: Probed<'a>) -> Option<Problem> {
        let prediction = &self.prediction;
        if prediction.asks_same_as(probed) {
            return None;
        }
        let cause = Cause::GatewayDefaultCheck {
            action: probed.probe.action,
            path: probed.path(),
            port: probed.port().filter(|&port| Some(port) != prediction.checked_port()),
            unused: prediction.unused_settings.clone(),
        };
        let problem = Problem::new(cause, &probed.pod.object, probed.probe.line);
        Some(problem.only_info_if(case.has_no_better_path(probed)).fix(case.aim_at_readiness()))
    }

    fn set_check(&self, change: &CheckChange) -> Remedy {
        self.set_in_policy(change)
    }

    fn set_traffic_protocol(&self, protocol: Protocol) -> Remedy {
        Remedy::of(Advice::SetAppProtocol(protocol))
            .and(self.prediction.target.set_port_field("appProtocol", protocol.name()))
    }

    fn admit_checkers(&self) -> Remedy {
        network::open_firewall(&self.prediction)
    }
}
