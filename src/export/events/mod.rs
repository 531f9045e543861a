//! Raises findings as Kubernetes Events, so that `kubectl describe` explains the fault.
//!
//! `pods` says what is true now as a list of notices. The publisher raises those that the rate
//! limiter finds due. Nothing is queued, so an Event never tells of something that is over.

mod notice;
mod pods;
mod publisher;
mod rate_limiter;

pub use pods::raise_pod_events;
