//! Remembers what the pods answered, and shares the asking among the backends. It does no I/O, and
//! time is an argument.
//!
//! A backend is asked as a whole, as `check` would ask it, when it is new and when something has
//! changed. In between, its pods get a spot check, one at a time. `backend` decides which is due.

mod backend;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use super::News;
use crate::check::asking::BackendPods;
use crate::lb::BackendId;
use crate::model::requests::{AskedPod, Transcript};
use backend::Backend;

/// The pods that are asked each second because they are new, have changed or fail.
const PROMPT_PODS_A_SECOND: usize = 250;
/// The same for all others. In a cluster that needs more, the backends take turns.
const ROUTINE_PODS_A_SECOND: usize = 25;

/// No question starts while this many pods are being asked. So the slow pods of one namespace leave
/// room for the others.
const MAX_PODS_IN_NAMESPACE: usize = 100;
const MAX_PODS: usize = 500;

/// Some pods of one backend, with their answers once they have been asked.
#[derive(Debug)]
pub struct Question {
    pub pods: BackendPods,
    /// It is for the whole backend, and no spot check.
    pub is_whole: bool,
}

#[derive(Debug, Default)]
pub struct Answers {
    by_namespace: BTreeMap<String, BTreeMap<BackendId, Backend>>,
    /// How many pods of each namespace are being asked. None of these is zero.
    being_asked: BTreeMap<String, usize>,
}

impl Answers {
    /// Replaces the pods of a namespace. One that would be asked the same keeps its answers.
    pub fn set_pods(&mut self, namespace: &str, backends: Vec<BackendPods>, now: Instant) {
        let mut known = self.by_namespace.remove(namespace).unwrap_or_default();
        let update = |BackendPods { backend: id, transcripts }| {
            let mut backend = known.remove(&id).unwrap_or_else(|| Backend::new(now));
            backend.set_pods(transcripts, now);
            (id, backend)
        };
        if !backends.is_empty() {
            let backends = backends.into_iter().map(update).collect();
            self.by_namespace.insert(namespace.to_owned(), backends);
        }
    }

    /// One second's worth of questions. Each must come back to [`Self::note`].
    ///
    /// `is_there` says whether a pod is still as it was when it was last judged. By now its address
    /// may be another's.
    pub fn take_due(
        &mut self,
        now: Instant,
        is_there: impl Fn(&AskedPod) -> bool,
    ) -> Vec<Question> {
        let mut questions =
            self.take_turns(PROMPT_PODS_A_SECOND, now, &is_there, Backend::prompt_question);
        questions.extend(self.take_turns(
            ROUTINE_PODS_A_SECOND,
            now,
            &is_there,
            Backend::routine_question,
        ));
        questions
    }

    pub fn note(&mut self, Question { pods, is_whole }: Question, now: Instant) -> News {
        let BackendPods { backend: id, transcripts } = pods;
        let namespace = &id.service.namespace;
        if let Some(count) = self.being_asked.get_mut(namespace) {
            *count = count.saturating_sub(load_of(&transcripts));
            if *count == 0 {
                self.being_asked.remove(namespace);
            }
        }
        match self.by_namespace.get_mut(namespace).and_then(|backends| backends.get_mut(&id)) {
            None => News::None,
            Some(backend) if is_whole => backend.note_whole(transcripts, now),
            Some(backend) => {
                let each = transcripts.into_iter().map(|one| backend.note_spot_check(one, now));
                each.max().unwrap_or(News::None)
            }
        }
    }

    /// The answers that count so far, for each backend of a namespace.
    pub fn of(&self, namespace: &str) -> BTreeMap<BackendId, Vec<Arc<Transcript>>> {
        let backends = self.by_namespace.get(namespace).into_iter().flatten();
        backends.map(|(id, backend)| (id.clone(), backend.answers().cloned().collect())).collect()
    }

    /// Gives each backend one question before any has its second, until there are about `most` pods.
    /// The backend that has waited longest goes first.
    fn take_turns(
        &mut self,
        most: usize,
        now: Instant,
        is_there: &impl Fn(&AskedPod) -> bool,
        next_of: fn(&mut Backend, Instant) -> Option<backend::Due>,
    ) -> Vec<Question> {
        let mut waiting = Vec::from_iter(self.by_namespace.values_mut().flatten());
        waiting.sort_by_key(|(_, backend)| backend.had_turn_at);
        let mut waiting = VecDeque::from(waiting);
        let mut in_all: usize = self.being_asked.values().sum();
        let (mut questions, mut taken) = (Vec::new(), 0);
        while taken < most
            && in_all < MAX_PODS
            && let Some((id, backend)) = waiting.pop_front()
        {
            let namespace = &id.service.namespace;
            if self.being_asked.get(namespace).is_some_and(|&it| it >= MAX_PODS_IN_NAMESPACE) {
                continue;
            }
            let Some(backend::Due { mut transcripts, is_whole }) = next_of(backend, now) else {
                continue;
            };
            transcripts.retain(|asked| is_there(&asked.pod));
            let load = load_of(&transcripts);
            *self.being_asked.entry(namespace.clone()).or_default() += load;
            in_all += load;
            taken += transcripts.len();
            let pods = BackendPods { backend: id.clone(), transcripts };
            questions.push(Question { pods, is_whole });
            backend.had_turn_at = Some(now);
            waiting.push_back((id, backend));
        }
        questions
    }
}

/// However large a backend is, only so many of its pods are asked at once.
fn load_of(transcripts: &[Transcript]) -> usize {
    transcripts.len().clamp(1, MAX_PODS_IN_NAMESPACE)
}

/// Whether an answer is to the question that a pod would be asked now.
pub fn is_same_question(one: &Transcript, other: &Transcript) -> bool {
    one.pod == other.pod && one.plan == other.plan
}
