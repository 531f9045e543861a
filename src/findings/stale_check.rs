use crate::findings;
use crate::lb::{Basis, Facts, Finding, Fix, Prediction, ProbeUse, RecentFix, Rule, TargetMode};
use crate::model::check::{CheckFields, Origin};
use crate::model::observation::RequestPath;
use crate::model::requests::{Conclusion, Purpose};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "stale-check",
    stage: Stage::HealthCheck,
    severity: Severity::Critical,
    summary: "the real check is not the one that the manifests predict",
    explanation: "GKE reads the readiness probe only when it creates a check, so a later or \
        edited probe leaves the old path in place. The pods' logs show this, and so do `--cloud` \
        and `--health-check`. The `reason` `likely` is a guess, since a firewall looks the same. \
        With `moving`, the checkers are changing over.",
    fix: "Set the path in a BackendConfig, the one change that updates an existing check. If it \
        is set already, look for a warning in `kubectl describe ingress`.",
    conditions: &[is_moving, differs, fails_as_it_is, is_likely, outlives_fix],
    on_pod: None,
};

fn is_moving(facts: &Facts<'_, '_>) -> Option<Finding> {
    let settings = facts.prediction()?.settings.as_ref()?;
    let (mut message, advice) = match facts.recent_fix.as_ref()? {
        RecentFix::Arrived { from, to } => (
            format!(
                "the check is moving from {from} to {to}, where it passes. The fix is in \
                place"
            ),
            "Wait a few minutes, until every checker has moved.".to_owned(),
        ),
        RecentFix::Pending { from, to } => (
            format!(
                "{} was changed a moment ago, and the check has yet to move from {from} to {to}",
                settings.object
            ),
            format!("Give {} a few minutes, and run this again.", facts.info.builder),
        ),
        RecentFix::Unreported | RecentFix::GateIsOlder => return None,
    };
    let old_path = facts.recent_fix.as_ref()?.old_path();
    if let Some(row) = facts
        .evidence
        .checks_by(facts.info.prober)
        .find(|row| row.path.as_ref() == old_path && row.passing == Some(false))
    {
        message += &format!(". On the old path it gets {}", row.outcome);
    }
    let finding =
        RULE.finding(settings.at.path.clone(), message).reason("moving").basis(Basis::Seen);
    Some(finding.severity(Severity::Info).fix(Fix::saying(advice)))
}

/// The live check or the traffic shows another check than the predicted one.
fn differs(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction =
        facts.check_at_pods().filter(|it| it.is_created && it.check.origin != Origin::Unknown)?;
    if facts.recent_fix.as_ref().is_some_and(|recent| recent.old_path().is_some()) {
        return None;
    }
    let predicted = prediction.check.path.as_ref()?;
    let (actual, witness) = match &facts.evidence.live_check {
        Some(live) => match live.fields.path.as_ref().filter(|actual| *actual != predicted) {
            Some(actual) => (actual, "the live check asks for".to_owned()),
            None => {
                return Some(not_synced(
                    facts,
                    prediction,
                    other_difference(prediction, &live.fields)?,
                ));
            }
        },
        None => (
            path_in_traffic(facts, predicted)?,
            format!("the logs show {} asking for", facts.info.cloud),
        ),
    };
    let difference = format!("{witness} {actual}, and the manifests predict {predicted}");
    let finding = match (prediction.check.origin, prediction.copied_probe()) {
        (Origin::ReadinessProbe, Some(probe)) => {
            let message =
                format!("{difference}. The check is older than the probe, and kept its path");
            RULE.finding(probe.spot(), message).fix(facts.point_at(probe))
        }
        (Origin::Default, _) => {
            let message = format!(
                "{difference}. That was set earlier or by hand, and would be lost if the \
                    check were made again"
            );
            RULE.finding(facts.at_port(), message).fix(keep_or_replace(facts, prediction, actual))
        }
        _ => not_synced(facts, prediction, difference),
    };
    Some(finding.basis(Basis::Seen))
}

fn path_in_traffic<'s>(facts: &Facts<'s, '_>, predicted: &RequestPath) -> Option<&'s RequestPath> {
    let seen = || facts.seen_checks().filter_map(|row| row.path.as_ref());
    if seen().any(|path| path == predicted) {
        return None;
    }
    seen().find(|path| !facts.is_another_backends(path))
}

fn other_difference(prediction: &Prediction<'_>, live: &CheckFields) -> Option<String> {
    let check = &prediction.check;
    if let Some(actual) = live.protocol.filter(|&protocol| protocol != check.protocol) {
        return Some(format!(
            "the live check uses {actual}, and the manifests predict {}",
            check.protocol
        ));
    }
    // A check through nodes always names its nodePort.
    let is_comparable = check.port.is_some() || prediction.mode == TargetMode::Pods;
    let predicted = check.port.or(prediction.target.serving_port())?;
    let actual = live.fixed_port().or(prediction.target.serving_port())?;
    (is_comparable && predicted != actual).then(|| {
        format!(
            "the live check asks port {actual}, and the manifests predict \
            {predicted}"
        )
    })
}

