//! Turns what a backend's pods were seen to do into one finding, with a fix that has the real
//! names.

use std::cmp::Reverse;

use super::bad_answer;
use super::bad_answer::LOOK_AT_APP;
use crate::findings;
use crate::findings::{
    lb_failing, not_listening, probe_only_header, protocol_mismatch, shared_selector, slow_check,
    stale_check, status_mismatch, wrong_check_port, wrong_target_port,
};
use crate::lb::fixes::Placeholders;
use crate::lb::{
    Basis, Conflict, ControllerInfo, Description, Facts, Finding, Fix, Prediction, Rule,
};
use crate::model::intent::Intent;
use crate::model::observation::Outcome;
use crate::model::phrases::{capitalised, joined, share_of_pods};
use crate::model::requests::Transcript;
use crate::model::stages::Severity;
use crate::model::symptom::{ProbeResult, Sign, Symptom};

/// The rules that each name one way in which a check arrives and fails.
pub static FAILURES: [&Rule; 6] = [
    &status_mismatch::RULE,
    &lb_failing::RULE,
    &slow_check::RULE,
    &not_listening::RULE,
    &protocol_mismatch::RULE,
    &probe_only_header::RULE,
];

/// The failure of one pod, which speaks for those that fail beside it.
pub struct SeenFailure<'s> {
    pub pod: &'s str,
    pub symptom: Symptom,
    /// Set if probelens saw it by asking.
    pub asked: Option<&'s Transcript>,
}

impl<'s> SeenFailure<'s> {
    /// The pod that was searched for a fix tells most, and then the real checks.
    pub fn of(facts: &Facts<'s, '_>) -> Option<Self> {
        let by_asking = |asked: &'s Transcript| {
            asked.failure()?;
            Some(Self { pod: &asked.pod.name, symptom: asked.symptom()?, asked: Some(asked) })
        };
        let in_traffic = facts.counted_pods().find_map(|pod| {
            let symptom = pod.symptoms.iter().find(|symptom| symptom.sign.outcome().is_some())?;
            Some(Self { pod: pod.name, symptom: (*symptom).clone(), asked: None })
        });
        let searched = facts.transcripts().filter(|asked| asked.is_searched).find_map(by_asking);
        if facts.conflict.is_some() {
            return in_traffic.or(searched);
        }
        searched.or(in_traffic).or_else(|| facts.transcripts().find_map(by_asking))
    }

    pub fn fix(&self, facts: &Facts<'_, '_>) -> Fix {
        let Some(description) = describe(&self.symptom) else { return Fix::default() };
        let failure = self.asked.and_then(Transcript::failure);
        match self.asked.zip(failure.and_then(|failure| failure.solution.as_ref())) {
            Some((asked, solution)) if matches!(self.symptom.sign, Sign::Late { .. }) => facts
                .apply_solution(asked, solution)
                .caution(format!("Better still, {}", description.advice)),
            Some((asked, solution)) => facts.apply_solution(asked, solution),
            None if failure.is_some_and(|failure| failure.app_fails)
                && !matches!(self.symptom.sign, Sign::Late { .. }) =>
            {
                look_at_pod(facts, self.pod, LOOK_AT_APP)
            }
            None => fix_of(facts, self.pod, &self.symptom, &description),
        }
    }

    fn fails_probe_too(&self) -> bool {
        matches!(&self.symptom.sign, Sign::BadAnswer(bad) if bad.probe == ProbeResult::Fails)
    }

    fn message(&self, facts: &Facts<'_, '_>, description: &Description) -> String {
        let (pods, is_one) = failing_pods(facts);
        let Sign::BadAnswer(bad) = &self.symptom.sign else {
            let on_pods =
                if pods == "the pod" { String::new() } else { format!(". That holds for {pods}") };
            return description.message.clone() + &on_pods;
        };
        let verb = if is_one { "s" } else { "" };
        let result = match bad.outcome {
            Outcome::Status(_) => format!("answer{verb} {}", bad.outcome),
            outcome => format!("fail{verb}: {outcome}"),
        };
        let headline = format!(
            "{} checks {}, and {pods} {result}",
            facts.info.cloud,
            self.symptom.path_or_port()
        );
        let meaning = bad_answer::meaning(&self.symptom, bad);
        joined([Some(headline), meaning, self.unsendable_cause(facts)].into_iter().flatten(), ". ")
    }

    fn unsendable_cause(&self, facts: &Facts<'_, '_>) -> Option<String> {
        let asked = self.asked?;
        let cause = &asked.failure()?.cause;
        if cause.iter().all(|change| asked.plan.can_make(change)) {
            return None;
        }
        Some(format!(
            "It passes with {}, but no {} can make the check do that",
            joined(cause, " and "),
            facts.info.settings_kind
        ))
    }
}

