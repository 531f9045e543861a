//! Reads what `inject` printed, with another YAML parser than its own, and runs the sidecar in it.

use serde_json::Value;

use super::agent::Agent;
use super::command::{Finished, probelens_with_input};

pub const WORKLOADS: &str = include_str!("../fixtures/manifests/workloads.yaml");
pub const IMAGE: &str = "registry.test/probelens:1";
pub const MODES: [&str; 4] = ["--mode=log-api", "--mode=file", "--mode=proxy", "--mode=capture"];

pub fn inject(manifests: impl AsRef<[u8]>, flags: &[&str]) -> Finished {
    probelens_with_input(&[&["inject", "--image", IMAGE], flags].concat(), manifests)
}

pub fn objects(manifests: &str) -> Vec<Value> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(manifests).unwrap();
    let unpack = |document: Value| document["items"].as_array().cloned().unwrap_or(vec![document]);
    documents.into_iter().flat_map(unpack).collect()
}

#[track_caller]
pub fn object(manifests: &str, kind: &str) -> Value {
    objects(manifests).into_iter().find(|object| object["kind"] == kind).expect(kind)
}

/// Null for an object that makes no pods.
pub fn template(object: &Value) -> &Value {
    match object["kind"].as_str().unwrap() {
        "Pod" => object,
        "CronJob" => &object["spec"]["jobTemplate"]["spec"]["template"],
        _ => &object["spec"]["template"],
    }
}

pub fn sidecar(object: &Value) -> Option<&Value> {
    let lists =
        ["containers", "initContainers"].map(|key| template(object)["spec"][key].as_array());
    lists.into_iter().flatten().flatten().find(|container| container["name"] == "probelens")
}

/// A container's arguments and variables, as the kubelet would give them in the pod `shop/POD`, whose
/// address is 127.0.0.2.
pub struct Invocation<'a> {
    /// Those after `run`.
    pub args: Vec<String>,
    pub env: Vec<(&'a str, &'a str)>,
}

/// `moves` replaces in the arguments what a test cannot have, such as fixed ports.
pub fn start(container: &Value, pod: &str, moves: &[(&str, &str)], env: &[(&str, &str)]) -> Agent {
    let invocation = invocation(container, pod, moves);
    let args: Vec<_> = invocation.args.iter().map(String::as_str).collect();
    Agent::with_env(&args, &[&invocation.env[..], env].concat())
}

pub fn invocation<'a>(
    container: &'a Value,
    pod: &'a str,
    moves: &[(&str, &str)],
) -> Invocation<'a> {
    let variables = container["env"].as_array().unwrap().iter().map(|variable| {
        let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str().unwrap() {
            "metadata.namespace" => "shop",
            "metadata.name" => pod,
            "status.podIP" => "127.0.0.2",
            other => panic!("unknown field {other}"),
        };
        (variable["name"].as_str().unwrap(), value)
    });
    let variables: Vec<_> = variables.collect();
    let expand = |argument: &Value| {
        let mut argument = argument.as_str().unwrap().to_owned();
        for (name, value) in &variables {
            argument = argument.replace(&format!("$({name})"), value);
        }
        moves.iter().fold(argument, |argument, (from, to)| argument.replace(from, to))
    };
    let args: Vec<_> = container["args"].as_array().unwrap().iter().map(expand).collect();
    assert_eq!(args[0], "run");
    Invocation { args: args[1..].to_vec(), env: variables }
}
