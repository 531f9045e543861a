//! Access to a cluster's API server. What `check` reads through it is here too, and is only read.

pub mod connect;
pub mod pod_logs;
pub mod survey;
