//! The rules by which the latest request of a track is shown to be a check.

use std::net::IpAddr;

use super::Reason;
use super::names::{is_node_side, is_probe_path};
use super::timing::{self, MAX_PHASES, Pattern};
use super::track::{Sample, Track};
use crate::model::observation::{Outcome, Recognition, Sender};
use crate::model::probers::{KUBE_PROBE, Prober};

/// So many failed or bare connections from a load balancer's range, within this time, are checks.
const ENOUGH_CONNECTIONS: usize = 3;
const CONNECTIONS_WITHIN_SECONDS: f64 = 900.0;

/// A load balancer checks from at least this many machines. A browser tab is only one.
const SEVERAL: usize = 3;

/// One tab may come through a few front ends, but not through this many.
const MORE_THAN_A_TAB: usize = 10;

/// One source alone must come this often to be taken for a load balancer, and not a monitor.
const LONGEST_LONE_INTERVAL_SECONDS: f64 = 30.0;

/// Two gaps are the same interval if they differ by no more than this, in a log of whole seconds.
const INTERVAL_TOLERANCE_SECONDS: f64 = 2.0;

/// The liveness, readiness and startup probes can share a path, each with its own period.
const KUBELET_PHASES: usize = 5;

/// A proof releases the earlier requests too, so in a burst of users one try in this many will do.
const TRIES_IN_A_BURST: u64 = 7;

/// What is known of the pod, and of this track's path.
pub struct TrackContext {
    /// The checker to name where its address is hidden.
    pub load_balancer: &'static Prober,
    pub is_readiness_path: bool,
    /// The readiness path is known, and is another.
    pub is_other_path: bool,
    /// It is the readiness path, or one that the kubelet has been seen on.
    pub is_probed_path: bool,
    /// Nothing else has come from the load balancer's range lately, so it sends no users here.
    pub is_alone_in_range: bool,
    pub kubelet_source: Option<IpAddr>,
}

pub struct Proof {
    pub sender: Sender,
    pub reason: Reason,
    /// The samples that it shows to be checks.
    pub places: Vec<usize>,
    /// The addresses that it shows to be checkers, so that their next requests need no proof.
    pub checkers: Vec<IpAddr>,
}

impl Proof {
    fn new(
        prober: &'static Prober,
        evidence: Recognition,
        reason: Reason,
        places: Vec<usize>,
    ) -> Self {
        let reason = if evidence == Recognition::Guess { Reason::Guess } else { reason };
        Self { sender: Sender { prober, evidence }, reason, places, checkers: Vec::new() }
    }
}

pub fn prove(track: &Track, context: &TrackContext) -> Option<Proof> {
    let last = track.samples.back()?;
    // A guess is made afresh each time, since more may be known by now.
    if let Some(sender) = track.known_sender(last)
        && sender.evidence != Recognition::Guess
    {
        let places = vec![track.samples.len() - 1];
        let checkers = Vec::from_iter(last.source);
        return Some(Proof { sender, reason: Reason::KnownSource, places, checkers });
    }
    let is_connection = track.latest.path.is_none() || matches!(last.outcome, Outcome::Protocol(_));
    match track.latest.sender {
        Some(sender) if is_connection => repeated_connections(track, last, sender),
        Some(sender) => from_range(track, last, sender.prober, context),
        None if track.latest.path.is_none() => hidden_connections(track, last, context),
        None => from_kubelet(track, last, context).or_else(|| hidden_root(track, last, context)),
    }
}

/// Luck has more chances in a busy track, and users come from a load balancer's range.
fn log_odds_needed(track: &Track) -> f64 {
    let least = if track.latest.sender.is_some() { 7.5 } else { 3.5 };
    least + 1.5 * (track.trials.min(1_000_000) as f64).ln()
}

/// The latest of the picked samples, if they keep a rhythm.
fn rhythm(
    track: &Track,
    max_phases: usize,
    wanted: impl Fn(&Sample) -> bool,
) -> Option<(Pattern, Vec<usize>)> {
    let mut places = track.select(|sample| sample.at.is_some() && wanted(sample));
    let times: Vec<_> =
        places.iter().map(|&at| track.samples[at].seconds().unwrap_or_default()).collect();
    let pattern = timing::find(&times, max_phases, log_odds_needed(track))?;
    Some((pattern, places.split_off(places.len() - pattern.length)))
}

