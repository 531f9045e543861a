//! The mistakes that only GKE Ingress has.

pub mod annotations;
pub mod config;
pub mod frontend;
mod paths;
pub mod probe;
pub mod service;
