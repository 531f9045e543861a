//! Where evidence comes from.

pub mod capture;
pub mod handle;
pub mod manifests;
pub mod node;
pub mod pod_logs;
pub mod probe;
pub mod proxy;
pub mod saved;
pub mod supplied;
pub mod survey;
pub mod tail;
