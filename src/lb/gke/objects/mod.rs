//! The objects that GKE's controllers read, reduced to what decides a health check.

mod backend_config;
mod event;
mod fields;
mod frontend;
mod health_check_policy;
mod live_check;
mod network_policy;
mod service;
mod settings;
mod workload;

pub use event::Event;
pub use frontend::{BackendRef, Class, FRONTEND_CONFIG, Frontend, INGRESS_CLASS};
pub use live_check::LiveCheck;
pub use network_policy::{NetworkPolicy, tcp_ports};
pub use service::{Service, ServicePort};
pub use settings::{Overrides, Protocol, Settings};
pub use workload::Workload;
