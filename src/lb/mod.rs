//! Load balancers.

pub mod gke;
