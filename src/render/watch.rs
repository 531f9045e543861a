//! The words for one backend in the page, the log and the JSON of `watch`.

use std::fmt::Display;

use super::check::checkers::{self, CheckerView};
use super::fix::Kubectl;
use super::{Block, FindingText, FixText};
use crate::check::{BackendReport, BackendVerdict, FrontendReport, PodReport, Report};
use crate::k8s::Object;
use crate::lb::{Finding, Source};
use crate::model::phrases::count_of;
use crate::model::requests::Purpose;
use crate::model::stages::Stage;
use crate::model::text::{printable, shell_word};

/// The `reason` of the Event that says that a backend's findings are over.
pub const RECOVERY_REASON: &str = "BackendHealthy";
/// Of what an agent or a controller says, this much is shown.
const MAX_QUOTED_CHARS: usize = 300;

/// Such as `ingress/web`.
pub fn kubectl_name(object: &Object) -> String {
    format!("{}/{}", object.kind.to_lowercase(), object.name.name)
}

pub fn probe_path(backend: &BackendReport) -> Option<String> {
    super::paths_label(&backend.readiness_paths)
}

pub fn check_command(namespace: &str, service: &str) -> String {
    let service = shell_word(&format!("svc/{service}"));
    format!("probelens check -n {} {service}", shell_word(namespace))
}

/// The faults, or where the verdict is unknown the finding that says what would settle it.
pub fn findings_to_act_on(backend: &BackendReport, verdict: BackendVerdict) -> Vec<&Finding> {
    if verdict != BackendVerdict::Unknown {
        return backend.faults().collect();
    }
    let has_advice = |it: &&Finding| it.stage <= Stage::HealthCheck && !it.fix.steps.is_empty();
    Vec::from_iter(backend.all_findings().find(has_advice))
}

pub fn finding(backend: &BackendReport, finding: &Finding) -> FindingText {
    FindingText {
        message: with_whole_commands(backend, &finding.message),
        fix: fix(backend, &[finding]),
        ..FindingText::of(finding, &Kubectl::default())
    }
}

pub fn fix(backend: &BackendReport, findings: &[&Finding]) -> FixText {
    let mut text = super::fix::text(findings.iter().map(|it| &it.fix), &Kubectl::default());
    for block in &mut text.0 {
        if let Block::Say(sentences) = block {
            *sentences = with_whole_commands(backend, sentences);
        }
    }
    text
}

/// A finding speaks to someone who has just run `check`. Here nobody has, so the command is spelt
/// out for this backend.
fn with_whole_commands(backend: &BackendReport, text: &str) -> String {
    let service = &backend.id.service;
    let command = check_command(&service.namespace, &service.name);
    text.replace("`probelens check", &format!("`{command}"))
        .replace("`--print-fix`", &format!("`{command} --print-fix`"))
        .replace("un this again", &format!("un `{command}`"))
}

/// What the load balancer asks and says. Where its check may be an older one, the request that
/// fails comes first, since the predicted one passes.
pub fn load_balancer(backend: &BackendReport) -> Vec<CheckerView> {
    let at_root = backend.evidence.answers.iter().filter_map(|it| it.exchange(Purpose::Root));
    let mut failures = at_root.filter(|exchange| exchange.passes() == Some(false));
    let older = failures.next().filter(|_| backend.has_fault()).map(|exchange| {
        let request = &exchange.attempt.request;
        CheckerView {
            request: Some(format!(
                "{} {} on port {}",
                request.protocol, request.target, request.port
            )),
            answer: Some(exchange.describe()),
            passing: Some(false),
            basis: "when asked, as a check that is older than the probe would".to_owned(),
        }
    });
    let predicted = checkers::load_balancer(backend);
    older.into_iter().chain(predicted).chain(checkers::reported(backend)).collect()
}

/// The traffic stage's own words give way to its fault's, and they hold the request.
pub fn user_request(backend: &BackendReport) -> Option<String> {
    let has_fault = backend.faults().any(|fault| fault.stage == Stage::Traffic);
    Some(backend.shown(Stage::Traffic).filter(|_| has_fault)?.summary.to_string())
}

/// Such as "fails with 503 Service Unavailable, when asked".
pub fn pod_result(pod: &PodReport) -> String {
    let failure = pod.results.iter().find(|result| !result.passes);
    match (pod.is_ready, failure, pod.passing) {
        (Some(false), ..) => "not Ready".to_owned(),
        (_, Some(failure), _) => {
            let outcome = failure.outcome.map(|it| format!(" with {it}")).unwrap_or_default();
            let source = match failure.source {
                Source::Traffic => "in traffic",
                Source::Asked => "when asked",
                Source::Cloud => "as the cloud reports",
                Source::Gate => "at its readiness gate",
            };
            format!("fails{outcome}, {source}")
        }
        (_, None, Some(_)) => "passes".to_owned(),
        (_, None, None) => "no result".to_owned(),
    }
}

/// A pod that could not be asked, and the controller's own warnings.
pub fn notes(backend: &BackendReport, report: &Report) -> Vec<String> {
    let unasked = backend.evidence.answers.iter().find_map(|asked| {
        Some(format!("Could not ask pod {}: {}.", asked.pod.name, asked.obstacle()?))
    });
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
    unasked.into_iter().chain(events).collect()
}

/// What is wrong with a frontend, and has no backend's row to stand in.
pub fn frontend_gaps(frontend: &FrontendReport) -> Vec<String> {
    let object = &frontend.object;
    let faults =
        frontend.findings.iter().filter(|finding| finding.is_fault() && !frontend.has_backend);
    let mut gaps =
        Vec::from_iter(faults.map(|fault| format!("{object}: {}.", quote(&fault.message))));
    if frontend.has_failing_default_backend() {
        gaps.push(format!(
            "{object}: {}'s own default backend is UNHEALTHY.",
            frontend.controller.builder
        ));
    }
    gaps
}

pub fn unclaimed(count: usize) -> Option<String> {
    let frontends = count_of(count as u64, "frontend");
    (count > 0)
        .then(|| format!("Not judged: {frontends} of a controller that probelens does not model."))
}

pub fn judged_late(namespace: &str) -> String {
    format!("Namespace {namespace} takes long to judge, so its latest changes do not show yet.")
}

pub fn not_judged(namespace: &str) -> String {
    format!("Namespace {namespace} is left out, since judging it met a bug. The log has more.")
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