/// The controller does keep these settings up to date, so something has stopped it.
fn not_synced(facts: &Facts<'_, '_>, prediction: &Prediction<'_>, difference: String) -> Finding {
    let builder = facts.info.builder;
    let at = prediction.spot(|at| &at.path);
    let frontend = &facts.backend.uses[0].frontend.object;
    let fix = Fix::saying(format!(
        "Apply the manifests, and give {builder} a few minutes. If that is done, look for an \
         error that stops its sync:"
    ))
    .kubectl(frontend, &["describe", &frontend.kind.to_lowercase(), &frontend.name.name]);
    RULE.finding(at, format!("{difference}. {builder} has not taken up these settings"))
        .basis(Basis::Seen)
        .follows(findings::of_config())
        .fix(fix)
}

/// With no probe to follow, a path that is not known to fail is worth keeping.
fn keep_or_replace(
    facts: &Facts<'_, '_>,
    prediction: &Prediction<'_>,
    present: &RequestPath,
) -> Fix {
    if prediction.readiness_path().is_some() || facts.is_down() {
        return facts.point_at_readiness();
    }
    let lead = format!("Write {present} down in a {}.", facts.info.settings_kind);
    // An edit would take the query off a check that may pass only with it.
    if facts.evidence.live_check.as_ref().is_some_and(|live| live.fields.query.is_some()) {
        return Fix::saying(lead).say(
            "Add the live check's query, which is not shown, since queries can hold secrets.",
        );
    }
    facts.set_check(lead, CheckFields::of_path(present.clone()))
}

/// The pods fail the live check and pass the predicted one, which differs in its Host, timeout or
/// expected text.
fn fails_as_it_is(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods()?;
    let (asked, live) = facts.transcripts().find_map(|asked| {
        let live = asked.plan.live_check.as_ref()?;
        (asked.passes(live) == Some(false) && asked.conclusion == Conclusion::Passes)
            .then_some((asked, live))
    })?;
    if facts.real_check_passes() != Some(false) {
        return None;
    }
    let (check, got) = (&asked.plan.check, asked.answers_to(live).last()?.describe(live.timeout));
    let mut change = if live.timeout == check.timeout {
        CheckFields::default()
    } else {
        CheckFields::of_timing(prediction.check.timing)
    };
    change.path = check.path();
    if facts.info.abilities.host {
        change.host.clone_from(&check.host);
    }
    let fix = if live.host == check.host || change.host.is_some() {
        facts.set_check(
            format!("Write the predicted check down in a {}.", facts.info.settings_kind),
            change,
        )
    } else {
        Fix::saying(
            "No manifest can change that check's Host, so let the app answer whatever the \
            Host header is.",
        )
    };
    let message = format!(
        "the live check has another Host, timeout or expected text than the manifests \
            predict, and gets {got}"
    );
    Some(RULE.finding(facts.at_port(), message).basis(Basis::Seen).fix(fix))
}

fn is_likely(facts: &Facts<'_, '_>) -> Option<Finding> {
    if !facts.may_be_stale()
        || facts.pods_that_pass(false).any(|pod| pod.answer().is_some_and(|it| !it.passes))
    {
        return None;
    }
    let (info, probe) = (facts.info, facts.prediction()?.copied_probe()?);
    let mut roots = facts.transcripts().filter_map(|asked| asked.exchange(Purpose::Root));
    let root = roots.find(|root| root.passes() == Some(false))?.answer()?.outcome;
    let message = format!(
        "{} may still check /, which answers {root}, while the pods pass on {}. That is a guess: \
         {} would look the same, and `probelens check --cloud` tells them apart",
        info.cloud,
        probe.path()?,
        info.firewall
    );
    Some(
        RULE.finding(probe.spot(), message)
            .reason("likely")
            .basis(Basis::Guess)
            .fix(facts.point_at(probe)),
    )
}

/// A fix or a pull request can change the probe that a new check would copy. The one that exists
/// stays.
fn outlives_fix(facts: &Facts<'_, '_>) -> Option<Finding> {
    let (prediction, old) = (facts.check_at_pods()?, facts.evidence.path_before_fix.as_ref()?);
    let (probe, path) = (prediction.copied_probe()?, prediction.check.path.as_ref()?);
    if facts.info.probe_use != ProbeUse::CopiedOnce
        || prediction.check.origin != Origin::ReadinessProbe
        || path == old
    {
        return None;
    }
    let lead = format!("Write {path} down in a {} too.", facts.info.settings_kind);
    let fix = facts.set_check(lead, CheckFields::of_path(path.clone()));
    Some(
        RULE.finding(
            probe.spot(),
            format!(
                "the check that exists would stay on {old}. {} copies the probe, which now asks \
                 for {path}, only when it creates a check",
                facts.info.builder
            ),
        )
        .fix(fix),
    )
}
