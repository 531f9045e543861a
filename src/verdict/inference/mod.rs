//! Decides which requests without a checker's user agent are checks all the same.

mod looks;
mod proof;
mod rhythm;
#[cfg(test)]
mod tests;
mod track;

use http::Method;
use jiff::Timestamp;
use probelens_parsers::Fingerprint;

use crate::model::observation::{Evidence, Observation, Outcome, RequestPath, Sender};
use crate::model::probers::{Prober, Role};
use proof::Known;
use track::{Sighting, Track};

const MAX_TRACKS: usize = 16;
const MAX_NAMED_PATHS: usize = 8;

/// With every track taken, a newcomer gets one only if it is still in this table when it recurs.
const DOOR_SLOTS: usize = 2048;

/// A track that this many doubtful requests have passed by has no claim to its place.
const STALE_TURNS: u64 = 100_000;

/// A path that a user agent has named stays named for this long.
const NAMED_SECONDS: i64 = 600;

/// An observation that is believed to be a check.
#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    pub sender: Sender,
    /// When it counts as having happened. `None` in a log with no times.
    pub at: Option<Timestamp>,
    pub observation: Observation,
}

/// The doubtful requests of one pod, in bounded memory.
#[derive(Debug, Default)]
pub struct Inference {
    tracks: Vec<Track>,
    door: Vec<u16>,
    /// Paths whose checks carry a user agent elsewhere in the pod. Guessing could only do harm.
    named: Vec<(RequestPath, Option<Timestamp>)>,
    turn: u64,
    beat: u32,
    /// The last kind of request from a load balancer's range, and how often it has come in a row.
    run_in_range: (u64, u64),
    /// The last request from such a range that was believed, and its kind.
    last_check: Option<(u64, Sighting)>,
}

impl Inference {
    /// Calls `believe` for a check. A doubtful request is held back until it has proved itself,
    /// and then its earlier sightings are released too, oldest first.
    pub fn admit(
        &mut self,
        observation: Observation,
        at: Option<Timestamp>,
        readiness_paths: &[RequestPath],
        load_balancer: &'static Prober,
        believe: &mut impl FnMut(Check),
    ) {
        if has_impossible_method(&observation) {
            return;
        }
        let is_error = matches!(observation.outcome, Outcome::Protocol(_));
        if let Some(sender) = observation.sender
            && sender.evidence == Evidence::UserAgent
            && !is_error
        {
            self.name(observation.path.as_ref(), at);
            return believe(Check { sender, at, observation });
        }
        if !is_error && self.is_named(observation.path.as_ref(), at) || !may_be_check(&observation)
        {
            return;
        }
        self.turn += 1;
        let key = key_of(&observation);
        if observation.sender.is_some() {
            let (last, length) = self.run_in_range;
            self.run_in_range = (key, if last == key { length + 1 } else { 1 });
        }
        let is_readiness_path =
            observation.path.as_ref().is_some_and(|path| readiness_paths.contains(path));
        let known = Known {
            load_balancer,
            is_readiness_path,
            is_other_path: !is_readiness_path && !readiness_paths.is_empty(),
            is_alone_in_range: self.run_in_range.1 >= 6,
            last_check: self.last_check.filter(|&(kind, _)| kind == key).map(|(_, check)| check),
        };
        let (sighting, turn) = (Sighting::new(&observation, at, self.beat), self.turn);
        let Some(track) = self.track(key, observation, is_readiness_path) else { return };
        track.last_turn = turn;
        track.push(sighting);
        let proof = proof::prove(track, &known);
        if let Some((sender, _)) = proof {
            (track.proved, track.is_likely) = (Some((sender, track.trials)), true);
            track.proofs += 1;
        }
        let Some((sender, places)) = proof.or_else(|| proof::excuse(track, &known)) else { return };
        track.release(&places, sender, believe);
        if track.latest.sender.is_some() {
            self.last_check = Some((key, sighting));
        } else if sender.prober.role == Role::Kubelet {
            let path = track.latest.path.clone();
            self.beat = self.beat.wrapping_add(1);
            let on_same_path = self.tracks.iter_mut().filter(|track| track.latest.path == path);
            on_same_path.for_each(|track| track.is_likely = true);
        }
    }

