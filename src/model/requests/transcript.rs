//! The record of what one pod was asked, and what it answered.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::replay::{Pending, Replay};
use super::{Answer, AskedPod, Conclusion, Failure, Obstacle, RequestPlan, Variation};
use crate::model::requests::Request;

/// Why a request is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// It is the predicted check.
    Check,
    /// It is that check once more, since one failure can be chance.
    Again,
    /// It shows whether the app knows the checker by its exact user agent.
    Agent,
    /// It is the readiness probe.
    Probe,
    /// It is a user's request.
    Traffic,
    /// It is a user's request under another host name.
    OtherHost,
    /// It shows whether a port is open at the pod's own address.
    OwnAddress,
    /// It is the check at `/`, where an older one may still point.
    Root,
    /// It is the check that exists, which differs from the predicted one.
    Live,
    /// It is the check with something changed.
    Variation,
    /// It asks for a path that cannot exist, to see whether a 200 means anything.
    Control,
}

/// A request that is about to be sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attempt {
    pub purpose: Purpose,
    pub request: Request,
    /// How it differs from the predicted check.
    pub changes: Vec<Variation>,
    /// How long probelens waits, which may be longer or shorter than the checker would.
    pub wait: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exchange {
    pub attempt: Attempt,
    pub result: Result<Answer, Obstacle>,
}

impl Exchange {
    pub fn answer(&self) -> Option<&Answer> {
        self.result.as_ref().ok()
    }

    pub fn passes(&self) -> Option<bool> {
        self.attempt.request.passes(self.answer()?)
    }

