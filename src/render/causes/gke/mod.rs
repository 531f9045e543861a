//! The words for what can be wrong only on GKE.

mod advice;
mod refusals;

pub use advice::advice;

use refusals::{malformed, refused_config, why_not_copied};

use super::Words;
use super::phrases::{make_it_seen, stops_sync, unseen, unused_settings};
use crate::k8s::{CLASS_ANNOTATION, Object};
use crate::lb::gke::Cause;
use crate::lb::gke::cause::{TimingCondition, TimingOrigin};
use crate::lb::{ControllerInfo, TargetMode};
use crate::model::probers::google_ranges;

pub fn words(cause: &Cause, object: &Object, info: &ControllerInfo) -> Words {
    match cause {
        Cause::IgnoredIngress { meant, written } => {
            let why = match written {
                Some(class) => format!("it has no class named \"{class}\""),
                None => "it does not read `ingressClassName`, and skips an Ingress that has only \
                         that"
                    .to_owned(),
            };
            Words::of(format!("GKE builds no load balancer for {object}: {why}")).then(format!(
                "Give the class {meant} in the annotation {CLASS_ANNOTATION}, and only there."
            ))
        }
        Cause::InternalFrontendConfig => Words::of(format!(
            "{object} is internal, and only an external Ingress can have a FrontendConfig"
        ))
        .then("Remove the annotation."),
        Cause::MissingFrontendConfig { name, is_sure: true } => {
            Words::of(format!("{object} names the FrontendConfig {name}, which does not exist"))
                .then("Create the FrontendConfig, or correct its name in the annotation.")
        }
        Cause::MissingFrontendConfig { name, is_sure: false } => {
            Words::of(format!("{object} names the FrontendConfig {name}, which {}", unseen(object)))
                .then("Make sure that it exists in the cluster.")
        }
        Cause::NoBackend => Words::of(format!("{object} sends traffic nowhere"))
            .then("Add `spec.rules` or `spec.defaultBackend`."),
        Cause::RuleWithoutHttp { host, is_split } => {
            let so = |effect| {
                let host = host.as_deref().unwrap_or("any host");
                Words::of(format!("in {object}, the rule for {host} has no `http`, so {effect}"))
            };
            if *is_split {
                so("the next rule serves every host")
                    .then("Join the two rules: the dash before `http` splits them.")
            } else {
                so("that host goes to the default backend")
                    .then("Give the rule its paths, or remove it.")
            }
        }
        Cause::DuplicateHost { host } => {
            let host = host.as_deref().unwrap_or("any host");
            Words::of(format!("{object} has several rules for {host}, and GKE keeps only the last"))
                .then("Put their paths in one rule.")
        }
        Cause::DuplicatePath { path, later } => Words::of(format!(
            "in {object}, the path {path} gets no request: the later {later} matches the same, and \
             GKE keeps only the last"
        ))
        .then("Give each backend a path of its own, or remove one. Only you know which is meant."),
        Cause::WildcardPath { path, path_type, prefix } => Words::of(format!(
            "in {object}, the path {path} has a wildcard, which pathType {path_type} does not \
             allow{}",
            stops_sync(info)
        ))
        .then(format!("Write it as {prefix}, with pathType Prefix.")),
        Cause::ResourceBackend { kind } => Words::of(format!(
            "{object} has a {kind} resource as a backend, and GKE takes only Services{}",
            stops_sync(info)
        ))
        .then("Send that traffic to a Service, or remove the path."),
        Cause::UnmatchedBackend { name } => Words::of(format!(
            "Google reports the backend {name} of {object} UNHEALTHY, and that name fits no \
             Service port that was seen"
        )),
        Cause::NoNodePort { is_sure } => Words::of(format!(
            "with allocateLoadBalancerNodePorts false {}, there is no port to check{}",
            if *is_sure { "and no NEG" } else { "and unless GKE adds a NEG by itself" },
            stops_sync(info)
        ))
        .then("Turn NEGs on. If the cluster is not VPC-native, give the port a nodePort instead."),
        Cause::RefusedConfig(fault) => refused_config(fault, object, info),
        Cause::BeyondLimit { key, written, limit } => Words::of(format!(
            "in {object}, `spec.healthCheck.{key}` is {written}. The limit that Google publishes \
             for a Gateway's checks is {limit}, so this one is likely to be refused too"
        ))
        .then(format!("Set `{key}` to {limit}.")),
        Cause::GrpcOverHttp1 { needs_tls } => Words::of(
            "the port is named for gRPC, which needs HTTP2, and the load balancer speaks HTTP/1.1 \
             to it",
        )
        .then(if *needs_tls {
            "An Ingress speaks HTTP2 only over TLS, so the app must serve TLS on that port, and \
             cloud.google.com/app-protocols must give it HTTP2."
        } else {
            "Set the Service port's appProtocol to kubernetes.io/h2c, or to HTTP2 if the app \
             serves TLS."
        }),
        Cause::AnnotationOnIngress { key, lacking } => Words::of(format!(
            "the annotation {key} has no effect on {object}. GKE reads it on Services"
        ))
        .then(match lacking {
            0 => "Remove it from the Ingress.",
            1 => "Move it to the Service.",
            _ => "Move it to the Services that it was meant for. Only you know which.",
        }),
        Cause::MalformedAnnotation { key, fault, means_no_neg, stops_sync: is_fatal, meant } => {
            let stop = if *is_fatal { stops_sync(info) } else { String::new() };
            malformed(key, fault, *means_no_neg, meant.as_ref(), &stop)
        }
        Cause::MisspeltAnnotation { written, meant } => {
            Words::of(format!("GKE does not read the annotation {written}"))
                .then(format!("Rename it to {meant}."))
        }
        Cause::ConfigForNoPort { key, config, port } => Words::of(format!(
            "{key} gives the BackendConfig {config} to the port \"{port}\", which is neither the \
             name nor the number of a Service port. So GKE ignores it"
        ))
        .then(format!("Give {config} to the Service's own port.")),
        Cause::ProtocolForNoPort { key, protocol, port, is_leftover } => {
            let words = Words::of(format!(
                "{key} is keyed by a port's name, and none is named \"{port}\". So GKE ignores \
                 {protocol}, and speaks plain HTTP"
            ));
            if *is_leftover { words.then("Remove the entry.") } else { words }
        }
        Cause::NegRequired { ingress } => Words::of(format!(
            "{ingress} is internal, so its Services need cloud.google.com/neg with \"ingress\": \
             true"
        ))
        .then("Turn NEGs on."),
        Cause::ClusterIpWithoutNeg { is_sure } => {
            let message = if *is_sure {
                format!(
                    "the load balancer cannot reach a ClusterIP Service that has no NEG{}",
                    stops_sync(info)
                )
            } else {
                "a ClusterIP Service needs a NEG. GKE adds the annotation by itself on a \
                 VPC-native cluster, except with Shared VPC or Network Policy"
                    .to_owned()
            };
            Words::of(message).then(
                "Turn NEGs on. If the cluster is not VPC-native, make the Service a NodePort \
                 instead.",
            )
        }
        Cause::MissingBackendConfig { name, is_sure: true, unused } => Words::of(format!(
            "the Service names the BackendConfig {name}, which does not exist{}{}",
            stops_sync(info),
            unused_settings(unused.as_ref())
        ))
        .then("Create the BackendConfig, or correct its name in the annotation."),
        Cause::MissingBackendConfig { name, is_sure: false, unused } => Words::of(format!(
            "the BackendConfig {name} {}, so what it sets is unknown{}",
            unseen(object),
            unused_settings(unused.as_ref())
        ))
        .then(make_it_seen(object, "BackendConfig", name)),
        Cause::ProbeNotCopied { refusal, unused } => Words::of(format!(
            "GKE does not copy the readiness probe, and checks / instead: {}{}",
            why_not_copied(refusal),
            unused_settings(unused.as_ref())
        )),
        Cause::LocalTrafficPolicy { is_mode_known, is_load_balancer } => {
            local_traffic(*is_mode_known, *is_load_balancer)
        }
        Cause::GatewayDefaultCheck { action, path, port, unused } => {
            let asks = match (path, port) {
                (Some(path), Some(port)) => format!("asks for {path} on port {port}"),
                (Some(path), None) => format!("asks for {path}"),
                (None, _) => format!("is {action}"),
            };
            Words::of(format!(
                "the readiness probe {asks}, but a Gateway never reads probes. With no \
                 HealthCheckPolicy it checks /{}",
                unused_settings(unused.as_ref())
            ))
        }
        Cause::PortWithoutSpecification => Words::of(format!(
            "{object} sets `port` without `portSpecification`, which its published schema refuses"
        ))
        .then("Set it to USE_FIXED_PORT."),
        Cause::TimeoutExceedsInterval {
            timing,
            timeout_from,
            interval_from,
            condition,
            fixed_seconds,
        } => Words::of(format!(
            "{}the check's timeout, {} s from {}, exceeds its interval, {} s from {}. Google \
             refuses such a check",
            condition.map_or("", timing_condition),
            timing.timeout_seconds,
            timing_origin(*timeout_from, info),
            timing.interval_seconds,
            timing_origin(*interval_from, info),
        ))
        .then(format!("Set both the interval and the timeout to {fixed_seconds} s.")),
        Cause::NetworkPolicyBlocks { port, policies, comes_from_nodes } => {
            network_policy(&object.name.name, *port, *policies, *comes_from_nodes)
        }
    }
}

