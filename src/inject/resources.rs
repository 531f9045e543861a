//! What the sidecar asks of its node.

use serde_json::{Value as Json, json};

use super::Mode;
use super::workload::items;

/// `None` for a pod that sets its resources as a whole, which the sidecar then shares.
pub fn beside(pod_spec: &Json, mode: Mode) -> Option<Json> {
    // The memory limit is far above what `bench/run` measures, since a sidecar that is killed
    // makes its pod unready.
    let (requests, most_cpu, most_memory) = match mode {
        Mode::Proxy => (json!({"cpu": "50m", "memory": "32Mi"}), "500m", "256Mi"),
        _ => (json!({"cpu": "5m", "memory": "16Mi"}), "25m", "64Mi"),
    };
    // A quota may demand it of every container.
    let limits_cpu =
        each_container(pod_spec).all(|resources| !resources["limits"]["cpu"].is_null());
    let limits = if limits_cpu {
        json!({"cpu": most_cpu, "memory": most_memory})
    } else {
        json!({"memory": most_memory})
    };
    // One container that asks for less than its limits would cost the pod its class of service.
    let requests = if is_guaranteed_pod(pod_spec) { limits.clone() } else { requests };
    let is_shared = pod_spec["resources"].as_object().is_some_and(|set| !set.is_empty());
    (!is_shared).then(|| json!({"requests": requests, "limits": limits}))
}

pub fn is_guaranteed_pod(pod_spec: &Json) -> bool {
    each_container(pod_spec).all(is_guaranteed)
}

fn each_container(pod_spec: &Json) -> impl Iterator<Item = &Json> {
    let containers = ["containers", "initContainers"].map(|list| items(&pod_spec[list]));
    containers.into_iter().flatten().map(|container| &container["resources"])
}

fn is_guaranteed(resources: &Json) -> bool {
    ["cpu", "memory"].into_iter().all(|kind| {
        let (request, limit) = (&resources["requests"][kind], &resources["limits"][kind]);
        !limit.is_null() && (request.is_null() || amount(request) == amount(limit))
    })
}

/// A quantity in thousandths, so that `1` and `1000m` compare as equal.
fn amount(quantity: &Json) -> Option<i128> {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), str::to_owned);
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
