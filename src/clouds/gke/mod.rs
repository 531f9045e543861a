//! GKE's controllers, and what they share: Google's checkers, the NEG's readiness gate, and the
//! Compute API.
//!
//! The model follows the source of the open Ingress controller, and Google's documentation for
//! Gateway.

pub mod compute;
mod fields;
mod firewall_rule;
pub mod gateway;
pub mod ingress;
pub mod live_check;
pub mod service;
mod timeouts;

use crate::findings::no_health_check::WITHOUT_CHECK;
use crate::k8s::{Object, Pod};
use crate::lb::{Backend, ControllerInfo, Fix, Reported, Target};
use crate::model::text::shell_word;

const NEG_GATE: &str = "cloud.google.com/load-balancer-neg-ready";
const GATE_PASSED: &str = "LoadBalancerNegReady";
const GATE_GAVE_UP: &str = "LoadBalancerNegTimeout";
/// Of a namespace's unused settings, only this many are searched for a likely name.
const MAX_UNUSED_SEARCHED: usize = 64;
const IF_MEANT: &str = "if it was meant for this one, attach that instead";

/// What the NEG's readiness gates say. They have failed if one has given up, and none has seen its
/// pod pass.
fn reported_by_gates(info: &ControllerInfo, backend: &Backend<'_>) -> Reported {
    let gates = || backend.pods().iter().filter_map(|pod| info.gate_of(pod));
    let given_up = || gates().filter(|gate| gate.reason == GATE_GAVE_UP);
    let unchecked_pod = backend.target.as_ref().and_then(|target| {
        let is_unchecked =
            |pod: &&Pod| info.gate_of(pod).is_some_and(|gate| gate.reason == WITHOUT_CHECK);
        let at_gate = target.endpoints().last().filter(is_unchecked).map(|pod| &pod.object.name);
        target.pod_event(WITHOUT_CHECK).map(|event| &event.name).or(at_gate)
    });
    Reported {
        has_gate_failed: given_up().next().is_some()
            && gates().all(|gate| gate.reason != GATE_PASSED),
        gate_gave_up_at: given_up().filter_map(|gate| gate.since).max(),
        unchecked_pod: unchecked_pod.map(|pod| pod.name.clone()),
        ..Reported::default()
    }
}

/// Of settings that no Service uses, the one that looks meant for this Service.
fn meant_for<'a>(target: &Target<'_>, unused: &[&'a Object]) -> Option<&'a Object> {
    let is_only_service = target.store.services().in_namespace(target.namespace()).nth(1).is_none();
    let service = &target.service.object.name.name;
    let mut candidates = unused.iter().take(MAX_UNUSED_SEARCHED).copied();
    candidates.find(|settings| is_only_service || settings.name.name.contains(service))
}

/// The flag by which gcloud finds a check or a backend service.
fn scope_flag(is_regional: bool) -> &'static str {
    if is_regional { "--region=REGION" } else { "--global" }
}

fn show_live_check(name: &str, is_regional: bool) -> Fix {
    let command = format!(
        "gcloud compute health-checks describe {} {} --format=json > check.json",
        shell_word(name),
        scope_flag(is_regional)
    );
    Fix::saying(
        "The live check may be older than the probe. Save it, and run this again with \
        `--health-check check.json`:",
    )
    .run(command)
}
