//! `--mode capture`: a sidecar that reads the checks from its pod's packets, and changes no port
//! and no probe.

use super::Injection;
use super::sidecar::Sidecar;
use super::workload::Workload;
use crate::k8s::Object;

const ENFORCED_LEVEL: &str = "pod-security.kubernetes.io/enforce";

pub fn plan<'a>(workloads: Vec<Workload<'a>>, warnings: &mut Vec<String>) -> Vec<Injection<'a>> {
    if !workloads.is_empty() {
        warnings.push(
            "the sidecar runs as root with NET_RAW, which it gives up once its socket is open. Pod \
             Security `baseline` and `restricted` refuse such pods, so the namespace must be \
             `privileged` or have no level. GKE Autopilot allows NET_RAW"
                .to_owned(),
        );
    }
    let sidecar = || Sidecar { args: vec!["--capture".to_owned()], ..Sidecar::default() };
    workloads.into_iter().map(|workload| Injection { workload, sidecar: sidecar() }).collect()
}

/// Whether this is a Namespace whose Pod Security level refuses a pod with the sidecar.
pub fn is_refused_by(object: &Object) -> bool {
    let level = object.tree["metadata"]["labels"][ENFORCED_LEVEL].as_str();
    object.kind == "Namespace" && matches!(level, Some("baseline" | "restricted"))
}
