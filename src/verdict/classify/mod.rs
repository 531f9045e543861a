//! The one stage that decides whether a request is a health check.
//!
//! A checker's user agent settles it. A request with no user agent is held back in a `track` with
//! the others of its kind, until one of the `rules` finds that they recur as only a checker's do.
//! They are then released together, oldest first. Every decision has a [`Reason`], which
//! `parse --explain` prints. Memory is bounded whatever the traffic.

mod census;
mod names;
mod rules;
#[cfg(test)]
mod tests;
mod timing;
mod track;
mod tracks;

use std::net::IpAddr;

use http::Method;
use jiff::{SignedDuration, Timestamp};
use probelens_parsers::is_private;

use crate::model::observation::{
    Observation, Outcome, Recognition, RequestPath, RuledOut, Sender, Silence, Vantage,
};
use crate::model::probers::{Prober, Role};
pub use names::is_probe_path;
use rules::TrackContext;
use tracks::Tracks;

/// How many paths are remembered as a checker's, from user agents and from the kubelet's rhythm.
const MAX_KNOWN_PATHS: usize = 8;

/// A path that came with a checker's user agent is remembered for this long.
const AGENT_PATH_LIFETIME: SignedDuration = SignedDuration::from_mins(10);

/// A load balancer's range sends nothing else if all its requests, or the last so many, are of one
/// kind.
const RUN_TO_BE_ALONE: u64 = 500;

/// An observation that is taken to be a check.
#[derive(Debug, Clone, PartialEq)]
pub struct AcceptedCheck {
    pub sender: Sender,
    /// When it counts as having happened. `None` in a log with no times.
    pub at: Option<Timestamp>,
    pub observation: Observation,
}

/// Why a request is, or is not, taken to be a check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    UserAgent,
    /// Its source has been shown to be a checker of this path.
    KnownSource,
    /// Several addresses in a load balancer's range each keep the same interval.
    SteadySources,
    /// It keeps a checker's rhythm, on a path that checkers ask for.
    Rhythm,
    /// It failed before any request, from a load balancer's range, for the third time.
    Repeated,
    /// It recurs like a check, but open browser tabs would look the same.
    Guess,

    RuledOut(RuledOut),
    /// It stands for traffic that could not be read.
    Unread,
    /// A checker sends no conditional request, so it is never answered 304.
    NotModified,
    /// Another line of the pod shows this path's checks with their user agent.
    SeenWithAgent,
    PublicSource,
    /// Its path is one that metrics are scraped from.
    Scrape,
    /// Every track is taken by likelier requests.
    NoRoom,
    /// It is held back, and will count if it proves to recur like a check.
    NotYet,
}

impl Reason {
    pub fn is_check(self) -> bool {
        matches!(
            self,
            Self::UserAgent
                | Self::KnownSource
                | Self::SteadySources
                | Self::Rhythm
                | Self::Repeated
        )
    }
}

/// What is known of the pod beside its traffic.
#[derive(Debug, Clone, Copy)]
pub struct PodContext<'a> {
    /// Empty if they are not known.
    pub readiness_paths: &'a [RequestPath],
    /// The checker to name where its address is hidden.
    pub load_balancer: &'static Prober,
}

/// Classifies the requests of one pod.
#[derive(Debug, Default)]
pub struct Classifier {
    tracks: Tracks,
    /// Paths that came with a checker's user agent, and when they last did.
    agent_paths: Vec<(RequestPath, Option<Timestamp>)>,
    /// The paths and the latest address of the kubelet, as its rhythm has shown them.
    kubelet_paths: Vec<RequestPath>,
    kubelet_source: Option<IpAddr>,
    /// The track of the last request from a load balancer's range, and how many of it came in a
    /// row.
    run_key: u64,
    run_length: u64,
    requests_in_range: u64,
}

impl Classifier {
    /// Calls `release` for this request if it is a check, after any earlier ones that it proves.
    #[inline]
    pub fn classify(
        &mut self,
        observation: &Observation,
        at: Option<Timestamp>,
        pod: PodContext<'_>,
        release: &mut impl FnMut(AcceptedCheck),
    ) -> Reason {
        if let Some(reason) = ruled_out(observation) {
            return Reason::RuledOut(reason);
        }
        if let Some(sender) = observation.sender
            && sender.evidence == Recognition::UserAgent
            && !matches!(observation.outcome, Outcome::Protocol(_))
        {
            self.remember_agent_path(observation.path.as_ref(), at);
            release(AcceptedCheck { sender, at, observation: observation.clone() });
            return Reason::UserAgent;
        }
        match self.exclusion(observation, at) {
            Some(reason) => reason,
            None => self.by_recurrence(observation, at, pod, release),
        }
    }

