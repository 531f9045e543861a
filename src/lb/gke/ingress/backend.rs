//! The check that GKE Ingress creates: its defaults, then the probe, then the BackendConfig.

use super::annotations::{APP_PROTOCOLS, BACKEND_CONFIG, NEG, backend_config_for, field};
use super::class::Class;
use super::paths::Routing;
use super::sharing::Sharing;
use super::{BACKEND_CONFIGS, Identity, backend_config, probe_copy, rules};
use crate::k8s::{Name, Service};
use crate::lb::cause::UnusedSettings;
use crate::lb::fixes::Remedy;
use crate::lb::gke::{grpc, network, timing};
use crate::lb::settings::{Flaw, Overrides, Settings};
use crate::lb::{
    Backend, BackendModel, Case, Check, Origin, Prediction, Probed, Problem, Target, TargetMode,
    query_of,
};
use crate::model::intent::{CheckChange, Timing};
use crate::model::observation::RequestPath;
use crate::model::probers::GOOGLE_HC;
use crate::model::protocol::Protocol;

#[derive(Debug)]
pub struct IngressBackend<'a> {
    pub prediction: Prediction<'a>,
    pub config: Config,
    /// A change to its BackendConfig would also change a check that needs other settings.
    pub shares_config: bool,
    /// Another port of the Service is a backend too.
    pub has_sibling_ports: bool,
    /// A BackendConfig that no Service names, and that may have been meant for this one.
    pub unattached: Option<UnusedSettings>,
    /// An unused BackendConfig whose name is like that of the missing one.
    pub config_of_like_name: Option<String>,
}

/// What the Service's annotation says of this port's BackendConfig.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Config {
    None,
    Found(Name),
    Missing(Name),
    /// The annotation cannot be read.
    Unreadable,
}

impl<'a> IngressBackend<'a> {
    /// `identity` is what the Ingress's annotation of backends calls it.
    pub fn new(
        backend: &Backend<'a>,
        target: &'a Target<'a>,
        identity: Option<&Identity>,
        sharing: &Sharing<'_>,
        routing: &Routing<'_>,
    ) -> Self {
        let service = target.service;
        let config = Config::of(target);
        let settings = match &config {
            Config::Found(name) => {
                target.store.object(&BACKEND_CONFIGS, name).map(backend_config::read)
            }
            _ => None,
        };
        let mode = mode(backend, service, identity);
        let traffic_protocol = traffic_protocol(target);
        let copied = probe_copy::copied_probe(target, traffic_protocol);
        let overrides = settings.as_ref().map(|settings| &settings.overrides);
        let unattached = sharing.unattached(target).filter(|_| settings.is_none());
        let is_config_refused = settings
            .as_ref()
            .is_some_and(|settings| !rules::config::refusals(&settings.object, backend).is_empty());

        let prediction = Prediction {
            target,
            check: check(target, &config, overrides, copied, traffic_protocol, mode),
            is_created: backend.uses.iter().any(|one| routing.serves(one))
                && !is_config_refused
                && is_buildable(target, &config, settings.as_ref(), mode),
            can_be_judged: can_be_judged(backend, target, &config, settings.as_ref()),
            mode,
            traffic_protocol,
            through_port: None,
            tls_protocol: intended_tls_protocol(target),
            readiness: copied.or_else(|| target.readiness_probe()),
            is_probe_copied: copied.is_some(),
            settings,
            unused_settings: sharing.misdirected_policy(service).or(unattached.clone()),
        };
        Self {
            prediction,
            shares_config: matches!(&config, Config::Found(name) if sharing.is_shared(service, name)),
            has_sibling_ports: sharing.has_sibling_ports(service),
            unattached,
            config_of_like_name: match &config {
                Config::Missing(name) => sharing.unused_like(name),
                _ => None,
            },
            config,
        }
    }

    pub fn target(&self) -> &'a Target<'a> {
        self.prediction.target
    }

