//! The health check in a BackendConfig. The controller looks at its values only when it syncs.

use super::fields::{Fields, nearest};
use super::settings::{Lines, Overrides, Protocol, Settings};
use crate::k8s::Object;
use crate::yaml::Invalid;

const FIELDS: [&str; 7] = [
    "checkIntervalSec",
    "timeoutSec",
    "healthyThreshold",
    "unhealthyThreshold",
    "type",
    "requestPath",
    "port",
];

impl Settings {
    pub fn read_backend_config(object: Object) -> Result<Self, Invalid> {
        let (tree, mut flaws) = (&object.tree, Vec::new());
        tree.map("spec")?.map("healthCheck")?;

        // The rest of the object is not ours to judge, and gains fields over time.
        for parent in [&[][..], &["spec"]] {
            let mut outer = Fields::new(tree, parent, &mut flaws);
            for (key, _) in outer.node.entries() {
                if nearest(key, &["healthCheck"]).is_some()
                    && outer.path_to(key) != ["spec", "healthCheck"]
                {
                    outer.misplaced(key, &["spec", "healthCheck"]);
                } else if FIELDS.contains(&key) && key != "timeoutSec" {
                    outer.misplaced(key, &["spec", "healthCheck", key]);
                }
            }
        }

        let mut check = Fields::new(tree, &["spec", "healthCheck"], &mut flaws);
        let node = check.node;
        check.allow_only(&FIELDS, |_| None);
        let protocol =
            Protocol::named(&node["type"].text()).filter(|protocol| protocol.has_paths());
        if protocol.is_none() && !node["type"].is_null() {
            let meant = Protocol::meant_by(&node["type"].text()).filter(|meant| meant.has_paths());
            let fault = format!("must be HTTP, HTTPS or HTTP2, and is {}", node["type"].to_json());
            check.replace("type", &fault, meant.map(|meant| meant.name().into()));
        }
        check.number("healthyThreshold", 1..=i64::MAX);
        check.number("unhealthyThreshold", 1..=i64::MAX);
        let overrides = Overrides {
            protocol,
            path: check.request_path(),
            port: check.port(),
            interval_seconds: check.number("checkIntervalSec", 1..=i64::MAX),
            timeout_seconds: check.number("timeoutSec", 1..=i64::MAX),
            lines: Lines::of(node, node, node),
        };
        Ok(Self { overrides, flaws, object })
    }
}