    /// What it got, in a few words.
    pub fn describe(&self) -> String {
        match &self.result {
            Ok(answer) => answer.describe(self.attempt.request.timeout),
            Err(obstacle) => format!("not asked: {obstacle}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transcript {
    pub pod: AskedPod,
    pub plan: Arc<RequestPlan>,
    /// What the check would ask after a fix: that of the objects, or one that another pod has
    /// shown.
    pub proposals: Vec<Request>,
    /// This pod speaks for its replicas on whether their ports are open at their own address.
    pub tries_own_address: bool,
    /// This is the one pod of its backend that is asked the readiness probe, and searched for a
    /// fix.
    pub is_searched: bool,
    /// The kubelet's latest Event says that its probe was refused at the pod's address.
    pub is_kubelet_refused: bool,
    /// When the last answer came.
    pub at: Option<Timestamp>,
    /// In the order of asking. Replicas that answered alike may share them.
    pub exchanges: Arc<Vec<Exchange>>,
    pub conclusion: Conclusion,
    /// Set on the one pod to which an idle connection was held.
    pub idle: Option<super::Idle>,
}

impl Transcript {
    pub fn new(pod: AskedPod, plan: Arc<RequestPlan>) -> Self {
        Self {
            pod,
            plan,
            proposals: Vec::new(),
            tries_own_address: false,
            is_searched: false,
            is_kubelet_refused: false,
            at: None,
            exchanges: Arc::default(),
            conclusion: Conclusion::Unknown,
            idle: None,
        }
    }

    pub fn add(&mut self, exchanges: impl IntoIterator<Item = Exchange>) {
        Arc::make_mut(&mut self.exchanges).extend(exchanges);
    }

    /// The requests to send together now, whose exchanges the caller adds. With none, it has
    /// reached its conclusion.
    pub fn advance(&mut self) -> Vec<Attempt> {
        match super::routine::run(&Replay::new(self)) {
            Ok(conclusion) => {
                self.conclusion = conclusion;
                Vec::new()
            }
            Err(Pending(attempts)) => attempts,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.conclusion {
            Conclusion::Fails(failure) => Some(failure),
            Conclusion::Passes | Conclusion::Unknown => None,
        }
    }

    /// The check with the changes that the search found to make it pass.
    pub fn solved_check(&self) -> Option<Request> {
        Some(self.plan.check.with(&self.failure()?.solution.as_ref()?.changes))
    }

    /// The latest exchange of that purpose.
    pub fn exchange(&self, purpose: Purpose) -> Option<&Exchange> {
        self.exchanges.iter().rfind(|exchange| exchange.attempt.purpose == purpose)
    }

    pub fn answer(&self, purpose: Purpose) -> Option<&Answer> {
        self.exchange(purpose)?.answer()
    }

    /// The exchange that the conclusion on the predicted check rests on.
    pub fn of_check(&self) -> Option<&Exchange> {
        let of_purpose = |purpose| self.exchanges.iter().find(|it| it.attempt.purpose == purpose);
        let tries =
            [Purpose::Again, Purpose::Agent, Purpose::Check].into_iter().filter_map(of_purpose);
        let passes = Some(self.conclusion == Conclusion::Passes);
        let agrees = |it: &&Exchange| {
            it.passes() == passes && (passes == Some(true) || it.attempt.purpose != Purpose::Agent)
        };
        tries.clone().find(agrees).or(of_purpose(Purpose::Check))
    }

    /// Whether the readiness probe got an answer that the kubelet accepts, however late.
    pub fn is_probe_accepted(&self) -> bool {
        let asked = self.plan.probe.as_ref().zip(self.answer(Purpose::Probe));
        asked.is_some_and(|(probe, answer)| probe.accepts(answer))
    }

    /// What kept the predicted check from the pod.
    pub fn obstacle(&self) -> Option<&Obstacle> {
        self.exchange(Purpose::Check)?.result.as_ref().err()
    }

    /// Whether a checker that sends `request` was seen to pass. `None` if it was not sent. A
    /// failure is sent twice, and the better result counts.
    pub fn passes(&self, request: &Request) -> Option<bool> {
        let check = &self.plan.check;
        if request == check && self.conclusion != Conclusion::Unknown {
            return Some(self.conclusion == Conclusion::Passes);
        }
        self.answers_to(request).filter_map(|answer| request.passes(answer)).max()
    }

    /// The answers to requests of the same bytes, whatever they were sent for.
    pub fn answers_to<'a>(&'a self, request: &Request) -> impl Iterator<Item = &'a Answer> {
        let is_same = |it: &&Exchange| {
            it.attempt.purpose != Purpose::OwnAddress && it.attempt.request.is_same_request(request)
        };
        self.exchanges.iter().filter(is_same).filter_map(Exchange::answer)
    }

    /// Whether a port was seen to accept connections at the pod's own address.
    pub fn is_open_at_own_address(&self, port: u16) -> Option<bool> {
        let on_port = self.exchanges.iter().filter(|it| it.attempt.request.port == port);
        let direct = on_port.filter_map(Exchange::answer).filter(|it| !it.is_from_loopback);
        direct.map(|answer| !answer.was_refused()).max()
    }

    /// Whether a port was seen to accept connections at any address of the pod.
    pub fn is_open(&self, port: u16) -> Option<bool> {
        let on_port = self.exchanges.iter().filter(|it| it.attempt.request.port == port);
        on_port.filter_map(Exchange::answer).map(|answer| !answer.was_refused()).max()
    }

    /// Whether a port refuses a port-forward though the kubelet or the checker gets in, as it does
    /// where the app listens only on the pod's own address.
    pub fn is_bound_to_own_address(&self, port: u16) -> bool {
        self.is_open(port) == Some(false)
            && self.is_open_at_own_address(port).is_none()
            && !self.plan.unproven_ports.contains(&port)
    }

    /// Whether nothing listens on a port.
    pub fn is_closed(&self, port: u16) -> bool {
        self.is_open(port) == Some(false) && !self.is_bound_to_own_address(port)
    }

    /// Whether a connection to this port was neither accepted nor refused.
    pub fn was_dropped(&self, port: u16) -> bool {
        let mut on_port = self.exchanges.iter().filter(|it| it.attempt.request.port == port);
        on_port.any(|exchange| exchange.result == Err(Obstacle::Dropped))
    }
}
