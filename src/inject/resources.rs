//! What the sidecar asks of its node.

use serde_json::{Value as Json, json};

use super::SidecarMode;
use super::workload::all_containers;
use crate::yaml::Node;

/// The sidecar's `resources`. `None` for a pod that sets its resources as a whole, which the
/// sidecar then shares.
pub fn for_sidecar(pod_spec: &Node, mode: SidecarMode) -> Option<Json> {
    if pod_spec["resources"].has_children() {
        return None;
    }
    let requests = match mode {
        SidecarMode::LogApi | SidecarMode::File | SidecarMode::Capture => {
            json!({"cpu": "5m", "memory": "16Mi"})
        }
        SidecarMode::Proxy => json!({"cpu": "50m", "memory": "32Mi"}),
    };
    // The memory limit is far above what `bench/run` measures, since a sidecar that is killed makes
    // its pod unready. Capture loses packets while it is throttled, so it gets room for bursts.
    let mut limits = match mode {
        SidecarMode::LogApi | SidecarMode::File => json!({"cpu": "25m", "memory": "64Mi"}),
        SidecarMode::Capture => json!({"cpu": "250m", "memory": "64Mi"}),
        SidecarMode::Proxy => json!({"cpu": "500m", "memory": "256Mi"}),
    };
    // Where every container has a CPU limit, a quota may demand it.
    let has_cpu_limit = |container: &Node| !container["resources"]["limits"]["cpu"].is_null();
    if !all_containers(pod_spec).all(has_cpu_limit) {
        limits = json!({"memory": limits["memory"]});
    }
    // One container that asks for less than its limits would cost the pod its class of service.
    let requests = if is_guaranteed_pod(pod_spec) { limits.clone() } else { requests };
    Some(json!({"requests": requests, "limits": limits}))
}

pub fn is_guaranteed_pod(pod_spec: &Node) -> bool {
    all_containers(pod_spec).all(|container| is_guaranteed(&container["resources"]))
}

fn is_guaranteed(resources: &Node) -> bool {
    ["cpu", "memory"].into_iter().all(|kind| {
        let request = &resources["requests"][kind];
        let limit = &resources["limits"][kind];
        !limit.is_null() && (request.is_null() || thousandths(request) == thousandths(limit))
    })
}

/// A quantity as a number, so that `1` and `1000m` compare as equal.
fn thousandths(quantity: &Node) -> Option<i128> {
    let text = quantity.text();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = &text[number.len()..];
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    let power = match unit.chars().next() {
        None => 0,
        Some('m') => -1,
        Some(prefix) => "KMGTPE".find(prefix.to_ascii_uppercase())? as i32 + 1,
    };
    Some((number.parse::<f64>().ok()? * base.powi(power) * 1000.0).round() as i128)
}