/// The finding of `rule`, if no pod passes the check and the way in which they fail is this rule's.
pub fn failure(rule: &'static Rule, facts: &Facts<'_, '_>) -> Option<Finding> {
    let seen = SeenFailure::of(facts)?;
    let severity = rule.severity_of(&seen.symptom.sign)?;
    let description = rule.describe(&seen.symptom)?;
    let conflict = seen.asked.and(facts.conflict);
    if conflict.is_none() && facts.pods_that_pass(true).next().is_some() {
        return None;
    }

    let finding = rule.finding(facts.at_port(), seen.message(facts, &description));
    let mut finding = Finding { reason: description.reason, severity, ..finding }
        .basis(Basis::Seen)
        .fix(seen.fix(facts));
    if let Some(conflict) = conflict {
        finding.message =
            format!("asked by probelens, {}. {}", description.message, doubt(conflict, facts.info));
        return Some(finding.severity(Severity::Info));
    }
    Some(finding.follows(causes_of(&seen, facts)))
}

/// The finding of `rule`, if some pod's traffic shows its sign.
pub fn in_traffic(rule: &'static Rule, facts: &Facts<'_, '_>) -> Option<Finding> {
    let symptoms =
        facts.pods.iter().flat_map(|pod| pod.symptoms.iter().map(|&symptom| (pod.name, symptom)));
    let graded = symptoms
        .filter_map(|(pod, symptom)| Some((rule.severity_of(&symptom.sign)?, pod, symptom)));
    let (severity, pod, symptom) = graded.min_by_key(|(severity, ..)| Reverse(*severity))?;
    if severity == Severity::Info {
        return None;
    }
    let description = rule.describe(symptom)?;
    let fix = fix_of(facts, pod, symptom, &description);
    Some(
        rule.finding(facts.at_port(), description.message)
            .severity(severity)
            .basis(Basis::Seen)
            .fix(fix),
    )
}

/// Makes a finding the reason for a failure that was seen. Without one it stands by itself, also
/// beside what the same rules find in the objects.
pub fn explains_failure(finding: Finding, facts: &Facts<'_, '_>) -> Finding {
    match SeenFailure::of(facts) {
        // What the check asks for is no reason why it cannot connect, or why the probe fails too.
        Some(seen)
            if seen.fails_probe_too() || matches!(seen.symptom.sign, Sign::CannotConnect(_)) =>
        {
            finding.follows(FAILURES)
        }
        Some(_) => finding.says_why(FAILURES),
        None => finding,
    }
}

/// Advice that ends in a colon, and the command that shows a pod's events.
pub fn look_at_pod(facts: &Facts<'_, '_>, pod: &str, advice: &str) -> Fix {
    // A log's pod may be named after its file, which kubectl would not know.
    let is_known = facts.pods.iter().any(|known| known.name == pod && known.pod.is_some());
    let arguments = ["describe", "pod", if is_known { pod } else { "POD" }];
    Fix::saying(capitalised(advice)).kubectl(&facts.at_port().object, &arguments)
}

