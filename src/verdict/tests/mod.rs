//! The rules of the verdict, on scripted traffic and a stepped clock.

mod forgery;
mod places;
mod rules;
mod time;

use std::ops::Range;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{
    Assessment, FindingChange, PodFacts, PodFinding, Readiness, Tracker, UnknownReason, Verdict,
    VerdictConfig,
};
use crate::model::observation::{
    Observation, Outcome, PodName, Recognition, RequestPath, Sender, Vantage,
};
use crate::model::probers::{GOOGLE_HC as LB, KUBE_PROBE as KUBELET, Prober, Probers};
use crate::render::traffic::{finding_text, notes};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_790_000_000 + second).unwrap()
}

fn check(prober: &'static Prober, path: &str, status: u16) -> Observation {
    Observation {
        sender: Some(Sender { prober, evidence: Recognition::UserAgent }),
        path: Some(RequestPath::new(path)),
        ..Observation::new(Vantage::Log, Outcome::Status(status))
    }
}

fn consul() -> &'static Prober {
    Probers::new(&[]).by_agent(b"Consul Health Check").unwrap()
}

#[derive(Default, Clone)]
struct Scene {
    rules: VerdictConfig,
    pod: PodFacts,
    traffic: Vec<(i64, Observation)>,
}

impl Scene {
    fn every(mut self, step: usize, seconds: Range<i64>, request: Observation) -> Self {
        self.traffic.extend(seconds.step_by(step).map(|second| (second, request.clone())));
        self.traffic.sort_by_key(|&(second, _)| second);
        self
    }

    fn lb(self, path: &str, status: u16, seconds: Range<i64>) -> Self {
        self.every(5, seconds, check(&LB, path, status))
    }

    fn kubelet(self, path: &str, status: u16, seconds: Range<i64>) -> Self {
        self.every(10, seconds, check(&KUBELET, path, status))
    }

    fn readiness_path(mut self, path: &str) -> Self {
        self.rules.readiness_paths.push(RequestPath::new(path));
        self
    }

    fn empty_tracker(&self) -> Tracker {
        let mut tracker = Tracker::new(PodName::new("shop", "web-0"), Arc::new(self.rules.clone()));
        tracker.pod = self.pod.clone();
        tracker
    }

    fn tracker(&self) -> Tracker {
        let mut tracker = self.empty_tracker();
        for (second, request) in &self.traffic {
            tracker.record(request.sender.unwrap(), request.clone(), Some(at(*second)));
        }
        tracker
    }

    fn conclude(&self) -> Assessment {
        self.tracker().conclude(None)
    }

    /// What `run` would log, second by second.
    fn changes(&self, until: i64) -> Vec<(i64, String)> {
        let (mut tracker, mut told) = (self.empty_tracker(), Vec::new());
        for now in 0..until {
            for (_, request) in self.traffic.iter().filter(|&&(second, _)| second == now) {
                tracker.record(request.sender.unwrap(), request.clone(), Some(at(now)));
            }
            told.extend(tracker.advance(at(now)).into_iter().map(|change| match change {
                FindingChange::Appeared(found) => (now, format!("+{}", found.rule.code)),
                FindingChange::Cleared(found) => (now, format!("-{}", found.rule.code)),
            }));
        }
        told
    }
}

fn codes(assessment: &Assessment) -> Vec<&'static str> {
    assessment.findings.iter().map(|finding| finding.rule.code).collect()
}

fn resolved_codes(assessment: &Assessment) -> Vec<&'static str> {
    assessment.resolved.iter().map(|earlier| earlier.finding.rule.code).collect()
}

fn message(finding: &PodFinding) -> String {
    finding.describe().message
}

fn first_fix(assessment: &Assessment) -> String {
    finding_text(assessment, &assessment.findings[0]).fix.to_string()
}

#[track_caller]
fn assert_verdict(scene: &Scene, verdict: Verdict, findings: &[&str]) -> Assessment {
    let assessment = scene.conclude();
    assert_eq!((assessment.verdict, codes(&assessment).as_slice()), (verdict, findings));
    assessment
}
