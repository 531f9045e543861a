//! A queue in front of the monitor, for sources in the path of traffic, which must never wait.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::Monitor;
use crate::sources::handle::{SourceKind, Update, UpdateSink};

/// Observations past this many waiting are dropped, and counted.
const MAX_WAITING_OBSERVATIONS: usize = 4096;

/// Takes updates without locking or logging, and applies them in order on the daemon's thread.
///
/// Only observations are ever dropped. A source must send its other updates only on a change.
#[derive(Debug)]
pub struct UpdateQueue {
    sender: mpsc::UnboundedSender<Queued>,
    room: Arc<Semaphore>,
    monitor: Arc<Monitor>,
}

#[derive(Debug)]
struct Queued {
    source: SourceKind,
    update: Update,
    /// Counts an observation against the limit, until it has been applied.
    _permit: Option<OwnedSemaphorePermit>,
}

impl UpdateQueue {
    /// Starts a task that empties the queue for as long as the queue exists.
    pub fn start(monitor: &Arc<Monitor>) -> Self {
        let (sender, mut receiver) = mpsc::unbounded_channel::<Queued>();
        let destination = monitor.clone();
        tokio::spawn(async move {
            while let Some(queued) = receiver.recv().await {
                destination.apply(queued.source, queued.update);
            }
        });
        let room = Arc::new(Semaphore::new(MAX_WAITING_OBSERVATIONS));
        Self { sender, room, monitor: monitor.clone() }
    }
}

impl UpdateSink for UpdateQueue {
    fn apply(&self, source: SourceKind, update: Update) {
        let mut permit = None;
        if matches!(update, Update::Observation { .. }) {
            permit = self.room.clone().try_acquire_owned().ok();
            if permit.is_none() {
                return self.monitor.counters.drop_observations(1);
            }
        }
        // This fails only once the runtime has shut down.
        let _ = self.sender.send(Queued { source, update, _permit: permit });
    }
}