fn local_traffic(is_mode_known: bool, is_load_balancer: bool) -> Words {
    let unless = if is_mode_known { "" } else { ", unless GKE gives the Service a NEG by itself" };
    let correction = if is_load_balancer {
        "Turn NEGs on, so that checks go straight to the pods. The Service's own load balancer \
         keeps its policy."
    } else {
        "Let every node forward. The client's address is still in X-Forwarded-For."
    };
    Words::of(format!(
        "with externalTrafficPolicy Local and no NEG, every node that runs no ready pod fails the \
         check{unless}"
    ))
    .then(correction)
}

fn timing_condition(condition: TimingCondition) -> &'static str {
    match condition {
        TimingCondition::NoProbeChangesIt => "unless a readiness probe changes it, ",
        TimingCondition::TargetMode(TargetMode::Nodes) => "if the Service gets no NEG, ",
        TimingCondition::TargetMode(_) => "if the Service gets a NEG, ",
    }
}

fn timing_origin(origin: TimingOrigin, info: &ControllerInfo) -> String {
    match origin {
        TimingOrigin::Settings => format!("the {}", info.settings_kind),
        TimingOrigin::ReadinessProbe => "the readiness probe".to_owned(),
        TimingOrigin::Default => "GKE's default".to_owned(),
    }
}

fn network_policy(name: &str, port: u16, policies: usize, comes_from_nodes: bool) -> Words {
    let subject = match policies {
        1 => format!("the NetworkPolicy {name} does not admit"),
        _ => format!("neither {name} nor any other NetworkPolicy on the pods admits"),
    };
    if !comes_from_nodes {
        let range = google_ranges().next().unwrap_or_default();
        return Words::of(format!("{subject} Google's checkers, {range}, to port {port}"));
    }
    Words::of(format!(
        "{subject} the nodes to port {port}. Without a NEG checks come through every node, so only \
         the nodes that run a pod pass"
    ))
    .then(
        "Admit the nodes' subnet, or else have checks come straight from Google: turn NEGs on, \
         which needs a VPC-native cluster.",
    )
}
