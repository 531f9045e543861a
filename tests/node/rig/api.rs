//! The ways to the API server. Reads go over plain HTTP, since starting kubectl for each look of
//! each wait would take a core from the guest.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::file;
use crate::support::command::{Finished, finish};
use crate::support::{http, repository_file};

/// Where `kubectl proxy` listens. The load balancer's driver uses it too.
pub(super) const PROXY: &str = "http://127.0.0.1:8001";

/// A program that acts as the cluster's admin, with the binary under test first on its `PATH` and
/// none of the developer's own settings.
pub fn as_admin(program: &str) -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_probelens")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(program);
    command.current_dir(repository_file("")).env_clear();
    command.env("PATH", path).env("HOME", file("")).env("KUBECONFIG", file("kubeconfig"));
    command
}

pub fn kubectl(args: &[&str], input: &str) -> Finished {
    finish(as_admin("kubectl").args(args), input)
}

/// The body of a successful answer from any address in the rig.
pub fn fetch(url: &str) -> Option<String> {
    let mut response = http::client().get(url).call().ok()?;
    response.status().is_success().then(|| response.body_mut().read_to_string().ok())?
}

pub fn text(path: &str) -> Option<String> {
    fetch(&format!("{PROXY}{path}"))
}

/// `Null` if there is no such object.
pub fn object(path: &str) -> Value {
    text(path).map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
}

/// The members of an array, which Kubernetes leaves out when it is empty.
pub fn members(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

pub fn has_condition(object: &Value, name: &str) -> bool {
    let conditions = members(&object["status"]["conditions"]);
    conditions.iter().any(|condition| condition["type"] == name && condition["status"] == "True")
}
