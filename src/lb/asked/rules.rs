//! Turns the pods' answers into problems.

use super::{Advice, Cause, FailedCheck, remedy};
use crate::lb::fixes::Remedy;
use crate::lb::{Case, Problem, Subject};
use crate::model::findings::{Kind, Severity, config, traffic};
use crate::model::intent::{AppChange, CheckChange};
use crate::model::observation::Outcome;
use crate::model::probers::Provider;
use crate::model::probing::{Answer, Failure, Purpose, Transcript, Variation};

/// Adds what the answers show, and lets it correct the fixes that were only predicted.
pub fn add(problems: &mut Vec<Problem>, case: &Case<'_, '_>) {
    let probes = &case.subject.observed.probes;
    let failing = probes.iter().find_map(|asked| Some((asked, asked.failure()?)));
    if let Some((asked, failure)) = failing {
        add_failure(problems, case, asked, failure);
    } else if !problems.iter().any(|problem| problem.severity == Severity::Critical) {
        let rules = [localhost_only, likely_stale, failing_live_check];
        let first = rules.iter().find_map(|rule| probes.iter().find_map(|asked| rule(case, asked)));
        problems.extend(first);
    }
}

/// What to do next about a backend with ready pods that fails for no known reason.
pub fn next_step(subject: &Subject<'_, '_>, case: Option<&Case<'_, '_>>) -> Remedy {
    let probes = &subject.observed.probes;
    if subject.passes_when_asked() {
        return Remedy::of(Advice::SuspectNetwork {
            is_port_forward: probes.iter().any(|asked| asked.is_port_forward),
            has_read_cloud: subject.observed.cloud.is_some(),
            can_read_cloud: subject.info().prober.provider == Some(Provider::Gke),
        });
    }
    let mut remedy = Remedy::default();
    if let Some(case) = case.filter(|case| case.may_be_stale())
        && let Some(probed) = case.prediction.copied_probe()
    {
        remedy = Remedy::of(Advice::RuleOutStaleCheck).and(case.aim_at(probed));
    }
    // In a cluster, a note of the report says why the pods were not asked.
    if !subject.topology.store.is_from_cluster {
        remedy = remedy.then(Advice::AskThePods);
    }
    remedy
}

fn add_failure(
    problems: &mut Vec<Problem>,
    case: &Case<'_, '_>,
    asked: &Transcript,
    failure: Failure,
) {
    let Some(answer) = asked.answer(Purpose::Check) else { return };
    let kind = kind_of(case, asked, answer, &failure);
    let doubt = case.subject.doubt(asked, &failure);
    let passes_elsewhere = case.subject.passes_when_asked();

    let mut remedy = remedy::of_failure(case, asked, answer, &failure);
    if doubt.is_none() {
        remedy = settle_on_one_fix(problems, asked, remedy);
    }

    let severity = match doubt {
        Some(_) => Severity::Info,
        None if passes_elsewhere => Severity::Warning,
        None => Severity::Critical,
    };
    // Where another rule has reported the same, its finding stays and may get a better fix.
    let says_as_much = |it: &&mut Problem| {
        it.kind() == kind && (it.severity > severity || it.severity == Severity::Critical)
    };
    if let Some(same) = problems.iter_mut().find(says_as_much) {
        if doubt.is_none() && (!remedy.edits.is_empty() || same.remedy.edits.is_empty()) {
            same.remedy = remedy;
        }
        return;
    }
    // This finding replaces any weaker one of its kind.
    problems.retain(|problem| problem.kind() != kind);
    let failed = FailedCheck {
        kind,
        pod: asked.inquiry.pod.clone(),
        question: asked.inquiry.check.clone(),
        answer: answer.clone(),
        failure,
        passes_elsewhere,
        doubt,
        is_port_forward: asked.is_port_forward,
    };
    let problem = on_service(case, Cause::Fails(Box::new(failed)));
    problems.insert(0, problem.severity(severity).fix(remedy));
}

/// Gives the fix that the pod was seen to pass. If that is the one which asking `found`, it also
/// replaces the predicted fixes, so that a report does not aim the check in two ways.
fn settle_on_one_fix(problems: &mut [Problem], asked: &Transcript, found: Remedy) -> Remedy {
    let is_predicted_fix = |problem: &Problem| problem.is_fault() && problem.aims_check();
    let proposal = asked.inquiry.proposal.as_ref();
    if proposal.is_some_and(|proposal| asked.passes(proposal) == Some(true))
        && let Some(predicted) = problems.iter().find(|problem| is_predicted_fix(problem))
    {
        return predicted.remedy.clone();
    }
    if !found.edits.is_empty() {
        for problem in problems.iter_mut().filter(|problem| is_predicted_fix(problem)) {
            problem.remedy = found.clone();
        }
    }
    found
}

