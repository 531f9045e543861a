//! The logs of containers. Every line starts with the time at which the runtime wrote it.

use std::collections::VecDeque;

use futures_util::{AsyncBufRead, AsyncBufReadExt};
use jiff::Timestamp;
use kube::api::LogParams;

use super::{ApiClient, ApiError, REQUEST_TIMEOUT, in_time, requests_for};
use crate::k8s::resource::PODS;

/// Ten minutes hold several of even the slowest default checks.
const RECENT: LogStart = LogStart::Recent { seconds: 600, lines: 10_000 };
const MAX_RECENT_BYTES: usize = 8 * 1024 * 1024;

#[derive(Debug, Clone, Copy)]
pub enum LogStart {
    /// The last `seconds` or the last `lines`, whichever is less.
    Recent { seconds: i64, lines: i64 },
    /// The server rounds this down to a whole second.
    At(Timestamp),
}

impl ApiClient {
    /// The newest whole lines of a log, as bytes, since a log need not be UTF-8.
    pub async fn recent_log(
        &self,
        namespace: &str,
        pod: &str,
        container: &str,
    ) -> Result<Vec<u8>, ApiError> {
        // The kubelet's own `limitBytes` would keep the oldest lines, and cut off the newest.
        let stream = self.open_log(namespace, pod, &log_params(container, RECENT)).await?;
        let lines = tokio::time::timeout(REQUEST_TIMEOUT, last_lines(stream, MAX_RECENT_BYTES));
        let lines = lines.await.map_err(|_| ApiError::timed_out())?;
        lines.map_err(|error| ApiError::Unreachable(error.to_string()))
    }

    /// A log as it grows. The stream ends when the container does, and at some rotations.
    pub async fn follow_log(
        &self,
        namespace: &str,
        pod: &str,
        container: &str,
        start: LogStart,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, ApiError> {
        let params = LogParams { follow: true, ..log_params(container, start) };
        self.open_log(namespace, pod, &params).await
    }

    async fn open_log(
        &self,
        namespace: &str,
        pod: &str,
        params: &LogParams,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, ApiError> {
        let request = requests_for(&PODS, Some(namespace)).logs(pod, params);
        let request = request.map_err(kube::Error::BuildRequest)?;
        Ok(Box::pin(in_time(self.client.request_stream(request)).await?))
    }
}

fn log_params(container: &str, start: LogStart) -> LogParams {
    let container = Some(container.to_owned());
    let params = LogParams { container, timestamps: true, ..LogParams::default() };
    match start {
        LogStart::Recent { seconds, lines } => {
            LogParams { since_seconds: Some(seconds), tail_lines: Some(lines), ..params }
        }
        LogStart::At(time) => LogParams { since_time: Some(time), ..params },
    }
}

/// Reads a stream to its end, and keeps the lines that lie wholly in its last `limit` bytes.
async fn last_lines(
    mut stream: impl AsyncBufRead + Unpin,
    limit: usize,
) -> std::io::Result<Vec<u8>> {
    let mut kept = VecDeque::new();
    let mut starts_inside_line = false;
    loop {
        let bytes = stream.fill_buf().await?;
        let length = bytes.len();
        if length == 0 {
            break;
        }
        kept.extend(bytes);
        stream.consume_unpin(length);
        let excess = kept.len().saturating_sub(limit);
        if let Some(last_dropped) = kept.drain(..excess).next_back() {
            starts_inside_line = last_dropped != b'\n';
        }
    }
    let mut kept = Vec::from(kept);
    if starts_inside_line {
        kept.drain(..memchr::memchr(b'\n', &kept).map_or(kept.len(), |end| end + 1));
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use futures_util::io::BufReader;

    use super::*;

    #[tokio::test]
    async fn the_newest_whole_lines_are_kept() {
        let log = &b"one\ntwo\nthree\n"[..];
        for (limit, want) in
            [(99, "one\ntwo\nthree\n"), (10, "two\nthree\n"), (9, "three\n"), (5, "")]
        {
            let kept = last_lines(BufReader::with_capacity(3, log), limit).await.unwrap();
            assert_eq!(kept, want.as_bytes(), "{limit}");
        }
    }
}
