//! The words for what can be wrong behind any load balancer.

use super::Words;
use super::phrases::{make_it_seen, stops_sync, unseen, unused_settings};
use crate::k8s::{Labels, Name, Object};
use crate::lb::ControllerInfo;
use crate::lb::cause::{Difference, FailureSign, PortFault, Referent, Shared, TlsSign, WhyStale};
use crate::model::observation::RequestPath;
use crate::model::phrases::statuses;
use crate::model::protocol::Protocol;
use crate::yaml::Port;

pub fn words(cause: &Shared, object: &Object, info: &ControllerInfo) -> Words {
    match cause {
        Shared::MissingService { service, is_sure, found_in } => {
            missing_service(service, *is_sure, found_in.as_deref(), object, info)
        }
        Shared::Misnamed { referent, written, meant, is_sure } => {
            let kind = match referent {
                Referent::Service => "Service",
                Referent::BackendConfig => "BackendConfig",
                Referent::FrontendConfig => "FrontendConfig",
            };
            let absent = if *is_sure { "does not exist" } else { unseen(object) };
            Words::of(format!(
                "{object} names the {kind} {written}, which {absent}. {kind} {} has a like name, \
                 and is likely the one that is meant",
                object.name.sibling(meant)
            ))
            .then(format!("Name {meant} in place of {written}."))
        }
        Shared::Stopped { frontend, error, culprit } => Words::of(format!(
            "one error stops a whole Ingress, so {} neither creates nor updates this backend's \
             check for {frontend}",
            info.builder
        ))
        .then(format!("Mend the {} of {culprit} first.", error.code)),
        Shared::LabelIsLacking { owner, key, value, is_sure } => {
            let unless =
                if *is_sure { "So" } else { "Unless something adds that label at run time," };
            Words::of(format!(
                "the pods of {owner} have every label of the selector but {key}={value}. {unless} \
                 the Service selects no pod, and nothing can answer"
            ))
            .then("Make the selector agree with the labels of the pod template.")
        }
        Shared::ProbeOnlyHeader { names, path, is_copied_to_new_check } => {
            probe_only_header(names, path, *is_copied_to_new_check, info)
        }
        Shared::Moving { from, to, has_arrived: true } => Words::of(format!(
            "the check is moving from {from} to {to}, where it passes. The fix is in place"
        ))
        .then("Wait a few minutes, until every checker has moved."),
        Shared::Moving { from, to, has_arrived: false } => Words::of(format!(
            "{object} was changed a moment ago, and the check has yet to move from {from} to {to}"
        ))
        .then(format!("Give {} a few minutes, and run this again.", info.builder)),
        Shared::NoSuchPort { port, is_target_port, ports, meant } => {
            no_such_port(port, *is_target_port, ports, object, info).then(match meant {
                Some(number) => format!("Name the Service's own port, {number}."),
                None => format!("Name one of the Service's ports in {object}."),
            })
        }
        Shared::ExternalName => {
            Words::of("an ExternalName Service has no endpoints, so it cannot be a backend")
                .then("Send the traffic to a Service that selects pods.")
        }
        Shared::NoPods { selector, is_sure } => no_pods(object, selector, *is_sure),
        Shared::SelectsOtherApp { meant, other, more } => {
            let more = if *more > 0 { format!(" and {more} more") } else { String::new() };
            Words::of(format!(
                "the Service selects the pods of {other}{more} as well as those of {meant}, so \
                 checks and users reach either"
            ))
        }
        Shared::UnknownTargetPort { target, owner } => Words::of(format!(
            "the Service's targetPort is {target}, and {owner} has no port of that name. So the \
             Service has no endpoints"
        )),
        Shared::UnlikelyTargetPort { target, owner, meant } => Words::of(format!(
            "the Service's targetPort is {target}, but {owner} declares and probes only port \
             {meant}. Likely nothing listens on {target}"
        )),
        Shared::WrongCheckPort { port, fault, depends_on_mode } => {
            wrong_check_port(*port, *fault, *depends_on_mode, info)
        }
        Shared::NoProbe { owner, path, accepted, is_failing, unused } => {
            let outcome = if *is_failing {
                "and fails".to_owned()
            } else {
                format!("and must answer {}", statuses(accepted))
            };
            Words::of(format!(
                "{owner} has no readiness probe and nothing sets a path, so {path} is checked, \
                 {outcome}{}",
                unused_settings(unused.as_ref())
            ))
        }
        Shared::OtherPath { path, probe_path } => Words::of(format!(
            "{object} makes the load balancer check {path}, and the readiness probe asks for \
             {probe_path}"
        )),
        Shared::OtherPort { port, path, probe_port, probe_path } => Words::of(format!(
            "the check asks port {port} for {path}, and the readiness probe asks port {probe_port} \
             for {probe_path}"
        )),
        Shared::OtherQuery { path } => Words::of(format!(
            "both checkers ask for {path}, but the readiness probe has a query that {object} does \
             not"
        ))
        .then(format!(
            "If {path} needs that query to answer 200, add it to the check's path, or check a \
             path that needs none."
        )),
        Shared::WrongProtocol { port, spoken, probe_name, is_users_traffic } => {
            let verb = if *is_users_traffic { "sends users' requests to" } else { "checks" };
            Words::of(format!(
                "the load balancer {verb} port {port} in {}, but the {probe_name} shows that the \
                 port speaks {}",
                protocol_name(*spoken),
                protocol_name(Protocol::over(!spoken.is_tls())),
            ))
        }
        Shared::LikelyTls(sign) => {
            let port = match sign {
                TlsSign::PortNumber(number) => format!("port {number}"),
                TlsSign::PortName => "a port named https".to_owned(),
                TlsSign::AppProtocol(name) => {
                    format!("a port with the appProtocol {name}, which it does not take up")
                }
            };
            Words::of(format!("the load balancer speaks plain HTTP to {port}, where TLS is likely"))
        }
        Shared::Stale { difference, why } => stale(difference, *why, info),
        Shared::Unexplained { sign, may_have_ready_pod } => {
            unexplained(*sign, *may_have_ready_pod, info)
        }
    }
}

