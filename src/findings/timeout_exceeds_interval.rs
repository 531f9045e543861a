use crate::lb::{Facts, Finding, Fix, ProbeUse, Rule, TargetMode};
use crate::model::check::{CheckFields, Origin, Timing};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "timeout-exceeds-interval",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "the check's timeout is longer than its interval, so the cloud refuses it",
    explanation: "A BackendConfig that sets only the interval keeps the default timeout: 15 s \
        with a NEG, and 60 s without. A copied probe brings its own `timeoutSeconds` and \
        `periodSeconds`.",
    fix: "Set the interval and the timeout together. They may be equal on GKE and an NLB, but not \
        on an ALB.",
    conditions: &[is_refused],
    on_pod: None,
};

fn is_refused(facts: &Facts<'_, '_>) -> Option<Finding> {
    let (model, info, margin) = (facts.model?, facts.info, facts.info.interval_margin?);
    let prediction = model.prediction();
    if !prediction.is_created
        || (prediction.check.origin == Origin::Unknown && prediction.settings.is_none())
    {
        return None;
    }
    let modes = prediction.possible_modes();
    let timings = modes.iter().map(|&mode| (mode, model.timing_in(mode)));
    let refused = Vec::from_iter(
        timings.filter(|(_, it)| it.timeout_seconds.saturating_add(margin) > it.interval_seconds),
    );
    let &(mode, Timing { interval_seconds, timeout_seconds }) = refused.first()?;

    let sets_interval = prediction.overrides().is_some_and(|set| set.interval_seconds.is_some());
    let sets_timeout = prediction.overrides().is_some_and(|set| set.timeout_seconds.is_some());
    let takes_from_probe = info.probe_use != ProbeUse::Never && !(sets_interval && sets_timeout);
    let condition = if takes_from_probe && prediction.target.may_have_unseen_pods() {
        "unless a readiness probe changes it, ".to_owned()
    } else if refused.len() < modes.len() {
        format!(
            "if the Service gets {} {}, ",
            if mode == TargetMode::Nodes { "no" } else { "a" },
            info.pod_group
        )
    } else {
        String::new()
    };
    let origin = |is_set| match (is_set, prediction.copied_probe()) {
        (true, _) => format!("the {}", info.settings_kind),
        (false, Some(_)) => "the readiness probe".to_owned(),
        (false, None) => format!("{}'s default", info.builder),
    };
    let relation = if margin > 0 { "is not shorter than" } else { "exceeds" };
    let message = format!(
        "{condition}the check's timeout, {timeout_seconds} s from {}, {relation} its interval, \
         {interval_seconds} s from {}. {} refuses such a check",
        origin(sets_timeout),
        origin(sets_interval),
        info.cloud
    );
    let at = match &prediction.settings {
        Some(settings) if sets_interval || sets_timeout => settings.at.timing.clone(),
        _ => prediction.copied_probe()?.spot(),
    };

    // The value that was chosen on purpose stays.
    let timeout_seconds =
        if sets_interval && !sets_timeout { interval_seconds - margin } else { timeout_seconds };
    let timing =
        Timing { interval_seconds: timeout_seconds.saturating_add(margin), timeout_seconds };
    let mut fix = Fix::saying(format!(
        "Set the interval to {} s, and the timeout to {timeout_seconds} s.",
        timing.interval_seconds
    ));
    // Correcting the rest of the settings may change the timing, so the edit waits until then.
    if prediction.can_be_judged {
        fix = fix.and(model.set_check(&CheckFields::of_timing(timing)));
    }
    let finding = RULE.finding(at, message).only_info_if(!condition.is_empty()).fix(fix);
    Some(Finding { stops_sync: true, ..finding })
}
