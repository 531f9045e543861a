//! Logs as they are really written and saved.

mod pods;
mod probers;
mod protocol;
mod saved;
mod shapes;
mod subtle;
pub mod traffic;
mod without_agent;

use serde_json::Value;

use crate::support::agent::codes;
use crate::support::command::probelens_with_input;

fn parse(flags: &[&str], log: impl AsRef<[u8]>) -> Vec<Value> {
    let rows = probelens_with_input(&[&["parse"], flags].concat(), log).success();
    rows.lines().map(|row| serde_json::from_str(row).unwrap()).collect()
}

fn targets(flags: &[&str], log: impl AsRef<[u8]>) -> Vec<Value> {
    let report = probelens_with_input(&[&["analyze", "--format=json"], flags].concat(), log);
    assert_ne!(report.code, 2, "{}", report.stderr);
    serde_json::from_value(report.json()["targets"].take()).unwrap()
}

#[track_caller]
fn target(flags: &[&str], log: impl AsRef<[u8]>) -> Value {
    let [target] = targets(flags, log).try_into().expect("one target");
    target
}

/// A verdict with its reason or its findings, such as `diverge path-mismatch`.
fn verdict(target: &Value) -> String {
    let words = [&target["verdict"], &target["reason"]].into_iter().filter_map(Value::as_str);
    words.chain(codes(&target["findings"])).collect::<Vec<_>>().join(" ")
}

/// Some values of an object between spaces, with `-` for null.
fn values(object: &Value, keys: &[&str]) -> String {
    let text = |key: &&str| match &object[key] {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    keys.iter().map(text).collect::<Vec<_>>().join(" ")
}

fn checks(target: &Value, keys: &[&str]) -> Vec<String> {
    target["checks"].as_array().unwrap().iter().map(|check| values(check, keys)).collect()
}
