//! Where the engine publishes its verdicts, and exports read them.

use std::sync::{Arc, Mutex};

use prometheus::Registry;
use tokio::sync::watch;

use super::cache::EarlierEvent;
use super::{BackendStatus, ClusterSnapshot};
use crate::daemon::counters::process_registry;
use crate::daemon::source_status::SourceStatuses;
use crate::sources::handle::SourceKind;
use crate::sources::lock;

#[derive(Debug)]
pub struct ClusterMonitor {
    published: watch::Sender<ClusterSnapshot>,
    sources: Mutex<SourceStatuses>,
    earlier_events: Mutex<Vec<EarlierEvent>>,
    pub registry: Registry,
}

impl ClusterMonitor {
    pub fn new() -> prometheus::Result<Self> {
        let loading = ClusterSnapshot { is_loading: true, ..ClusterSnapshot::default() };
        Ok(Self {
            published: watch::Sender::new(loading),
            sources: Mutex::default(),
            earlier_events: Mutex::default(),
            registry: process_registry()?,
        })
    }

    pub fn snapshot(&self) -> ClusterSnapshot {
        let published = self.published.borrow().clone();
        ClusterSnapshot { sources: lock(&self.sources).list(), ..published }
    }

    /// Changes whenever a backend does, and when the verdicts become current or old.
    pub fn subscribe(&self) -> watch::Receiver<ClusterSnapshot> {
        self.published.subscribe()
    }

    /// The Events that an earlier `watch` raised. They are there once loading is over.
    pub fn take_earlier_events(&self) -> Vec<EarlierEvent> {
        std::mem::take(&mut lock(&self.earlier_events))
    }

    /// Shows a task as down for good. The verdicts stay, and are marked as old.
    pub fn source_stopped(&self, source: SourceKind, cause: &str) {
        lock(&self.sources).report_stopped(source, cause);
        self.mark_stale(jiff::Timestamp::now());
    }

    pub(super) fn report(&self, name: &str, error: Option<String>) {
        lock(&self.sources).report(SourceKind::ApiServer, name, error);
    }

    pub(super) fn add_earlier_events(&self, events: Vec<EarlierEvent>) {
        lock(&self.earlier_events).extend(events);
    }

    /// The next verdicts end that.
    pub(super) fn mark_stale(&self, since: jiff::Timestamp) {
        self.published.send_modify(|published| {
            published.stale_since = published.stale_since.into_iter().chain([since]).min();
        });
    }

    pub(super) fn publish(&self, mut backends: Vec<Arc<BackendStatus>>, gaps: Vec<String>) {
        backends.sort_by_key(|backend| std::cmp::Reverse(backend.verdict));
        self.published.send_if_modified(|published| {
            // A status that has not changed is the same allocation.
            let pointers = |all: &[Arc<_>]| Vec::from_iter(all.iter().map(Arc::as_ptr));
            let is_news = published.is_loading
                || published.stale_since.is_some()
                || pointers(&published.backends) != pointers(&backends);
            *published = ClusterSnapshot { backends, gaps, ..Default::default() };
            is_news
        });
    }
}
