//! `run` on a node's log folder, with no API server.

mod api_server;

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::json;

use crate::support::agent::{Agent, codes};
use crate::support::command::probelens;
use crate::support::kubelet::{BEHIND_LOGIN, ContainerLog, PASSING, PAST_ROUNDS};
use crate::support::metrics::{GOOGLE, REQUESTS};
use crate::support::{fixture, wait_for, wait_until};

fn names(agent: &Agent) -> Vec<String> {
    let status = agent.status();
    let targets = status["targets"].as_array().unwrap();
    targets.iter().map(|target| target["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_checked_pod_is_a_target_until_its_folder_goes() {
    let root = tempfile::tempdir().unwrap();
    let log = |pod, check| ContainerLog::create(root.path(), pod, check).with_past();
    let mut web = log("shop_web-7d9f8b6c5d-x2k4z_1", BEHIND_LOGIN);
    let _unchecked = log("shop_worker-0_2", None);
    let agent = Agent::start(&["--pod-logs", root.path().to_str().unwrap()]);

    let target = agent.wait_for_verdict("diverge");
    assert_eq!(codes(&target["findings"]), ["path-mismatch", "status-mismatch"]);
    assert_eq!(names(&agent), ["shop/web-7d9f8b6c5d-x2k4z"]);
    web.rotate();
    web.restart();
    let labels = [GOOGLE, ("target_workload", "web"), ("target_container", "app")];
    agent.wait_for_count(REQUESTS, &labels, PAST_ROUNDS + 4);

    fs::remove_dir_all(&web.pod_folder).unwrap();
    wait_until("the pod to go", || agent.metrics().matching(REQUESTS, &[]).is_empty());
    if cfg!(target_os = "linux") {
        let open_files = fs::read_dir(format!("/proc/{}/fd", agent.process.id())).unwrap();
        let mut paths = open_files.filter_map(|entry| entry.ok()?.path().read_link().ok());
        assert_eq!(paths.find(|path| path.starts_with(&web.pod_folder)), None);
    }
}

#[test]
fn a_new_pod_that_fails_its_check_is_only_starting() {
    let root = tempfile::tempdir().unwrap();
    let agent = Agent::start(&["--pod-logs", root.path().to_str().unwrap()]);
    ContainerLog::create(root.path(), "shop_db-0_1", Some(("/healthz", 503))).write_round();
    agent.wait_for_count(REQUESTS, &[GOOGLE], 1);
    let target = agent.wait_for_verdict("unknown");
    assert_eq!((&target["reason"], &target["findings"]), (&json!("starting"), &json!([])));
}

#[test]
fn namespaces_are_filtered() {
    let root = tempfile::tempdir().unwrap();
    for pod in ["a_web_1", "b_web_2", "c_web_3"] {
        ContainerLog::create(root.path(), pod, PASSING).with_past();
    }
    let folder = ["--pod-logs", root.path().to_str().unwrap()];
    let with = |variable, value| names(&Agent::with_env(&folder, &[(variable, value)]));
    assert_eq!(with("PROBELENS_NAMESPACE", "a, c"), ["a/web", "c/web"]);
    assert_eq!(with("PROBELENS_EXCLUDE_NAMESPACE", "a"), ["b/web", "c/web"]);
}

#[test]
fn the_wrong_folder_is_reported() {
    let agent = Agent::start(&["--pod-logs", &fixture("cases")]);
    let error = agent.status()["sources"][0]["error"].take();
    assert!(error.as_str().unwrap().ends_with("holds no folder named NAMESPACE_POD_UID"));
}

#[test]
fn bad_flags_stop_the_start() {
    for (args, want) in [
        ("--pod-logs=/nonexistent", "cannot read /nonexistent"),
        ("--pod-logs=. --events", "--events needs --node-name"),
        ("--pod-logs=. --namespace=shop-*", "patterns do not work"),
        ("--log=a --node-name=node-1", "--pod-logs"),
        ("--follow-pod", "--target-pod"),
    ] {
        let args: Vec<_> =
            ["run", "--listen=127.0.0.1:0"].into_iter().chain(args.split(' ')).collect();
        let finished = probelens(&args);
        assert!(finished.code == 2 && finished.stderr.contains(want), "{args:?}: {finished:?}");
    }
}

#[test]
fn a_sidecar_with_no_credentials_stays_up_and_says_why_it_is_blind() {
    let mut agent = Agent::start(&["--follow-pod", "--target-pod=web-0"]);
    let error =
        wait_for("trouble", || Some(agent.status()["sources"][0]["error"].as_str()?.to_owned()));
    assert!(error.contains("/nonexistent"), "{error}");
    assert_eq!(agent.wait_for_verdict("unknown")["reason"], "source-stalled");
    assert!(agent.process.terminate().success());
}

#[test]
fn no_api_server_is_contacted_unasked() {
    let (root, server) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    server.set_nonblocking(true).unwrap();
    let kubeconfig = root.path().join("kubeconfig");
    let config = json!({
        "current-context": "a",
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", server.local_addr().unwrap())}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
    });
    fs::write(&kubeconfig, config.to_string()).unwrap();
    let env = [("KUBECONFIG", kubeconfig.to_str().unwrap()), ("PROBELENS_TARGET_POD", "own")];
    let mut log = ContainerLog::create(root.path(), "shop_web_1", BEHIND_LOGIN).with_past();
    let file = log.pod_folder.join("app/0.log");
    let as_sidecar = ["--log", file.to_str().unwrap()];

    for (rounds, args) in [(1, as_sidecar), (2, ["--pod-logs", root.path().to_str().unwrap()])] {
        let agent = Agent::with_env(&args, &env);
        log.write_round();
        agent.wait_for_count(REQUESTS, &[GOOGLE], PAST_ROUNDS + rounds);
        assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
    let _told = Agent::with_env(&[&as_sidecar[..], &["--events"]].concat(), &env);
    wait_until("a connection", || server.accept().is_ok());
}
