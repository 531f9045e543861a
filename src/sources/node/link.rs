//! A connection to the API server that may fail at any time, the start included.
//!
//! No failure here ends the process: a sidecar that exits makes its pod unready.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use futures_util::AsyncBufRead;
use tokio::sync::OnceCell;

use crate::clients::kubernetes::{Access, Api, ApiError, get_request};

/// For the head of an answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Reads no credentials and sends nothing until it is first used.
#[derive(Clone, Default)]
pub struct Link(Arc<OnceCell<Api>>);

impl Link {
    pub async fn api(&self) -> Result<&Api, ApiError> {
        let api = self.0.get_or_try_init(async || Api::connect(&Access::default()).await).await;
        api.map_err(|error| ApiError::Unreachable(format!("{error:#}")))
    }

    /// The body of an answer, as it arrives.
    pub async fn open(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<impl AsyncBufRead + Unpin + use<>, ApiError> {
        let request = get_request(path, query)?;
        Ok(Box::pin(in_time(self.api().await?.client().request_stream(request)).await?))
    }

    pub async fn create(&self, path: &str, object: &serde_json::Value) -> Result<(), ApiError> {
        let request = http::Request::post(path)
            .header(http::header::CONTENT_TYPE, "application/json")
            .body(object.to_string().into_bytes())
            .map_err(|error| ApiError::Unreachable(error.to_string()))?;
        in_time(self.api().await?.client().request_text(request)).await.map(drop)
    }
}

async fn in_time<T>(answer: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    let late = |_| ApiError::Unreachable("the API server does not answer".to_owned());
    Ok(tokio::time::timeout(ANSWER_TIMEOUT, answer).await.map_err(late)??)
}

/// Pauses that grow while something keeps failing.
#[derive(Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn reset(&mut self) {
        self.failures = 0;
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }

    fn next_pause(&mut self) -> Duration {
        let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        spread(pause.min(LONGEST_PAUSE))
    }
}

/// From half of `longest` to all of it, so that a cluster's agents do not act in step.
pub fn spread(longest: Duration) -> Duration {
    let permille = RandomState::new().hash_one(()) % 1000;
    longest.mul_f64(0.5 + permille as f64 / 2000.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_limit_and_differ() {
        let mut backoff = Backoff::default();
        let pauses: Vec<_> = (0..100).map(|_| backoff.next_pause()).collect();
        assert!(pauses[0] <= FIRST_PAUSE);
        assert!(pauses[5..].iter().all(|p| (LONGEST_PAUSE / 2..=LONGEST_PAUSE).contains(p)));
        assert!(pauses[5..].iter().any(|pause| *pause != pauses[5]));
        backoff.reset();
        assert!(backoff.next_pause() <= FIRST_PAUSE);
    }
}
