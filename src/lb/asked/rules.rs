//! Turns the pods' answers into problems.

use super::{Advice, Cause, Doubt, FailedCheck, remedy};
use crate::lb::fixes::Remedy;
use crate::lb::{Case, Problem, Subject};
use crate::model::findings::{Kind, Severity, config, traffic};
use crate::model::intent::{AppChange, CheckChange};
use crate::model::observation::Outcome;
use crate::model::probers::Provider;
use crate::model::probing::{Answer, Conclusion, Failure, Purpose, Transcript, Variation};

impl Subject<'_, '_> {
    /// Whether every pod that was heard fails the check, and nothing casts doubt on that.
    pub fn fails_when_asked(&self) -> bool {
        let heard = self.observed.probes.iter().map(|asked| (asked, asked.conclusion()));
        let mut verdicts = heard.filter_map(|(asked, conclusion)| match conclusion {
            Conclusion::Fails(failure) => Some(self.doubt(asked, &failure).is_none()),
            Conclusion::Passes => Some(false),
            Conclusion::Unknown => None,
        });
        verdicts.next() == Some(true) && verdicts.all(|fails| fails)
    }

    fn passes_when_asked(&self) -> bool {
        self.observed.probes.iter().any(|asked| asked.conclusion() == Conclusion::Passes)
    }

    fn doubt(&self, asked: &Transcript, failure: &Failure) -> Option<Doubt> {
        let outcome = asked.answer(Purpose::Check)?.outcome;
        let cloud = self.observed.cloud.as_ref();
        let is_fresh = self.seen_checks().next().is_some() || cloud.is_some();
        match self.really_passes() {
            Some(false) => None,
            // The pods that the cloud calls unhealthy are the ones that were asked.
            Some(true) if cloud.is_some_and(|cloud| cloud.service.count(false) > 0) => {
                failure.app_fails.then_some(Doubt::MayBeStarting)
            }
            Some(true) if is_fresh => Some(Doubt::SeenToPass),
            Some(true) => Some(Doubt::ReportedHealthy),
            None if failure.app_fails && !asked.inquiry.is_ready => Some(Doubt::MayBeStarting),
            None if outcome == Outcome::Status(403) && failure.cause.is_empty() => {
                Some(Doubt::MayFilterCallers)
            }
            None => None,
        }
    }
}

/// Adds what the answers show, and lets it correct the fixes that were only predicted.
pub fn add(problems: &mut Vec<Problem>, case: &Case<'_, '_>) {
    let probes = &case.subject.observed.probes;
    if let Some((asked, failure)) = probes.iter().find_map(|asked| Some((asked, asked.failure()?)))
    {
        add_failure(problems, case, asked, failure);
    } else if !problems.iter().any(|problem| problem.severity == Severity::Critical) {
        let rules = [localhost_only, likely_stale, failing_live_check];
        let mut found = rules.iter().flat_map(|rule| probes.iter().map(move |asked| (rule, asked)));
        problems.extend(found.find_map(|(rule, asked)| rule(case, asked)));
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
    // In a cluster, a note says why they were not.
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
        let mut predicted =
            problems.iter_mut().filter(|it| it.is_fault() && it.aims_check()).peekable();
        let proposal = asked.inquiry.proposal.as_ref();
        if let Some(problem) = predicted.peek()
            && proposal.is_some_and(|proposal| asked.passes(proposal) == Some(true))
        {
            remedy = problem.remedy.clone();
        } else if !remedy.edits.is_empty() {
            predicted.for_each(|problem| problem.remedy = remedy.clone());
        }
    }

    let severity = match doubt {
        Some(_) => Severity::Info,
        None if passes_elsewhere => Severity::Warning,
        None => Severity::Critical,
    };
    // Another rule has said it already, so only the fix can be bettered.
    let says_as_much = |it: &&mut Problem| {
        it.kind() == kind && (it.severity > severity || it.severity == Severity::Critical)
    };
    if let Some(same) = problems.iter_mut().find(says_as_much) {
        if doubt.is_none() && (!remedy.edits.is_empty() || same.remedy.edits.is_empty()) {
            same.remedy = remedy;
        }
        return;
    }
    // What was only suspected is now shown.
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
    problems
        .insert(0, on_service(case, Cause::Fails(Box::new(failed))).severity(severity).fix(remedy));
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
    let probe_passes = inquiry.probe.as_ref().zip(asked.answer(Purpose::Probe));
    if answer.was_refused() && !case.prediction.checks_serving_port() && failure.remedy.is_some() {
        &config::WRONG_CHECK_PORT
    } else if answer.was_refused() {
        &traffic::NOT_LISTENING
    } else if failure.spoken.is_some() || matches!(answer.outcome, Outcome::Protocol(_)) {
        &traffic::PROTOCOL_MISMATCH
    } else if is_slow {
        &traffic::SLOW_CHECK
    } else if failure.cause.iter().any(is_probes_own) {
        &config::PROBE_ONLY_HEADER
    } else if probe_passes.is_some_and(|(probe, answer)| probe.accepts(answer)) {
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
    let remedy = remedy::change_app(case, asked, AppChange::ListenEverywhere, false);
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
        remedy = remedy.and(remedy::change_app(case, asked, AppChange::AllowHost, false));
    }
    Some(problem.severity(Severity::Critical).fix(remedy))
}

/// A difference in path, protocol or port is found without asking, and comes before this.
fn failing_live_check(case: &Case<'_, '_>, asked: &Transcript) -> Option<Problem> {
    let check = &asked.inquiry.check;
    let live = asked.inquiry.live_check.as_ref()?;
    if asked.passes(live)? || !asked.passes(check)? || !case.is_known_to_fail() {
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
        remedy::change_app(case, asked, AppChange::AllowHost, false)
    };
    Some(problem.severity(Severity::Critical).fix(remedy))
}

fn on_service(case: &Case<'_, '_>, cause: Cause) -> Problem {
    Problem::new(cause, &case.target.service.object, case.target.port.line)
}
