//! Decides which Events are due. It reads no clock: time is an argument.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

/// What clears sooner than this, as while a pod shuts down, raises no Event.
const SETTLE: SignedDuration = SignedDuration::from_secs(15);
/// The API server drops an Event after an hour, so one that still holds is raised again.
const REPEAT: SignedDuration = SignedDuration::from_mins(30);
/// For a finding that comes back after a recovery, and after a refusal.
const REPEAT_SOON: SignedDuration = SignedDuration::from_mins(5);

/// Over all subjects: this many at once, and then one in each `PACE`.
const BURST: i32 = 25;
const PACE: SignedDuration = SignedDuration::from_secs(5);

/// Something that is true of a subject now.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Finding(&'static str),
    Recovery,
}

#[derive(Debug)]
struct LastEvent {
    raised_at: Timestamp,
    may_repeat_at: Timestamp,
}

#[derive(Debug, Default)]
struct SubjectHistory {
    /// By the finding's code.
    raised: BTreeMap<&'static str, LastEvent>,
    needs_recovery_event: bool,
}

#[derive(Debug, Default)]
pub struct EventRateLimiter {
    /// By the subject's key.
    histories: BTreeMap<String, SubjectHistory>,
    /// When the requests so far would have ended, had each taken one `PACE`.
    busy_until: Option<Timestamp>,
}

impl EventRateLimiter {
    /// Forgets the subjects that are gone.
    pub fn retain(&mut self, exists: impl Fn(&str) -> bool) {
        self.histories.retain(|key, _| exists(key));
    }

    /// When to raise a topic that has held `since`. `None` for never.
    pub fn due_at(&self, key: &str, topic: Topic, since: Timestamp) -> Option<Timestamp> {
        let history = self.histories.get(key);
        let allowed = match topic {
            Topic::Finding(code) => {
                let last = history.and_then(|history| history.raised.get(code));
                last.map(|last| last.may_repeat_at)
            }
            Topic::Recovery if history?.needs_recovery_event => None,
            Topic::Recovery => return None,
        };
        let paced = self.busy_until.map(|until| after(until, -PACE * (BURST - 1)));
        Some(after(since, SETTLE)).max(allowed).max(paced)
    }

    /// Whether the subject has had an Event for this finding before.
    pub fn is_repeat(&self, key: &str, topic: Topic) -> bool {
        let Topic::Finding(code) = topic else { return false };
        self.histories.get(key).is_some_and(|history| history.raised.contains_key(code))
    }

    /// Counts a request, whatever comes of it.
    pub fn count_request(&mut self, now: Timestamp) {
        self.busy_until = Some(after(self.busy_until.map_or(now, |until| until.max(now)), PACE));
    }

    /// Notes the API server's answer to an Event.
    pub fn note(&mut self, key: &str, topic: Topic, was_accepted: bool, now: Timestamp) {
        let history = self.histories.entry(key.to_owned()).or_default();
        match topic {
            Topic::Finding(code) => {
                let wait = if was_accepted { REPEAT } else { REPEAT_SOON };
                history
                    .raised
                    .insert(code, LastEvent { raised_at: now, may_repeat_at: after(now, wait) });
                history.needs_recovery_event |= was_accepted;
            }
            Topic::Recovery => {
                history.needs_recovery_event = false;
                for last in history.raised.values_mut() {
                    last.may_repeat_at = after(last.raised_at, REPEAT_SOON);
                }
            }
        }
    }
}

fn after(time: Timestamp, duration: SignedDuration) -> Timestamp {
    time.checked_add(duration).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FINDING: Topic = Topic::Finding("status-mismatch");

    /// The seconds at which Events are raised, given each pod's topic and when it began.
    fn raised(seconds: i64, pods: usize, state: impl Fn(i64) -> (Topic, i64)) -> Vec<i64> {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut limiter = EventRateLimiter::default();
        let mut times = Vec::new();
        for second in 0..seconds {
            let (topic, since) = state(second);
            for key in (0..pods).map(|pod| pod.to_string()) {
                if limiter.due_at(&key, topic, at(since)).is_some_and(|due| due <= at(second)) {
                    limiter.count_request(at(second));
                    limiter.note(&key, topic, true, at(second));
                    times.push(second);
                }
            }
        }
        times
    }

    #[test]
    fn a_lasting_finding_is_raised_again_before_its_event_expires() {
        assert_eq!(raised(4000, 1, |_| (FINDING, 0)), [15, 1815, 3615]);
    }

    #[test]
    fn health_and_a_brief_finding_raise_nothing() {
        let brief = |second| if second < 10 { (FINDING, 0) } else { (Topic::Recovery, 10) };
        assert!(raised(4000, 1, brief).is_empty());
    }

    #[test]
    fn a_finding_that_comes_and_goes_is_raised_every_five_minutes_at_most() {
        let changing =
            |s: i64| (if s / 30 % 2 == 0 { FINDING } else { Topic::Recovery }, s / 30 * 30);
        assert_eq!(raised(660, 1, changing), [15, 45, 315, 345, 615, 645]);
    }

    #[test]
    fn a_whole_node_gets_a_burst_and_then_a_trickle() {
        let times = raised(600, 110, |_| (FINDING, 0));
        assert_eq!(times[..27], [&[15; 25][..], &[20, 25]].concat());
        assert_eq!(times.len(), 110);
    }
}
