//! `run --follow-pod`: the standard output of the sidecar's neighbours, through the log API.

mod cursor;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{AsyncBufRead, AsyncBufReadExt};
use tokio::sync::watch::{Receiver, Sender};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::link::{Backoff, Link};
use super::pods::Roster;
use super::{awaiting_logs, combined};
use crate::clients::kubernetes::{ApiError, escape};
use crate::daemon::{Monitor, SourceKind};
use crate::decode::logs::{LineBuffer, LogReader, LogSettings};
use crate::model::observation::Arrival;
use crate::model::observation::PodName;
use crate::model::text::printable;
use crate::verdict::SourceState;
use cursor::{Batch, Cursor};

/// What the first connection reads back, so that a verdict is there at once.
const READ_BACK: [(&str, &str); 2] = [("sinceSeconds", "300"), ("tailLines", "20000")];

/// A stream can hang with no error. It is renewed before that could pass for a silent checker.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// A request that waits for a further line is given up after this much quiet.
const FLUSH_AFTER: Duration = Duration::from_secs(2);

type States = BTreeMap<Arc<str>, SourceState>;

/// Runs until it is dropped, and follows each container from when it has a log.
pub async fn follow_own_pod(
    link: Link,
    mut roster: Receiver<Roster>,
    settings: Arc<LogSettings>,
    monitor: Arc<Monitor>,
) {
    let (states, mut followers) = (Sender::new(States::new()), JoinSet::new());
    monitor.update_own(|tracker| {
        tracker.set_log_state(SourceState { is_stalled: true, ..awaiting_logs() })
    });
    loop {
        for (pod, record) in &roster.borrow_and_update().pods {
            for (container, &has_log) in &record.containers {
                if has_log && !states.borrow().contains_key(container) {
                    let follower = Follower {
                        pod: pod.clone(),
                        container: container.clone(),
                        cursor: Cursor::default(),
                        reader: LogReader::of_container(settings.clone(), pod, container.clone()),
                        last_arrival: Arrival::Now,
                        states: states.clone(),
                        monitor: monitor.clone(),
                    };
                    follower.publish(true);
                    followers.spawn(follower.run(link.clone()));
                }
            }
        }
        if roster.changed().await.is_err() {
            return;
        }
    }
}

struct Follower {
    pod: PodName,
    container: Arc<str>,
    cursor: Cursor,
    reader: LogReader,
    last_arrival: Arrival,
    /// Of every container, since the monitor has one for the whole pod.
    states: Sender<States>,
    monitor: Arc<Monitor>,
}

impl Follower {
    async fn run(mut self, link: Link) {
        let name = format!("the log of container {}", printable(&self.container));
        let mut backoff = Backoff::default();
        loop {
            let place = self.cursor.resume_at();
            let trouble = match self.open(&link).await {
                Ok(stream) => {
                    self.monitor.report_source(SourceKind::FollowPod, &name, None);
                    self.publish(false);
                    self.read(stream).await;
                    self.cursor.disconnect()
                }
                Err(error) => Some(error.to_string()),
            };
            if let Some(trouble) = trouble {
                let trouble = format!("cannot read {name}: {}", printable(&trouble));
                self.monitor.report_source(SourceKind::FollowPod, &name, Some(trouble));
                self.publish(true);
            }
            // The log of a container that is down ends at once, with nothing new.
            if self.cursor.resume_at() != place {
                backoff.reset();
            }
            backoff.pause().await;
        }
    }

    async fn open(&self, link: &Link) -> Result<impl AsyncBufRead + Unpin + use<>, ApiError> {
        let (namespace, pod) = (escape(self.pod.namespace()), escape(self.pod.pod()));
        let since = self.cursor.resume_at().map(|time| time.to_string());
        let mut query =
            vec![("container", &*self.container), ("follow", "true"), ("timestamps", "true")];
        match &since {
            Some(since) => query.push(("sinceTime", since)),
            None => query.extend(READ_BACK),
        }
        link.open(&format!("/api/v1/namespaces/{namespace}/pods/{pod}/log"), &query).await
    }

    async fn read(&mut self, mut stream: impl AsyncBufRead + Unpin) {
        let mut patience = FLUSH_AFTER;
        loop {
            match timeout(patience, stream.fill_buf()).await {
                Ok(Ok(bytes)) if !bytes.is_empty() => {
                    let length = bytes.len();
                    self.cursor.read(bytes).into_iter().for_each(|batch| self.feed(&batch));
                    stream.consume_unpin(length);
                    self.publish(false);
                    patience = FLUSH_AFTER;
                }
                Err(_) if patience == FLUSH_AFTER => {
                    self.flush();
                    patience = LONGEST_SILENCE;
                }
                _ => return self.flush(),
            }
        }
    }

    /// The times are the node's own, so lines that come late still keep their rhythm.
    fn feed(&mut self, batch: &Batch) {
        self.last_arrival = Arrival::Earlier(batch.time);
        self.reader.feed(
            &mut LineBuffer::default(),
            &batch.lines,
            &mut |_: Option<&PodName>, seen| {
                self.monitor.observe(None, seen, self.last_arrival);
            },
        );
        self.monitor.counters.add(self.reader.take_counts());
    }

    fn flush(&mut self) {
        self.reader.flush(&mut |_: Option<&PodName>, seen| {
            self.monitor.observe(None, seen, self.last_arrival);
        });
    }

    fn publish(&self, is_stalled: bool) {
        let state = SourceState { is_stalled, ..self.reader.profile().into() };
        self.states.send_modify(|states| {
            states.insert(self.container.clone(), state);
            self.monitor
                .update_own(|tracker| tracker.set_log_state(combined(states.values().copied())));
        });
    }
}