    fn name(&mut self, path: Option<&RequestPath>, at: Option<Timestamp>) {
        let Some(path) = path else { return };
        self.named.retain(|(known, _)| known != path);
        self.named.truncate(MAX_NAMED_PATHS - 1);
        self.named.insert(0, (path.clone(), at));
    }

    fn is_named(&self, path: Option<&RequestPath>, at: Option<Timestamp>) -> bool {
        self.named.iter().any(|(known, then)| {
            Some(known) == path
                && then
                    .zip(at)
                    .is_none_or(|(then, now)| now.as_second() - then.as_second() < NAMED_SECONDS)
        })
    }

    fn track(
        &mut self,
        key: u64,
        latest: Observation,
        is_readiness_path: bool,
    ) -> Option<&mut Track> {
        if let Some(place) = self.tracks.iter().position(|track| track.key == key) {
            let track = &mut self.tracks[place];
            track.is_likely |= is_readiness_path;
            track.latest = latest;
            return Some(track);
        }
        let path = latest.path.as_ref().map_or("/", RequestPath::as_str);
        let is_expected = is_readiness_path || path == "/";
        let is_full = self.tracks.len() == MAX_TRACKS;
        if is_full && !is_expected && !self.has_knocked_before(key) {
            return None;
        }
        let is_likely = is_expected || looks::is_health_path(path);
        let track = Track::new(key, latest, is_likely);
        if is_full {
            let claim = |track: &Track| match self.turn - track.last_turn {
                STALE_TURNS.. => 0,
                _ => claim_of(track),
            };
            let places = self.tracks.iter().enumerate();
            let (place, weakest) =
                places.min_by_key(|(_, track)| (claim(track), track.last_turn))?;
            (is_expected || claim(weakest) <= claim_of(&track)).then_some(())?;
            self.tracks.swap_remove(place);
        }
        self.tracks.push(track);
        self.tracks.last_mut()
    }

    fn has_knocked_before(&mut self, key: u64) -> bool {
        self.door.resize(DOOR_SLOTS, 0);
        let mark = (key >> 24) as u16;
        std::mem::replace(&mut self.door[key as usize % DOOR_SLOTS], mark) == mark
    }
}

/// Users can make up any path, but cannot make it `/`, nor come from inside the cluster.
fn claim_of(track: &Track) -> u8 {
    let is_root = track.latest.path.as_ref().is_none_or(|path| path.as_str() == "/");
    let is_from_node =
        track.latest.source.is_some_and(looks::is_node_side) && track.latest.sender.is_none();
    u8::from(track.is_likely)
        + 2 * u8::from(is_root || is_from_node)
        + 4 * u8::from(track.proved.is_some())
}

/// Google and the kubelet post only to gRPC's health service. Other checkers can be told to post.
fn has_impossible_method(observation: &Observation) -> bool {
    let Observation { sender, method, path, .. } = observation;
    sender.is_some_and(|sender| !sender.prober.can_post)
        && [Method::POST, Method::PUT, Method::PATCH, Method::DELETE]
            .iter()
            .any(|it| Some(it) == method.as_ref())
        && path.as_ref().is_some_and(|path| !path.as_str().starts_with("/grpc.health."))
}

fn may_be_check(observation: &Observation) -> bool {
    observation.sender.is_some()
        || proof::is_inside(observation.source)
            && match &observation.path {
                Some(path) => !looks::is_scraped(path.as_str()),
                None => matches!(observation.outcome, Outcome::Protocol(_)),
            }
}

fn key_of(observation: &Observation) -> u64 {
    let Observation { path, endpoint, sender, vantage, method, outcome, .. } = observation;
    let kind = [
        *vantage as u8,
        u8::from(matches!(outcome, Outcome::Protocol(_))),
        method.as_ref().map_or(0, |method| method.as_str().len() as u8),
        sender.map_or(u8::MAX, |sender| sender.evidence as u8),
    ];
    Fingerprint::of(path.as_ref().map_or("", RequestPath::as_str))
        .and(kind)
        .and(sender.map_or("", |sender| sender.prober.name))
        .and(endpoint.container.as_deref().unwrap_or_default())
        .and(endpoint.port.unwrap_or(0).to_le_bytes())
        .into()
}
