//! What one pod is to be asked, and the record of what it answered.

use std::net::IpAddr;
use std::time::Duration;

use super::session::Session;
use super::{Answer, Conclusion, Failure, Obstacle, Question, Variation, search};
use crate::model::protocol::Protocol;

/// Under a shorter wait, a slow answer could not be told from none.
const MIN_WAIT: Duration = Duration::from_secs(4);
const MAX_WAIT: Duration = Duration::from_secs(30);

/// All that is known of one pod's checks before it is asked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Inquiry {
    /// The caller's name for the backend that the pod serves.
    pub backend: String,
    pub namespace: String,
    pub pod: String,
    pub address: IpAddr,
    /// Whether the kubelet says that the pod's containers pass their probes.
    pub is_ready: bool,
    /// What the load balancer is predicted to ask.
    pub check: Question,
    /// What the kubelet asks, if the readiness probe is a request.
    pub probe: Option<Question>,
    /// What the check would ask after the fix that the objects alone suggest.
    pub proposal: Option<Question>,
    /// What the check that exists asks, where the cloud has told.
    pub live_check: Option<Question>,
    /// The pod's other ports that are known to serve HTTP.
    pub other_ports: Vec<u16>,
    /// The names under which users reach the backend.
    pub host_names: Vec<String>,
    /// Whether an older check may still ask for `/`.
    pub may_be_stale: bool,
    /// Whether a manifest can give the check a `Host`.
    pub can_set_host: bool,
    /// Whether a manifest can make it a gRPC check.
    pub can_use_grpc: bool,
    /// The check and the probe are awaited for their timeout, but within these two bounds.
    pub min_wait: Duration,
    pub max_wait: Duration,
}

impl Inquiry {
    pub fn new(address: IpAddr, check: Question) -> Self {
        Self {
            backend: String::new(),
            namespace: String::new(),
            pod: String::new(),
            address,
            is_ready: false,
            check,
            probe: None,
            proposal: None,
            live_check: None,
            other_ports: Vec::new(),
            host_names: Vec::new(),
            may_be_stale: false,
            can_set_host: false,
            can_use_grpc: false,
            min_wait: MIN_WAIT,
            max_wait: MAX_WAIT,
        }
    }

    /// Whether a manifest can make this change to the check.
    pub fn can_make(&self, change: &Variation) -> bool {
        match change {
            Variation::Header(_) => false,
            Variation::Host(_) => self.can_set_host,
            Variation::Protocol(Protocol::Grpc) => self.can_use_grpc,
            _ => true,
        }
    }
}

/// Why a question is asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// It is the predicted check.
    Check,
    /// It is the readiness probe.
    Probe,
    /// It is the check at `/`, where an older one may still point.
    Root,
    /// It is the check that exists, which differs from the predicted one.
    Live,
    /// It is the check with something changed.
    Variation,
    /// It asks for a path that cannot exist, to see whether a 200 means anything.
    Control,
}

/// A question that is about to be asked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attempt {
    pub purpose: Purpose,
    pub question: Question,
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
        self.attempt.question.passes(self.answer()?)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NextStep {
    /// These are to be asked together, and their exchanges added to the transcript.
    Ask(Vec<Attempt>),
    Done(Conclusion),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transcript {
    pub inquiry: Inquiry,
    /// The questions arrived on the pod's loopback address, past every filter of the network.
    pub is_port_forward: bool,
    /// The kubelet's latest Event says that its probe was refused at the pod's address.
    pub is_kubelet_refused: bool,
    /// In the order of asking.
    pub exchanges: Vec<Exchange>,
}

impl Transcript {
    pub fn new(inquiry: Inquiry) -> Self {
        Self { inquiry, is_port_forward: false, is_kubelet_refused: false, exchanges: Vec::new() }
    }

    pub fn next(&self) -> NextStep {
        match search::run(&Session::new(self)) {
            Ok(conclusion) => NextStep::Done(conclusion),
            Err(unasked) => NextStep::Ask(unasked.0),
        }
    }

    pub fn conclusion(&self) -> Conclusion {
        match self.next() {
            NextStep::Done(conclusion) => conclusion,
            NextStep::Ask(_) => Conclusion::Unknown,
        }
    }

    pub fn failure(&self) -> Option<Failure> {
        match self.conclusion() {
            Conclusion::Fails(failure) => Some(failure),
            Conclusion::Passes | Conclusion::Unknown => None,
        }
    }

    pub fn exchange(&self, purpose: Purpose) -> Option<&Exchange> {
        self.exchanges.iter().find(|exchange| exchange.attempt.purpose == purpose)
    }

    pub fn answer(&self, purpose: Purpose) -> Option<&Answer> {
        self.exchange(purpose)?.answer()
    }

    /// What kept the predicted check from the pod.
    pub fn obstacle(&self) -> Option<&Obstacle> {
        self.exchange(Purpose::Check)?.result.as_ref().err()
    }

    /// Whether a checker that asks `question` was seen to pass. `None` if it was not asked.
    /// A late answer is asked for twice, and the better result counts.
    pub fn passes(&self, question: &Question) -> Option<bool> {
        self.exchanges
            .iter()
            .filter(|exchange| exchange.attempt.question.is_same_request(question))
            .filter_map(|exchange| question.passes(exchange.answer()?))
            .max()
    }
}
