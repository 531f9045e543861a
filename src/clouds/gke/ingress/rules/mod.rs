//! The mistakes that only GKE Ingress has.

pub mod annotations;
pub mod config;
pub mod frontend;
mod paths;

pub mod service;

use crate::findings::invalid_ingress;
use crate::k8s::Object;
use crate::lb::{Finding, Fix, Spot};

/// A mistake at a line of an Ingress.
fn invalid(ingress: &Object, line: u32, reason: &'static str, message: String) -> Finding {
    invalid_ingress::RULE.finding(Spot::new(ingress, line), message).reason(reason)
}

/// Creates a BackendConfig or a FrontendConfig that is named and does not exist.
fn create_missing(config: &Object) -> Fix {
    let example =
        if config.kind == "FrontendConfig" { "an SSL policy" } else { "a security policy" };
    Fix::saying(format!("Create the {}, or correct its name in the annotation.", config.kind))
        .create(config)
        .caution(format!(
            "Only you know what it was meant to set, such as {example}: add that first."
        ))
}