    /// What shows, without any history, that a request with no user agent is no check.
    #[inline]
    fn exclusion(&self, observation: &Observation, at: Option<Timestamp>) -> Option<Reason> {
        let is_in_range = observation.sender.is_some();
        if !is_in_range && !observation.source.is_none_or(is_private) {
            return Some(Reason::PublicSource);
        }
        let Some(path) = &observation.path else {
            let may_be_check = is_in_range || is_failed_connection(observation);
            return if may_be_check { None } else { Some(Reason::NotYet) };
        };
        if observation.outcome == Outcome::Status(304) {
            Some(Reason::NotModified)
        } else if !is_in_range && names::is_scraped(path.as_str()) {
            Some(Reason::Scrape)
        } else if !matches!(observation.outcome, Outcome::Protocol(_))
            && self.is_agent_path(path, at)
        {
            Some(Reason::SeenWithAgent)
        } else {
            None
        }
    }

    #[inline]
    fn by_recurrence(
        &mut self,
        observation: &Observation,
        at: Option<Timestamp>,
        pod: PodContext<'_>,
        release: &mut impl FnMut(AcceptedCheck),
    ) -> Reason {
        let key = tracks::key_of(observation);
        if observation.sender.is_some() {
            self.run_length = if self.run_key == key { self.run_length + 1 } else { 1 };
            self.run_key = key;
            self.requests_in_range += 1;
        }
        let is_among = |paths: &[RequestPath]| {
            observation.path.as_ref().is_some_and(|path| paths.contains(path))
        };
        let is_readiness_path = is_among(pod.readiness_paths);
        let is_probed_path = is_readiness_path || is_among(&self.kubelet_paths);
        let Some(track) = self.tracks.add(key, observation, at, is_probed_path) else {
            return Reason::NoRoom;
        };
        let context = TrackContext {
            load_balancer: pod.load_balancer,
            is_readiness_path,
            is_other_path: !is_readiness_path && !pod.readiness_paths.is_empty(),
            is_probed_path,
            is_alone_in_range: self.run_length >= RUN_TO_BE_ALONE.min(self.requests_in_range),
            kubelet_source: self.kubelet_source,
        };
        let Some(proof) = rules::prove(track, &context) else { return Reason::NotYet };
        track.accept(&proof, release);
        if proof.sender.prober.role == Role::Kubelet {
            self.kubelet_source = track.latest.source.filter(|source| !source.is_loopback());
            if let Some(path) = &track.latest.path
                && !self.kubelet_paths.contains(path)
            {
                self.kubelet_paths.truncate(MAX_KNOWN_PATHS - 1);
                self.kubelet_paths.insert(0, path.clone());
            }
        }
        proof.reason
    }

    fn remember_agent_path(&mut self, path: Option<&RequestPath>, at: Option<Timestamp>) {
        let Some(path) = path else { return };
        self.agent_paths.retain(|(known, _)| known != path);
        self.agent_paths.truncate(MAX_KNOWN_PATHS - 1);
        self.agent_paths.insert(0, (path.clone(), at));
    }

    fn is_agent_path(&self, path: &RequestPath, at: Option<Timestamp>) -> bool {
        self.agent_paths.iter().any(|(known, then)| {
            let age = then.zip(at).map(|(then, now)| now.duration_since(then));
            known == path && age.is_none_or(|age| age < AGENT_PATH_LIFETIME)
        })
    }
}

fn ruled_out(observation: &Observation) -> Option<RuledOut> {
    const WRITES: [Method; 4] = [Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
    let Observation { sender, method, path, .. } = observation;
    // Every checker posts to gRPC's health service, and only some can be told to post elsewhere.
    let has_impossible_method = sender.is_some_and(|sender| !sender.prober.can_post)
        && method.as_ref().is_some_and(|method| WRITES.contains(method))
        && path.as_ref().is_some_and(|path| !path.as_str().starts_with("/grpc.health."));
    // A HEAD with the user agent of a checker that never sends one is probelens's own request.
    let is_own_request = *method == Some(Method::HEAD)
        && sender
            .is_some_and(|it| it.evidence == Recognition::UserAgent && !it.prober.may_send_head());
    if has_impossible_method || is_own_request {
        Some(RuledOut::Method)
    } else {
        observation.ruled_out
    }
}

/// Whether a connection failed before its request, in a way that a check's could have.
fn is_failed_connection(observation: &Observation) -> bool {
    match observation.outcome {
        Outcome::Protocol(_) => true,
        Outcome::NoAnswer(Silence::Refused | Silence::Dropped) => {
            observation.vantage == Vantage::Capture
        }
        _ => false,
    }
}
