//! The check that GKE Ingress creates: its defaults, then the probe, then the BackendConfig.

use super::annotations::{APP_PROTOCOLS, BACKEND_CONFIG, NEG, asks_for_negs, backend_config_for};
use super::class::Class;
use super::paths::Routing;
use super::sharing::Sharing;
use super::{BACKEND_CONFIGS, Identity, backend_config, probe_copy, rules};
use crate::clouds::common::fields;
use crate::clouds::gke::{firewall_rule, show_live_check};
use crate::k8s::{Name, Service};
use crate::lb::fixes::Fix;
use crate::lb::{
    Backend, BackendModel, Facts, Finding, NotCopied, PodProbe, Prediction, Reported, RequestLog,
    Target, TargetMode, TimeoutChange, Timeouts,
};
use crate::model::check::{Check, CheckFields, Origin, Timing};
use crate::model::probers::GOOGLE_HC;
use crate::model::protocol::Protocol;

#[derive(Debug)]
pub struct IngressBackend<'a> {
    pub prediction: Prediction<'a>,
    pub config: Config,
    /// A change to its BackendConfig would also change a check that needs other settings.
    pub shares_config: bool,
    /// It is behind the classic load balancer, and not a regional one.
    pub is_classic: bool,
    /// Another port of the Service is a backend too.
    pub has_sibling_ports: bool,
    /// A BackendConfig that no Service names, and that may have been meant for this one.
    pub unattached: Option<String>,
    /// What is wrong with its BackendConfig.
    flaws: Vec<Finding>,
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
        let object = match &config {
            Config::Found(name) => target.store.object(&BACKEND_CONFIGS, name),
            _ => None,
        };
        let (settings, flaws) = object.map(backend_config::read).unzip();
        let mut flaws = flaws.unwrap_or_default();
        let can_be_judged = fields::are_as_meant(&flaws) && can_be_judged(backend, target, &config);
        flaws
            .extend(object.into_iter().flat_map(|object| rules::config::refusals(object, backend)));

        let mode = mode(backend, service, identity);
        let traffic_protocol = traffic_protocol(target);
        let copied = probe_copy::copied_probe(target, traffic_protocol);
        let overrides = settings.as_ref().map(|settings| &settings.fields);
        let check = check(target, &config, overrides, copied, traffic_protocol, mode);
        let unattached = if settings.is_none() { sharing.unattached(target) } else { None };
        let is_routed = backend.uses.iter().any(|one| routing.serves(one));
        let prediction = Prediction {
            is_created: is_routed
                && fields::are_accepted(&flaws)
                && is_buildable(target, &config, mode),
            can_be_judged,
            node_port_need: rules::service::node_port_need(backend, target, mode),
            tls_protocol: intended_tls_protocol(target),
            readiness: copied.or_else(|| target.readiness_probe()),
            is_probe_copied: copied.is_some(),
            settings,
            unused_settings: sharing.misdirected_policy(service).or(unattached.clone()),
            ..Prediction::new(target, check, mode, traffic_protocol)
        };
        Self {
            prediction,
            flaws,
            shares_config: matches!(&config, Config::Found(name) if sharing.is_shared(service, name)),
            is_classic: !backend.frontends().filter_map(Class::of).all(Class::is_regional),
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
}