fn kind_of(
    case: &Case<'_, '_>,
    asked: &Transcript,
    answer: &Answer,
    failure: &Failure,
) -> &'static Kind {
    let inquiry = &asked.inquiry;
    let is_probes_own = |change: &Variation| {
        inquiry.probe.as_ref().is_some_and(|probe| match change {
            Variation::Header(header) => probe.headers.contains(header),
            Variation::Host(host) => !inquiry.can_set_host && probe.host.as_ref() == Some(host),
            _ => false,
        })
    };
    let is_slow = inquiry.check.accepts(answer) || (answer.timed_out() && failure.cause.is_empty());

    if answer.was_refused() && !case.prediction.checks_serving_port() && failure.solution.is_some()
    {
        &config::WRONG_CHECK_PORT
    } else if answer.was_refused() {
        &traffic::NOT_LISTENING
    } else if failure.spoken.is_some() || matches!(answer.outcome, Outcome::Protocol(_)) {
        &traffic::PROTOCOL_MISMATCH
    } else if is_slow {
        &traffic::SLOW_CHECK
    } else if failure.cause.iter().any(is_probes_own) {
        &config::PROBE_ONLY_HEADER
    } else if asked.is_probe_accepted() {
        &traffic::STATUS_MISMATCH
    } else {
        &traffic::LB_FAILING
    }
}

/// A port-forward reaches localhost, so it hides this fault, and only the kubelet's Event shows it.
fn localhost_only(case: &Case<'_, '_>, asked: &Transcript) -> Option<Problem> {
    let inquiry = &asked.inquiry;
    let port = inquiry.probe.as_ref()?.port;
    if !asked.is_port_forward || !asked.is_kubelet_refused {
        return None;
    }
    let problem = on_service(case, Cause::LocalhostOnly { pod: inquiry.pod.clone(), port });
    // A pod that began to listen since its last probe looks the same.
    let severity = if case.is_known_to_fail() { Severity::Critical } else { Severity::Warning };
    let remedy = remedy::change_app(case, asked, AppChange::ListenEverywhere);
    Some(problem.severity(severity).fix(remedy))
}

fn likely_stale(case: &Case<'_, '_>, asked: &Transcript) -> Option<Problem> {
    let root = asked.exchange(Purpose::Root).filter(|root| root.passes() == Some(false))?;
    let probed = case.prediction.copied_probe().filter(|_| case.may_be_stale())?;
    let cause = Cause::LikelyStale { path: probed.path()?, root: root.answer()?.clone() };
    let problem = Problem::new(cause, &probed.pod.object, probed.probe.line);
    let mut remedy = case.aim_at(probed);
    let proposal = asked.inquiry.proposal.as_ref();
    // Only a new check gets the probe's Host, so the mended one will go without it.
    if asked.inquiry.check.host.is_some() && proposal.and_then(|it| asked.passes(it)) == Some(false)
    {
        remedy = remedy.and(remedy::change_app(case, asked, AppChange::AllowHost));
    }
    Some(problem.severity(Severity::Critical).fix(remedy))
}

/// A difference in path, protocol or port is found without asking, and comes before this.
fn failing_live_check(case: &Case<'_, '_>, asked: &Transcript) -> Option<Problem> {
    let check = &asked.inquiry.check;
    let live = asked.inquiry.live_check.as_ref()?;
    let only_live_fails = asked.passes(live) == Some(false) && asked.passes(check) == Some(true);
    if !only_live_fails || !case.is_known_to_fail() {
        return None;
    }
    let answer = asked.answer(Purpose::Live).or(asked.answer(Purpose::Check))?.clone();
    let timing = case.prediction.check.timing;
    let change = CheckChange {
        timing: (live.timeout != check.timeout).then_some(timing),
        host: check.host.clone().filter(|_| case.info.can_set_host),
        ..check.path().map(CheckChange::of_path).unwrap_or_default()
    };
    let problem = on_service(case, Cause::LiveCheckFails { answer, timeout: live.timeout });
    // A Host that no manifest can set stays as it is, so no fix is claimed for it.
    let is_mended = live.host == check.host || change.host.is_some();
    let remedy = if is_mended {
        case.set_check(change)
    } else {
        remedy::change_app(case, asked, AppChange::AllowHost)
    };
    Some(problem.severity(Severity::Critical).fix(remedy))
}

fn on_service(case: &Case<'_, '_>, cause: Cause) -> Problem {
    Problem::new(cause, &case.target.service.object, case.target.port.line)
}
