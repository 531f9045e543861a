//! GKE Gateway's HealthCheckPolicy, held to the rules of its published schema.

use serde_json::json;

use super::fields::{Fields, nearest};
use super::settings::{Flaw, Lines, Overrides, Protocol, Settings};
use crate::k8s::{Name, Object};
use crate::lb::gke::fixes::Change;
use crate::yaml::{Invalid, Node};

const DEFAULT: [&str; 2] = ["spec", "default"];
const CONFIG: [&str; 3] = ["spec", "default", "config"];
const TIMING: [&str; 4] =
    ["checkIntervalSec", "timeoutSec", "healthyThreshold", "unhealthyThreshold"];

impl Settings {
    pub fn read_policy(object: Object) -> Result<Self, Invalid> {
        let (tree, mut flaws) = (&object.tree, Vec::new());
        let config = tree.map("spec")?.map("default")?.map("config")?;
        if tree["spec"].map("targetRef")?["name"].is_null() {
            return Err(tree.lacks("spec.targetRef.name"));
        }
        let mut target = Fields::new(tree, &["spec", "targetRef"], &mut flaws);
        for (key, value) in [("group", ""), ("kind", "Service")] {
            if target.node[key].is_null() {
                target.replace(key, "is required", Some(value.into()));
            }
        }
        let in_default = |key| {
            (key == "config" || TIMING.contains(&key)).then(|| [&DEFAULT[..], &[key]].concat())
        };
        Fields::new(tree, &["spec"], &mut flaws).allow_only(&["default", "targetRef"], in_default);

        let mut default = Fields::new(tree, &DEFAULT, &mut flaws);
        let at_top = |key| (key == "targetRef").then(|| vec!["spec", key]);
        default.allow_only(&[&TIMING[..], &["config", "logConfig"]].concat(), at_top);
        default.number("healthyThreshold", 1..=10);
        default.number("unhealthyThreshold", 1..=10);
        let mut overrides = Overrides {
            interval_seconds: default.number("checkIntervalSec", 1..=300),
            timeout_seconds: default.number("timeoutSec", 1..=300),
            lines: Lines::of(default.node, config, config),
            ..Overrides::default()
        };
        if !config.is_null() {
            read_config(tree, &mut overrides, &mut flaws);
        }
        Ok(Self { overrides, flaws, object })
    }

    /// The Service that a policy is for.
    pub fn policy_target(&self) -> Option<Name> {
        let target = &self.object.tree["spec"]["targetRef"];
        let is_service = target["kind"].as_str().is_none_or(|kind| kind == "Service");
        is_service.then(|| self.object.name.sibling(&target["name"].text()))
    }
}

fn read_config(tree: &Node, overrides: &mut Overrides, flaws: &mut Vec<Flaw>) {
    let node = tree.at(&CONFIG);
    let written = Protocol::ALL.into_iter().find(|protocol| !node[&protocol.block()].is_null());
    let protocol = Protocol::meant_by(&node["type"].text()).or(written).unwrap_or(Protocol::Http);
    let block = protocol.block();
    let block_path = [&CONFIG[..], &[&block]].concat();
    let known: &[&str] = match protocol {
        Protocol::Tcp => &["request", "response", "proxyHeader"],
        Protocol::Grpc => &["grpcServiceName"],
        _ => &["requestPath", "host", "response", "proxyHeader"],
    };
    let known = [known, &["portSpecification", "port", "portName"]].concat();

    let mut config = Fields::new(tree, &CONFIG, flaws);
    if node["type"].as_str() != Some(protocol.name()) {
        config.replace(
            "type",
            "must be HTTP, HTTPS, HTTP2, TCP or GRPC",
            Some(protocol.name().into()),
        );
    }
    config.allow_only(&["type", &block], |key| {
        let is_other_block = key.ends_with("HealthCheck") && node[&block].is_null();
        let inner = nearest(key, &known).map(|inner| [&block_path[..], &[inner]].concat());
        inner.or_else(|| is_other_block.then(|| block_path.clone()))
    });
    if node[&block].is_null() {
        let path = [&block_path[..], &["portSpecification"]].concat();
        let repair = Change::set_if_absent(&path, json!("USE_SERVING_PORT"));
        config.flaw(
            &block,
            &format!("is required with type {protocol}"),
            format!("Add `{block}`."),
            repair,
        );
    }

    let mut request = Fields::new(tree, &block_path, flaws);
    request.allow_only(&known, |_| None);
    let has_port = !request.node["port"].is_null();
    // Google's guide gives `port` alone, so that is taken as a fixed port.
    let fault = match request.node["portSpecification"].as_str() {
        Some("USE_FIXED_PORT") if !has_port => Some("is USE_FIXED_PORT, but there is no `port`"),
        Some("USE_SERVING_PORT") if has_port => Some("is USE_SERVING_PORT, which allows no `port`"),
        None | Some("USE_FIXED_PORT" | "USE_SERVING_PORT" | "USE_NAMED_PORT") => None,
        Some(_) => Some("must be USE_SERVING_PORT, USE_FIXED_PORT or USE_NAMED_PORT"),
    };
    if let Some(fault) = fault {
        let meant = if has_port { "USE_FIXED_PORT" } else { "USE_SERVING_PORT" };
        request.replace("portSpecification", fault, Some(meant.into()));
    }
    overrides.protocol = Some(protocol);
    overrides.path = request.request_path();
    overrides.port = request.port();
    overrides.lines = Lines::of(tree.at(&DEFAULT), node, request.node);
}
