//! Where evidence comes from: files, the API server, connections, packets and the pods themselves.
//!
//! A source does the I/O, and leaves the judging to the folders above. One that keeps running hands
//! over what it learns through a [`handle`], and reports its own failures there and tries again.

pub mod capture;
pub mod handle;
pub mod manifests;
pub mod node;
pub mod pod_logs;
pub mod proxy;
pub mod requests;
pub mod saved;
pub mod supplied;
pub mod survey;
pub mod tail;

use std::sync::{Mutex, MutexGuard, PoisonError};

use prometheus::Registry;
use prometheus::core::Collector;

/// Gives the metric back, once it is in the registry.
pub fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    metric: C,
) -> prometheus::Result<C> {
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

/// Observing goes on even if another thread has panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
