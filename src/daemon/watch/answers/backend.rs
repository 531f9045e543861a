//! When to ask one backend's pods, and when to believe them.
//!
//! New trouble counts only when the backend has shown it twice in a row, some seconds apart. A pass
//! counts at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::is_same_question;
use crate::daemon::watch::News;
use crate::daemon::watch::jitter::with_jitter;
use crate::model::requests::{Conclusion, Exchange, Purpose, Request, Transcript};

/// With its jitter, each pod is asked at least once a minute.
const ROUTINE_INTERVAL: Duration = Duration::from_secs(48);
/// While pods fail, one of them is asked this often, so that their recovery shows soon.
const FAILING_INTERVAL: Duration = Duration::from_secs(8);
/// Longer than a blip. It is also the least time before a backend is asked as a whole again.
const PAUSE: Duration = Duration::from_secs(5);
/// A large backend rests longer, so that one pod that flaps costs little.
const PAUSE_FOR_EACH_POD: Duration = Duration::from_millis(100);
/// No checker's timeout is near this, so how much quicker an answer was does not matter.
const QUICK: Duration = Duration::from_millis(250);

/// Transcripts with no answers yet.
pub struct Due {
    pub transcripts: Vec<Transcript>,
    pub is_whole: bool,
}

#[derive(Debug)]
struct Pod {
    /// The answers that count. It has none until the pod has given some.
    latest: Arc<Transcript>,
    due_at: Instant,
}

#[derive(Debug)]
pub struct Backend {
    pods: Vec<Pod>,
    /// What the check would ask once the fixes in the objects are applied.
    proposals: Vec<Request>,
    /// The answers that were believed last. Most pods give the same, and share them.
    usual: Arc<Vec<Exchange>>,
    progress: Progress,
    /// It is not asked as a whole before this.
    rests_until: Instant,
    /// The last answers showed new trouble, which does not count yet.
    is_suspect: bool,
    failing_pod_due_at: Instant,
    failing_pod_turns: usize,
    pub had_turn_at: Option<Instant>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// Spot checks agree with the answers that count.
    Settled,
    /// It is to be asked as a whole.
    InDoubt,
    BeingAsked,
}

impl Backend {
    pub fn new(now: Instant) -> Self {
        Self {
            pods: Vec::new(),
            proposals: Vec::new(),
            usual: Arc::default(),
            progress: Progress::InDoubt,
            rests_until: now,
            is_suspect: false,
            failing_pod_due_at: now,
            failing_pod_turns: 0,
            had_turn_at: None,
        }
    }

    pub fn set_pods(&mut self, planned: Vec<Transcript>, now: Instant) {
        let proposals = planned.first().map(|first| first.proposals.clone()).unwrap_or_default();
        if std::mem::replace(&mut self.proposals, proposals) != self.proposals {
            self.doubt();
        }
        let known = self.pods.drain(..).map(|pod| (pod.latest.pod.name.clone(), pod));
        let mut known: HashMap<_, _> = known.collect();
        // Collecting would keep the allocation of `planned`, which is ten times as large.
        self.pods.extend(planned.into_iter().map(|planned| {
            let same = known.remove(&planned.pod.name);
            same.filter(|pod| is_same_question(&pod.latest, &planned))
                .unwrap_or_else(|| Pod { latest: Arc::new(planned), due_at: now })
        }));
    }

    pub fn answers(&self) -> impl Iterator<Item = &Arc<Transcript>> {
        self.pods.iter().filter(|pod| pod.has_answered()).map(|pod| &pod.latest)
    }

    /// The question that should not wait, if there is one.
    pub fn prompt_question(&mut self, now: Instant) -> Option<Due> {
        // One pod speaks for the others on the readiness probe and the fix, and it may have gone.
        if !self.answers().any(|asked| asked.is_searched) {
            self.doubt();
        }
        match self.progress {
            Progress::InDoubt if now >= self.rests_until => {
                self.progress = Progress::BeingAsked;
                let transcripts = self.pods.iter().map(|pod| self.blank_for(pod)).collect();
                Some(Due { transcripts, is_whole: true })
            }
            Progress::Settled => self.ask_new_pod(now).or_else(|| self.ask_failing_pod(now)),
            Progress::InDoubt | Progress::BeingAsked => None,
        }
    }

    /// Asks the pod that has waited longest all that it was asked before.
    pub fn routine_question(&mut self, now: Instant) -> Option<Due> {
        let pod = self.pods.iter_mut().min_by_key(|pod| pod.due_at)?;
        if self.progress != Progress::Settled || pod.due_at > now {
            return None;
        }
        pod.due_at = now + with_jitter(ROUTINE_INTERVAL);
        let Transcript { pod, plan, proposals, is_searched, .. } = &*pod.latest;
        Some(Due::spot_check(Transcript {
            proposals: proposals.clone(),
            is_searched: *is_searched,
            ..Transcript::new(pod.clone(), plan.clone())
        }))
    }

