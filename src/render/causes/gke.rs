//! The words for what can be wrong only on GKE, and for the fixes that only GKE has.

use serde_json::Value as Json;

use super::{Words, consequence, hint};
use crate::k8s::{CLASS_ANNOTATION, Object};
use crate::lb::gke::cause::{TimingCondition, TimingOrigin};
use crate::lb::gke::ingress::{AnnotationFault, ConfigFault, MAX_COOKIE_SECONDS, WhyNotCopied};
use crate::lb::gke::{Advice, Cause, FirewallPort};
use crate::lb::{ControllerInfo, Mode};
use crate::model::findings::Step;
use crate::model::probers::google_ranges;
use crate::model::text::shell_word;

pub fn words(cause: &Cause, object: &Object, info: &ControllerInfo) -> Words {
    match cause {
        Cause::IgnoredIngress { meant, written } => {
            let why = match written {
                Some(class) => format!("it has no class named \"{class}\""),
                None => "it does not read `ingressClassName`, and skips an Ingress that has only that".to_owned(),
            };
            Words::of(format!("GKE builds no load balancer for {object}: {why}"))
                .then(format!("Give the class {meant} in the annotation {CLASS_ANNOTATION}, and only there."))
        }
        Cause::InternalFrontendConfig => {
            Words::of(format!("{object} is internal, and only an external Ingress can have a FrontendConfig"))
                .then("Remove the annotation.")
        }
        Cause::MissingFrontendConfig { name, is_sure: true } => {
            Words::of(format!("{object} names the FrontendConfig {name}, which does not exist"))
                .then("Create the FrontendConfig, or correct its name in the annotation.")
        }
        Cause::MissingFrontendConfig { name, is_sure: false } => {
            Words::of(format!("{object} names the FrontendConfig {name}, which is not in the input"))
                .then("Make sure that it exists in the cluster.")
        }
        Cause::NoBackend => Words::of(format!("{object} sends traffic nowhere")).then("Add `spec.rules` or `spec.defaultBackend`."),
        Cause::RuleWithoutHttp { host, is_split } => {
            let so = |effect| {
                let host = host.as_deref().unwrap_or("any host");
                Words::of(format!("in {object}, the rule for {host} has no `http`, so {effect}"))
            };
            if *is_split {
                so("the next rule serves every host").then("Join the two rules: the dash before `http` splits them.")
            } else {
                so("that host goes to the default backend").then("Give the rule its paths, or remove it.")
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
            "in {object}, the path {path} has a wildcard, which pathType {path_type} does not allow{}",
            consequence(info)
        ))
        .then(format!("Write it as {prefix}, with pathType Prefix.")),
        Cause::ResourceBackend { kind } => Words::of(format!(
            "{object} has a {kind} resource as a backend, and GKE takes only Services{}",
            consequence(info)
        ))
        .then("Send that traffic to a Service, or remove the path."),
        Cause::UnmatchedBackend { name } => Words::of(format!(
            "Google reports the backend {name} of {object} UNHEALTHY, and that name fits no Service \
             port that was seen"
        )),
        Cause::NoNodePort { is_sure } => Words::of(format!(
            "with allocateLoadBalancerNodePorts false {}, there is no port to check{}",
            if *is_sure { "and no NEG" } else { "and unless GKE adds a NEG by itself" },
            consequence(info)
        ))
        .then("Turn NEGs on. If the cluster is not VPC-native, give the port a nodePort instead."),
        Cause::RefusedConfig(fault) => refused_config(fault, object, info),
        Cause::BeyondLimit { key, written, limit } => Words::of(format!(
            "in {object}, `spec.healthCheck.{key}` is {written}. The limit that Google publishes for \
             a Gateway's checks is {limit}, so this one is likely to be refused too"
        ))
        .then(format!("Set `{key}` to {limit}.")),
        Cause::GrpcOverHttp1 { needs_tls } => Words::of(
            "the port is named for gRPC, which needs HTTP2, and the load balancer speaks HTTP/1.1 to it",
        )
        .then(if *needs_tls {
            "An Ingress speaks HTTP2 only over TLS, so the app must serve TLS on that port, and \
             cloud.google.com/app-protocols must give it HTTP2."
        } else {
            "Set the Service port's appProtocol to kubernetes.io/h2c, or to HTTP2 if the app serves TLS."
        }),
        Cause::AnnotationOnIngress { key, lacking } => {
            Words::of(format!("the annotation {key} has no effect on {object}. GKE reads it on Services")).then(match lacking {
                0 => "Remove it from the Ingress.",
                1 => "Move it to the Service.",
                _ => "Move it to the Services that it was meant for. Only you know which.",
            })
        }
        Cause::MalformedAnnotation { key, fault, means_no_neg, stops_sync, meant } => {
            let stop = if *stops_sync { consequence(info) } else { String::new() };
            malformed(key, fault, *means_no_neg, meant.as_ref(), &stop)
        }
        Cause::MisspeltAnnotation { written, meant } => {
            Words::of(format!("GKE does not read the annotation {written}")).then(format!("Rename it to {meant}."))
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
            "{ingress} is internal, so its Services need cloud.google.com/neg with \"ingress\": true"
        ))
        .then("Turn NEGs on."),
        Cause::ClusterIpWithoutNeg { is_sure } => {
            let message = if *is_sure {
                format!("the load balancer cannot reach a ClusterIP Service that has no NEG{}", consequence(info))
            } else {
                "a ClusterIP Service needs a NEG. GKE adds the annotation by itself on a VPC-native \
                 cluster, except with Shared VPC or Network Policy"
                    .to_owned()
            };
            Words::of(message).then("Turn NEGs on. If the cluster is not VPC-native, make the Service a NodePort instead.")
        }
        Cause::MissingBackendConfig { name, is_sure: true, unused } => Words::of(format!(
            "the Service names the BackendConfig {name}, which does not exist{}{}",
            consequence(info),
            hint(unused.as_ref())
        ))
        .then("Create the BackendConfig, or correct its name in the annotation."),
        Cause::MissingBackendConfig { name, is_sure: false, unused } => Words::of(format!(
            "the BackendConfig {name} is not in the input, so what it sets is unknown{}",
            hint(unused.as_ref())
        ))
        .then(format!("Include the BackendConfig {name} in the input.")),
        Cause::ProbeNotCopied { refusal, unused } => Words::of(format!(
            "GKE does not copy the readiness probe, and checks / instead: {}{}",
            why_not_copied(refusal),
            hint(unused.as_ref())
        )),
        Cause::LocalTrafficPolicy { is_mode_known, is_load_balancer } => local_traffic(*is_mode_known, *is_load_balancer),
        Cause::GatewayDefaultCheck { action, path, port, unused } => {
            let asks = match (path, port) {
                (Some(path), Some(port)) => format!("asks for {path} on port {port}"),
                (Some(path), None) => format!("asks for {path}"),
                (None, _) => format!("is {action}"),
            };
            Words::of(format!(
                "the readiness probe {asks}, but a Gateway never reads probes. With no \
                 HealthCheckPolicy it checks /{}",
                hint(unused.as_ref())
            ))
        }
        Cause::PortWithoutSpecification => {
            Words::of(format!("{object} sets `port` without `portSpecification`, which its published schema refuses"))
                .then("Set it to USE_FIXED_PORT.")
        }
        Cause::TimeoutExceedsInterval { timing, timeout_from, interval_from, condition, fixed_seconds } => {
            Words::of(format!(
                "{}the check's timeout, {} s from {}, exceeds its interval, {} s from {}. Google \
                 refuses such a check",
                condition.map_or("", timing_condition),
                timing.timeout_seconds,
                timing_origin(*timeout_from, info),
                timing.interval_seconds,
                timing_origin(*interval_from, info),
            ))
            .then(format!("Set both the interval and the timeout to {fixed_seconds} s."))
        }
        Cause::NetworkPolicyBlocks { port, policies, comes_from_nodes } => {
            network_policy(&object.name.name, *port, *policies, *comes_from_nodes)
        }
    }
}

