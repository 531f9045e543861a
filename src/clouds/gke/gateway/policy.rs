//! GKE Gateway's HealthCheckPolicy, held to the rules of its published schema.

use crate::clouds::gke::fields::{Fields, nearest, spots};
use crate::k8s::{Name, Object};
use crate::lb::{Finding, Settings};
use crate::model::check::CheckFields;
use crate::model::protocol::Protocol;
use crate::yaml::{Change, Invalid};

const DEFAULT: [&str; 2] = ["spec", "default"];
const CONFIG: [&str; 3] = ["spec", "default", "config"];
const TIMING: [&str; 4] =
    ["checkIntervalSec", "timeoutSec", "healthyThreshold", "unhealthyThreshold"];

pub fn validate(object: &Object) -> Result<(), Invalid> {
    object.clone().require_name()?;
    let spec = object.tree.map("spec")?;
    spec.map("default")?.map("config")?;
    if spec.map("targetRef")?["name"].is_null() {
        return Err(object.tree.lacks("spec.targetRef.name"));
    }
    Ok(())
}

/// Gives what is wrong with it too.
pub fn read(object: &Object) -> (Settings, Vec<Finding>) {
    let tree = &object.tree;
    let config = tree.at(&CONFIG);
    let mut findings = Vec::new();

    let mut target = Fields::new(object, &["spec", "targetRef"], &mut findings);
    for (key, value) in [("group", ""), ("kind", "Service")] {
        if target.node[key].is_null() {
            target.replace(key, "is required", Some(value.into()));
        }
    }
    let in_default =
        |key| (key == "config" || TIMING.contains(&key)).then(|| [&DEFAULT[..], &[key]].concat());
    Fields::new(object, &["spec"], &mut findings).allow_only(&["default", "targetRef"], in_default);

    let mut default = Fields::new(object, &DEFAULT, &mut findings);
    let at_top = |key| (key == "targetRef").then(|| vec!["spec", key]);
    default.allow_only(&[&TIMING[..], &["config", "logConfig"]].concat(), at_top);
    default.number("healthyThreshold", 1..=10);
    default.number("unhealthyThreshold", 1..=10);
    let interval_seconds = default.number("checkIntervalSec", 1..=300);
    let timeout_seconds = default.number("timeoutSec", 1..=300);
    let fields =
        if config.is_null() { CheckFields::default() } else { read_config(object, &mut findings) };
    let request = fields.protocol.map_or(config, |protocol| &config[&block_of(protocol)]);
    let at = spots(object, tree.at(&DEFAULT), config, request);
    let fields = CheckFields { interval_seconds, timeout_seconds, ..fields };
    (Settings { object: object.clone(), fields, at }, findings)
}

/// The Service that a policy is for.
pub fn target_of(policy: &Object) -> Option<Name> {
    let target = &policy.tree["spec"]["targetRef"];
    let is_service = target["kind"].as_str().is_none_or(|kind| kind == "Service");
    is_service.then(|| policy.name.sibling(&target["name"].text()))
}

/// The key of the mapping that holds a protocol's settings.
pub fn block_of(protocol: Protocol) -> String {
    format!("{}HealthCheck", protocol.name().to_lowercase())
}

fn read_config(object: &Object, findings: &mut Vec<Finding>) -> CheckFields {
    let node = object.tree.at(&CONFIG);
    let written = Protocol::ALL.into_iter().find(|protocol| !node[&block_of(*protocol)].is_null());
    let protocol = Protocol::meant_by(&node["type"].text()).or(written).unwrap_or(Protocol::Http);
    let block = block_of(protocol);
    let other_block = if node[&block].is_null() { written.map(block_of) } else { None };
    let block_path = [&CONFIG[..], &[&block]].concat();
    let known: &[&str] = match protocol {
        Protocol::Tcp => &["request", "response", "proxyHeader"],
        Protocol::Grpc => &["grpcServiceName"],
        _ => &["requestPath", "host", "response", "proxyHeader"],
    };
    let known = [known, &["portSpecification", "port", "portName"]].concat();

    let mut config = Fields::new(object, &CONFIG, findings);
    if node["type"].as_str() != Some(protocol.name()) {
        config.replace(
            "type",
            "must be HTTP, HTTPS, HTTP2, TCP or GRPC",
            Some(protocol.name().into()),
        );
    }
    let allowed = Vec::from_iter(["type", &block].into_iter().chain(other_block.as_deref()));
    config.allow_only(&allowed, |key| {
        let is_other_block = key.ends_with("HealthCheck") && node[&block].is_null();
        let inner = nearest(key, &known).map(|inner| [&block_path[..], &[inner]].concat());
        inner.or_else(|| is_other_block.then(|| block_path.clone()))
    });
    if let Some(other) = &other_block {
        let repair = Change::relocate(&config.path_to(other), &block_path);
        let fault = format!("does not go with type {protocol}, which needs `{block}`");
        config.refuse(other, &fault, format!("Rename it to `{block}`."), repair);
    } else if node[&block].is_null() {
        let path = [&block_path[..], &["portSpecification"]].concat();
        let repair = Change::set_if_absent(&path, "USE_SERVING_PORT");
        config.refuse(
            &block,
            &format!("is required with type {protocol}"),
            format!("Add `{block}`."),
            repair,
        );
    }

    let mut request = Fields::new(object, &block_path, findings);
    request.allow_only(&known, |_| None);
    let has_port = !request.node["port"].is_null();
    // Google's guide gives `port` alone, so that is taken as a fixed port.
    let fault = match request.node["portSpecification"].as_str() {
        Some("USE_FIXED_PORT") if !has_port => Some("is USE_FIXED_PORT, but there is no `port`"),
        Some("USE_SERVING_PORT") if has_port => Some("is USE_SERVING_PORT, which allows no `port`"),
        None if has_port && !request.node["portName"].is_null() => {
            Some("must say which of `port` and `portName` holds")
        }
        None | Some("USE_FIXED_PORT" | "USE_SERVING_PORT" | "USE_NAMED_PORT") => None,
        Some(_) => Some("must be USE_SERVING_PORT, USE_FIXED_PORT or USE_NAMED_PORT"),
    };
    if let Some(fault) = fault {
        let meant = if has_port { "USE_FIXED_PORT" } else { "USE_SERVING_PORT" };
        request.replace("portSpecification", fault, Some(meant.into()));
    }
    if has_port && !request.node["portName"].is_null() {
        request.replace("portName", "cannot be set together with `port`", None);
    }
    let of_request = request.request();
    let text = |key| request.node[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    CheckFields {
        protocol: Some(protocol),
        host: text("host"),
        grpc_service: text("grpcServiceName"),
        response: text("response"),
        ..of_request
    }
}
