//! `inject`.

mod capture;
mod choice;
mod files;
mod manual;
mod network_policy;
mod observer;
mod proxy;
mod text;

use serde_json::Value;

use crate::support::injected::{inject, object, sidecar};
use crate::support::setup::{Setup, web};

/// The usual set-up, with the named targetPort that the proxy needs.
fn named() -> Setup {
    web().with("targetPort: 8080", "targetPort: app")
}

/// The sidecar that the Deployment gets.
#[track_caller]
fn container(setup: &Setup, flags: &[&str]) -> Value {
    sidecar(&object(&inject(&setup.0, flags).success(), "Deployment")).unwrap().clone()
}

/// Adds a field to the Deployment's pod.
fn with_pod_field(setup: Setup, field: &str) -> Setup {
    setup.with("      containers:", &format!("      {field}\n      containers:"))
}

/// Standard error, of a run that must fail and print nothing for kubectl.
#[track_caller]
fn refusal(manifests: &str, flags: &[&str]) -> String {
    let finished = inject(manifests, flags);
    assert_eq!((finished.code, &*finished.stdout), (2, ""), "{}", finished.stderr);
    finished.stderr
}