/// A connection from a load balancer's range that carried no request has no user agent to show.
fn repeated_connections(track: &Track, last: &Sample, sender: Sender) -> Option<Proof> {
    let is_recent = |earlier: &Sample| {
        let age = earlier.seconds().zip(last.seconds()).map(|(then, now)| now - then);
        age.is_none_or(|age| age <= CONNECTIONS_WITHIN_SECONDS)
    };
    let places = track.select(|earlier| earlier.outcome == last.outcome && is_recent(earlier));
    if places.len() < ENOUGH_CONNECTIONS {
        return None;
    }
    Some(Proof::new(sender.prober, sender.evidence, Reason::Repeated, places))
}

/// Requests from a load balancer's range, where its users come from too.
fn from_range(
    track: &Track,
    last: &Sample,
    prober: &'static Prober,
    context: &TrackContext,
) -> Option<Proof> {
    // Most users' requests end here: on such a path only a source with a steady interval is
    // believed.
    if !track.is_likely && last.at.is_some() && !may_be_steady(track, last) {
        return None;
    }
    if track.is_in_burst() && !track.trials.is_multiple_of(TRIES_IN_A_BURST) {
        return None;
    }
    // Tabs can poll any path, but are seldom all that a load balancer sends.
    let is_plausible = track.is_likely || context.is_alone_in_range;
    let evidence = if is_plausible { Recognition::Address } else { Recognition::Guess };
    if last.at.is_none() {
        if !is_plausible {
            return None;
        }
        let places = in_turns(track, last)?;
        return Some(Proof::new(prober, evidence, Reason::SteadySources, places));
    }

    let together = || rhythm(track, MAX_PHASES, |earlier| earlier.outcome == last.outcome);
    let alone = || rhythm(track, 2, |earlier| earlier.source == last.source);
    let steady = steady_sources(track, last);
    if steady.len() >= SEVERAL && alone().or_else(together).is_some() {
        let places = track.select(|sample| sample.source.is_some_and(|it| steady.contains(&it)));
        // Among many clients that get the same answer, a few tabs that keep to one front end are no
        // surprise.
        let alike = track.select(|sample| sample.outcome == last.outcome);
        let steady_alike = alike.iter().filter(|place| places.contains(place)).count();
        let is_among_others = steady_alike * 10 < alike.len() * 9 && !context.is_probed_path;
        let evidence = if is_among_others { evidence.max(Recognition::Rhythm) } else { evidence };
        let proof = Proof::new(prober, evidence, Reason::SteadySources, places);
        return Some(Proof { checkers: steady, ..proof });
    }

    // The sources change, or there are too few of them, so only the rhythm is left.
    if !track.is_likely {
        return None;
    }
    let (pattern, places) = together().or_else(alone)?;
    let is_frequent = pattern.period / pattern.phases as f64 <= LONGEST_LONE_INTERVAL_SECONDS;
    if is_frequent && (context.is_probed_path || !prober.relays_users) {
        Some(Proof::new(prober, Recognition::Address, Reason::Rhythm, places))
    } else if pattern.phases >= SEVERAL || track.has_sources(&places, MORE_THAN_A_TAB) {
        Some(Proof::new(prober, Recognition::Rhythm, Reason::Rhythm, places))
    } else {
        None
    }
}

/// It takes three samples to show the same interval twice.
fn may_be_steady(track: &Track, sample: &Sample) -> bool {
    track.census.most_from(sample.source) >= 3
}

/// The sources that keep the same interval as the latest sample's does, including that one.
fn steady_sources(track: &Track, last: &Sample) -> Vec<IpAddr> {
    let interval_of = |source: IpAddr| {
        let own = track.samples.iter().rev().filter(|sample| sample.source == Some(source));
        let mut times = own.filter_map(Sample::seconds);
        let [newest, middle, oldest] = [times.next()?, times.next()?, times.next()?];
        let interval = newest - middle;
        let is_steady = (middle - oldest - interval).abs() <= INTERVAL_TOLERANCE_SECONDS;
        let is_current = last.seconds()? - newest <= interval + INTERVAL_TOLERANCE_SECONDS;
        (is_steady && is_current).then_some(interval)
    };
    let source =
        if last.source.is_some() && may_be_steady(track, last) { last.source } else { None };
    let Some(interval) = source.and_then(interval_of) else { return Vec::new() };
    let repeated = track.samples.iter().filter(|sample| may_be_steady(track, sample));
    let mut sources: Vec<_> = repeated.filter_map(|sample| sample.source).collect();
    sources.sort_unstable();
    sources.dedup();
    sources.retain(|&source| {
        interval_of(source).is_some_and(|own| (own - interval).abs() <= INTERVAL_TOLERANCE_SECONDS)
    });
    sources
}

