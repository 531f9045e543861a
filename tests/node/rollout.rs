//! A load balancer learns late that a pod is stopping, and users pay for it.

use crate::manual;
use crate::rig::app::App;
use crate::rig::scene::{Scene, finding};
use crate::rig::wait;

#[test]
fn a_rollout_loses_requests_until_the_printed_fix_is_applied() {
    let scene = Scene::new("rollout");
    scene.deploy(&App::new("").probed().gated());
    scene.wait_for_rollout();
    let users = scene.users();
    users.wait_until_served();

    // A busy kubelet can be so slow to stop a pod that the load balancer is in time after all.
    let roll_out = || users.failures_during(|| scene.roll_out_again());
    wait::until("a rollout to lose requests", roll_out, |failures| !failures.is_empty());

    let risk = scene.wait_for_finding(0, "no-drain-delay");
    let mut fix = risk["fix"].as_str().unwrap().lines();
    manual::run(fix.find(|line| line.starts_with("kubectl ")).expect("no command")).success();
    // This rollout still stops a pod that lacks the fix.
    scene.wait_for_rollout();
    users.wait_until_served();

    assert_eq!(roll_out(), []);
    scene.check_until(0, |backend| finding(backend, "no-drain-delay").is_none());
}
