//! Says what is wrong.

use super::{accepted_statuses, joined, path_or_port};
use crate::model::cause::{Absence, NotListening, ProbeResult, TrafficCause};
use crate::model::observation::{Clue, Mismatch, Outcome, Silence};
use crate::model::phrases::duration;
use crate::model::text::printable;
use crate::verdict::Diagnosis;

/// One sentence, with no capital and no full stop.
pub fn message(diagnosis: &Diagnosis) -> String {
    let lb = diagnosis.prober.label;
    let path = path_or_port(diagnosis.lb_path.as_ref());
    match &diagnosis.cause {
        TrafficCause::Fails { outcome, clue, probe } => {
            failure(diagnosis, *outcome, clue.as_ref()) + &probe_clause(*probe)
        }
        TrafficCause::OtherPath => {
            let probed = joined(&diagnosis.readiness_paths, " and ");
            format!("the load balancer checks {path}, the readiness probe {probed}")
        }
        TrafficCause::OtherContainer { container, probed } => format!(
            "the load balancer asks container {container} for {path}, which is another container's \
             readiness path; its own is {probed}"
        ),
        TrafficCause::WrongProtocol(Mismatch::PlainToTls) => {
            format!("{lb} speaks plain HTTP, and this port expects TLS")
        }
        TrafficCause::WrongProtocol(Mismatch::TlsToPlain) => {
            format!("{lb} speaks TLS, and this port expects plain HTTP")
        }
        TrafficCause::WrongProtocol(Mismatch::NoHttp2) => {
            format!("{lb} asks for HTTP/2, and this port does not offer h2 in ALPN")
        }
        TrafficCause::Flaps { outcome, source } => {
            let whose = source.map(|source| format!(", for {source}")).unwrap_or_default();
            format!(
                "{lb} on {path} keeps changing between pass and fail; last failure: {outcome}{whose}"
            )
        }
        TrafficCause::PassesWhileUnready => {
            format!("the pod is not ready, yet {lb} passes on {path}, so it can still get traffic")
        }
        TrafficCause::Slow { outcome, took } => match took.zip(diagnosis.rule.timeout) {
            Some((took, timeout)) => format!(
                "{path} answers {outcome} after {:.1} s, and {lb} waits only {} s{}",
                took.as_secs_f64(),
                timeout.as_secs_f64(),
                if diagnosis.rule.is_configured { "" } else { " by default" },
            ),
            None => format!("{lb} leaves before {path} has answered: the app logs it as aborted"),
        },
        TrafficCause::NotListening(reason) => not_listening(diagnosis, *reason),
        TrafficCause::Silent(Absence::NotProved) => {
            "the kubelet's probes arrive, and no load balancer's check does".to_owned()
        }
        TrafficCause::Silent(Absence::Stopped) => {
            let place = diagnosis.lb_path.as_ref().map(|path| format!(" on {path}"));
            let place = place.unwrap_or_default();
            format!("{lb} has stopped arriving{place}, while the kubelet's probes go on")
        }
        TrafficCause::Silent(Absence::NeverCame(watched)) => format!(
            "{lb} is expected, and has not arrived in {} of the kubelet's probes",
            duration(*watched)
        ),
    }
}

fn failure(diagnosis: &Diagnosis, outcome: Outcome, clue: Option<&Clue>) -> String {
    let lb = diagnosis.prober.label;
    let path = path_or_port(diagnosis.lb_path.as_ref());
    let status = match outcome {
        Outcome::Status(status) => status,
        Outcome::NoAnswer(Silence::Refused) => return format!("the app refuses {lb}'s connection"),
        Outcome::NoAnswer(Silence::GaveUp) => return format!("{lb} gives up waiting for {path}"),
        Outcome::NoAnswer(Silence::Closed) => {
            return format!("the app closes {lb}'s connection to {path} without an answer");
        }
        _ => return format!("{lb} gets {outcome} from {path}"),
    };
    let what = match (clue, status) {
        (Some(Clue::RedirectToHttps), _) => format!("redirects to HTTPS ({status})"),
        (Some(Clue::Redirect { host, path }), _) => {
            let host = printable(host.as_deref().unwrap_or_default());
            format!("redirects to {host}{path} ({status})")
        }
        (Some(Clue::HostRefused), _) => format!("refuses its Host header ({status})"),
        (_, 300..=399) => format!("redirects ({status})"),
        (_, 401 | 403) => format!("denies it access ({status})"),
        (_, 404) => "does not exist (404)".to_owned(),
        // This is nginx's own status for a client that hung up.
        (_, 499) => return format!("{lb} gives up waiting for {path} (499)"),
        _ => format!("answers {outcome}"),
    };
    let accepts = if diagnosis.rule.may_pass(outcome) { "may accept" } else { "accepts" };
    format!("{lb} {accepts} only {}, and {path} {what}", accepted_statuses(&diagnosis.rule))
}

fn probe_clause(probe: ProbeResult) -> String {
    match probe {
        ProbeResult::NotSeen => "; no readiness probe is visible".to_owned(),
        ProbeResult::Fails => "; readiness fails too".to_owned(),
        ProbeResult::PassesElsewhere => String::new(),
        ProbeResult::AcceptsSameAnswer => "; the kubelet accepts that answer".to_owned(),
        ProbeResult::FollowsRedirect => "; the kubelet follows the redirect".to_owned(),
        ProbeResult::Gets(outcome) => format!("; the kubelet gets {outcome} there"),
    }
}

fn not_listening(diagnosis: &Diagnosis, reason: NotListening) -> String {
    let lb = diagnosis.prober.label;
    let port = diagnosis.port.map_or("the checked port".to_owned(), |port| format!("port {port}"));
    match reason {
        NotListening::LocalhostOnly => {
            format!("the app listens on {port} only at localhost, so {lb} is refused")
        }
        NotListening::Refused => format!("nothing listens on {port}, so {lb} is refused"),
        NotListening::Dropped => format!("{lb} tries to connect to {port}, and gets no answer"),
    }
}
