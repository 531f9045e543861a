//! What was assumed, and what to try next.

use super::{path_of, readiness_paths};
use crate::model::findings::traffic::PATH_MISMATCH;
use crate::model::observation::{Evidence, Outcome, Silence};
use crate::model::probers::Role;
use crate::model::text::duration;
use crate::verdict::evidence::{Lane, Series};
use crate::verdict::judge::Situation;
use crate::verdict::judgement::{Fault, Judgement, UnknownReason, Verdict};

const LOOK_DIRECTLY: &str = "`probelens probe URL` asks the app directly, and `probelens check` \
                             predicts the check from your manifests.";

pub fn notes(judgement: &Judgement<'_>, situation: &Situation<'_>) -> Vec<String> {
    let checks = situation.lb.iter().chain(&situation.kubelet);
    let mut notes: Vec<_> = judgement.faults.iter().filter_map(|f| moved(f, situation)).collect();
    notes.extend(judgement.doubt.and_then(|doubt| next_step(doubt, situation)));
    notes.extend(checks.filter_map(|check| inferred(check)));
    notes.extend(assumed(judgement, situation));
    notes.extend(
        judgement.ignored.iter().map(|f| format!("{} holds, and is ignored.", f.kind.code)),
    );
    notes.extend(failing_beside(judgement, situation));
    if situation.sightings.went_backwards && judgement.doubt != Some(UnknownReason::MixedPods) {
        notes.push(
            "The log's times go backwards. If it joins several pods, pass each alone.".into(),
        );
    }
    if judgement.verdict == Verdict::Agree {
        notes.push(
            "This says nothing of checks that never arrive. If the backend is still UNHEALTHY, \
             run `probelens check`."
                .into(),
        );
    }
    notes.dedup();
    notes
}

/// Right after a fix, the old path is still current. Say so, lest someone undo the fix.
fn moved(fault: &Fault<'_>, situation: &Situation<'_>) -> Option<String> {
    let old = fault.check()?;
    let lifetime = old.rhythm.lifetime(situation.rules.window);
    // Checkers change over one by one, so the two paths can overlap.
    let has_replaced = |new: &Series| {
        new.first_seen > old.last_seen
            || new.first_seen > old.first_seen
                && new.last_seen.duration_since(old.last_seen) > lifetime / 3
    };
    let mut others = situation.lb.iter().filter(|new| new.prober == old.prober);
    let new = others.find(|new| has_replaced(new) && new.passing() == Some(true))?;
    Some(format!(
        "The check seems to have moved to {}, where it passes. If so, the findings on {} clear by \
         themselves after {} without it.",
        path_of(new),
        path_of(old),
        duration(lifetime),
    ))
}

fn inferred(check: &Series) -> Option<String> {
    let how = match check.evidence {
        Evidence::UserAgent => return None,
        Evidence::Address => "by its address range and its rhythm",
        Evidence::ReadinessPath => "by the readiness path and its rhythm",
        Evidence::Rhythm => "by its rhythm alone",
    };
    Some(format!(
        "{} on {} was recognised {how}, with no user agent.",
        check.prober.label,
        path_of(check)
    ))
}

fn assumed(judgement: &Judgement<'_>, situation: &Situation<'_>) -> Option<String> {
    let compares_paths = judgement.verdict == Verdict::Agree
        || judgement.faults.iter().any(|fault| *fault.kind == PATH_MISMATCH);
    (situation.paths_are_assumed && compares_paths).then(|| {
        format!(
            "The readiness path is assumed to be {}, since liveness and startup probes look the \
             same. Name it with --readiness-path.",
            readiness_paths(situation, " or ")
        )
    })
}

/// The check may be on the liveness path, which would hide a failing readiness probe.
fn failing_beside(judgement: &Judgement<'_>, situation: &Situation<'_>) -> Option<String> {
    let probe = situation.kubelet.iter().find(|probe| probe.passing() == Some(false))?;
    (situation.paths_are_assumed && judgement.verdict == Verdict::Agree).then(|| {
        format!(
            "The kubelet gets {} from {}. If that is the readiness probe, this pod is unready and \
             still passes the check.",
            probe.outcome,
            path_of(probe)
        )
    })
}

