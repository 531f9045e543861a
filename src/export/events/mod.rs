//! Raises findings as Kubernetes Events, so that `kubectl describe` explains the fault.
//!
//! `pods` and `backends` say what is true now, as a list of notices. The publisher raises those
//! that the rate limiter finds due. Nothing is queued, so no Event tells of something that is over.

mod backends;
mod notice;
mod pods;
mod publisher;
mod rate_limiter;

pub use backends::raise_backend_events;
pub use pods::raise_pod_events;
