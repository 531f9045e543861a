//! A way into the monitor that never waits, for code in the path of traffic.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::Monitor;
use crate::model::observation::Arrival;
use crate::model::observation::Observation;

/// Observations past this many waiting are dropped, and counted.
const MAX_WAITING: usize = 4096;

/// Takes observations of the sidecar's own pod.
#[derive(Debug, Clone)]
pub struct Feed {
    queue: mpsc::Sender<Observation>,
    monitor: Arc<Monitor>,
}

impl Feed {
    /// Starts a task that empties the queue for as long as a `Feed` exists.
    pub fn start(monitor: &Arc<Monitor>) -> Self {
        let (queue, mut waiting) = mpsc::channel(MAX_WAITING);
        let receiver = monitor.clone();
        monitor.update_own(|_| {});
        tokio::spawn(async move {
            while let Some(observation) = waiting.recv().await {
                receiver.observe(None, observation, Arrival::Now);
            }
        });
        Self { queue, monitor: monitor.clone() }
    }

    pub fn send(&self, observation: Observation) {
        if self.queue.try_send(observation).is_err() {
            self.monitor.counters.drop_observation();
        }
    }
}
