//! The rules by which a track's latest sighting is believed to be a check.

use std::net::IpAddr;

use probelens_parsers::is_private;

use super::looks::{is_health_path, is_node_side};
use super::rhythm::{self, MAX_PHASES, Rhythm};
use super::track::{Sighting, Track};
use crate::catalog::probers::{GOOGLE_HC, KUBE_PROBE, Prober};
use crate::observation::{Evidence, Outcome, Sender};

/// This many protocol errors or bare connections from a load balancer's range, within this time.
const ENOUGH_ERRORS: usize = 3;
const ERROR_WINDOW_SECONDS: f64 = 900.0;

/// The liveness, readiness and startup probes can share a path, each with its own period.
const KUBELET_PHASES: usize = 5;

/// Google's probers together come more often than this. One monitor or open tab does not.
const LONGEST_MEAN_GAP_SECONDS: f64 = 30.0;

/// A proven track is believed through a stumble of this many sightings.
const GRACE: u64 = 8;

/// What is known of the pod.
pub struct Known {
    pub is_readiness_path: bool,
    /// The readiness path is known, and is another.
    pub is_other_path: bool,
    /// Nothing else has come from the load balancer's range lately, so it sends no users here.
    pub is_alone_in_range: bool,
}

/// Who sent the sightings at these places.
pub type Proof = (Sender, Vec<usize>);

pub fn prove(track: &Track, known: &Known) -> Option<Proof> {
    let last = track.sightings.back()?;
    match (track.latest.sender, last.outcome) {
        (Some(sender), Outcome::Protocol(_) | Outcome::Connected) => repeated(track, last, sender),
        (Some(sender), _) if last.at.is_some() => from_range(track, last).map(|run| (sender, run)),
        (Some(sender), _) => from_range_untimed(track, last, known).map(|run| (sender, run)),
        (None, _) if track.latest.path.is_none() => from_hidden_source(track, last),
        (None, _) if last.at.is_some() => {
            from_kubelet(track, last, known).or_else(|| from_hidden_range(track, last, known))
        }
        (None, _) => from_kubelet_untimed(track, last, known),
    }
}

/// A restart or a slow answer breaks a rhythm, and must not look like silence.
pub fn excuse(track: &Track) -> Option<Proof> {
    let (sender, trials) = track.proved?;
    let (last, place) = (track.sightings.back()?, track.sightings.len() - 1);
    let is_familiar = |earlier: &Sighting| {
        let is_same_source = earlier.source == last.source;
        let is_same_sender = is_same_source || track.latest.sender.is_some();
        earlier.is_released && earlier.outcome == last.outcome && is_same_sender
    };
    (track.trials - trials <= GRACE && track.sightings.iter().any(is_familiar))
        .then(|| (sender, vec![place]))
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
    // Luck has more chances in a busy track, so that needs more proof.
    let proof = 1.7 * (track.trials.min(20_000) as f64).ln();
    let rhythm = rhythm::find(&times, max_phases, proof)?;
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

fn from_range(track: &Track, last: &Sighting) -> Option<Vec<usize>> {
    let own = beat(track, 2, |earlier| earlier.source == last.source).map(|(_, run)| run);
    if !track.is_likely {
        // An open tab can poll any path, but not from several addresses that each keep time.
        let keeps_time = |source| beat(track, 2, |earlier| earlier.source == source).is_some();
        let own = own?;
        let mut others: Vec<_> = track.sightings.iter().map(|earlier| earlier.source).collect();
        others.sort_unstable();
        others.dedup();
        return (others.into_iter().filter(|&source| keeps_time(source)).count() >= 3)
            .then_some(own);
    }
    let together = |wanted: &dyn Fn(&Sighting) -> bool| {
        let (rhythm, run) = beat(track, MAX_PHASES, wanted)?;
        (rhythm.period / rhythm.phases as f64 <= LONGEST_MEAN_GAP_SECONDS).then_some(run)
    };
    together(&|_| true).or(own).or_else(|| together(&|earlier| earlier.outcome == last.outcome))
}

fn from_range_untimed(track: &Track, last: &Sighting, known: &Known) -> Option<Vec<usize>> {
    let mut all = track.select(|_| true);
    (track.is_likely && all.len() >= 6).then_some(())?;
    let sources: Vec<_> = track.sightings.iter().map(|sighting| sighting.source).collect();
    if let Some(length) =
        rhythm::turns(&sources).filter(|&length| length as u64 * 4 >= track.trials.min(96))
    {
        return Some(all.split_off(all.len() - length));
    }
    // Otherwise there must be as many between each two of the kubelet's probes.
    let first = track.sightings.front()?.beat;
    let mut counts =
        vec![
            0;
            (last.beat.checked_sub(first)? as usize).checked_sub(1).filter(|&beats| beats < 1000)?
        ];
    for sighting in track.sightings.iter().filter(|sighting| sighting.beat > first) {
        counts
            .get_mut((sighting.beat - first - 1) as usize)
            .into_iter()
            .for_each(|count| *count += 1);
    }
    let is_even = counts.iter().max()? - counts.iter().min()? <= 1;
    let is_for_checkers = known.is_alone_in_range || path_is(track, is_health_path);
    (is_even && is_for_checkers && counts.len() >= 5).then_some(all)
}

/// Protocol errors that name no source, or that come through several nodes' addresses.
fn from_hidden_source(track: &Track, last: &Sighting) -> Option<Proof> {
    let (_, run) = beat(track, MAX_PHASES, |earlier| earlier.outcome == last.outcome)?;
    (last.source.is_none() || track.count_sources(&run) >= 2)
        .then(|| (sender(&GOOGLE_HC, Evidence::Rhythm), run))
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
        .then(|| (sender(&GOOGLE_HC, Evidence::Rhythm), run))
}

/// Whether a request from outside every load balancer's range could still be a checker's.
pub fn is_inside(source: Option<IpAddr>) -> bool {
    source.is_none_or(is_private)
}

fn path_is(track: &Track, test: impl Fn(&str) -> bool) -> bool {
    track.latest.path.as_ref().is_some_and(|path| test(path.as_str()))
}
