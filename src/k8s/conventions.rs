//! The names and habits of Kubernetes by which `check`, `inject` and `run` must read objects alike.

/// The container's name in the chart and in `inject`. Its log names checkers, so it is never read.
pub const OWN_CONTAINER: &str = "probelens";
pub const IGNORE_ANNOTATION: &str = "probelens.io/ignore";
/// On a node, and in newer clusters on its pods too.
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

pub const LINKERD_POLICY: &str = "LINKERD2_PROXY_INBOUND_DEFAULT_POLICY";

/// Istio keeps the probes that it replaced in this variable, keyed by their new paths.
pub const ISTIO_PROBES: &str = "ISTIO_KUBE_APP_PROBERS";

/// The codes that the value of [`IGNORE_ANNOTATION`] lists.
pub fn ignored_codes(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|code| !code.is_empty())
}

/// Whether a container's probe says nothing of the path that the app should be checked on.
pub fn is_mesh_or_database_proxy(container: &str) -> bool {
    ["istio-proxy", "linkerd-proxy", "cloud-sql-proxy", "cloudsql-proxy"].contains(&container)
}

/// A ReplicaSet is named after its Deployment or Rollout, with the hash that its pods carry.
pub fn without_hash<'a>(replica_set: &'a str, hash: &str) -> Option<&'a str> {
    replica_set.strip_suffix(hash)?.strip_suffix('-')
}

/// The namespace, pod and uid that the kubelet names a log folder for. No part can hold a `_`.
pub fn log_folder(name: &str) -> Option<[&str; 3]> {
    let parts: [&str; 3] = Vec::from_iter(name.split('_')).try_into().ok()?;
    (!parts.contains(&"")).then_some(parts)
}

/// Which run of its container the kubelet's log file is of, rotated or not.
pub fn run_of_log(file: &str) -> Option<u32> {
    file.split_once(".log")?.0.parse().ok()
}

/// Controllers are written in Go, which takes these spellings in an annotation.
pub fn parse_boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
