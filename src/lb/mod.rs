//! What all load balancers have in common: the record of a backend, and the types that judge it.
//!
//! A [`Topology`] joins frontends to Services and pods. Each backend's [`Controller`] predicts its
//! check. [`Facts`] holds that prediction beside all that was observed, and is the only thing that
//! a [`Rule`] reads. A rule gives a [`Finding`], whose [`Fix`] is words and edits. The rules are in
//! `findings/` and the controllers in `clouds/`, so nothing here names a vendor's objects.

mod controller;
pub mod evidence;
mod facts;
mod finding;
pub mod fixes;
pub mod network;
mod prediction;
mod probes;
mod settings;
mod timeouts;
mod topology;

pub use controller::{
    BackendModel, ClosedGate, Controller, ControllerInfo, FrontendStatus, Health, Modelled,
    ProbeUse, Reported, StatusEntry,
};
pub use facts::{
    CheckResult, Conflict, Facts, KeepAlive, PodEvidence, RecentFix, Shutdown, Source,
};
pub use finding::{Basis, Description, Finding, PodRule, Rule, Spot};
pub use fixes::{Fix, Step};
pub use prediction::{
    NODE_PORTS, NodePortNeed, NotCopied, Prediction, TargetMode, Trust, is_management_port,
};
pub use probes::PodProbe;
pub use settings::{Settings, Spots};
pub use timeouts::{RequestLog, RolloutRule, TimeoutChange, Timeouts};
pub use topology::{Backend, BackendId, Target, Topology, Use};
