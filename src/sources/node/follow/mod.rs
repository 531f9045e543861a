//! `run --follow-pod`: the standard output of the sidecar's neighbours, through the log API.

mod cursor;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{AsyncBufRead, AsyncBufReadExt};
use tokio::sync::watch::{Receiver, Sender};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::pods::PodStore;
use super::state_of_logs;
use crate::clients::kubernetes::{ApiError, Backoff, LazyClient, LogStart};
use crate::decode::logs::{LineBuffer, LogReader, LogSettings};
use crate::model::observation::{Arrival, PodName};
use crate::model::text::printable;
use crate::sources::handle::SourceHandle;
use crate::sources::tail::FLUSH_AFTER;
use crate::verdict::SourceState;
use cursor::{Batch, Cursor};

/// What the first connection reads back, so that a verdict is there at once.
const READ_BACK: LogStart = LogStart::Recent { seconds: 300, lines: 20_000 };

/// A stream can hang with no error. It is renewed before that could pass for a silent checker.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

type ContainerStates = BTreeMap<Arc<str>, SourceState>;

/// Runs until it is dropped, and follows each container from when it has a log.
pub async fn follow_own_pod(
    client: LazyClient,
    mut store: Receiver<PodStore>,
    settings: Arc<LogSettings>,
    handle: SourceHandle,
) {
    let states = Sender::new(ContainerStates::new());
    let mut followers = JoinSet::new();
    handle.set_state(None, SourceState { is_stalled: true, ..state_of_logs([]) });
    loop {
        for (pod, record) in &store.borrow_and_update().pods {
            for (container, &has_log) in &record.containers {
                if has_log && !states.borrow().contains_key(container) {
                    let follower = StreamFollower {
                        pod: pod.clone(),
                        container: container.clone(),
                        cursor: Cursor::default(),
                        reader: LogReader::of_container(settings.clone(), pod, container.clone()),
                        last_arrival: Arrival::Now,
                        states: states.clone(),
                        handle: handle.clone(),
                    };
                    follower.publish(true);
                    followers.spawn(follower.run(client.clone()));
                }
            }
        }
        tokio::select! {
            Ok(()) = store.changed() => {}
            // A follower never ends unless it fails. Ending too shows this source as down.
            Some(_) = followers.join_next() => return,
            else => return,
        }
    }
}

struct StreamFollower {
    pod: PodName,
    container: Arc<str>,
    cursor: Cursor,
    reader: LogReader,
    last_arrival: Arrival,
    /// Of every container, since a source reports one state for the whole pod.
    states: Sender<ContainerStates>,
    handle: SourceHandle,
}

impl StreamFollower {
    async fn run(mut self, client: LazyClient) {
        let name = format!("the log of container {}", printable(&self.container));
        let mut backoff = Backoff::default();
        loop {
            let place = self.cursor.resume_at();
            let trouble = match self.open(&client).await {
                Ok(stream) => {
                    self.handle.report(&name, None);
                    self.publish(false);
                    self.read(stream).await;
                    self.cursor.disconnect()
                }
                Err(error) => Some(error.to_string()),
            };
            if let Some(trouble) = trouble {
                let trouble = format!("cannot read {name}: {}", printable(&trouble));
                self.handle.report(&name, Some(trouble));
                self.publish(true);
            }
            // The log of a container that is down ends at once, with nothing new.
            if self.cursor.resume_at() != place {
                backoff.reset();
            }
            backoff.pause().await;
        }
    }

    async fn open(
        &self,
        client: &LazyClient,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, ApiError> {
        let start = self.cursor.resume_at().map_or(READ_BACK, LogStart::At);
        let client = client.get().await?;
        client.follow_log(self.pod.namespace(), self.pod.pod(), &self.container, start).await
    }

    async fn read(&mut self, mut stream: impl AsyncBufRead + Unpin) {
        let mut wait = FLUSH_AFTER;
        loop {
            match timeout(wait, stream.fill_buf()).await {
                Ok(Ok(bytes)) if !bytes.is_empty() => {
                    let length = bytes.len();
                    for batch in self.cursor.read(bytes) {
                        self.feed(&batch);
                    }
                    stream.consume_unpin(length);
                    self.publish(false);
                    wait = FLUSH_AFTER;
                }
                Err(_) if wait == FLUSH_AFTER => {
                    self.flush();
                    wait = LONGEST_SILENCE;
                }
                _ => return self.flush(),
            }
        }
    }

    /// The times are the node's own, so lines that come late still show how often a checker asks.
    fn feed(&mut self, batch: &Batch) {
        self.last_arrival = Arrival::Earlier(batch.time);
        self.reader.feed(
            &mut LineBuffer::default(),
            &batch.lines,
            &mut |_: Option<&PodName>, seen| {
                self.handle.observe(None, seen, self.last_arrival);
            },
        );
        self.handle.count_lines(self.reader.take_counts());
    }

    fn flush(&mut self) {
        self.reader.flush(&mut |_: Option<&PodName>, seen| {
            self.handle.observe(None, seen, self.last_arrival);
        });
    }

    fn publish(&self, is_stalled: bool) {
        let state = SourceState { is_stalled, ..self.reader.profile().into() };
        self.states.send_modify(|states| {
            states.insert(self.container.clone(), state);
            self.handle.set_state(None, state_of_logs(states.values().copied()));
        });
    }
}