    fn timing_problem(&self, case: &Case<'_, 'a>) -> Option<Problem> {
        let prediction = &self.prediction;
        timing::problem(case, |mode| {
            timing_in(mode, prediction.copied_probe(), prediction.overrides())
        })
    }
}

impl<'a> BackendModel<'a> for IngressBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn setup_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        let mut problems = rules::annotations::problems(self, case);
        problems.extend(rules::service::missing_config(self));
        problems.extend(rules::service::local_traffic(self));
        let prediction = &self.prediction;
        if let Some(settings) = &prediction.settings {
            problems.extend(rules::config::refusals(&settings.object, case.subject.backend));
            problems.extend(rules::config::beyond_limits(&settings.object));
        }
        // Google refuses this whatever else is wrong. Mending the rest may change the timing, so
        // the edit is left until then.
        if !prediction.can_be_judged
            && prediction.is_created
            && !matches!(self.config, Config::Missing(_))
        {
            problems.extend(self.timing_problem(case).map(|one| one.fix(Remedy::default())));
        }
        problems
    }

    fn check_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        let entries = APP_PROTOCOLS.entries(&self.target().service.object);
        let is_stated =
            entries.is_some_and(|entries| entries.contains_key(&self.target().port.name));
        let of_grpc = if is_stated { None } else { grpc::problem(case, None) };
        self.timing_problem(case).into_iter().chain(of_grpc).collect()
    }

    fn network_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        Vec::from_iter(network::policy_problem(case, || self.use_negs()))
    }

    fn unread_probe(&self, case: &Case<'_, 'a>, probed: Probed<'a>) -> Option<Problem> {
        rules::probe::not_copied(case, probed)
    }

    fn set_check(&self, change: &CheckChange) -> Remedy {
        self.set_in_backend_config(change)
    }

    fn set_traffic_protocol(&self, protocol: Protocol) -> Remedy {
        self.set_app_protocol(protocol)
    }

    fn admit_checkers(&self) -> Remedy {
        network::open_firewall(&self.prediction)
    }
}

impl Config {
    fn of(target: &Target<'_>) -> Self {
        let service = &target.service.object;
        let Some(annotation) = BACKEND_CONFIG.read(service) else { return Self::None };
        let Ok(entries) = annotation.entries else { return Self::Unreadable };
        let Some(name) = backend_config_for(&entries, target.port) else { return Self::None };
        let name = service.name.sibling(name);
        match target.store.object(&BACKEND_CONFIGS, &name) {
            Some(_) => Self::Found(name),
            None => Self::Missing(name),
        }
    }
}

fn check(
    target: &Target<'_>,
    config: &Config,
    overrides: Option<&Overrides>,
    copied: Option<Probed<'_>>,
    traffic_protocol: Protocol,
    mode: TargetMode,
) -> Check {
    let set_path = overrides.and_then(|set| set.path.as_deref());
    let probe_path = copied.and_then(|probed| Some(probed.http()?.target.as_str()));
    let request_target = set_path.or(probe_path).unwrap_or("/");
    let origin = match config {
        Config::Found(_) if set_path.is_some() => Origin::Settings,
        Config::Missing(_) | Config::Unreadable => Origin::Unknown,
        _ if probe_path.is_some() => Origin::ReadinessProbe,
        _ if target.may_have_unseen_pods() => Origin::Unknown,
        _ => Origin::Default,
    };
    Check {
        protocol: overrides.and_then(|set| set.protocol).unwrap_or(traffic_protocol),
        path: Some(RequestPath::new(request_target)),
        query: query_of(request_target),
        grpc_service: None,
        response: None,
        origin,
        port: overrides.and_then(|set| set.port),
        host: copied.and_then(|probed| probed.http()?.host_header()).map(str::to_owned),
        timing: timing_in(mode, copied, overrides),
        accepted_statuses: GOOGLE_HC.success.to_vec(),
    }
}

