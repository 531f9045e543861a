//! Says what to do.

use super::{accepted_statuses, path_or_port};
use crate::lb::fixes::Placeholders;
use crate::model::cause::{TrafficCause, TrafficCaution};
use crate::model::findings::{Fix, PATH_PLACEHOLDER, Step};
use crate::model::intent::{AppChange, CheckChange, Intent, PathChoice};
use crate::model::observation::{CheckRule, PodName};
use crate::model::probers::Provider;
use crate::model::text::shell_word;
use crate::render::fix::{Kubectl, with_placeholders};
use crate::verdict::Diagnosis;

/// The advice, followed by what to paste.
pub fn fix(pod: &PodName, workload: Option<&str>, diagnosis: &Diagnosis) -> Fix {
    let mut steps = vec![Step::Say(advice(diagnosis))];
    match &diagnosis.intent {
        Some(Intent::ChangeApp(AppChange::Recover | AppChange::BecomeReady)) => {
            let namespace = Some(pod.namespace()).filter(|namespace| !namespace.is_empty());
            let arguments = ["describe", "pod", real_name(pod).unwrap_or("POD")];
            steps.push(Step::Run(Kubectl::default().command(namespace, &arguments)));
        }
        Some(intent) => {
            let placeholders = Placeholders { namespace: pod.namespace(), workload };
            steps.extend(with_placeholders(diagnosis.prober, intent, &placeholders));
        }
        None => {}
    }
    Fix(steps)
}

/// The command that finds the cause in the cluster, and gives the fix with the real names.
pub fn check_command(pod: &PodName, workload: Option<&str>) -> String {
    let mut command = "probelens check".to_owned();
    if is_safe_argument(pod.namespace()) {
        command += &format!(" -n {}", shell_word(pod.namespace()));
    }
    let target = match (workload, real_name(pod)) {
        (Some(workload), _) => format!("deploy/{workload}"),
        (None, Some(pod)) => format!("pod/{pod}"),
        (None, None) => return command,
    };
    format!("{command} {}", shell_word(&target))
}

fn real_name(pod: &PodName) -> Option<&str> {
    Some(pod.pod()).filter(|name| pod.is_real() && is_safe_argument(name))
}

/// A name that starts with a dash would be read as a flag.
fn is_safe_argument(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('-')
}

/// The sentences that lead a fix, with its cautions. They start in lower case.
pub fn advice(diagnosis: &Diagnosis) -> String {
    let is_gke = diagnosis.prober.provider == Some(Provider::Gke);
    match &diagnosis.intent {
        None => "nothing, if no load balancer is meant to check this pod. If one is, pass \
                 --expect-lb, and run `probelens check` to see what stops it."
            .to_owned(),
        Some(Intent::SetCheck(change)) => set_check(change, diagnosis),
        Some(Intent::AdmitCheckers) if is_gke => "let Google's checkers reach the pod's port, or \
                                                  the nodePort if the Service has no NEG:"
            .to_owned(),
        Some(Intent::AdmitCheckers) => {
            "let the load balancer reach this port: check firewalls and NetworkPolicies.".to_owned()
        }
        Some(Intent::SpeakTls(is_tls)) => {
            let protocol = if *is_tls { "HTTPS" } else { "HTTP" };
            format!("tell the load balancer that this port speaks {protocol}.")
                + port_name_hint(is_gke)
        }
        Some(Intent::CheckHttpPort) => {
            let mut advice = "aim the check at a port that serves HTTP. This one speaks something \
                              else, such as gRPC without TLS."
                .to_owned();
            if is_gke {
                advice += " In a BackendConfig that is healthCheck.port; behind a Gateway, a \
                           HealthCheckPolicy can also make the check one of type GRPC or TCP.";
            }
            advice
        }
        Some(Intent::ChangeApp(change)) => {
            let path = path_or_port(diagnosis.lb_path.as_ref());
            let advice = app_change(change, path, &diagnosis.rule);
            advice + port_name_hint(is_gke && *change == AppChange::OfferHttp2)
        }
    }
}

fn port_name_hint(is_needed: bool) -> &'static str {
    if is_needed { " Give the Service's port a name, since GKE ignores a number here:" } else { "" }
}

