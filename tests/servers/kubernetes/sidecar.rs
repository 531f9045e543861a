//! The sidecar, with no more rights than its documentation lists.

use jiff::Timestamp;
use serde_json::json;

use super::{backend, expect_events, run_pods};
use crate::cluster::apiserver::ApiServer;
use crate::cluster::node::Node;
use crate::support::agent::{Agent, codes};
use crate::support::kubelet::{
    BEHIND_LOGIN, Check, ContainerLog, PASSING, PAST_ROUNDS, past, round,
};
use crate::support::metrics::{GOOGLE, REQUESTS};
use crate::support::{wait_for, wait_until};

const FAILING: Check = Some(("/healthz", 204));

fn grant(api: &ApiServer, verb: &str, resource: &str) {
    let name = resource.replace('/', "-");
    api.kubectl(&["-n", "shop", "create", "role", &name, "--verb", verb, "--resource", resource]);
    api.kubectl(&[
        "-n",
        "shop",
        "create",
        "rolebinding",
        &name,
        "--role",
        &name,
        "--serviceaccount=shop:app",
    ]);
}

#[test]
fn sidecars_follow_without_repeats_and_raise_events() {
    let mut api = ApiServer::start();
    let node = Node::start(&api, "node-1");
    api.kubectl(&["create", "namespace", "shop"]);
    api.kubectl(&["create", "serviceaccount", "app", "-n", "shop"]);
    let mut pod = backend("web", "0");
    pod["spec"]["initContainers"] =
        json!([{"name": "probelens", "image": "probelens", "restartPolicy": "Always"}]);
    run_pods(&api, &[pod, backend("files", "0")]);
    grant(&api, "get", "pods");
    grant(&api, "create", "events");
    let kubeconfig = api.service_account_kubeconfig("shop", "app");
    let start = |pod, args: &[&str]| {
        let names = [("PROBELENS_TARGET_NAMESPACE", "shop"), ("PROBELENS_TARGET_POD", pod)];
        Agent::with_env(args, &[names[0], names[1], ("KUBECONFIG", &kubeconfig)])
    };
    let write = |time, check| {
        round(time, check).iter().for_each(|line| node.log_at("shop/web-0/app", time, line))
    };

    let folder = tempfile::tempdir().unwrap();
    let log = ContainerLog::create(folder.path(), "files", BEHIND_LOGIN).with_past();
    let _on_files = start(
        "files-0",
        &["--events", "--log", log.pod_folder.join("app/0.log").to_str().unwrap()],
    );

    let mut agent = start("web-0", &["--follow-pod"]);
    let missing_right = wait_for("the refusal", || {
        let status = agent.status();
        let mut sources = status["sources"].as_array()?.iter();
        Some(sources.find(|source| source["kind"] == "follow-pod")?["error"].as_str()?.to_owned())
    });
    assert!(missing_right.contains("pods/log"), "{missing_right}");
    past().for_each(|time| write(time, FAILING));
    grant(&api, "get", "pods/log");
    let labels = [GOOGLE, ("target_workload", "web"), ("target_container", "app")];
    agent.wait_for_count(REQUESTS, &labels, PAST_ROUNDS);
    assert_eq!(codes(&agent.wait_for_verdict("diverge")["findings"]), ["status-mismatch"]);
    let mut events = vec![
        "files-0 Warning PathMismatch",
        "files-0 Warning StatusMismatch",
        "web-0 Warning StatusMismatch",
    ];
    expect_events(&api, &events);

    // Identical lines with one time, on both sides of a break.
    let now = Timestamp::now();
    write(now, PASSING);
    agent.wait_for_count(REQUESTS, &labels, PAST_ROUNDS + 1);
    let connections = node.requests().len();
    node.end_streams();
    wait_until("a new connection", || node.requests().len() > connections);
    write(now, PASSING);
    agent.wait_for_count(REQUESTS, &labels, PAST_ROUNDS + 2);

    api.stop();
    write(Timestamp::now(), PASSING);
    api.resume();
    agent.wait_for_count(REQUESTS, &labels, PAST_ROUNDS + 3);
    agent.wait_for_count("probelens_lines_read_total", &[], 3 * (PAST_ROUNDS + 3));
    events.insert(2, "web-0 Normal CheckersAgree");
    expect_events(&api, &events);

    assert!(
        node.requests().iter().all(|target| target.starts_with("/containerLogs/shop/web-0/app?"))
    );
    assert!(agent.process.terminate().success());
}
