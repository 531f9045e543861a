//! Owns the tasks of the sources, so that none can end unnoticed.

use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::sources::handle::SourceKind;

/// Is told that a source's task has ended before the stop, and why.
type OnFailure = dyn Fn(SourceKind, &str) + Send + Sync;

/// A source retries every expected error by itself, so a task that ends early has met a bug.
/// It is not started again, since it would most likely meet the same one. It is shown as down.
pub struct Supervisor {
    tasks: TaskTracker,
    stop: CancellationToken,
    on_failure: Arc<OnFailure>,
}

impl Supervisor {
    pub fn new(
        stop: CancellationToken,
        on_failure: impl Fn(SourceKind, &str) + Send + Sync + 'static,
    ) -> Self {
        Self { tasks: TaskTracker::new(), stop, on_failure: Arc::new(on_failure) }
    }

    /// Runs work that has nothing to finish: it is dropped at the stop.
    pub fn spawn(&self, kind: SourceKind, work: impl Future<Output = ()> + Send + 'static) {
        let work = self.stop.clone().run_until_cancelled_owned(work);
        self.adopt(kind, tokio::spawn(async { work.await.unwrap_or_default() }));
    }

    /// Takes over a task that ends by itself, soon after the stop.
    pub fn adopt(&self, kind: SourceKind, task: JoinHandle<()>) {
        let stop = self.stop.clone();
        let on_failure = self.on_failure.clone();
        self.tasks.spawn(async move {
            match task.await {
                Ok(()) if stop.is_cancelled() => {}
                Ok(()) => on_failure(kind, "its task ended"),
                // The panic's own message has gone to standard error, and may quote traffic.
                Err(_) => on_failure(kind, "its task panicked"),
            }
        });
    }

    /// Waits for every task to end.
    pub async fn wait(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}
