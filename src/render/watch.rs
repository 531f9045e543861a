//! The words for one backend in the page, the log and the JSON of `watch`.

use std::fmt::Display;

use super::check::facts;
use super::traffic::request;
use super::{causes, probing};
use crate::check::{BackendReport, BackendVerdict, FrontendReport, Report};
use crate::k8s::Object;
use crate::lb::Health;
use crate::model::findings::Finding;
use crate::model::phrases::count_of;
use crate::model::probing::{Purpose, Transcript};
use crate::model::text::printable;

/// The values of the `reason` label where the verdict is unknown.
pub const AWAITING_LOAD_BALANCER: &str = "awaiting-load-balancer";
pub const SYNC_ERROR: &str = "sync-error";
pub const NOT_JUDGED: &str = "not-judged";

/// The `reason` of the Event that says that a backend's findings are over.
pub const RECOVERY_REASON: &str = "BackendHealthy";

/// Of what an agent or a controller says, this much is shown.
const MAX_QUOTED_CHARS: usize = 300;

/// Why a backend's verdict is unknown.
#[derive(Debug, Clone, Copy)]
pub enum Unknown {
    AwaitingLoadBalancer,
    SyncError,
    /// A right is missing.
    Unreadable,
    NotJudged,
}

/// What one checker asks and gets.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CheckerView {
    /// Such as `HTTP / on port 8080`.
    pub request: Option<String>,
    /// Such as `302 Found`, `UNHEALTHY` or `2 of 2 Ready`.
    pub answer: Option<String>,
    pub passing: Option<bool>,
    /// How that is known, such as "asked pod web-0".
    pub basis: String,
}

/// The `reason` label, and the verdict in one sentence.
pub fn reason_and_summary(
    verdict: BackendVerdict,
    worst: Option<&Finding>,
    unknown: Unknown,
) -> (&'static str, String) {
    let (reason, summary) = match (verdict, worst, unknown) {
        (BackendVerdict::Ok, ..) => ("", "no problem was found"),
        (BackendVerdict::Failing | BackendVerdict::AtRisk, Some(worst), _) => {
            (worst.kind.code, worst.message.as_str())
        }
        (BackendVerdict::Failing | BackendVerdict::AtRisk, None, _) => {
            ("lb-failing", "the load balancer's check fails")
        }
        (BackendVerdict::Unknown, _, Unknown::AwaitingLoadBalancer) => (
            AWAITING_LOAD_BALANCER,
            "it has just changed, and the load balancer can take ten minutes to report on that",
        ),
        (BackendVerdict::Unknown, _, Unknown::SyncError) => (
            SYNC_ERROR,
            "its controller has reported an error, so the live check may differ from this one",
        ),
        (BackendVerdict::Unknown, Some(worst), Unknown::NotJudged) => {
            (NOT_JUDGED, worst.message.as_str())
        }
        (BackendVerdict::Unknown, _, Unknown::Unreadable | Unknown::NotJudged) => {
            (NOT_JUDGED, "its check depends on objects that could not be read")
        }
    };
    (reason, printable(summary).into_owned())
}

/// Such as `ingress/web`.
pub fn kubectl_name(object: &Object) -> String {
    format!("{}/{}", object.kind.to_lowercase(), object.name.name)
}

/// As in the agents' metrics: sorted, and joined by commas.
pub fn probe_path(backend: &BackendReport) -> Option<String> {
    let paths: Vec<_> = backend.readiness_paths.iter().map(|path| path.as_str()).collect();
    Some(paths.join(",")).filter(|joined| !joined.is_empty())
}

