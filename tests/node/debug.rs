//! The manual's `kubectl debug` command, in a pod that was not prepared for it.

use serde_json::Value;

use crate::manual;
use crate::rig::api::{self, members};
use crate::rig::app::App;
use crate::rig::scene::{Scene, WEB};
use crate::rig::{IMAGE, wait};
use crate::support::command::finish;

#[test]
fn a_debug_container_captures_the_checks_of_a_running_pod() {
    let scene = Scene::new("debug");
    scene.deploy(&App::behind_login(""));
    let pod = scene.ready_pod(WEB);
    scene.wait_for_health("UNHEALTHY");

    let command = manual::command("docs/capture.md", "kubectl debug")
        .replace("NAMESPACE", scene.namespace)
        .replace("POD", &pod.name)
        .replace("IMAGE", IMAGE);
    // The command asks for a terminal, which `script` gives it.
    let mut terminal = api::as_admin("script");
    terminal.env("SHELL", "/bin/bash").args(["--quiet", "--return", "/dev/null", "--command"]);
    let shown = finish(terminal.arg(format!("{command} --format=json")), "").success();

    // kubectl exits 0 whatever the verdict, so the status is read from the pod.
    let look =
        || pod.object()["status"]["ephemeralContainerStatuses"][0]["state"]["terminated"].take();
    assert_eq!(wait::until("the capture to end", look, Value::is_object)["exitCode"], 1, "{shown}");

    let json = &shown[shown.find('{').expect(&shown)..];
    let report: Value =
        serde_json::Deserializer::from_str(json).into_iter().next().unwrap().unwrap();
    let target = &report["targets"][0];
    assert_eq!(target["verdict"], "diverge", "{shown}");
    for (prober, path, status) in [("google-hc", "/", 302), ("kube-probe", "/ready", 200)] {
        let is_it =
            |it: &Value| it["prober"] == prober && it["path"] == path && it["status"] == status;
        assert!(members(&target["checks"]).iter().any(is_it), "{shown}");
    }
}
