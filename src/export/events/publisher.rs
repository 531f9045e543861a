//! Sends the Events that are due to the API server.

use std::time::Duration;

use jiff::Timestamp;

use super::notice::Notice;
use super::rate_limiter::EventRateLimiter;
use crate::clients::kubernetes::{ApiError, LazyClient};
use crate::k8s::resource::EVENTS;

/// A recovery can begin, and the API server can come back, with no change in the findings.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const WAIT_IN_OUTAGE: Duration = Duration::from_secs(10);

pub struct Publisher {
    client: LazyClient,
    pub limiter: EventRateLimiter,
    is_failing: bool,
}

impl Publisher {
    pub fn new(client: LazyClient) -> Self {
        Self { client, limiter: EventRateLimiter::default(), is_failing: false }
    }

    /// Raises what is due, and says how long it is until more is.
    pub async fn publish(&mut self, mut notices: Vec<Notice>, now: Timestamp) -> Duration {
        // New Events go before repeats.
        notices.sort_by_cached_key(|one| self.limiter.is_repeat(&one.subject.key(), one.topic));
        let mut wait = LONGEST_WAIT;
        for notice in &notices {
            let key = notice.subject.key();
            let Some(due) = self.limiter.due_at(&key, notice.topic, notice.since) else { continue };
            if due > now {
                wait = wait.min(due.duration_since(now).unsigned_abs());
                continue;
            }
            self.limiter.count_request(now);
            let answer = self.create(notice).await;
            self.log(notice, answer.as_ref().err());
            if answer.as_ref().is_err_and(ApiError::is_outage) {
                return WAIT_IN_OUTAGE;
            }
            self.limiter.note(&key, notice.topic, answer.is_ok(), now);
        }
        wait
    }

    async fn create(&self, notice: &Notice) -> Result<(), ApiError> {
        let event = notice.event(Timestamp::now());
        self.client.get().await?.create(&EVENTS, &notice.subject.name.namespace, &event).await
    }

    fn log(&mut self, notice: &Notice, error: Option<&ApiError>) {
        let name = &notice.subject.name;
        match error {
            Some(error) if !self.is_failing => {
                tracing::warn!("cannot raise an Event on {name}: {error}; will keep trying");
            }
            Some(_) => {}
            None => tracing::debug!("raised the Event {} on {name}", notice.reason),
        }
        self.is_failing = error.is_some();
    }
}