impl<'a> BackendModel<'a> for IngressBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn validate(&self, facts: &Facts<'_, 'a>) -> Vec<Finding> {
        let mut findings = rules::annotations::findings(self, facts.backend);
        findings.extend(rules::service::missing_config(self));
        findings.extend(self.flaws.iter().cloned());
        if let Some(settings) = &self.prediction.settings {
            findings.extend(rules::config::beyond_limits(&settings.object));
        }
        findings
    }

    fn timing_in(&self, mode: TargetMode) -> Timing {
        timing_in(mode, self.prediction.copied_probe(), self.prediction.overrides())
    }

    fn speak_grpc(&self, is_plain: bool) -> Option<Fix> {
        let target = self.target();
        if APP_PROTOCOLS
            .entries(&target.service.object)
            .is_some_and(|it| it.contains_key(&target.port.name))
        {
            return None;
        }
        let fix = Fix::saying(
            "An Ingress speaks HTTP2 only over TLS, so the app must serve TLS on that \
                port, and cloud.google.com/app-protocols must give it HTTP2.",
        );
        if is_plain {
            return Some(fix);
        }
        Some(
            fix.and(self.set_app_protocol(Protocol::Http2))
                .caution("Do this only if the app really serves TLS there."),
        )
    }

    fn use_pod_targets(&self) -> Fix {
        Fix::saying(
            "Turn NEGs on, so that the load balancer talks straight to the pods. That \
            needs a VPC-native cluster: on any other, give the Service a nodePort, and admit the \
            nodes.",
        )
        .and(self.use_negs())
    }

    fn show_live_check(&self, name: &str, is_regional: bool) -> Fix {
        show_live_check(name, is_regional)
    }

    fn why_not_copied(&self, probe: PodProbe<'a>) -> Option<NotCopied> {
        probe_copy::refusal(self.target(), &probe, self.prediction.traffic_protocol)
    }

    fn set_check(&self, change: &CheckFields) -> Fix {
        self.set_in_backend_config(change)
    }

    fn set_traffic_protocol(&self, protocol: Protocol) -> Fix {
        self.set_app_protocol(protocol)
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
    overrides: Option<&CheckFields>,
    copied: Option<PodProbe<'_>>,
    traffic_protocol: Protocol,
    mode: TargetMode,
) -> Check {
    let mut check = Check::new(traffic_protocol, timing_in(mode, copied, None), GOOGLE_HC.success);
    if let Some(http) = copied.and_then(|probe| probe.http()) {
        check.set_target(&http.target);
        check.host = http.host_header().map(str::to_owned);
    }
    check.origin = match config {
        Config::Found(_) if overrides.is_some_and(|set| set.path.is_some()) => Origin::Settings,
        Config::Missing(_) | Config::Unreadable => Origin::Unknown,
        _ if copied.is_some() => Origin::ReadinessProbe,
        _ if target.may_have_unseen_pods() => Origin::Unknown,
        _ => Origin::Default,
    };
    overrides.into_iter().fold(check, Check::with)
}

/// Through nodes, GKE adds a minute to the probe's period, since every node is checked.
fn timing_in(
    mode: TargetMode,
    copied: Option<PodProbe<'_>>,
    overrides: Option<&CheckFields>,
) -> Timing {
    let (added_seconds, default_seconds) =
        if mode == TargetMode::Nodes { (60, 60) } else { (0, 15) };
    let own = copied.map_or(Timing::even(default_seconds), |probe| Timing {
        interval_seconds: probe.spec.period_seconds.saturating_add(added_seconds),
        timeout_seconds: probe.spec.timeout_seconds,
    });
    overrides.into_iter().fold(own, Timing::with)
}

fn mode(backend: &Backend<'_>, service: &Service, identity: Option<&Identity>) -> TargetMode {
    if backend.frontends().filter_map(Class::of).any(Class::is_regional) {
        return TargetMode::Pods;
    }
    let is_live = service.object.is_live();
    match (NEG.read(&service.object), identity) {
        _ if asks_for_negs(&service.object) => TargetMode::Pods,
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
    if wants_http2 || target.is_named_for_grpc() { Protocol::Http2 } else { Protocol::Https }
}

fn is_buildable(target: &Target<'_>, config: &Config, mode: TargetMode) -> bool {
    let service = target.service;
    let has_config = match config {
        Config::None | Config::Found(_) => true,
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

fn can_be_judged(backend: &Backend<'_>, target: &Target<'_>, config: &Config) -> bool {
    let is_config_read = match config {
        Config::None => {
            BACKEND_CONFIG.read(&target.service.object).is_some()
                || !backend.frontends().any(|it| BACKEND_CONFIG.is_only_on(it, target.store))
        }
        Config::Found(_) => true,
        Config::Missing(_) | Config::Unreadable => false,
    };
    // An annotation that has no effect is the cause of whatever else would be found.
    is_config_read && !rules::annotations::has_one_without_effect(target)
}
