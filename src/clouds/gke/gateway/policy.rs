//! GKE Gateway's HealthCheckPolicy, held to the rules of its published schema.

use crate::clouds::common::Form;
use crate::clouds::common::fields::{Fields, nearest};
use crate::clouds::gke::fields::{self, spots};
use crate::k8s::{Name, Object, Service, inference_pool};
use crate::lb::{Finding, Settings};
use crate::model::check::CheckFields;
use crate::model::protocol::{Protocol, ProxyHeader};
use crate::yaml::{Change, Invalid};

/// Beside letters and digits, what the last part of a path may have.
const PATH_MARKS: &str = "-._~%!?$&'()*+,;=:";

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
    let namespace = target.node["namespace"].as_str();
    if object.has_namespace && namespace.is_some_and(|it| it != object.name.namespace) {
        target.replace("namespace", "must be the policy's own", None);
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

/// The Service or InferencePool that a policy is for, by its key in the store.
pub fn target_of(policy: &Object) -> Option<Name> {
    let target = &policy.tree["spec"]["targetRef"];
    let name = policy.name.sibling(&target["name"].text());
    if inference_pool::is_named_in(target) {
        return Some(inference_pool::key_of(&name));
    }
    target["kind"].as_str().is_none_or(|kind| kind == "Service").then_some(name)
}

/// The `targetRef` of a new policy.
pub fn reference_to(service: &Service) -> serde_json::Value {
    let object = &service.object;
    serde_json::json!({"group": object.group, "kind": object.kind, "name": object.name.name})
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
        Some("USE_NAMED_PORT") if request.node["portName"].is_null() => {
            Some("is USE_NAMED_PORT, but there is no `portName`")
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
    } else if !request.node["portName"].is_null()
        && request.node["portSpecification"].as_str() != Some("USE_NAMED_PORT")
    {
        request.replace("portName", "goes only with USE_NAMED_PORT", None);
    }
    CheckFields { protocol: Some(protocol), ..read_request(&mut request) }
}

fn read_request(fields: &mut Fields<'_>) -> CheckFields {
    let of_request = fields::request(fields);
    if let Some(path) = fields.node["requestPath"].as_str() {
        // The schema's pattern holds only for what follows the last slash.
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || PATH_MARKS.contains(c);
        let last_part = path.rsplit('/').next().unwrap_or_default();
        if path.is_empty() {
            fields.replace("requestPath", "must start with a slash", Some("/".into()));
        } else if path.len() > 2048 || !last_part.chars().all(is_allowed) {
            fields.reject(
                "requestPath",
                "is too long, or has a character that must be percent-encoded",
            );
        }
    }
    let host = fields.text("host", 1..=2048);
    if let Some(host) = host.as_deref().filter(|host| !is_host_name(host)) {
        let meant = host.split(':').next().map(str::to_lowercase).filter(|it| is_host_name(it));
        fields.replace("host", "must be a name in lower case, with no port", meant.map(Into::into));
    }
    let proxy_header = fields.one_of("proxyHeader", &["NONE", "PROXY_V1"]);
    CheckFields {
        host,
        proxy_header: proxy_header.filter(|&it| it == "PROXY_V1").and(Some(ProxyHeader::V1)),
        grpc_service: fields.text("grpcServiceName", 1..=1024),
        request: fields.text("request", 1..=1024),
        response: fields.text("response", 1..=1024),
        ..of_request
    }
}

fn is_host_name(text: &str) -> bool {
    text.split('.').all(|label| Form::Name.admits(label))
}