fn probe_only_header(
    names: &[String],
    path: &RequestPath,
    is_copied_to_new_check: bool,
    info: &ControllerInfo,
) -> Words {
    let listed = names.join(" and ");
    let message = if is_copied_to_new_check {
        format!(
            "the probe of {path} sends {listed}. {} copies that only when it creates a check, so \
             one that is older than the probe does not send it",
            info.builder
        )
    } else {
        format!(
            "the probe of {path} sends {listed}, and the check does not. If the app needs that to \
             answer, the check fails even on the right path"
        )
    };
    let cure = |name: &String| match name.to_lowercase().as_str() {
        "host" => Some(
            "let it take an IP address as its Host, or answer it before Django's ALLOWED_HOSTS or \
             the like is applied",
        ),
        "x-forwarded-proto" => Some("exempt it from the redirect to HTTPS"),
        "authorization" | "cookie" => Some("exempt it from the login"),
        _ => None,
    };
    let cures: Vec<_> = names.iter().filter_map(cure).collect();
    let how = if cures.is_empty() { String::new() } else { format!(": {}", cures.join("; and ")) };
    Words::of(message).then(format!(
        "Make {path} answer without {listed}{how}. Then take that off the probe, so that the \
         kubelet tests what the load balancer sees."
    ))
}

fn missing_service(
    service: &Name,
    is_sure: bool,
    found_in: Option<&str>,
    frontend: &Object,
    info: &ControllerInfo,
) -> Words {
    let elsewhere = found_in
        .map(|namespace| format!(". There is one of that name in the namespace {namespace}"));
    let elsewhere = elsewhere.unwrap_or_default();
    if is_sure {
        let consequence = stops_sync(info);
        Words::of(format!(
            "{frontend} names the Service {service}, which does not exist{consequence}{elsewhere}"
        ))
        .then(format!("Create the Service {service}, or correct its name in {frontend}."))
    } else {
        Words::of(format!(
            "the Service {service} {}, so its check is unknown{elsewhere}",
            unseen(frontend)
        ))
        .then(make_it_seen(frontend, "Service", service))
    }
}

fn no_such_port(
    port: &Port,
    is_target_port: bool,
    ports: &[u16],
    frontend: &Object,
    info: &ControllerInfo,
) -> Words {
    let fault = if is_target_port {
        "but that is its targetPort".to_owned()
    } else if ports.is_empty() {
        "which has no ports".to_owned()
    } else {
        format!("which has only {}", Vec::from_iter(ports.iter().map(u16::to_string)).join(" and "))
    };
    Words::of(format!("{frontend} names port {port} of the Service, {fault}{}", stops_sync(info)))
}

