//! Remembers what each backend's pods answered, and says when to ask them again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::schedule::with_jitter;
use crate::check::asking::BackendPods;
use crate::lb::BackendId;
use crate::model::observation::Outcome;
use crate::model::requests::Transcript;

/// Every pod is asked this often, give or take a quarter.
const INTERVAL: Duration = Duration::from_secs(60);
/// A backend whose result has just changed is asked again after this long, so that a blip clears.
const SOON: Duration = Duration::from_secs(10);

#[derive(Debug)]
struct Entry {
    /// The empty transcripts of the pods that are to be asked.
    pods: Vec<Transcript>,
    answers: Vec<Arc<Transcript>>,
    /// `None` until it has been asked.
    next_at: Option<Instant>,
    /// A pod has joined, or its check has changed, since the others were asked.
    has_new_pods: bool,
}

#[derive(Debug, Default)]
pub struct Answers(BTreeMap<String, BTreeMap<BackendId, Entry>>);

impl Answers {
    /// Replaces the pods of a namespace. One that would be asked the same keeps its answers.
    pub fn set_pods(&mut self, namespace: &str, backends: Vec<BackendPods>) {
        let mut known = self.0.remove(namespace).unwrap_or_default();
        let entry = |BackendPods { backend, transcripts: pods }| {
            let (mut answers, next_at) =
                known.remove(&backend).map(|old| (old.answers, old.next_at)).unwrap_or_default();
            answers.retain(|answered| pods.iter().any(|pod| is_same(pod, answered)));
            let has_new_pods = answers.len() < pods.len();
            (backend, Entry { pods, answers, next_at, has_new_pods })
        };
        if !backends.is_empty() {
            self.0.insert(namespace.to_owned(), backends.into_iter().map(entry).collect());
        }
    }

    /// Whole backends, those that have waited longest first, until there are about `most` pods.
    pub fn take_due(&mut self, now: Instant, most: usize) -> Vec<BackendPods> {
        let entries = self.0.values_mut().flatten();
        let mut due = Vec::from_iter(
            entries.filter(|(_, entry)| entry.has_new_pods || entry.next_at <= Some(now)),
        );
        due.sort_by_key(|(_, entry)| (!entry.has_new_pods, entry.next_at));
        let mut taken = Vec::new();
        let mut count = 0;
        for (backend, entry) in due {
            if count >= most {
                break;
            }
            let mut transcripts = entry.pods.clone();
            if entry.next_at > Some(now) && !entry.answers.is_empty() {
                transcripts
                    .retain(|pod| !entry.answers.iter().any(|answered| is_same(pod, answered)));
            } else {
                entry.next_at = Some(now + with_jitter(INTERVAL));
            }
            entry.has_new_pods = false;
            count += transcripts.len();
            taken.push(BackendPods { backend: backend.clone(), transcripts });
        }
        taken
    }

    /// True if the answers differ from the last ones, so that the backend must be judged again.
    pub fn note(
        &mut self,
        BackendPods { backend, transcripts }: BackendPods,
        now: Instant,
    ) -> bool {
        let entries = self.0.get_mut(&backend.service.namespace);
        let Some(entry) = entries.and_then(|entries| entries.get_mut(&backend)) else {
            return false;
        };
        let mut is_news = false;
        for answered in
            transcripts.into_iter().filter(|it| entry.pods.iter().any(|pod| is_same(pod, it)))
        {
            let place = entry.answers.iter().position(|old| old.pod == answered.pod);
            let old = place.map(|place| entry.answers.remove(place));
            is_news |= old.as_ref().is_none_or(|old| !results(old).eq(results(&answered)));
            let has_flipped =
                old.is_some_and(|old| old.failure().is_some()) != answered.failure().is_some();
            if has_flipped {
                entry.next_at = entry.next_at.min(Some(now + SOON));
            }
            entry.answers.push(Arc::new(answered));
        }
        is_news
    }

    /// Each backend of a namespace whose pods are asked, with the answers so far.
    pub fn of(&self, namespace: &str) -> impl Iterator<Item = (&BackendId, &[Arc<Transcript>])> {
        self.0
            .get(namespace)
            .into_iter()
            .flatten()
            .map(|(backend, entry)| (backend, &entry.answers[..]))
    }
}

fn is_same(one: &Transcript, other: &Transcript) -> bool {
    one.pod == other.pod && one.plan == other.plan
}

/// All of a transcript but its times.
fn results(asked: &Transcript) -> impl Iterator<Item = (Option<Outcome>, Option<bool>)> {
    asked
        .exchanges
        .iter()
        .map(|exchange| (exchange.answer().map(|answer| answer.outcome), exchange.passes()))
}
