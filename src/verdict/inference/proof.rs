//! The rules by which a track's latest sighting is believed to be a check.

use std::net::IpAddr;

use probelens_parsers::is_private;

use super::looks::{is_health_path, is_node_side};
use super::rhythm::{self, MAX_PHASES, Rhythm};
use super::track::{Sighting, Track};
use crate::model::observation::{Evidence, Outcome, Sender};
use crate::model::probers::{KUBE_PROBE, Prober};

/// This many protocol errors or bare connections from a load balancer's range, within this time.
const ENOUGH_ERRORS: usize = 3;
const ERROR_WINDOW_SECONDS: f64 = 900.0;

/// The liveness, readiness and startup probes can share a path, each with its own period.
const KUBELET_PHASES: usize = 5;

/// Google's probers together come more often than this. One monitor or open tab does not.
const LONGEST_MEAN_GAP_SECONDS: f64 = 30.0;

/// A proven track is believed through a stumble of this many sightings.
const GRACE: u64 = 8;

/// Luck can prove a track once or twice, but not this often.
const SURE_PROOFS: u64 = 6;

/// A proof releases the sightings before it too, so in a rush of users one try in this many will do.
const TRIES_IN_A_RUSH: u64 = 7;

/// What is known of the pod.
pub struct Known {
    /// The checker to name where its address is hidden.
    pub load_balancer: &'static Prober,
    pub is_readiness_path: bool,
    /// The readiness path is known, and is another.
    pub is_other_path: bool,
    /// Nothing else has come from the load balancer's range lately, so it sends no users here.
    pub is_alone_in_range: bool,
    /// The latest sighting that was believed of a load balancer's range, if it was of this track.
    pub last_check: Option<Sighting>,
}

/// Who sent the sightings at these places.
pub type Proof = (Sender, Vec<usize>);

pub fn prove(track: &Track, known: &Known) -> Option<Proof> {
    let last = track.sightings.back()?;
    match (track.latest.sender, last.outcome) {
        (Some(sender), Outcome::Protocol(_) | Outcome::Connected) => repeated(track, last, sender),
        (Some(sender), _) => from_range(track, last, known).map(|run| (sender, run)),
        (None, _) if track.latest.path.is_none() => from_hidden_source(track, last, known),
        (None, _) if last.at.is_some() => {
            from_kubelet(track, last, known).or_else(|| from_hidden_range(track, last, known))
        }
        (None, _) => from_kubelet_untimed(track, last, known),
    }
}

/// A restart or a slow answer breaks a rhythm, and must not look like silence.
pub fn excuse(track: &Track, known: &Known) -> Option<Proof> {
    let (sender, trials) = track.proved?;
    let (last, place) = (track.sightings.back()?, track.sightings.len() - 1);
    let is_stumble = track.trials - trials <= GRACE;
    let is_sure = track.proofs >= SURE_PROOFS;
    let is_familiar = |earlier: &Sighting| {
        earlier.is_released && (earlier.source, earlier.outcome) == (last.source, last.outcome)
    };
    // Users of the check's own path can drown its rhythm. But they come only while it passes, so
    // now and then one of them stands for it.
    let stands_in = known.last_check.is_some_and(|check| {
        check.outcome == last.outcome
            && last.is_long_after(&check)
            && (is_stumble || is_sure && sender.prober.passes(last.outcome) == Some(true))
    });
    (stands_in || is_stumble && track.sightings.iter().any(is_familiar))
        .then(|| (sender, vec![place]))
}

/// Luck has more chances in a busy track, and users come from a load balancer's range.
fn proof_needed(track: &Track) -> f64 {
    let least = if track.latest.sender.is_some() { 7.5 } else { 3.5 };
    least + 1.5 * (track.trials.min(1_000_000) as f64).ln()
}

fn sender(prober: &'static Prober, evidence: Evidence) -> Sender {
    Sender { prober, evidence }
}

/// The latest of the picked sightings, if they keep a beat.
fn beat(
    track: &Track,
    max_phases: usize,
    wanted: impl Fn(&Sighting) -> bool,
) -> Option<(Rhythm, Vec<usize>)> {
    let mut places = track.select(|sighting| sighting.at.is_some() && wanted(sighting));
    let times: Vec<_> = places.iter().filter_map(|&at| track.sightings[at].seconds()).collect();
    let rhythm = rhythm::find(&times, max_phases, proof_needed(track))?;
    Some((rhythm, places.split_off(places.len() - rhythm.length)))
}

fn repeated(track: &Track, last: &Sighting, sender: Sender) -> Option<Proof> {
    let is_recent = |earlier: &Sighting| {
        earlier
            .seconds()
            .zip(last.seconds())
            .is_none_or(|(then, now)| now - then <= ERROR_WINDOW_SECONDS)
    };
    let places = track.select(|earlier| earlier.outcome == last.outcome && is_recent(earlier));
    (places.len() >= ENOUGH_ERRORS).then_some((sender, places))
}

fn from_range(track: &Track, last: &Sighting, known: &Known) -> Option<Vec<usize>> {
    // Open tabs can poll any path, but are seldom all that a load balancer sends.
    (track.is_likely || known.is_alone_in_range).then_some(())?;
    (track.trials.is_multiple_of(TRIES_IN_A_RUSH) || !track.is_in_a_rush()).then_some(())?;
    let run = match last.at {
        Some(_) => in_time(track, last)?,
        None => in_turn(track, last).or_else(|| between_probes(track, known))?,
    };
    // One tab may come through many front ends, but not through each again and again.
    (track.is_likely || (3..=run.len() / 2).contains(&track.count_sources(&run))).then_some(run)
}

