//! The verdict on an app that `probelens probe` has asked. There is no traffic to weigh, so each
//! answer counts as it is.

use http::Method;

use super::{Assessment, Caveat, CheckRow, PodFinding, SourceState, UnknownReason, Verdict};
use crate::findings;
use crate::model::observation::{PassCriteria, PodName, Recognition};
use crate::model::requests::{Answer, Conclusion, Exchange, Request, Signature, Transcript};
use crate::model::symptom::{Sign, Symptom};

impl Assessment {
    /// `probe` is what the kubelet's probe got.
    pub fn of_answers(name: PodName, asked: &Transcript, probe: Option<&Exchange>) -> Self {
        let symptoms = [asked.symptom(), asked.path_symptom()].into_iter().flatten();
        let mut findings = Vec::from_iter(symptoms.filter_map(finding_of));
        if asked.of_check().and_then(Exchange::answer).is_some_and(Answer::was_refused) {
            findings.truncate(1);
        }

        let verdict = Verdict::of(findings.iter().map(|finding| (finding.rule, finding.severity)));
        let reason = match (verdict, probe.and_then(Exchange::passes)) {
            (Some(_), _) => None,
            _ if asked.conclusion == Conclusion::Unknown => Some(UnknownReason::NoStatus),
            (None, Some(true)) => None,
            (None, _) => Some(UnknownReason::Unready),
        };
        let mut caveats = Vec::new();
        if reason == Some(UnknownReason::Unready) {
            let is_slow = probe.is_some_and(|it| {
                it.answer()
                    .is_some_and(|answer| answer.timed_out() || it.attempt.request.accepts(answer))
            });
            caveats.push(if is_slow {
                Caveat::ProbeTimesOut
            } else {
                Caveat::Lacks(UnknownReason::Unready)
            });
        }
        if findings
            .iter()
            .any(|it| matches!(&it.symptom.sign, Sign::BadAnswer(bad) if bad.may_be_accepted))
        {
            caveats.push(Caveat::RuleAssumed(asked.plan.check.prober));
        }

        Self {
            name,
            workload: None,
            verdict: verdict.unwrap_or(if reason.is_some() {
                Verdict::Unknown
            } else {
                Verdict::Agree
            }),
            reason,
            readiness_paths: Vec::from_iter(asked.plan.probe.as_ref().and_then(Request::path)),
            paths_are_assumed: false,
            source: SourceState::default(),
            caveats,
            checks: [asked.of_check(), probe].into_iter().flatten().filter_map(row_of).collect(),
            findings,
            resolved: Vec::new(),
            probers: Vec::new(),
            timeline: Vec::new(),
            at: None,
        }
    }
}

/// No object says what the real check accepts, so its checker's other products count too.
fn finding_of(mut symptom: Symptom) -> Option<PodFinding> {
    let by_default = PassCriteria::default_of(symptom.checker());
    if let Sign::BadAnswer(bad) = &mut symptom.sign {
        bad.may_be_accepted = by_default.may_pass(bad.outcome);
    }
    let (rule, severity) = findings::of_sign(&symptom.sign)?;
    Some(PodFinding { rule, severity, symptom, since: None })
}

fn row_of(exchange: &Exchange) -> Option<CheckRow> {
    let (request, outcome) = (&exchange.attempt.request, exchange.answer()?.outcome);
    Some(CheckRow {
        prober: request.prober,
        path: request.path(),
        status: outcome.status(),
        passing: exchange.passes(),
        count: 1,
        container: None,
        port: Some(request.port),
        evidence: Recognition::UserAgent,
        current: true,
        last_seen: None,
        method: Some(if request.signature == Signature::MarkedAgent {
            Method::GET
        } else {
            Method::HEAD
        }),
        outcome,
        codes: None,
    })
}
