//! The mistakes that only GKE Ingress has.

pub mod annotations;
pub mod frontend;
pub mod probe;
pub mod service;
