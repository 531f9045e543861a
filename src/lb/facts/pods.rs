//! The evidence on each pod, with its source and its time.
//!
//! Nothing is deleted here. A failure is outweighed only by a later pass of the same thing on the
//! same pod, which the tracker has weighed already for traffic, and the transcript for probelens's
//! own requests.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::{Facts, RecentFix};
use crate::k8s::Pod;
use crate::lb::Target;
use crate::lb::evidence::PodTraffic;
use crate::model::observation::{Outcome, RequestPath, Silence};
use crate::model::requests::{Conclusion, Purpose, Transcript};
use crate::model::symptom::Symptom;

#[derive(Debug)]
pub struct PodEvidence<'s> {
    pub name: &'s str,
    /// `None` for a pod that only a log names.
    pub pod: Option<&'s Pod>,
    pub results: Vec<CheckResult>,
    /// What its traffic shows to be wrong with this backend's check.
    pub symptoms: Vec<&'s Symptom>,
    pub transcript: Option<&'s Transcript>,
}

/// One source's word on whether one pod passes the check.
#[derive(Debug, Clone, PartialEq)]
pub struct CheckResult {
    pub source: Source,
    pub at: Option<Timestamp>,
    pub passes: bool,
    pub path: Option<RequestPath>,
    /// `None` where the source says only whether it passes.
    pub outcome: Option<Outcome>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// The real check, in a log, a capture or an agent's report.
    Traffic,
    /// probelens's own request.
    Asked,
    /// The cloud's API.
    Cloud,
    /// A readiness gate that a failing check keeps closed.
    Gate,
}

/// Why pods that fail probelens's request may not fail the real check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conflict {
    /// Traffic or the cloud shows that the real check passes now.
    SeenToPass,
    /// The controller last wrote that it passes, which can be minutes old.
    ReportedHealthy,
    /// The kubelet gets in where its own probe, sent by probelens, is turned away like the check.
    TurnedAway,
    /// Apps give a 403 to callers whose address they do not know.
    MayFilterCallers,
}

impl Conflict {
    /// An error of the server is the same for every caller, so nothing explains it away.
    pub(super) fn of(facts: &Facts<'_, '_>) -> Option<Self> {
        let answers = &facts.evidence.answers;
        if answers.iter().any(|asked| asked.conclusion == Conclusion::Passes) {
            return None;
        }
        let asked = answers.iter().find(|asked| asked.is_searched && asked.failure().is_some())?;
        let failure = asked.failure()?;
        let answer = asked.of_check()?.answer()?;
        let check_path = asked.plan.check.path();
        let mut seen = facts.seen_checks().filter(|row| row.passing == Some(true)).peekable();
        let passes_on_other_path = seen.peek().is_some() && seen.all(|row| row.path != check_path);
        if !answer.may_depend_on_caller() && !passes_on_other_path {
            return None;
        }

        let in_traffic = facts.seen_checks().filter_map(|row| row.passing).max();
        let real_check_passes = in_traffic.or(facts.reported.passes());
        let is_denial =
            matches!(answer.outcome, Outcome::Status(403) | Outcome::NoAnswer(Silence::Closed));
        let has_no_cause = failure.cause.is_empty() && failure.spoken.is_none();
        let to_probe = asked.answer(Purpose::Probe).map(|answer| answer.outcome);
        match real_check_passes {
            Some(true) if in_traffic.is_some() || facts.evidence.cloud.is_some() => {
                Some(Self::SeenToPass)
            }
            Some(true) => Some(Self::ReportedHealthy),
            _ if is_denial
                && has_no_cause
                && asked.pod.is_ready
                && to_probe == Some(answer.outcome) =>
            {
                Some(Self::TurnedAway)
            }
            None if answer.outcome == Outcome::Status(403) && has_no_cause => {
                Some(Self::MayFilterCallers)
            }
            _ => None,
        }
    }
}

impl<'s> PodEvidence<'s> {
    fn new(name: &'s str, pod: Option<&'s Pod>) -> Self {
        Self { name, pod, results: Vec::new(), symptoms: Vec::new(), transcript: None }
    }

