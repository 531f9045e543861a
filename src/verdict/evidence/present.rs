//! Chooses the series that a verdict rests on.
//!
//! Anyone can send a checker's user agent, so a series that has come only once or twice does not
//! count beside one that is established.

use jiff::{SignedDuration, Timestamp};

use super::{ProberSeries, Series};
use crate::model::observation::Outcome;
use crate::model::probers::Role;

/// Beside a check with a rhythm, requests this close together are someone's loop.
const BURST: SignedDuration = SignedDuration::from_secs(2);

/// A pod's probes all begin within this time of each other.
const PROBES_BEGIN_WITHIN: SignedDuration = SignedDuration::from_secs(90);

/// The series that count at `last`, the time of the pod's newest check.
pub fn at(groups: &[ProberSeries], last: Timestamp, window: SignedDuration) -> Vec<&Series> {
    let mut present = Vec::new();
    let mut current = Vec::new();
    for group in groups {
        current.clear();
        current.extend(group.current(last, window));
        present.extend(current.iter().filter(|series| {
            !is_stray(series, &current)
                && !is_ended_refusal(series, &current)
                && !is_followed_redirect(series, &current)
        }));
    }
    // Another load balancer's name is as easy to forge as another path.
    let is_request =
        |series: &Series| series.prober.role == Role::LoadBalancer && series.path.is_some();
    if present.iter().any(|series: &&Series| is_request(series) && series.is_established()) {
        present.retain(|series| !is_request(series) || series.is_established());
    }
    present
}

fn is_stray(series: &Series, current: &[&Series]) -> bool {
    // A path says nothing against protocol errors, nor they against a path.
    let mut established = current
        .iter()
        .filter(|other| other.is_established() && other.path.is_some() == series.path.is_some())
        .peekable();
    if series.is_established() {
        return series.rhythm.span() < BURST && established.any(|other| other.rhythm.is_known());
    }
    established.peek().is_some() && !established.any(|other| is_second_probe(series, other))
}

/// A slow readiness probe beside a quick liveness probe is no forgery. It has the same sender, or,
/// where the sender is hidden, begins at about the same time.
fn is_second_probe(series: &Series, first: &Series) -> bool {
    let shows_sender = series.source.is_some() && !series.is_from_own_pod();
    series.prober.role == Role::Kubelet
        && series.source == first.source
        && (shows_sender
            || series.first_seen.duration_since(first.first_seen) <= PROBES_BEGIN_WITHIN)
}

/// A connection that fails before its request has no path, so no later success would replace it.
fn is_ended_refusal(series: &Series, current: &[&Series]) -> bool {
    series.path.is_none()
        && matches!(series.outcome, Outcome::NoAnswer(_))
        && current.iter().any(|other| {
            other.endpoint == series.endpoint
                && other.last_seen > series.last_seen
                && other.outcome.status().is_some()
        })
}

/// A load balancer that follows a redirect is judged by the request that it leads to.
fn is_followed_redirect(series: &Series, current: &[&Series]) -> bool {
    let is_redirect = |series: &Series| matches!(series.outcome, Outcome::Status(300..400));
    series.prober.role == Role::LoadBalancer
        && series.prober.follows_redirects
        && is_redirect(series)
        && current.iter().any(|other| other.path.is_some() && !is_redirect(other))
}
