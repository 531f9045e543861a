//! One sentence on what is wrong.

use super::fix::followed_redirect;
use super::{accepted_statuses, path_of, readiness_paths};
use crate::catalog::findings::Severity;
use crate::catalog::findings::traffic::{
    LB_FLAPPING, PATH_MISMATCH, PROTOCOL_MISMATCH, STATUS_MISMATCH, UNREADY_BUT_LB_HEALTHY,
};
use crate::observation::{Clue, Mismatch, Outcome, Silence};
use crate::text::{duration, printable};
use crate::verdict::evidence::Series;
use crate::verdict::judge::Situation;
use crate::verdict::judgement::Fault;

pub fn message(fault: &Fault<'_>, situation: &Situation<'_>) -> String {
    let Some(check) = fault.check else { return silence(fault, situation) };
    let (lb, path) = (fault.prober.label, path_of(check));
    match fault.kind {
        kind if *kind == PATH_MISMATCH => {
            let probed = readiness_paths(situation, " and ");
            format!("the load balancer checks {path}, the readiness probe {probed}")
        }
        kind if *kind == PROTOCOL_MISMATCH => match check.outcome {
            Outcome::Protocol(Mismatch::PlainToTls) => {
                format!("{lb} speaks plain HTTP, and this port expects TLS")
            }
            Outcome::Protocol(Mismatch::TlsToPlain) => {
                format!("{lb} speaks TLS, and this port expects plain HTTP")
            }
            _ => format!("{lb} asks for HTTP/2, and this port does not offer h2 in ALPN"),
        },
        kind if *kind == LB_FLAPPING => {
            format!("{lb} on {path} keeps changing between pass and fail")
        }
        kind if *kind == UNREADY_BUT_LB_HEALTHY => {
            format!("the pod is not ready, yet {lb} passes on {path}, so it can still get traffic")
        }
        kind if *kind == STATUS_MISMATCH => match situation.probe_for(Some(check)) {
            Some(probe) if probe.path == check.path && probe.outcome == check.outcome => {
                format!("{}; the kubelet accepts that answer", failure(check))
            }
            Some(probe) if probe.path == check.path && followed_redirect(probe) => {
                format!("{}; the kubelet follows the redirect", failure(check))
            }
            Some(probe) if probe.path == check.path => {
                format!("{}; the kubelet gets {} there", failure(check), probe.outcome)
            }
            _ => failure(check),
        },
        _ => match situation.readiness(Some(check)) {
            Some(_) => format!("{}; readiness fails too", failure(check)),
            None => format!("{}; no readiness probe is visible", failure(check)),
        },
    }
}

fn failure(check: &Series) -> String {
    let (lb, path) = (check.prober.label, path_of(check));
    let status = match check.outcome {
        Outcome::Status(status) => status,
        Outcome::NoAnswer(Silence::Refused) => return format!("the app refuses {lb}'s connection"),
        Outcome::NoAnswer(Silence::GaveUp) => return format!("{lb} gives up waiting for {path}"),
        Outcome::NoAnswer(Silence::Closed) => {
            return format!("the app closes {lb}'s connection to {path} without an answer");
        }
        outcome => return format!("{lb} gets {outcome} from {path}"),
    };
    let what = match (&check.clue, status) {
        (Some(Clue::RedirectToHttps), _) => "redirects to HTTPS".to_owned(),
        (Some(Clue::Redirect { host, path }), _) => {
            format!("redirects to {}{path}", printable(host.as_deref().unwrap_or_default()))
        }
        (Some(Clue::HostRefused), _) => "refuses its Host header".to_owned(),
        (None, 300..=399) => "redirects".to_owned(),
        (None, 401 | 403) => "denies it access".to_owned(),
        (None, 404) => "does not exist".to_owned(),
        // nginx's own status for a client that hung up.
        (None, 499) => return format!("{lb} gives up waiting for {path} (499)"),
        (None, _) => return answers(check),
    };
    let accepted = accepted_statuses(check.prober);
    format!("{lb} accepts only {accepted}, and {path} {what} ({status})")
}

fn answers(check: &Series) -> String {
    let (lb, accepted) = (check.prober.label, accepted_statuses(check.prober));
    format!("{lb} accepts only {accepted}, and {} answers {}", path_of(check), check.outcome)
}

fn silence(fault: &Fault<'_>, situation: &Situation<'_>) -> String {
    let lb = fault.prober.label;
    if fault.severity == Severity::Info {
        "the kubelet's probes arrive, and no load balancer's check does".to_owned()
    } else if situation.last_lb().is_some() {
        format!("{lb} has stopped arriving, while the kubelet's probes go on")
    } else {
        let watched = duration(situation.kubelet_alone_for());
        format!("{lb} is expected, and has not arrived in {watched} of the kubelet's probes")
    }
}