fn name_the_path(situation: &Situation<'_>) -> &'static str {
    if situation.paths_are_assumed { "Giving --readiness-path can help. " } else { "" }
}

fn next_step(doubt: UnknownReason, situation: &Situation<'_>) -> Option<String> {
    let user_agent_hint =
        situation.source.user_agent_hint.unwrap_or("Add the user agent to the log's format.");
    let mut seen = situation.sightings.lanes().iter().flat_map(Lane::all);
    let has_seen_kubelet =
        seen.any(|series| series.prober.role == Role::Kubelet && series.path.is_some());
    let is_probe_slow =
        situation.kubelet.iter().any(|probe| probe.outcome == Outcome::NoAnswer(Silence::GaveUp));
    Some(match doubt {
        UnknownReason::NoUserAgent => {
            format!("{user_agent_hint} {}{LOOK_DIRECTLY}", name_the_path(situation))
        }
        UnknownReason::NoChecks if !situation.source.has_log => {
            "No check has passed through the proxy. It refuses them until the app listens. If the \
             app is up, point the Service's targetPort and the probes at the proxy's port."
                .into()
        }
        UnknownReason::NoChecks if situation.source.has_requests_with_agent => format!(
            "Requests are logged, but none from a checker. The server may leave health checks out \
             of its log. {LOOK_DIRECTLY}"
        ),
        UnknownReason::NoChecks => format!(
            "No request was recognised. Turn the access log on, or see what is understood with \
             `probelens parse --all`. {LOOK_DIRECTLY}"
        ),
        UnknownReason::TlsUnread => {
            "Give the proxy the app's certificate, with --proxy-tls-cert.".into()
        }
        UnknownReason::MixedPods => {
            "Pass each pod's log alone, or use `kubectl logs --prefix`.".into()
        }
        UnknownReason::Stale => {
            format!("The app may have stopped, or stopped logging. {LOOK_DIRECTLY}")
        }
        UnknownReason::NoLoadBalancer if situation.source.has_requests_without_agent => {
            format!(
                "Without user agents, a check can go unrecognised. {}{user_agent_hint}",
                name_the_path(situation)
            )
        }
        UnknownReason::NoLoadBalancer
            if situation.expects_lb() || situation.last_lb().is_some() =>
        {
            format!(
                "A check is expected, but {} of probes is too little to call it silent.",
                duration(situation.kubelet_alone_for(situation.last_lb()))
            )
        }
        UnknownReason::NoReadinessPath if situation.paths_are_assumed && has_seen_kubelet => {
            "The kubelet's probes have stopped, as they do when a pod terminates.".into()
        }
        UnknownReason::NoReadinessPath if situation.paths_are_assumed => {
            "No kubelet probe was seen: it may be an exec or TCP probe, or use another port. Name \
             its path with --readiness-path."
                .into()
        }
        UnknownReason::NoReadinessPath => {
            "The pod has no HTTP readiness probe to compare with.".into()
        }
        UnknownReason::NoStatus if situation.lb.iter().any(|check| check.streak > 0) => format!(
            "It was answered earlier. The app may hang, or be too busy for its lines to be paired. {LOOK_DIRECTLY}"
        ),
        UnknownReason::NoStatus => format!("Add the status to the log's format. {LOOK_DIRECTLY}"),
        UnknownReason::TcpOnly => {
            "A TCP check passes whenever the port is open, ready or not.".into()
        }
        UnknownReason::Unready if is_probe_slow => {
            "The app answers too slowly for the kubelet, whose timeoutSeconds is 1 by default."
                .into()
        }
        UnknownReason::Unready => {
            "That is normal while a pod drains, and a finding after 2 minutes.".into()
        }
        UnknownReason::NoLoadBalancer
        | UnknownReason::SourceStalled
        | UnknownReason::Starting
        | UnknownReason::Terminating
        | UnknownReason::Ignored => return None,
    })
}
