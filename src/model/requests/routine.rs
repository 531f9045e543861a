//! What every pod is asked: the check, and a user's request. A healthy pod gets only those two.

use super::replay::{Pending, Replay};
use super::{Answer, Conclusion, Purpose, Signature, Variation, search};
use crate::model::observation::Outcome;
use crate::model::requests::Request;

pub(super) fn run(replay: &Replay) -> Result<Conclusion, Pending> {
    let (transcript, plan) = (replay.transcript, replay.plan);
    let Some(answer) = replay.send_one(Purpose::Check, &plan.check)? else {
        return Ok(Conclusion::Unknown);
    };
    let passes = match plan.check.passes(answer) {
        Some(false) if transcript.is_bound_to_own_address(plan.check.port) => None,
        Some(false) => passes_when_asked_again(replay, answer)?,
        None if !answer.timed_out() => passes_when_asked_again(replay, answer)?,
        other => other,
    };
    if let Some(probe) = &plan.probe
        && transcript.is_searched
    {
        replay.send_one(Purpose::Probe, probe)?;
    }
    ask_as_user(replay, answer)?;
    try_own_address(replay)?;

    let conclusion = match passes {
        None => return Ok(Conclusion::Unknown),
        Some(true) => Conclusion::Passes,
        Some(false) if transcript.is_searched => {
            Conclusion::Fails(Box::new(search::find_cause(replay, answer)?))
        }
        Some(false) => Conclusion::Fails(Box::default()),
    };
    match &conclusion {
        Conclusion::Fails(failure) if failure.app_fails => return Ok(conclusion),
        Conclusion::Passes if plan.may_be_stale && plan.check.is_get() => {
            ask_as_older_check(replay)?
        }
        _ => {}
    }
    ask_other_checks(replay)?;
    Ok(conclusion)
}

/// One failure proves nothing. It may be chance, or the app may let only the real checker in.
fn passes_when_asked_again(replay: &Replay, first: &Answer) -> Result<Option<bool>, Pending> {
    let check = &replay.plan.check;
    let is_rejection =
        matches!(first.outcome, Outcome::Status(300..500)) && first.outcome != Outcome::Status(429);
    if is_rejection && !check.prober.agent.is_empty() && check.expected_text.is_none() {
        let head =
            |signature| replay.send_one(Purpose::Agent, &Request { signature, ..check.clone() });
        let accepts =
            |answer: Option<&Answer>| answer.is_some_and(|it| check.passes(it) == Some(true));
        let exact = head(Signature::ExactAgentHead)?;
        if exact.is_some_and(|answer| answer.outcome == first.outcome) {
            return Ok(Some(false));
        }
        // Some servers answer any HEAD, which says nothing of the check's GET.
        if accepts(exact) && !accepts(head(Signature::MarkedHead)?) {
            return Ok(Some(true));
        }
    }
    // The two are sent together, so that a pod that hangs costs one more wait and not two.
    if let Some(probe) = &replay.plan.probe
        && first.timed_out()
        && replay.transcript.is_searched
    {
        replay.send(&[(Purpose::Again, check), (Purpose::Probe, probe)])?;
    }
    Ok(replay.send_one(Purpose::Again, check)?.and_then(|again| check.passes(again)))
}

fn ask_as_user(replay: &Replay, to_check: &Answer) -> Result<(), Pending> {
    let Some(traffic) = &replay.plan.traffic else { return Ok(()) };
    let check = &replay.plan.check;
    // The check has shown already what a port does that is closed, hangs or is only connected to.
    let is_shown = to_check.was_refused() || to_check.timed_out() || !traffic.is_get();
    if traffic.port == check.port && is_shown {
        return Ok(());
    }
    let Some(answer) = replay.send_one(Purpose::Traffic, traffic)? else { return Ok(()) };
    if answer.is_app_fault() && !answer.timed_out() {
        replay.repeat(Purpose::Traffic, traffic)?;
    } else if traffic.host.is_some() && matches!(answer.outcome, Outcome::Status(400 | 403 | 421)) {
        // An app's list of hosts mostly has the pod's address or localhost.
        for host in [None, Some("localhost".to_owned())] {
            let other =
                replay.send_one(Purpose::OtherHost, &Request { host, ..traffic.clone() })?;
            if other.is_none_or(|other| other.outcome != answer.outcome) {
                break;
            }
        }
    }
    Ok(())
}

/// A port-forward reaches an app that listens only on localhost, where no load balancer does.
fn try_own_address(replay: &Replay) -> Result<(), Pending> {
    let (transcript, plan) = (replay.transcript, replay.plan);
    if !transcript.tries_own_address {
        return Ok(());
    }
    for &port in &plan.unproven_ports {
        let mut on_port = [Some(&plan.check), plan.traffic.as_ref()].into_iter().flatten();
        let Some(request) = on_port.find(|it| it.port == port && it.is_get()) else { continue };
        if transcript.answers_to(request).any(|it| it.is_from_loopback && !it.was_refused()) {
            replay.send_one(Purpose::OwnAddress, request)?;
        }
    }
    Ok(())
}

/// A check that is older than the probe has neither its path nor its Host.
fn ask_as_older_check(replay: &Replay) -> Result<(), Pending> {
    let changes = [Variation::Path("/".to_owned())];
    let older = Request { host: None, ..replay.plan.check.with(&changes) };
    replay.ask_exactly(Purpose::Root, older, &changes).map(drop)
}

/// Asks the live check and the proposed ones, where no request so far has been the same.
fn ask_other_checks(replay: &Replay) -> Result<(), Pending> {
    let (transcript, plan) = (replay.transcript, replay.plan);
    let live = plan.live_check.iter().map(|request| (Purpose::Live, request));
    let proposed = transcript.proposals.iter().map(|request| (Purpose::Variation, request));
    for (purpose, request) in live.chain(proposed) {
        if transcript.answers_to(request).next().is_none() {
            replay.ask_exactly(purpose, request.clone(), &plan.check.changes_to(request))?;
        }
    }
    Ok(())
}