/// Through nodes, GKE adds a minute to the probe's period, since every node is checked.
fn timing_in(
    mode: TargetMode,
    copied: Option<Probed<'_>>,
    overrides: Option<&Overrides>,
) -> Timing {
    let (added_seconds, default_seconds) =
        if mode == TargetMode::Nodes { (60, 60) } else { (0, 15) };
    let own = match copied {
        Some(Probed { probe, .. }) => Timing {
            interval_seconds: probe.period_seconds.saturating_add(added_seconds),
            timeout_seconds: probe.timeout_seconds,
        },
        None => Timing { interval_seconds: default_seconds, timeout_seconds: default_seconds },
    };
    timing::with_overrides(own, overrides)
}

fn mode(backend: &Backend<'_>, service: &Service, identity: Option<&Identity>) -> TargetMode {
    if backend.frontends().filter_map(Class::of).any(Class::is_regional) {
        return TargetMode::Pods;
    }
    let is_live = service.object.is_live();
    match (NEG.read(&service.object).map(|annotation| annotation.entries), identity) {
        (Some(Ok(entries)), _) if field(&entries, "ingress") == true => TargetMode::Pods,
        (None, Some(Identity::Neg { .. })) if !is_live => TargetMode::Pods,
        (None, None) if !is_live => TargetMode::Unknown,
        _ => TargetMode::Nodes,
    }
}

fn traffic_protocol(target: &Target<'_>) -> Protocol {
    let entries = APP_PROTOCOLS.entries(&target.service.object);
    let named =
        entries.and_then(|entries| Protocol::named(entries.get(&target.port.name)?.as_str()?));
    named.unwrap_or(Protocol::Http)
}

/// HTTP2 for gRPC or where an entry that GKE ignores asks for it, and otherwise HTTPS.
fn intended_tls_protocol(target: &Target<'_>) -> Protocol {
    let service = target.service;
    let entries = APP_PROTOCOLS.entries(&service.object).unwrap_or_default();
    let names_no_port = |key: &String| service.ports.iter().all(|port| port.name != *key);
    let wants_http2 = entries.iter().any(|(key, value)| names_no_port(key) && value == "HTTP2");
    if wants_http2 || grpc::is_served_by(target) { Protocol::Http2 } else { Protocol::Https }
}

fn is_buildable(
    target: &Target<'_>,
    config: &Config,
    settings: Option<&Settings>,
    mode: TargetMode,
) -> bool {
    let service = target.service;
    let has_config = match config {
        Config::None => true,
        Config::Found(_) => {
            settings.is_some_and(|settings| !settings.flaws.iter().any(Flaw::is_fatal))
        }
        Config::Missing(name) => {
            !target.store.coverage.is_complete(&BACKEND_CONFIGS, &name.namespace)
        }
        Config::Unreadable => false,
    };
    let has_protocol =
        APP_PROTOCOLS.read(&service.object).is_none_or(|annotation| annotation.entries.is_ok());
    let is_reachable = mode != TargetMode::Nodes
        || (service.has_node_ports() && !service.withholds_node_port(target.port));
    has_config && has_protocol && is_reachable && service.r#type != "ExternalName"
}

fn can_be_judged(
    backend: &Backend<'_>,
    target: &Target<'_>,
    config: &Config,
    settings: Option<&Settings>,
) -> bool {
    let is_config_read = match config {
        Config::None => {
            BACKEND_CONFIG.read(&target.service.object).is_some()
                || backend.frontends().all(|ingress| BACKEND_CONFIG.read(&ingress.object).is_none())
        }
        Config::Found(_) => {
            settings.is_some_and(|settings| settings.flaws.iter().all(Flaw::is_placeholder))
        }
        Config::Missing(_) | Config::Unreadable => false,
    };
    // An annotation that has no effect is the cause of whatever else would be found.
    is_config_read && !rules::annotations::has_one_without_effect(target)
}
