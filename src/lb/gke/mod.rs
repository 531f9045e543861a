//! GKE's two controllers, Ingress and Gateway, and what they share: Google's checkers and limits.
//!
//! The model follows the source of the open Ingress controller, and Google's documentation for Gateway.

mod advice;
pub mod cause;
mod fields;
pub mod gateway;
mod grpc;
pub mod ingress;
pub mod live_check;
mod network;
pub mod service;
mod timing;

pub use advice::{Advice, FirewallPort};
pub use cause::Cause;

use super::{Backend, ControllerInfo, Target};
use crate::k8s::Object;

pub const NEG_GATE: &str = "cloud.google.com/load-balancer-neg-ready";

/// The reasons that GKE writes on that gate.
pub mod gate_reason {
    pub const READY: &str = "LoadBalancerNegReady";
    pub const NOT_READY: &str = "LoadBalancerNegNotReady";
    pub const TIMEOUT: &str = "LoadBalancerNegTimeout";
    pub const WITHOUT_CHECK: &str = "LoadBalancerNegWithoutHealthCheck";
}

/// Of a namespace's unused settings, only this many are searched for a likely name.
const MAX_UNUSED_SEARCHED: usize = 64;

/// Whether the NEG's readiness gate has given up on some pod, and has seen none pass.
fn has_gate_failed(info: &ControllerInfo, backend: &Backend<'_>) -> bool {
    let reasons = || backend.pods().iter().filter_map(|pod| Some(&info.gate_of(pod)?.reason));
    reasons().any(|reason| reason == gate_reason::TIMEOUT)
        && reasons().all(|reason| reason != gate_reason::READY)
}

/// Of settings that no Service uses, the one that looks meant for this Service.
fn meant_for<'a>(target: &Target<'_>, unused: &[&'a Object]) -> Option<&'a Object> {
    let is_only_service = target.store.services().in_namespace(target.namespace()).nth(1).is_none();
    let service = &target.service.object.name.name;
    let mut candidates = unused.iter().take(MAX_UNUSED_SEARCHED).copied();
    candidates.find(|settings| is_only_service || settings.name.name.contains(service))
}