fn no_pods(service: &Object, selector: &Labels, is_sure: bool) -> Words {
    let labels =
        Vec::from_iter(selector.iter().map(|(key, value)| format!("{key}={value}"))).join(",");
    if is_sure {
        Words::of(format!("no running pod has the labels {labels}, so nothing can answer"))
            .then("Start the pods, or make the selector agree with their labels:")
    } else if service.file.is_none() {
        Words::of(format!(
            "the pods could not be read, so it is unknown whether any has the labels {labels}"
        ))
        .then(format!("Run this again with the right to list pods in {}.", service.name.namespace))
    } else {
        Words::of(format!(
            "no workload in the input has the labels {labels}, so its probe is unknown"
        ))
        .then(
            "Include the workload in the input. If it is there already, its pods' labels do not \
             match the selector.",
        )
    }
}

fn wrong_check_port(
    port: u16,
    fault: PortFault,
    depends_on_mode: bool,
    info: &ControllerInfo,
) -> Words {
    let group = info.pod_group;
    let at_pods =
        |what| format!("{what}. With a {group} it must be a port that the pod listens on");
    let at_nodes = |when| format!("which is no nodePort. {when} the check goes to the nodes");
    let why = match fault {
        PortFault::ServicePortAtPods => at_pods("the Service's own port"),
        PortFault::NodePortAtPods => at_pods("a nodePort"),
        PortFault::UndeclaredAtPods => at_pods("which no container declares or probes"),
        PortFault::NoNodePort { is_mode_known: true } => {
            at_nodes(format!("The Service has no {group}, so"))
        }
        PortFault::NoNodePort { is_mode_known: false } => at_nodes(format!("Without a {group}")),
    };
    let mut message = format!("the check is aimed at port {port}, {why}");
    if depends_on_mode {
        message += &format!(". Whether the Service gets a {group} cannot be seen in its manifest");
    }
    Words::of(message)
}

fn protocol_name(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Http => "plain HTTP",
        Protocol::Http2 => "HTTP2, which is always TLS",
        other => other.name(),
    }
}

fn stale(difference: &Difference, why: WhyStale, info: &ControllerInfo) -> Words {
    let difference = match difference {
        Difference::Path { predicted, actual, is_from_logs: true } => {
            format!("on {predicted}, but the logs show {} asking for {actual}", info.cloud)
        }
        Difference::Path { predicted, actual, .. } => {
            format!("on {predicted}, but the live check asks for {actual}")
        }
        Difference::Protocol { predicted, actual } => {
            format!("over {predicted}, but the live check uses {actual}")
        }
        Difference::Port { predicted, actual } => {
            format!("on port {predicted}, but the live check asks port {actual}")
        }
    };
    let because =
        |why: &str| Words::of(format!("the manifests predict a check {difference}. {why}"));
    let builder = info.builder;
    match why {
        WhyStale::OlderThanProbe => because("The check is older than the probe, and kept its path"),
        WhyStale::SetElsewhere => because(
            "That was set earlier or by hand, and would be lost if the check were made again",
        ),
        WhyStale::NotSynced => {
            let words = because(&format!("{builder} has not taken up these settings"));
            words.then(format!(
            "Apply the manifests, and give {builder} a few minutes. If that is done, look for an \
             error that stops its sync:"
        ))
        }
    }
}

fn unexplained(sign: FailureSign, may_have_ready_pod: bool, info: &ControllerInfo) -> Words {
    let sign = match sign {
        FailureSign::ReportedBeforeFix => {
            return Words::of(format!(
                "the check's settings are new, and the pods pass them. {} still reports UNHEALTHY, \
                 which can be from before",
                info.cloud
            ))
            .then("Wait ten minutes, and run this again.");
        }
        FailureSign::Reported => format!("{} reports this backend UNHEALTHY", info.cloud),
        FailureSign::Gate => {
            format!("{}'s readiness gate gave up waiting for the check to pass", info.builder)
        }
        FailureSign::NoResult => "the check's result is not known".to_owned(),
    };
    let cause = if may_have_ready_pod {
        "its configuration shows no cause"
    } else {
        "none of its pods is Ready"
    };
    Words::of(format!("{sign}, and {cause}"))
}