    /// A pod that is not ready is meant to fail its check.
    pub fn counts(&self) -> bool {
        self.pod.is_none_or(|pod| pod.is_ready() != Some(false))
    }

    /// The result that decides: a failure from any source, or else a pass.
    pub fn result(&self) -> Option<&CheckResult> {
        self.results.iter().min_by_key(|result| (result.passes, result.source))
    }

    /// The same of only the results that show what the app answered.
    pub fn answer(&self) -> Option<&CheckResult> {
        let answers = self.results.iter().filter(|result| result.outcome.is_some());
        answers.min_by_key(|result| (result.passes, result.source))
    }

    pub fn passes(&self) -> Option<bool> {
        Some(self.result()?.passes)
    }
}

impl<'s> Facts<'s, '_> {
    /// The pods that ought to pass the check.
    pub fn counted_pods(&self) -> impl Iterator<Item = &PodEvidence<'s>> + Clone {
        self.pods.iter().filter(|pod| pod.counts())
    }

    /// The counted pods that are known to pass the check, or with `false` to fail it.
    pub fn pods_that_pass(&self, passes: bool) -> impl Iterator<Item = &PodEvidence<'s>> + Clone {
        self.counted_pods().filter(move |pod| pod.passes() == Some(passes))
    }

    /// Whether some pod has given the answer that the check wants, and none another.
    pub fn pods_answer_well(&self) -> bool {
        self.counted_pods().filter_map(PodEvidence::answer).map(|result| result.passes).min()
            == Some(true)
    }

    /// A port that has answered only through a port-forward, so that the app may listen only on
    /// localhost.
    pub fn unproven_port(&self) -> Option<u16> {
        let is_proven = |port: &u16| {
            self.transcripts().any(|asked| asked.is_open_at_own_address(*port).is_some())
        };
        let answers =
            |port: &u16| self.transcripts().any(|asked| asked.is_open(*port) == Some(true));
        self.transcripts()
            .next()?
            .plan
            .unproven_ports
            .iter()
            .copied()
            .find(|port| answers(port) && !is_proven(port))
    }

    /// The answers of the failing pod that was searched for a fix.
    pub fn searched(&self) -> Option<&'s Transcript> {
        self.transcripts().find(|asked| asked.is_searched && asked.failure().is_some())
    }

    /// The answers of each Ready pod that was asked.
    pub fn transcripts(&self) -> impl Iterator<Item = &'s Transcript> + Clone {
        self.counted_pods().filter_map(|pod| pod.transcript)
    }
}

pub(super) fn gather<'s, 'a: 's>(facts: &Facts<'s, 'a>) -> Vec<PodEvidence<'s>> {
    let mut pods = running_pods(facts, &facts.evidence.answers);
    let places: HashMap<_, _> =
        pods.iter().enumerate().map(|(place, pod)| (pod.name, place)).collect();
    for traffic in &facts.evidence.traffic {
        let place = places.get(traffic.pod.pod()).copied().unwrap_or_else(|| {
            pods.push(PodEvidence::new(traffic.pod.pod(), None));
            pods.len() - 1
        });
        add_traffic(facts, traffic, &mut pods[place]);
    }
    for pod in &mut pods {
        if facts.conflict.is_none() {
            pod.results.extend(pod.transcript.and_then(asked_result));
        }
        pod.results.extend(pod.pod.and_then(|pod| result_in_cloud(facts, pod)));
        pod.results.extend(pod.pod.and_then(|pod| result_at_gate(facts, pod)));
    }
    pods
}

/// Gives each pod the result of the request that the check would now send, if it was sent.
pub(super) fn look_up<'s, 'a: 's>(
    facts: &Facts<'s, 'a>,
    answers: &'s [Arc<Transcript>],
) -> Vec<PodEvidence<'s>> {
    let mut pods = running_pods(facts, answers);
    for pod in &mut pods {
        let request = pod.pod.and_then(|pod| facts.updated_check(pod));
        let Some((asked, request)) = pod.transcript.zip(request) else { continue };
        let outcome = asked.answers_to(&request).last().map(|answer| answer.outcome);
        pod.results.extend(asked.passes(&request).map(|passes| CheckResult {
            source: Source::Asked,
            at: asked.at,
            passes,
            path: request.path(),
            outcome,
        }));
    }
    pods
}

