//! The README's incident, mended by the walk-through's own commands.

use crate::manual;
use crate::rig::app::App;
use crate::rig::scene::Scene;
use crate::rig::wait;

const PAGE: &str = "docs/walkthrough.md";

#[test]
fn the_walkthrough_ends_the_outage_of_a_check_that_is_older_than_its_probe() {
    let scene = Scene::new("shop");
    let app = App::new("location / { return 404; }");
    scene.deploy(&app);
    scene.wait_for_health("UNHEALTHY");
    // The probe comes too late for the check, which goes on asking for `/`.
    scene.apply(&app.probed().manifests());
    let users = scene.wait_for_outage();

    let check = manual::command(PAGE, "probelens check");
    let exits = |status| {
        let what = format!("`{check}` to exit {status}");
        wait::until(&what, || manual::run(&check), |report| report.code == status);
    };
    exits(1);
    // This app logs nothing, so the old check is only a guess.
    assert_ne!(scene.wait_for_finding(1, "stale-check")["verified"], true);

    scene.kubectl(&["annotate", "ingress/web", "balancer.test/hold-health=true"]);
    let fix = manual::command(PAGE, "--print-fix");
    wait::until("a fix to apply", || manual::run(&fix), |applied| applied.code == 0);
    users.wait_until_served();
    // The Ingress still says UNHEALTHY, so it is too soon for an all-clear.
    exits(3);

    scene.kubectl(&["annotate", "ingress/web", "balancer.test/hold-health-"]);
    scene.wait_for_health("HEALTHY");
    exits(0);
}