/// The probers together, among users who get another answer; or else one prober alone.
fn in_time(track: &Track, last: &Sighting) -> Option<Vec<usize>> {
    let is_frequent = |(rhythm, _): &(Rhythm, _)| {
        rhythm.period / rhythm.phases as f64 <= LONGEST_MEAN_GAP_SECONDS
    };
    beat(track, MAX_PHASES, |earlier| earlier.outcome == last.outcome)
        .filter(is_frequent)
        .or_else(|| beat(track, 2, |earlier| earlier.source == last.source).filter(is_frequent))
        .map(|(_, run)| run)
}

fn in_turn(track: &Track, last: &Sighting) -> Option<Vec<usize>> {
    let among = |mut places: Vec<usize>| {
        let sources: Vec<_> = places.iter().map(|&at| track.sightings[at].source).collect();
        let length = rhythm::turns(&sources, proof_needed(track))?;
        Some(places.split_off(places.len() - length))
    };
    among(track.select(|_| true)).or_else(|| among(track.select(|s| s.outcome == last.outcome)))
}

/// As many between each two of the kubelet's probes, on a path that users have no use for.
fn between_probes(track: &Track, known: &Known) -> Option<Vec<usize>> {
    (path_is(track, is_health_path) || known.is_readiness_path && !path_is(track, |p| p == "/"))
        .then_some(())?;
    let beats: Vec<_> = track.sightings.iter().map(|sighting| sighting.beat).collect();
    let counts: Vec<_> = beats.chunk_by(PartialEq::eq).map(<[_]>::len).collect();
    let [_, whole @ .., _] = &counts[..] else { return None };
    let skips_none = beats.last()?.wrapping_sub(*beats.first()?) as usize == counts.len() - 1;
    let is_even = whole.iter().max()? - whole.iter().min()? <= 1;
    (skips_none && is_even && whole.len() >= 6).then(|| track.select(|_| true))
}

/// Protocol errors that name no source, or that come through several nodes' addresses.
fn from_hidden_source(track: &Track, last: &Sighting, known: &Known) -> Option<Proof> {
    let (_, run) = beat(track, MAX_PHASES, |earlier| earlier.outcome == last.outcome)?;
    (last.source.is_none() || track.count_sources(&run) >= 2)
        .then(|| (sender(known.load_balancer, Evidence::Rhythm), run))
}

fn from_kubelet(track: &Track, last: &Sighting, known: &Known) -> Option<Proof> {
    let evidence = kubelet_evidence(track, last, known)?;
    // Where sources are hidden, more phases than two probes make would be a load balancer's.
    let is_hidden = last.source.is_none_or(|source| source.is_loopback());
    let phases = if is_hidden { 2 } else { KUBELET_PHASES };
    let (_, run) = beat(track, phases, |earlier| earlier.source == last.source)?;
    Some((sender(&KUBE_PROBE, evidence), run))
}

fn from_kubelet_untimed(track: &Track, last: &Sighting, known: &Known) -> Option<Proof> {
    let evidence = kubelet_evidence(track, last, known)?;
    let is_sure =
        known.is_readiness_path || is_node_side(last.source?) && path_is(track, is_health_path);
    let run = track.select(|earlier| earlier.source == last.source);
    (is_sure && last.source.is_some() && run.len() >= 3)
        .then(|| (sender(&KUBE_PROBE, evidence), run))
}

/// What would show that a steady sender is the kubelet.
fn kubelet_evidence(track: &Track, last: &Sighting, known: &Known) -> Option<Evidence> {
    let is_only_source = track.sightings.iter().all(|earlier| earlier.source == last.source);
    let is_node = last.source.is_some_and(is_node_side);
    if known.is_readiness_path {
        return (is_node || is_only_source).then_some(Evidence::ReadinessPath);
    }
    let is_named = path_is(track, is_health_path);
    let is_kubelet = if is_node {
        // Checks that pass through a node port can come from this address too.
        is_named || is_only_source && !known.is_other_path
    } else {
        is_named && is_only_source && last.source.is_some_and(|source| !source.is_loopback())
    };
    is_kubelet.then_some(Evidence::Rhythm)
}

/// Google's default check of `/`, behind node ports or in a log with no addresses.
fn from_hidden_range(track: &Track, last: &Sighting, known: &Known) -> Option<Proof> {
    (path_is(track, |path| path == "/") && !known.is_readiness_path).then_some(())?;
    let (rhythm, run) = beat(track, MAX_PHASES, |_| true)?;
    let is_through_nodes = track.count_sources(&run) >= 2;
    // A liveness probe could ask for `/`, but not from three phases, nor go on failing.
    let is_no_probe = rhythm.phases >= 3 || KUBE_PROBE.passes(last.outcome) == Some(false);
    let is_hidden = last.source.is_none_or(|source| source.is_loopback() || is_node_side(source));
    (is_through_nodes || is_hidden && known.is_other_path && is_no_probe)
        .then(|| (sender(known.load_balancer, Evidence::Rhythm), run))
}

/// Whether a request from outside every load balancer's range could still be a checker's.
pub fn is_inside(source: Option<IpAddr>) -> bool {
    source.is_none_or(is_private)
}

fn path_is(track: &Track, test: impl Fn(&str) -> bool) -> bool {
    track.latest.path.as_ref().is_some_and(|path| test(path.as_str()))
}