pub fn advice(advice: &Advice) -> Vec<Step> {
    let sentence = match advice {
        Advice::ThroughNodePort(port) => format!("The check goes through nodes, so it names the nodePort, {port}."),
        Advice::PodPortNeedsNeg => {
            "A check reaches a port of the pod only through a NEG, which needs a VPC-native cluster.".to_owned()
        }
        Advice::CopyConfig(name) => format!("Other backends use the BackendConfig {name}, so this one gets a copy of it."),
        Advice::ConfigIsUnseen(name) => format!("The BackendConfig {name} is not in the input: set that under its spec.healthCheck."),
        Advice::SplitService => "One policy holds for every port of a Service, and another port \
                                 needs a different check. So first give this port a Service of its \
                                 own, and name that in the route."
            .to_owned(),
        Advice::SetAppProtocol(protocol) => format!("Set the Service port's appProtocol to {protocol}."),
        Advice::SetAppProtocols { port_name, protocol, is_name_new: true } => {
            format!("Name the Service's port {port_name}, and give that name {protocol} in app-protocols.")
        }
        Advice::SetAppProtocols { port_name, protocol, is_name_new: false } => {
            format!("In app-protocols, set the port `{port_name}` to {protocol}.")
        }
        Advice::AddNetworkPolicy => "Admit Google's ranges with a further NetworkPolicy.".to_owned(),
        Advice::AdmitProxySubnet => "Users' traffic comes from your proxy-only subnet, which must be admitted too.".to_owned(),
        Advice::OpenFirewall => "Let Google's checkers through the firewall. Put the cluster's VPC \
                                 network in place of NETWORK, and on Shared VPC run this in the \
                                 host project:"
            .to_owned(),
        Advice::FirewallRule { name, ports } => return vec![Step::Run(firewall_command(name, ports))],
        Advice::AttachToYourService => "Apply that, and attach it to your Service:".to_owned(),
        Advice::IfServiceHasConfig => "If the Service has a BackendConfig already, add the \
                                       healthCheck to that one. Behind a Gateway, set requestPath \
                                       in a HealthCheckPolicy instead. `probelens check` prints \
                                       either with the real names."
            .to_owned(),
        Advice::IfConfigSetsType => "If a BackendConfig sets healthCheck.type, change that too. \
                                     Behind a Gateway, set the port's appProtocol instead. \
                                     `probelens check` prints the fix with the real names."
            .to_owned(),
        Advice::IfFirewallIsOpen => "If the firewall is open, `probelens check` finds a \
                                     NetworkPolicy or a wrong port, and in a cluster also a \
                                     protocol error that leaves no log line."
            .to_owned(),
        Advice::DescribeBackend { name, is_regional } => {
            let scope = if *is_regional { "--region=REGION" } else { "--global" };
            let why = "Its description names its Service. Run `check` on the cluster, or with that Service in the input:";
            let command = format!(
                "gcloud compute backend-services describe {scope} --format='value(description)' {}",
                shell_word(name.trim_start_matches('-'))
            );
            return vec![Step::Say(why.to_owned()), Step::Run(command)];
        }
        Advice::CompareLiveCheck { name, is_regional } => {
            let scope = if *is_regional { "--region=REGION" } else { "--global" };
            let name = shell_word(name);
            let why = "The live check may be older than the probe. Save it, and run this again with \
                       `--health-check check.json`:";
            let command = format!("gcloud compute health-checks describe {name} {scope} --format=json > check.json");
            return vec![Step::Say(why.to_owned()), Step::Run(command)];
        }
    };
    vec![Step::Say(sentence)]
}

