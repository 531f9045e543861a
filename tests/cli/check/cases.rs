//! The three founding cases.

use serde_json::Value;

use crate::support::check::{check, report, with_fix};
use crate::support::fixture;
use crate::support::setup::findings;

fn manifests(case: &str) -> String {
    std::fs::read_to_string(fixture(&format!("cases/{case}/manifests.yaml"))).unwrap()
}

/// The protocol, the path and the origin of a backend's predicted check.
fn predicted(backend: &Value) -> [&str; 3] {
    ["protocol", "path", "origin"].map(|key| backend["lb_check"][key].as_str().unwrap())
}

#[test]
fn auth_wall_looks_right_until_the_log_shows_a_stale_check() {
    let manifests = manifests("auth-wall");
    assert_eq!(check(&manifests, &[]).code, 0);
    let [broken, fixed] =
        ["broken", "fixed"].map(|log| fixture(&format!("cases/auth-wall/{log}.log")));
    let (code, found) = report(&manifests, &["--logs", &broken]);
    assert_eq!(code, 1);
    assert_eq!(findings(&found), ["critical stale-check"]);
    insta::assert_snapshot!(check(&manifests, &["--logs", &broken]).stdout);

    let (code, after) = report(with_fix(&manifests, &["--logs", &broken]), &["--logs", &fixed]);
    assert_eq!((code, predicted(&after["backends"][0])), (0, ["HTTP", "/ping", "backend-config"]));
}

#[test]
fn tls_port_gets_a_named_port_a_protocol_and_its_own_pods() {
    let manifests = manifests("tls-port");
    insta::assert_snapshot!(check(&manifests, &[]).stdout);
    let (code, after) = report(with_fix(&manifests, &[]), &[]);
    // The existing check would keep `/`, so adopting the probe is not enough.
    let want = ["HTTPS", "/health", "backend-config"];
    assert_eq!(
        (code, predicted(&after["backends"][0]), predicted(&after["backends"][1])),
        (0, want, want)
    );
}

#[test]
fn no_probe_names_the_unhealthy_backend_and_asks_for_a_path() {
    let (manifests, logs) =
        (manifests("no-probe"), format!("store={}", fixture("cases/no-probe/store.log")));
    let (code, found) = report(&manifests, &["--logs", &logs]);
    assert_eq!(code, 1);
    assert_eq!(findings(&found), ["critical lb-failing", "info no-readiness-probe"]);
    let decoded =
        found["ingresses"][0]["backends"].as_array().unwrap().iter().map(|one| &one["service"]);
    assert_eq!(
        Vec::from_iter(decoded),
        ["default/store", "default/site", "kube-system/default-http-backend"]
    );
    insta::assert_snapshot!(check(&manifests, &["--logs", &logs]).stdout);
}
