use super::shared::{bad_answer, seen};
use crate::lb::{
    Basis, Description, Facts, Finding, Fix, Health, PodRule, Prediction, RecentFix, Rule,
};
use crate::model::phrases::count_of;
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "lb-failing",
    stage: Stage::HealthCheck,
    severity: Severity::Critical,
    summary: "the load balancer's check fails, and readiness fails too or cannot be seen",
    explanation: "If readiness fails too, the app is at fault. With the `reason` `unexplained`, \
        the load balancer reports a failure that nothing accounts for. With `readiness-gate`, AWS \
        holds pods back for it.",
    fix: "On a 5xx or no answer, look at the app's log. On a 3xx or 4xx, see `path-mismatch`. If \
        the pods pass, suspect the network: `--cloud` reads Google's firewall, and on AWS and \
        Azure look at the security groups.",
    conditions: &[
        |facts| seen::failure(&RULE, facts),
        holds_pods_back,
        is_unexplained,
        may_be_from_before,
    ],
    on_pod: Some(PodRule { severity, describe }),
};

fn holds_pods_back(facts: &Facts<'_, '_>) -> Option<Finding> {
    let gates = &facts.reported.closed_gates;
    let gate = gates.last()?;
    if facts.real_check_passes() != Some(false) {
        return None;
    }
    let message = format!(
        "{}'s readiness gate holds back {}, and has no timeout, so the rollout waits. It says {}: \
         {:.300}",
        facts.info.cloud,
        count_of(gates.len() as u64, "pod"),
        gate.reason,
        gate.message
    );
    let fix = if gate.is_timeout {
        facts.model?.admit_checkers()
    } else {
        Fix::saying("The gate opens by itself once the check passes.")
    };
    let severity = if facts.store.is_from_cluster { Severity::Critical } else { Severity::Warning };
    Some(
        RULE.finding(facts.at_port(), message)
            .reason("readiness-gate")
            .severity(severity)
            .basis(Basis::Unexplained)
            .fix(fix),
    )
}

/// A backend that fails is never an all-clear, even if no rule says why.
fn is_unexplained(facts: &Facts<'_, '_>) -> Option<Finding> {
    if facts.real_check_passes() != Some(false) || facts.seen_checks().next().is_some() {
        return None;
    }
    let info = facts.info;
    let is_reported = facts.reported.health == Some(Health::Unhealthy);
    let sign = if is_reported {
        format!("{} reports this backend UNHEALTHY", info.cloud)
    } else {
        format!("{}'s readiness gate gave up waiting for the check to pass", info.builder)
    };
    let (stage, message) = if facts.pods_answer_well() {
        (Stage::Network, format!("{sign}, though its pods pass the predicted check"))
    } else {
        (Stage::HealthCheck, format!("{sign}, and its configuration shows no cause"))
    };
    // Only a cluster's word is of the present. A file and a gate are records of the past.
    let is_present = is_reported && facts.store.is_from_cluster;
    let finding = RULE
        .finding(facts.at_port(), message)
        .reason("unexplained")
        .stage(stage)
        .basis(Basis::Unexplained);
    Some(finding.only_info_if(!is_present).fix(look_further(facts)))
}

fn look_further(facts: &Facts<'_, '_>) -> Fix {
    let info = facts.info;
    let mut fix = Fix::default();
    if facts.pods_answer_well() {
        let localhost = if facts.unproven_port().is_some() {
            ", or an app that listens only on localhost, which a port-forward cannot tell"
        } else {
            ""
        };
        let if_fixed = if facts.reported.health == Some(Health::Unhealthy) {
            "If it was fixed just now, give it ten minutes"
        } else {
            "If it has been fixed since, restart the pods, as the gate is never written again"
        };
        fix = fix.say(format!("{if_fixed}. Otherwise suspect {}{localhost}.", info.firewall));
        if info.has_live_state && facts.evidence.cloud.is_none() {
            return fix
                .say("Run `probelens check --cloud` to read the live check and the firewall.");
        }
        return fix;
    }
    if let (Some(model), Some(name), None) =
        (facts.model, &facts.reported.name, &facts.evidence.live_check)
    {
        fix = model.show_live_check(name, facts.reported.is_regional);
    }
    if let Some(probe) = facts.prediction().and_then(Prediction::copied_probe)
        && facts.may_be_stale()
    {
        fix = fix
            .say(
                "A check that is older than the probe still asks for /. Ruling that out does no \
                harm.",
            )
            .and(facts.point_at(probe));
    }
    if !facts.store.is_from_cluster {
        fix = fix.say(
            "Against the cluster, `probelens check` asks the pods as each checker \
            would, and shows what they answer.",
        );
    }
    fix
}

fn may_be_from_before(facts: &Facts<'_, '_>) -> Option<Finding> {
    let info = facts.info;
    let (message, advice) = match facts.recent_fix.as_ref()? {
        RecentFix::Unreported => (
            format!(
                "{} still reports UNHEALTHY, which can be from before the check's settings changed",
                info.cloud
            ),
            "Wait ten minutes, and run this again.",
        ),
        RecentFix::GateIsOlder => (
            format!(
                "{}'s readiness gate gave up on the check before its settings changed, and is \
                 never written again",
                info.builder
            ),
            "Restart the pods to see the gate pass, or run `probelens check --cloud` to read \
             their health now.",
        ),
        RecentFix::Arrived { .. } | RecentFix::Pending { .. } => return None,
    };
    let finding =
        RULE.finding(facts.at_port(), message).reason("unexplained").basis(Basis::Unexplained);
    Some(finding.severity(Severity::Info).fix(Fix::saying(advice)))
}

fn severity(sign: &Sign) -> Option<Severity> {
    match sign {
        Sign::BadAnswer(bad) if !bad.probe.passes() => Some(bad_answer::severity(bad)),
        _ => None,
    }
}

fn describe(symptom: &Symptom) -> Description {
    bad_answer::describe(symptom, format!("this pod fails {}", symptom.checker().title))
}