fn firewall_command(name: &str, ports: &[FirewallPort]) -> String {
    let port = |port: &FirewallPort| match port {
        FirewallPort::Known(number) => format!("tcp:{number}"),
        FirewallPort::UnknownPodPort => "tcp:PORT".to_owned(),
        FirewallPort::AnyNodePort => "tcp:30000-32767".to_owned(),
    };
    format!(
        "gcloud compute firewall-rules create {} --network=NETWORK \\\n  --source-ranges={} --allow={}",
        shell_word(name),
        Vec::from_iter(google_ranges().map(|range| range.to_string())).join(","),
        Vec::from_iter(ports.iter().map(port)).join(","),
    )
}

fn malformed(
    key: &str,
    fault: &AnnotationFault,
    means_no_neg: bool,
    meant: Option<&Json>,
    consequence: &str,
) -> Words {
    let what = match fault {
        AnnotationFault::NotAString => "must be a string: put its JSON in single quotes".to_owned(),
        AnnotationFault::NotJson => "is not a JSON object".to_owned(),
        AnnotationFault::NamesNoConfig => {
            "must name BackendConfigs under `default` or `ports`".to_owned()
        }
        AnnotationFault::UnknownProtocol(value) => {
            format!("allows only HTTP, HTTPS and HTTP2, and has {value}")
        }
        AnnotationFault::NotABoolean => "needs `true` without quotes".to_owned(),
        AnnotationFault::BadExposedPorts => {
            r#"needs `exposed_ports` as a mapping by port number, such as {"80":{}}"#.to_owned()
        }
    };
    let effect = match fault {
        AnnotationFault::NotAString => ". Kubernetes refuses the Service as it is".to_owned(),
        _ if means_no_neg => format!(". That counts as having no NEG{consequence}"),
        _ => consequence.to_owned(),
    };
    Words::of(format!("the annotation {key} {what}{effect}")).then(match meant {
        Some(meant) => format!("Write it as {meant}."),
        None => r#"Remove the annotation, or name a BackendConfig in it: {"default":"NAME"}."#
            .to_owned(),
    })
}

