//! The health check in a BackendConfig. The controller looks at its values only when it syncs.

use crate::clouds::common::fields::{Fields, nearest};
use crate::clouds::gke::fields::{self, spots};
use crate::k8s::Object;
use crate::lb::{Finding, Settings};
use crate::model::check::CheckFields;
use crate::model::protocol::Protocol;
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

pub fn validate(object: &Object) -> Result<(), Invalid> {
    object.clone().require_name()?;
    object.tree.map("spec")?.map("healthCheck").map(drop)
}

/// Gives what is wrong with it too.
pub fn read(object: &Object) -> (Settings, Vec<Finding>) {
    let mut findings = Vec::new();

    // The rest of the object is not ours to judge, and gains fields over time.
    for parent in [&[][..], &["spec"]] {
        let mut outer = Fields::new(object, parent, &mut findings);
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

    let mut check = Fields::new(object, &["spec", "healthCheck"], &mut findings);
    let node = check.node;
    check.allow_only(&FIELDS, |_| None);
    let protocol = Protocol::named(&node["type"].text()).filter(|protocol| protocol.has_paths());
    if protocol.is_none() && !node["type"].is_null() {
        let meant = Protocol::meant_by(&node["type"].text()).filter(|meant| meant.has_paths());
        let fault = format!("must be HTTP, HTTPS or HTTP2, and is {}", node["type"].to_json());
        check.replace("type", &fault, meant.map(|meant| meant.name().into()));
    }
    check.number("healthyThreshold", 1..=i64::MAX);
    check.number("unhealthyThreshold", 1..=i64::MAX);
    let of_request = fields::request(&mut check);
    let fields = CheckFields {
        protocol,
        interval_seconds: check.number("checkIntervalSec", 1..=i64::MAX),
        timeout_seconds: check.number("timeoutSec", 1..=i64::MAX),
        ..of_request
    };
    (Settings { object: object.clone(), fields, at: spots(object, node, node, node) }, findings)
}
