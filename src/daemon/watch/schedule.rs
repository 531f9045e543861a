//! Remembers answers, so that a question is asked when it is new and then only now and again.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

#[derive(Debug)]
struct Entry<Question, Answer> {
    question: Question,
    answer: Option<Answer>,
    /// `None` until it has been asked.
    next_at: Option<Instant>,
}

#[derive(Debug)]
pub struct Schedule<Question, Answer> {
    interval: Duration,
    by_namespace: BTreeMap<String, Vec<Entry<Question, Answer>>>,
}

impl<Question: Clone + PartialEq, Answer> Schedule<Question, Answer> {
    pub fn new(interval: Duration) -> Self {
        Self { interval, by_namespace: BTreeMap::new() }
    }

    /// Replaces a namespace's questions. One that has not changed keeps its answer.
    pub fn set_questions(&mut self, namespace: &str, questions: Vec<Question>) {
        let mut known = self.by_namespace.remove(namespace).unwrap_or_default();
        let entry = |question| match known.iter().position(|one| one.question == question) {
            Some(index) => known.swap_remove(index),
            None => Entry { question, answer: None, next_at: None },
        };
        if !questions.is_empty() {
            let entries = questions.into_iter().map(entry).collect();
            self.by_namespace.insert(namespace.to_owned(), entries);
        }
    }

    /// The questions to ask now, new ones first. They will not be due again for an interval.
    pub fn take_due(&mut self, now: Instant, most: usize) -> Vec<Question> {
        let entries = self.by_namespace.values_mut().flatten();
        let mut due: Vec<_> = entries.filter(|entry| entry.next_at <= Some(now)).collect();
        due.sort_by_key(|entry| entry.next_at);
        let take = |entry: &mut Entry<Question, Answer>| {
            entry.next_at = Some(now + with_jitter(self.interval));
            entry.question.clone()
        };
        due.into_iter().take(most).map(take).collect()
    }

    /// An answer to a question that has since been dropped is ignored.
    pub fn set_answer(&mut self, namespace: &str, question: &Question, answer: Answer) {
        let mut entries = self.by_namespace.get_mut(namespace).into_iter().flatten();
        if let Some(entry) = entries.find(|entry| entry.question == *question) {
            entry.answer = Some(answer);
        }
    }

    /// Each question of a namespace, with its latest answer if it has had one.
    pub fn answers(&self, namespace: &str) -> impl Iterator<Item = (&Question, Option<&Answer>)> {
        let entries = self.by_namespace.get(namespace).into_iter().flatten();
        entries.map(|entry| (&entry.question, entry.answer.as_ref()))
    }
}

/// From three quarters of the interval to five quarters. In a log with no user agents, requests
/// at a steady rate would look like a checker's.
pub fn with_jitter(interval: Duration) -> Duration {
    let permille = RandomState::new().hash_one(()) % 1000;
    interval.mul_f64(0.75 + permille as f64 / 2000.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_secs(100);

    #[test]
    fn a_question_is_asked_when_it_is_new_and_then_rarely() {
        let start = Instant::now();
        let mut schedule = Schedule::new(INTERVAL);
        schedule.set_questions("shop", vec!["a"]);
        assert_eq!(schedule.take_due(start, 9), ["a"]);
        schedule.set_answer("shop", &"a", 200);

        schedule.set_questions("shop", vec!["a", "b"]);
        assert_eq!(Vec::from_iter(schedule.answers("shop")), [(&"a", Some(&200)), (&"b", None)]);
        assert_eq!(schedule.take_due(start + INTERVAL / 2, 9), ["b"]);

        schedule.set_questions("shop", vec!["a", "c"]);
        assert_eq!(schedule.take_due(start + INTERVAL * 2, 1), ["c"]);
        assert_eq!(schedule.take_due(start + INTERVAL * 2, 9), ["a"]);
    }
}