fn refused_config(fault: &ConfigFault, config: &Object, info: &ControllerInfo) -> Words {
    let refused = |what: &str| Words::of(format!("in {config}, {what}{}", consequence(info)));
    match fault {
        ConfigFault::AffinityType(written) => refused(&format!(
            "`spec.sessionAffinity.affinityType` must be NONE, CLIENT_IP or GENERATED_COOKIE, and is {written}"
        ))
        .then("Set `affinityType` to one of those."),
        ConfigFault::CookieSeconds(written) => refused(&format!(
            "`spec.sessionAffinity.affinityCookieTtlSec` must be from 0 to {MAX_COOKIE_SECONDS}, and is {written}"
        ))
        .then("Set `affinityCookieTtlSec` to a day or less."),
        ConfigFault::SampleRate(written) => {
            refused(&format!("`spec.logging.sampleRate` must be from 0 to 1, and is {written}"))
                .then("Set `sampleRate` to a fraction.")
        }
        ConfigFault::IapWithCdn => refused("IAP and CDN are both on, which GKE does not allow")
            .then("Turn CDN off, so that the app stays behind IAP."),
        ConfigFault::NotRegional(key) => {
            refused(&format!("`spec.{key}` is on, which a regional external Ingress cannot have"))
                .then(format!("Use the class gce, or else do without `{key}`."))
        }
    }
}

fn why_not_copied(refusal: &WhyNotCopied) -> String {
    match refusal {
        WhyNotCopied::NotHttp { action } => {
            format!("the probe is {action}, and only httpGet is copied")
        }
        WhyNotCopied::HasHost => "the probe sets `host`".to_owned(),
        WhyNotCopied::HasHeaders { names } => {
            format!(
                "the probe sends {}, and the only header allowed is one named exactly Host",
                names.join(", ")
            )
        }
        WhyNotCopied::Scheme(protocol) => {
            let scheme = if protocol.is_tls() { "HTTP" } else { "HTTPS" };
            format!("the probe's scheme is {scheme}, and the Service's port counts as {protocol}")
        }
        WhyNotCopied::PortUndeclared { container, target } => {
            format!("the container {container} does not list port {target} under `ports`")
        }
        WhyNotCopied::OtherPort { container, port, target } => {
            let port = port.as_ref().map(ToString::to_string).unwrap_or_default();
            format!(
                "the probe asks port {port} of the container {container}, and the Service's \
                 targetPort is {target}"
            )
        }
        WhyNotCopied::NativeSidecar { container } => {
            format!("{container} is a native sidecar, and GKE does not look at initContainers")
        }
        WhyNotCopied::NoReplicas => {
            "with `replicas: 0` there is no pod to read it from, and the check \
                                stays as it is when pods arrive"
                .to_owned()
        }
        WhyNotCopied::SharedNumber(number) => {
            format!(
                "the Service has port {number} twice, and GKE takes the targetPort of the first"
            )
        }
        WhyNotCopied::MeshRewrite => {
            "Istio moves the probe to port 15020 in the running pod, which is what GKE reads"
                .to_owned()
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
        TimingCondition::Mode(Mode::Nodes) => "if the Service gets no NEG, ",
        TimingCondition::Mode(_) => "if the Service gets a NEG, ",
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