/// In a log with no times, the latest samples whose sources take turns.
fn in_turns(track: &Track, last: &Sample) -> Option<Vec<usize>> {
    let among = |mut places: Vec<usize>| {
        let sources: Vec<_> = places.iter().map(|&at| track.samples[at].source).collect();
        let length = timing::turns(&sources, log_odds_needed(track))?;
        Some(places.split_off(places.len() - length))
    };
    among(track.select(|_| true))
        .or_else(|| among(track.select(|sample| sample.outcome == last.outcome)))
}

/// Failed connections that name no source, or that come through several nodes' addresses.
fn hidden_connections(track: &Track, last: &Sample, context: &TrackContext) -> Option<Proof> {
    let (_, places) = rhythm(track, MAX_PHASES, |earlier| earlier.outcome == last.outcome)?;
    // The kubelet and a pair of scrapers can be refused too, but do not speak the wrong protocol.
    let needed = if matches!(last.outcome, Outcome::Protocol(_)) { 2 } else { SEVERAL };
    if last.source.is_some() && !track.has_sources(&places, needed) {
        return None;
    }
    Some(Proof::new(context.load_balancer, Recognition::Rhythm, Reason::Rhythm, places))
}

fn from_kubelet(track: &Track, last: &Sample, context: &TrackContext) -> Option<Proof> {
    // A proxy in the pod, or a log without addresses, hides who is asking.
    let source = last.source.filter(|source| !source.is_loopback());
    let is_only_source = track.samples.iter().all(|earlier| earlier.source == last.source);
    let is_node = source.is_some_and(|source| is_on_node(source, context));
    let is_named = source.is_some() && is_probe_path(track.path());
    let evidence = if context.is_readiness_path && (source.is_some() || is_only_source) {
        Recognition::ReadinessPath
    } else if is_named || is_node && is_only_source && !context.is_other_path {
        Recognition::Rhythm
    } else {
        return None;
    };

    let places = if last.at.is_some() {
        // Where sources are hidden, more phases than two probes make would be a load balancer's.
        let phases = if source.is_some() { KUBELET_PHASES } else { 2 };
        rhythm(track, phases, |earlier| earlier.source == last.source)?.1
    } else {
        let places = track.select(|earlier| earlier.source == last.source);
        let is_sure = (context.is_readiness_path || is_named) && (is_node || is_only_source);
        if !is_sure || last.source.is_none() || places.len() < SEVERAL {
            return None;
        }
        places
    };
    let proof = Proof::new(&KUBE_PROBE, evidence, Reason::Rhythm, places);
    Some(Proof { checkers: Vec::from_iter(source), ..proof })
}

/// A load balancer's default check of `/`, through node ports or in a log with no addresses.
fn hidden_root(track: &Track, last: &Sample, context: &TrackContext) -> Option<Proof> {
    if track.path() != "/" || context.is_readiness_path {
        return None;
    }
    let (pattern, places) = rhythm(track, MAX_PHASES, |_| true)?;
    let is_through_nodes = track.has_sources(&places, 2);
    // A liveness probe could ask for `/`, but not in several phases, nor go on failing.
    let is_no_probe = pattern.phases >= SEVERAL || KUBE_PROBE.passes(last.outcome) == Some(false);
    let is_hidden =
        last.source.is_none_or(|source| source.is_loopback() || is_on_node(source, context));
    if is_through_nodes || is_hidden && context.is_other_path && is_no_probe {
        return Some(Proof::new(
            context.load_balancer,
            Recognition::Rhythm,
            Reason::Rhythm,
            places,
        ));
    }
    None
}

fn is_on_node(source: IpAddr, context: &TrackContext) -> bool {
    context.kubelet_source == Some(source) || is_node_side(source)
}