fn set_check(change: &CheckChange, diagnosis: &Diagnosis) -> String {
    let ok = accepted_statuses(&diagnosis.rule);
    let path = change.path.as_ref().map_or(PATH_PLACEHOLDER, PathChoice::as_str);
    if diagnosis.cause == TrafficCause::PassesWhileUnready {
        return format!(
            "find out why the pod is not ready. Once {path} answers {ok} again, point the check \
             at it, so that the two fail together."
        );
    }
    let present_answer = diagnosis.cautions.iter().find_map(|caution| match caution {
        TrafficCaution::PathFails(outcome) => Some(outcome.to_string()),
        TrafficCaution::PathRedirects => Some("a redirect".to_owned()),
        TrafficCaution::OtherPort { .. } | TrafficCaution::HostMayBeRefused => None,
    });
    let is_known = matches!(change.path, Some(PathChoice::Known(_)));
    let mut advice = match present_answer {
        _ if !is_known => format!(
            "give the check a path that answers {ok} without a login. Only you know which: put it \
             in place of {path}."
        ),
        Some(answer) => format!(
            "first make {path} answer {ok}: it answers {answer} now, which would fail the check. \
             Only then point the check at it."
        ),
        None => format!("point the check at {path}."),
    };
    if is_known && diagnosis.prober.provider == Some(Provider::Gke) {
        advice += " Editing the probe will not do it: GKE reads the probe only once.";
    }
    for caution in &diagnosis.cautions {
        match caution {
            TrafficCaution::OtherPort { probed, checked } => {
                advice += &format!(
                    " The probe uses port {probed} and the check {checked}: if only {probed} \
                     serves {path}, set the check's port too."
                );
            }
            TrafficCaution::HostMayBeRefused => {
                advice += &format!(
                    " That may not be enough: {} sends an IP address as Host, and this is how an \
                     app refuses a Host that it does not allow. If so, exempt {path} from its list \
                     of allowed hosts too.",
                    diagnosis.prober.label
                );
            }
            TrafficCaution::PathFails(_) | TrafficCaution::PathRedirects => {}
        }
    }
    advice
}

/// What the app must do differently on `path`, for a check with this rule.
pub fn app_change(change: &AppChange, path: &str, rule: &CheckRule) -> String {
    let lb = rule.prober.label;
    match change {
        AppChange::AllowHost => format!(
            "let the app answer {path} whatever the Host header is. {lb} sends an IP address as \
             Host, and the app's list of allowed hosts is the likely cause."
        ),
        AppChange::SkipHttpsRedirect => format!(
            "exempt {path} from the redirect to HTTPS. {lb} follows no redirect, and sends no \
             X-Forwarded-Proto header."
        ),
        AppChange::TreatCheckersAlike => format!(
            "the path is right, but the app answers {lb} differently from the kubelet. Look for a \
             rule on the client's address, the Host header or the user agent, and exempt {path} \
             from it."
        ),
        AppChange::AnswerWithSuccess => format!(
            "make {path} answer {}, with no login and no redirect. The check asks for the \
             readiness path already, so setting that path again would change nothing.",
            accepted_statuses(rule)
        ),
        AppChange::Recover => "the app itself is failing, and no setting of the check will help. \
                               Start with its events and its log:"
            .to_owned(),
        AppChange::BecomeReady => {
            "make the pod ready first. Through a NodePort, checks reach only ready pods.".to_owned()
        }
        AppChange::AnswerFaster => format!(
            "keep {path} cheap, so that it does not wait for a database or another service, and \
             look for restarts and CPU throttling. If the answers are only slow, raise the check's \
             timeout and its interval together: the timeout may not exceed the interval."
        ),
        AppChange::AdmitEveryChecker => format!(
            "look for a list of allowed addresses that lacks some of the checkers. They come from {}.",
            rule.prober.ranges.join(", ")
        ),
        AppChange::SkipRateLimit => format!("exempt {path} from the rate limit."),
        AppChange::OfferHttp2 => "make the app offer h2 in ALPN. Or else tell the load balancer \
                                  that this port speaks HTTPS."
            .to_owned(),
        AppChange::Listen => "see that the app is running and accepts connections, and that the \
                              Service's targetPort and the check's port are the port that it \
                              listens on. `probelens check` compares those, and finds a \
                              NetworkPolicy that is in the way."
            .to_owned(),
        AppChange::ListenEverywhere => "make the app listen on 0.0.0.0 or on ::, and not on \
                                        127.0.0.1. A port-forward reaches localhost, so it hides \
                                        this fault."
            .to_owned(),
    }
}
