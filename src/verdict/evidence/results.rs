//! Judges a run of passes and failures as a load balancer does: by failures in a row.
//!
//! A load balancer checks from several machines, and each counts its own failures. So one failure,
//! or one round of them in the same second, takes no pod out of rotation.

use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};

use super::earlier;
use super::scatter::Scatter;

/// Where the sources change or are not logged, so many failures over this time are an outage.
const FAILURES_IN_A_ROW: u64 = 3;
const FAILING_FOR: SignedDuration = SignedDuration::from_secs(10);

/// Past this many failing sources, the one that failed longest ago is forgotten.
const MAX_FAILING_SOURCES: usize = 24;

/// No checker's interval is longer than this, so failures further apart are not in a row.
const LONGEST_INTERVAL: SignedDuration = SignedDuration::from_secs(330);

/// Outages that begin closer together than this are one outage with a ragged edge.
const OUTAGES_APART: SignedDuration = SignedDuration::from_secs(30);

const OUTAGES_TO_FLAP: usize = 3;
/// Outages that are each too short for an alert, but keep coming.
const OUTAGES_TO_FLAP_SLOWLY: usize = 4;
const SLOW_FLAPPING_WITHIN: SignedDuration = SignedDuration::from_mins(30);

/// A source that has failed in one of its last two checks.
#[derive(Debug)]
struct FailingSource {
    source: Option<IpAddr>,
    failed_at: Timestamp,
    has_passed_since: bool,
    /// The time between its last two failures, if they came in a row.
    interval: Option<SignedDuration>,
}

#[derive(Debug)]
pub struct Results {
    latest: Option<bool>,
    /// Since when it has passed, or failed, every time.
    pub steady_since: Timestamp,
    /// How many times in a row it has had its present result.
    pub streak: u64,
    has_ever_passed: bool,
    /// The present run of failures is long enough to take the pod out of rotation.
    is_outage: bool,
    failing_sources: Vec<FailingSource>,
    /// When the latest outages began, the newest first.
    outages: [Option<Timestamp>; OUTAGES_TO_FLAP_SLOWLY],
    /// The latest failure that was part of an outage, and whether a pass has followed it.
    last_outage_failure: Option<Timestamp>,
    has_recovered: bool,
    scatter: Option<Scatter>,
}

impl Results {
    pub fn new(at: Timestamp) -> Self {
        Self {
            latest: None,
            steady_since: at,
            streak: 0,
            has_ever_passed: false,
            is_outage: false,
            failing_sources: Vec::new(),
            outages: [None; OUTAGES_TO_FLAP_SLOWLY],
            last_outage_failure: None,
            has_recovered: true,
            scatter: None,
        }
    }

    pub fn record(&mut self, passes: bool, source: Option<IpAddr>, at: Timestamp) {
        if self.latest.replace(passes) == Some(!passes) {
            self.steady_since = at;
            self.streak = 0;
            self.is_outage = false;
        }
        self.streak += 1;
        self.scatter = Scatter::after(self.scatter, passes, at);
        let place = self.failing_sources.iter().position(|failing| failing.source == source);
        let before = place.map(|place| self.failing_sources.remove(place));
        if passes {
            self.record_pass(before);
        } else {
            let is_recent =
                |it: &FailingSource| at.duration_since(it.failed_at) <= LONGEST_INTERVAL;
            self.record_failure(before.filter(is_recent), source, at);
        }
    }

    fn record_pass(&mut self, before: Option<FailingSource>) {
        self.has_ever_passed = true;
        self.has_recovered = true;
        if let Some(failing) = before.filter(|failing| !failing.has_passed_since) {
            self.failing_sources.push(FailingSource { has_passed_since: true, ..failing });
        }
    }

    fn record_failure(
        &mut self,
        before: Option<FailingSource>,
        source: Option<IpAddr>,
        at: Timestamp,
    ) {
        let in_a_row = before.as_ref().filter(|failing| !failing.has_passed_since);
        self.is_outage |= in_a_row.is_some_and(|failing| failing.failed_at >= self.steady_since)
            || self.streak >= FAILURES_IN_A_ROW
                && at.duration_since(self.steady_since) >= FAILING_FOR;
        // One source that keeps failing while the others pass has an outage of its own.
        if self.is_outage || before.is_some() {
            let is_apart = |began: Timestamp| at.duration_since(began) >= OUTAGES_APART;
            if self.has_recovered && self.outages[0].is_none_or(is_apart) {
                self.outages.rotate_right(1);
                self.outages[0] = Some(at);
            }
            self.last_outage_failure = Some(at);
            self.has_recovered = false;
        }
        if self.failing_sources.len() == MAX_FAILING_SOURCES {
            self.failing_sources.remove(0);
        }
        self.failing_sources.push(FailingSource {
            source,
            failed_at: at,
            has_passed_since: false,
            interval: in_a_row.map(|failing| at.duration_since(failing.failed_at)),
        });
    }

    /// Whether the latest check failed, and is no lone failure among passes.
    pub fn is_down(&self) -> bool {
        self.latest == Some(false) && (self.is_outage || !self.has_ever_passed)
    }

    /// Whether some source has failed twice in a row, and is not yet overdue to come again.
    pub fn has_failing_source(&self, now: Timestamp) -> bool {
        self.failing_sources.iter().any(|failing| {
            let is_due = |interval| now.duration_since(failing.failed_at) <= interval * 3 / 2;
            !failing.has_passed_since && failing.interval.is_some_and(is_due)
        })
    }

    /// Set while failures keep coming between the passes.
    pub fn frequent_failures(&self) -> Option<Scatter> {
        self.scatter.filter(Scatter::is_frequent)
    }

    /// Whether outages keep coming, or single failures do so often. `within` is how far back they count as recent.
    pub fn is_flapping(&self, now: Timestamp, within: SignedDuration) -> bool {
        let is_within = |time: Option<Timestamp>, within| {
            time.is_some_and(|time| now.duration_since(time) <= within)
        };
        is_within(self.outages[OUTAGES_TO_FLAP - 1], within)
            || is_within(self.outages[OUTAGES_TO_FLAP_SLOWLY - 1], SLOW_FLAPPING_WITHIN)
                && is_within(self.last_outage_failure, within)
            || self.scatter.is_some_and(|scatter| scatter.is_lasting())
    }

    pub fn set_clock_back(&mut self, by: SignedDuration) {
        let outages = self.outages.iter_mut().chain([&mut self.last_outage_failure]).flatten();
        let failures = self.failing_sources.iter_mut().map(|failing| &mut failing.failed_at);
        for time in outages.chain(failures).chain([&mut self.steady_since]) {
            *time = earlier(*time, by);
        }
        if let Some(scatter) = &mut self.scatter {
            scatter.set_clock_back(by);
        }
    }
}