/// The best evidence comes first: what arrives, then what probelens got, then what is reported.
pub fn load_balancer(backend: &BackendReport) -> CheckerView {
    if let Some(seen) = backend.seen_checks().min_by_key(|check| check.passing) {
        return CheckerView {
            request: Some(request(seen)),
            answer: Some(seen.outcome.to_string()),
            passing: seen.passing,
            basis: "seen by an agent".to_owned(),
        };
    }
    let request = backend.check.as_ref().map(|check| facts::predicted(backend, check));
    let asked = asked(backend, Purpose::Check);
    // Where the predicted check passes and the real one fails, the real one is what matters.
    if let Some(asked) =
        asked.filter(|asked| asked.passing == backend.passes || asked.passing == Some(false))
    {
        return CheckerView { request, ..asked };
    }
    let cloud = backend.controller.cloud;
    let health = backend.reported.health;
    CheckerView {
        request,
        answer: health.map(|health| facts::health(health).1),
        passing: backend.passes,
        basis: match health {
            Some(Health::Healthy | Health::Unhealthy) => {
                format!("the check is predicted; {cloud}'s report can be ten minutes old")
            }
            Some(Health::Unknown) | None => {
                format!("the check is predicted; {cloud} reports no result")
            }
        },
    }
}

pub fn kubelet(backend: &BackendReport) -> CheckerView {
    let request = facts::readiness_probe(backend);
    if let Some(asked) = asked(backend, Purpose::Probe) {
        return CheckerView { request, ..asked };
    }
    if backend.pods.running == 0 {
        return CheckerView {
            request,
            basis: "no running pod is known".to_owned(),
            ..Default::default()
        };
    }
    CheckerView {
        request,
        answer: Some(facts::pods(&backend.pods)),
        passing: Some(backend.pods.ready > 0),
        basis: "from the pods' status".to_owned(),
    }
}

fn asked(backend: &BackendReport, purpose: Purpose) -> Option<CheckerView> {
    let view = |transcript: &Transcript| {
        let exchange = transcript.exchange(purpose)?;
        Some(CheckerView {
            request: None,
            answer: Some(probing::answer(exchange.answer()?, exchange.attempt.question.timeout)),
            passing: exchange.passes(),
            basis: format!("asked pod {}", transcript.inquiry.pod),
        })
    };
    backend.observed.probes.iter().filter_map(view).min_by_key(|view| view.passing)
}

/// The pods that could not be asked, and the controller's own warnings.
pub fn notes(backend: &BackendReport, report: &Report) -> Vec<String> {
    let unasked = backend.observed.probes.iter().filter_map(probing::table::note);
    let objects = || backend.frontends.iter().chain(&backend.service);
    let events = report.events.iter().filter(|event| {
        objects().any(|object| object.kind == event.kind && object.name == event.name)
    });
    let events = events.map(|event| {
        format!(
            "{} {} has the Event {}: {}",
            event.kind,
            event.name,
            quote(&event.reason),
            quote(&event.message)
        )
    });
    unasked.chain(events).collect()
}

/// What is wrong with a frontend, and has no backend's row to stand in.
pub fn frontend_gaps(frontend: &FrontendReport, has_backend: bool) -> Vec<String> {
    let object = &frontend.object;
    let mut gaps = Vec::new();
    for problem in frontend.problems.iter().filter(|problem| problem.is_fault() && !has_backend) {
        gaps.push(format!(
            "{object}: {}.",
            quote(&causes::words(problem, frontend.controller).message)
        ));
    }
    if frontend.has_failing_default_backend() {
        let builder = frontend.controller.builder;
        gaps.push(format!("{object}: {builder}'s own default backend is UNHEALTHY."));
    }
    gaps
}

pub fn unclaimed(count: usize) -> Option<String> {
    let frontends = count_of(count as u64, "frontend");
    (count > 0)
        .then(|| format!("Not judged: {frontends} of a controller that probelens does not model."))
}

pub fn agent_failed(pod: &str, cause: impl Display) -> String {
    format!("The agent of pod {pod} was not read: {cause}.")
}

pub fn agent_reports(pod: &str, code: &str, message: &str) -> String {
    format!("The agent of pod {pod} reports {}: {}.", quote(code), quote(message))
}

fn quote(text: &str) -> String {
    format!("{:.MAX_QUOTED_CHARS$}", printable(text))
}
