//! `--mode file`.

use serde_json::json;

use super::{container, named, refusal, with_pod_field};
use crate::support::agent::codes;
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::injected::{WORKLOADS, inject, object, sidecar, start};
use crate::support::setup::{CONTAINER, access_log, yaml};

#[test]
fn the_sidecar_waits_for_the_log_and_knows_the_readiness_path_with_no_rights() {
    let flags = ["--mode=file", "--events=false", "--log=/var/log/nginx/*.log"];
    let folder = tempfile::tempdir().unwrap();
    let moves = [("/var/log/nginx", folder.path().to_str().unwrap())];
    let agent = start(&container(&named(), &flags), "web-0", &moves, &[]);
    // Were any path of the kubelet's taken for the readiness path, these would agree.
    let log =
        access_log(&[(GOOGLE_HC, "/", 200), (KUBE_PROBE, "/", 200), (KUBE_PROBE, "/ready", 200)]);
    std::fs::write(folder.path().join("access.log"), log).unwrap();
    let target = agent.wait_for_verdict("diverge");
    assert_eq!(
        (&target["name"], codes(&target["findings"])),
        (&json!("shop/web-0"), vec!["path-mismatch"])
    );
}

#[test]
fn a_volume_that_holds_the_log_is_shared_read_only_as_the_apps_user() {
    let deployment = object(&inject(WORKLOADS, &["--mode=file"]).success(), "Deployment");
    let found = sidecar(&deployment).unwrap();
    assert_eq!(found["args"][1], "--log=/var/log/nginx/*.log");
    assert_eq!(
        found["volumeMounts"][0],
        json!({"name": "logs", "mountPath": "/var/log/nginx", "readOnly": true})
    );
    assert_eq!(found["securityContext"]["runAsUser"], 101);

    let mounts =
        "[{name: a, mountPath: /srv}, {name: b, mountPath: /srv/out/, subPathExpr: $(POD)}]";
    let setup = with_pod_field(named(), "securityContext: {runAsUser: 0}")
        .add(CONTAINER, "volumeMounts", yaml(mounts))
        .add(CONTAINER, "env", yaml("[{name: SECRET, value: s}, {name: POD, value: p}]"));
    let found =
        container(&setup, &["--mode=file", "--events=false", "--log=/srv/out/a.log,/srv/out/b/*"]);
    let want =
        json!([{"name": "b", "mountPath": "/srv/out/", "subPathExpr": "$(POD)", "readOnly": true}]);
    assert_eq!(found["volumeMounts"], want);
    assert_eq!(found["env"].as_array().unwrap()[2..], [json!({"name": "POD", "value": "p"})]);
    assert_eq!(found["securityContext"]["runAsUser"], 65532);
}

#[test]
fn no_new_volume_hides_the_apps_own_files() {
    for (glob, want) in [
        ("/app/access.log", "could hide files"),
        ("/var/log/*/access.log", "could hide files"),
        ("/access.log", "could hide files"),
        ("/var/log/../../app/a.log", "expected the full path"),
        ("logs/access.log", "expected the full path"),
        ("/var/log/app/[.log", "Pattern syntax error"),
    ] {
        let error = refusal(named(), &["--mode=file", "--log", glob]);
        assert!(error.contains(want), "{error}");
    }
}

#[test]
fn a_log_shippers_mount_and_a_config_map_are_not_where_the_app_logs() {
    let shipper = "{name: ship, image: s, securityContext: {runAsUser: 2000}, volumeMounts: [{name: node, mountPath: /var/log}]}";
    let setup = with_pod_field(named(), "volumes: [{name: node, hostPath: {path: /var/log}}, {name: settings, configMap: {name: c}}]")
        .add(CONTAINER, "volumeMounts", yaml("[{name: settings, mountPath: /app/log/log4j2.xml}]"))
        .first_container(shipper);
    let found = container(&setup, &["--mode=file", "--events=false"]);
    assert_eq!(
        found["volumeMounts"],
        json!([{"name": "probelens-logs-2", "mountPath": "/var/log/app", "readOnly": true}])
    );
    assert_eq!(found["securityContext"]["runAsUser"], 65532);
}