/// Such as "all 12 pods", and whether that is a single one.
pub fn failing_pods(facts: &Facts<'_, '_>) -> (String, bool) {
    let failing = facts.pods_that_pass(false).count().max(1);
    let judged = failing + facts.pods_that_pass(true).count();
    let share = share_of_pods(failing, judged);
    let was = if judged == 1 { "was" } else { "were" };
    let is_sample = judged < facts.counted_pods().count();
    (if is_sample { format!("{share} that {was} seen") } else { share }, failing == 1)
}

fn describe(symptom: &Symptom) -> Option<Description> {
    findings::of_sign(&symptom.sign)?.0.describe(symptom)
}

fn causes_of(seen: &SeenFailure<'_>, facts: &Facts<'_, '_>) -> Vec<&'static Rule> {
    let mut causes = vec![&shared_selector::RULE];
    if facts.prediction().is_some_and(|prediction| !prediction.can_be_judged) {
        causes.extend(findings::of_config());
    }
    if seen.asked.is_none() {
        causes.extend([&wrong_check_port::RULE, &protocol_mismatch::RULE]);
    }
    // An app that fails the kubelet too is down, whichever path the check is left on.
    if seen.asked.is_none() && !seen.fails_probe_too() {
        causes.push(&stale_check::RULE);
    }
    if matches!(seen.symptom.sign, Sign::CannotConnect(_)) {
        causes.extend([&wrong_target_port::RULE, &wrong_check_port::RULE]);
    } else if seen.asked.is_none()
        && seen.symptom.path == facts.prediction().and_then(Prediction::readiness_path)
    {
        causes.push(&probe_only_header::RULE);
    }
    causes
}

fn doubt(conflict: Conflict, info: &ControllerInfo) -> String {
    match conflict {
        Conflict::SeenToPass => {
            "The real check passes, so it asks something else, or the app tells it from probelens"
                .to_owned()
        }
        Conflict::ReportedHealthy => format!(
            "{} last reported HEALTHY, so either that is out of date, or the real check is \
             treated differently. Run this again in ten minutes",
            info.cloud
        ),
        Conflict::TurnedAway => {
            "The app lets the kubelet in and turns the same request from probelens away, so it \
             may filter its callers by address"
                .to_owned()
        }
        Conflict::MayFilterCallers => {
            "The real check may still pass, if the app knows it by its address".to_owned()
        }
    }
}

fn fix_of(facts: &Facts<'_, '_>, pod: &str, symptom: &Symptom, description: &Description) -> Fix {
    let advice = Fix::saying(capitalised(&description.advice));
    match (&description.intent, facts.model) {
        (None | Some(Intent::ChangeApp), _) => advice,
        (Some(Intent::LookAtPod), _) => look_at_pod(facts, pod, &description.advice),
        (Some(intent), None) => {
            let placeholders =
                Placeholders { namespace: &facts.backend.id.service.namespace, workload: None };
            advice.and(facts.backend.controller.with_placeholders(intent, &placeholders))
        }
        (Some(Intent::AdmitCheckers), Some(model)) => model.admit_checkers(),
        (Some(Intent::SpeakTls(is_tls)), Some(model)) => {
            let prediction = model.prediction();
            if prediction.check.protocol.is_tls() == *is_tls {
                advice
            } else {
                facts.speak_on(prediction.checked_port(), *is_tls)
            }
        }
        (Some(Intent::SetCheck(_)), Some(model)) => move_check(facts, model.prediction(), symptom),
    }
}

/// The pods' own probe is a better guide than their traffic, where it is known.
fn move_check(facts: &Facts<'_, '_>, prediction: &Prediction<'_>, symptom: &Symptom) -> Fix {
    match &symptom.readiness_paths[..] {
        [seen] if prediction.target.pods.is_empty() => facts.point_at_path(seen),
        _ => facts.point_at_readiness(),
    }
}