fn running_pods<'s, 'a: 's>(
    facts: &Facts<'s, 'a>,
    answers: &'s [Arc<Transcript>],
) -> Vec<PodEvidence<'s>> {
    let by_name: HashMap<_, _> =
        answers.iter().map(|asked| (asked.pod.name.as_str(), &**asked)).collect();
    let endpoints = facts.target().into_iter().flat_map(Target::endpoints);
    let evidence = endpoints.filter(|pod| pod.is_ready().is_some()).map(|pod| {
        let name = pod.object.name.name.as_str();
        PodEvidence { transcript: by_name.get(name).copied(), ..PodEvidence::new(name, Some(pod)) }
    });
    evidence.collect()
}

fn add_traffic<'s>(facts: &Facts<'s, '_>, traffic: &'s PodTraffic, pod: &mut PodEvidence<'s>) {
    let old_path = facts.recent_fix.as_ref().and_then(RecentFix::old_path);
    let is_of_this_check = |prober, path: &Option<RequestPath>| {
        let is_of_other = |path| Some(path) == old_path || facts.is_another_backends(path);
        prober == facts.info.prober && !path.as_ref().is_some_and(is_of_other)
    };
    let symptoms = traffic.symptoms.iter();
    pod.symptoms.extend(symptoms.filter(|it| is_of_this_check(it.checker(), &it.path)));

    for row in traffic.checks.iter().filter(|row| is_of_this_check(row.prober, &row.path)) {
        // A failure counts once it has lasted, which the tracker says by a symptom.
        let has_lasted =
            || pod.symptoms.iter().any(|it| it.path == row.path && it.sign.outcome().is_some());
        if row.passing == Some(true) || (row.passing == Some(false) && has_lasted()) {
            pod.results.push(CheckResult {
                source: Source::Traffic,
                at: row.last_seen,
                passes: row.passing == Some(true),
                path: row.path.clone(),
                outcome: Some(row.outcome),
            });
        }
    }
}

fn asked_result(asked: &Transcript) -> Option<CheckResult> {
    let passes = match asked.conclusion {
        Conclusion::Unknown => return None,
        Conclusion::Passes => true,
        Conclusion::Fails(_) => false,
    };
    let outcome = Some(asked.of_check()?.answer()?.outcome);
    Some(CheckResult {
        source: Source::Asked,
        at: asked.at,
        passes,
        path: asked.plan.check.path(),
        outcome,
    })
}

fn result_in_cloud(facts: &Facts<'_, '_>, pod: &Pod) -> Option<CheckResult> {
    let mut endpoints = facts.evidence.cloud.as_ref()?.endpoints.iter().flatten();
    let endpoint =
        endpoints.find(|it| it.address.is_some_and(|it| pod.status.addresses.contains(&it)))?;
    let passes = endpoint.is_healthy?;
    // Every new endpoint is unhealthy until its first checks have passed.
    if !passes && facts.is_young(pod) {
        return None;
    }
    Some(CheckResult {
        source: Source::Cloud,
        at: facts.store.read_at,
        passes,
        path: None,
        outcome: None,
    })
}

fn result_at_gate(facts: &Facts<'_, '_>, pod: &Pod) -> Option<CheckResult> {
    let gate = facts.reported.closed_gates.iter().find(|gate| gate.pod == pod.object.name.name)?;
    if facts.recent_fix.is_some() {
        return None;
    }
    Some(CheckResult {
        source: Source::Gate,
        at: gate.since,
        passes: false,
        path: None,
        outcome: None,
    })
}

impl Facts<'_, '_> {
    /// Whether a pod has started so lately that it may not have passed a check yet. Files cannot
    /// tell.
    pub fn is_young(&self, pod: &Pod) -> bool {
        const STARTING: SignedDuration = SignedDuration::from_mins(2);
        let started = pod.status.started.filter(|&at| at != Timestamp::MAX).or(pod.status.created);
        self.store
            .read_at
            .zip(started)
            .is_some_and(|(now, started)| now.duration_since(started) < STARTING)
    }
}
