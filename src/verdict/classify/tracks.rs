//! A pod's tracks. A flood of made-up paths neither grows them nor pushes out the real checks.

use jiff::Timestamp;
use probelens_parsers::Fingerprint;

use super::names;
use super::track::Track;
use crate::model::observation::{Observation, Outcome, RequestPath};
use crate::verdict::recurrence::RecurrenceFilter;

const MAX_TRACKS: usize = 16;

/// A track that has had none of the last so many requests loses its claim to its place.
const STALE_AFTER_REQUESTS: u64 = 100_000;

#[derive(Debug, Default)]
pub struct Tracks {
    tracks: Vec<Track>,
    /// The key of each track, side by side, since every request is compared with them all.
    keys: [u64; MAX_TRACKS],
    /// With every track taken, a new kind of request gets one only when it comes again.
    waiting: RecurrenceFilter,
    requests: u64,
}

impl Tracks {
    /// Adds a request to the track with this key. `None` if there is no room for that track.
    #[inline]
    pub fn add(
        &mut self,
        key: u64,
        observation: &Observation,
        at: Option<Timestamp>,
        is_probed_path: bool,
    ) -> Option<&mut Track> {
        self.requests += 1;
        let place = match self
            .keys
            .iter()
            .position(|&known| known == key)
            .filter(|&place| place < self.tracks.len())
        {
            Some(place) => place,
            None => self.open(key, observation, is_probed_path)?,
        };
        let track = &mut self.tracks[place];
        track.is_likely |= is_probed_path;
        track.last_request = self.requests;
        track.push(observation, at);
        Some(track)
    }

    #[inline]
    fn open(&mut self, key: u64, first: &Observation, is_probed_path: bool) -> Option<usize> {
        let path = first.path.as_ref().map_or("/", RequestPath::as_str);
        let is_expected = is_probed_path || path == "/";
        let is_full = self.tracks.len() == MAX_TRACKS;
        if is_full && !is_expected && !self.waiting.insert(key) {
            return None;
        }
        self.insert(
            key,
            Track::new(first.clone(), is_expected || names::is_check_path(path)),
            is_expected,
        )
    }

    fn insert(&mut self, key: u64, track: Track, is_expected: bool) -> Option<usize> {
        if self.tracks.len() == MAX_TRACKS {
            let present_claim = |track: &Track| match self.requests - track.last_request {
                STALE_AFTER_REQUESTS.. => Claim::default(),
                _ => Claim::of(track),
            };
            let places = self.tracks.iter().enumerate();
            let (place, weakest) =
                places.min_by_key(|(_, track)| (present_claim(track), track.last_request))?;
            if !is_expected && present_claim(weakest) > Claim::of(&track) {
                return None;
            }
            self.tracks.swap_remove(place);
            self.keys[place] = self.keys[MAX_TRACKS - 1];
        }
        self.keys[self.tracks.len()] = key;
        self.tracks.push(track);
        Some(self.tracks.len() - 1)
    }
}

/// How much a track deserves its place. The first field counts most.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    is_proved: bool,
    /// Users can make up any path, but cannot make it `/`, nor come from the node.
    is_beyond_users: bool,
    has_likely_path: bool,
}

impl Claim {
    fn of(track: &Track) -> Self {
        let is_root = track.latest.path.is_none() || track.path() == "/";
        let is_internal = track.latest.sender.is_none();
        let is_from_node = is_internal && track.latest.source.is_some_and(names::is_node_side);
        Self {
            is_proved: track.is_proved,
            is_beyond_users: is_root || is_from_node,
            has_likely_path: track.is_likely || is_internal && names::is_probe_path(track.path()),
        }
    }
}

/// The same for requests that could be one checker's on one path.
#[inline]
pub fn key_of(observation: &Observation) -> u64 {
    let Observation { path, endpoint, sender, vantage, method, outcome, .. } = observation;
    let [port_low, port_high] = endpoint.port.unwrap_or(0).to_le_bytes();
    let kind = [
        *vantage as u8,
        u8::from(matches!(outcome, Outcome::Protocol(_))),
        method.as_ref().map_or(0, |method| method.as_str().len() as u8),
        sender.map_or(u8::MAX, |sender| sender.evidence as u8),
        port_low,
        port_high,
        0,
        0,
    ];
    // Hashed apart, the parts need not wait for each other.
    let checker = Fingerprint::of(sender.map_or("", |sender| sender.prober.name));
    let place = Fingerprint::of(kind).and(endpoint.container.as_deref().unwrap_or_default());
    let path = Fingerprint::of(path.as_ref().map_or("", RequestPath::as_str));
    path.and_word(u64::from(place) ^ u64::from(checker).rotate_left(1)).into()
}
