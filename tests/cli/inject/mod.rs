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
use crate::support::setup::{Lines, POD, Setup, web, web_file, yaml};

/// The usual set-up, with the named targetPort that the proxy needs.
fn named() -> Setup {
    web().target_port("app")
}

/// The sidecar that the Deployment gets.
#[track_caller]
fn container(setup: &Setup, flags: &[&str]) -> Value {
    sidecar(&object(&inject(setup, flags).success(), "Deployment")).unwrap().clone()
}

/// The same as its file has it, for the tests of what becomes of the text.
fn named_file() -> Lines {
    web_file().set(32, "- {name: web, port: 80, targetPort: app}")
}

/// Adds a field, which is written in YAML, to the Deployment's pod.
fn with_pod_field(setup: Setup, field: &str) -> Setup {
    setup.merge(POD, &yaml(field))
}

/// Standard error, of a run that must fail and print nothing for kubectl.
#[track_caller]
fn refusal(manifests: impl AsRef<[u8]>, flags: &[&str]) -> String {
    let finished = inject(manifests, flags);
    assert_eq!((finished.code, &*finished.stdout), (2, ""), "{}", finished.stderr);
    finished.stderr
}