    pub fn note_whole(&mut self, answers: Vec<Transcript>, now: Instant) -> News {
        let count = u32::try_from(answers.len()).unwrap_or(u32::MAX);
        self.rests_until = now + PAUSE.max(PAUSE_FOR_EACH_POD * count);
        self.failing_pod_due_at = now + with_jitter(FAILING_INTERVAL);
        let mut answers: HashMap<_, _> =
            answers.into_iter().map(|asked| (asked.pod.name.clone(), asked)).collect();
        let answered = Vec::from_iter(self.pods.iter_mut().filter_map(|pod| {
            let asked = answers.remove(&pod.latest.pod.name)?;
            is_same_question(&pod.latest, &asked).then_some((pod, asked))
        }));

        let has_new_trouble = answered.iter().any(|(pod, asked)| pod.is_newly_troubled(asked));
        self.is_suspect = has_new_trouble && !self.is_suspect;
        if self.is_suspect || answered.is_empty() {
            self.progress = Progress::InDoubt;
            return News::None;
        }
        self.progress = Progress::Settled;
        answered.into_iter().for_each(|(pod, asked)| pod.believe(asked, &mut self.usual, now));
        News::Urgent
    }

    pub fn note_spot_check(&mut self, asked: Transcript, now: Instant) -> News {
        let Some(pod) = self.pods.iter_mut().find(|pod| is_same_question(&pod.latest, &asked))
        else {
            return News::None;
        };
        let is_newly_troubled = pod.is_newly_troubled(&asked);
        if !pod.has_answered() && !is_newly_troubled {
            pod.believe(asked, &mut self.usual, now);
            return News::CanWait;
        }
        if self.progress == Progress::Settled && !repeats(&asked, &pod.latest) {
            self.progress = Progress::InDoubt;
            self.is_suspect = is_newly_troubled;
            if is_newly_troubled {
                self.rests_until = self.rests_until.max(now + PAUSE);
            }
        }
        News::None
    }

    fn doubt(&mut self) {
        if self.progress == Progress::Settled {
            self.progress = Progress::InDoubt;
        }
    }

    fn ask_new_pod(&mut self, now: Instant) -> Option<Due> {
        let place = self.pods.iter().position(|pod| pod.due_at <= now && !pod.has_answered())?;
        self.pods[place].due_at = now + with_jitter(ROUTINE_INTERVAL);
        Some(Due::spot_check(self.blank_for(&self.pods[place])))
    }

    /// A recovery shows in the check and a user's request, so the search is left out.
    fn ask_failing_pod(&mut self, now: Instant) -> Option<Due> {
        if now < self.failing_pod_due_at {
            return None;
        }
        self.failing_pod_due_at = now + with_jitter(FAILING_INTERVAL);
        self.failing_pod_turns += 1;
        let failing = Vec::from_iter(self.answers().filter(|asked| fails(asked)));
        let Transcript { pod, plan, .. } =
            &**failing[self.failing_pod_turns.checked_rem(failing.len())?];
        Some(Due::spot_check(Transcript::new(pod.clone(), plan.clone())))
    }

    fn blank_for(&self, pod: &Pod) -> Transcript {
        let Transcript { pod, plan, .. } = &*pod.latest;
        Transcript {
            proposals: self.proposals.clone(),
            ..Transcript::new(pod.clone(), plan.clone())
        }
    }
}

impl Due {
    fn spot_check(transcript: Transcript) -> Self {
        Self { transcripts: vec![transcript], is_whole: false }
    }
}

impl Pod {
    fn has_answered(&self) -> bool {
        !self.latest.exchanges.is_empty()
    }

    fn is_newly_troubled(&self, asked: &Transcript) -> bool {
        let before = if self.has_answered() { trouble(&self.latest) } else { Trouble::None };
        trouble(asked) > before
    }

    fn believe(&mut self, mut asked: Transcript, usual: &mut Arc<Vec<Exchange>>, now: Instant) {
        let exchanges = Arc::make_mut(&mut asked.exchanges);
        exchanges.shrink_to_fit();
        exchanges.iter_mut().for_each(forget_timing_if_quick);
        if asked.exchanges == *usual {
            asked.exchanges = usual.clone();
        } else {
            *usual = asked.exchanges.clone();
        }
        // Writing in place leaves no hole in the heap.
        *Arc::make_mut(&mut self.latest) = asked;
        self.due_at = now + with_jitter(ROUTINE_INTERVAL);
    }
}

fn forget_timing_if_quick(Exchange { attempt, result }: &mut Exchange) {
    if let Ok(answer) = result
        && answer.elapsed < QUICK
    {
        (answer.elapsed, attempt.wait) = Default::default();
    }
}

/// The worse is the greater.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    None,
    NoResult,
    UsersFail,
    CheckFails,
}

fn trouble(asked: &Transcript) -> Trouble {
    let users_fail = asked.exchange(Purpose::Traffic).and_then(Exchange::passes) == Some(false);
    match asked.conclusion {
        Conclusion::Fails(_) => Trouble::CheckFails,
        _ if users_fail => Trouble::UsersFail,
        Conclusion::Unknown => Trouble::NoResult,
        Conclusion::Passes => Trouble::None,
    }
}

fn fails(asked: &Transcript) -> bool {
    trouble(asked) > Trouble::NoResult
}

/// Whether a spot check shows nothing that the earlier answers lack.
fn repeats(asked: &Transcript, earlier: &Transcript) -> bool {
    let outcome = |exchange: &Exchange| exchange.answer().map(|answer| answer.outcome);
    let is_known = |exchange: &Exchange| {
        earlier.exchanges.iter().any(|other| {
            other.attempt.request.is_same_request(&exchange.attempt.request)
                && outcome(other) == outcome(exchange)
        })
    };
    trouble(asked) == trouble(earlier) && asked.exchanges.iter().all(is_known)
}
