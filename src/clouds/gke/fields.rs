//! The fields that a BackendConfig and a HealthCheckPolicy have in common.

use crate::clouds::common::fields::{Fields, line_of};
use crate::k8s::Object;
use crate::lb::{Spot, Spots};
use crate::model::check::{CheckFields, PortChoice};
use crate::yaml::Node;

/// The path and the port of the request.
pub fn request(fields: &mut Fields<'_>) -> CheckFields {
    let port = fields.number("port", 1..=65535).and_then(|port| port.try_into().ok());
    let of_path = fields.path("requestPath").map(|target| CheckFields::of_target(&target));
    CheckFields { port: port.map(PortChoice::Fixed), ..of_path.unwrap_or_default() }
}

/// From the mappings that hold the timing, the type, and the path and port.
pub fn spots(object: &Object, timing: &Node, config: &Node, request: &Node) -> Spots {
    let timing_key = if timing["timeoutSec"].is_null() { "checkIntervalSec" } else { "timeoutSec" };
    let spot = |mapping, key| Spot::new(object, line_of(mapping, key));
    Spots {
        protocol: spot(config, "type"),
        path: spot(request, "requestPath"),
        port: spot(request, "port"),
        timing: spot(timing, timing_key),
    }
}
