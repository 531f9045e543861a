//! A full node, read by the agent with the shipped arguments and ServiceAccount.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::{backend, expect_events, get, run_pods};
use crate::cluster::apiserver::ApiServer;
use crate::support::agent::Agent;
use crate::support::kubelet::{BEHIND_LOGIN, Check, ContainerLog, PASSING, PAST_ROUNDS};
use crate::support::metrics::{GOOGLE, REQUESTS};
use crate::support::{http, repository_file, wait_until};

fn start_as_shipped(api: &ApiServer, logs: &Path) -> Agent {
    let daemon_set = get(api, "-n probelens daemonset/probelens");
    let pod = &daemon_set["spec"]["template"]["spec"];
    let kubeconfig =
        api.service_account_kubeconfig("probelens", pod["serviceAccountName"].as_str().unwrap());
    let on_node = |argument: &Value| {
        let argument = argument.as_str().unwrap().replace("$(NODE_NAME)", "node-1");
        argument.replace("/var/log/pods", logs.to_str().unwrap())
    };
    let args: Vec<_> =
        pod["containers"][0]["args"].as_array().unwrap()[1..].iter().map(on_node).collect();
    Agent::with_env(
        &args.iter().map(String::as_str).collect::<Vec<_>>(),
        &[("KUBECONFIG", &kubeconfig)],
    )
}

fn log_of(root: &Path, pod: &Value, check: Check) -> ContainerLog {
    let [name, uid] = ["name", "uid"].map(|key| pod["metadata"][key].as_str().unwrap());
    ContainerLog::create(root, &format!("shop_{name}_{uid}"), check)
}

/// 110 pods, and one that is on another node.
fn pods() -> Vec<Value> {
    let some = |workload, count| (0..count).map(move |n| backend(workload, &format!("{n}")));
    let workers = some("worker", 6).map(|mut pod| {
        pod["spec"]["readinessGates"].take();
        pod
    });
    let [mut accepted, mut elsewhere] = [backend("accepted", "0"), backend("elsewhere", "0")];
    accepted["metadata"]["annotations"] = json!({"probelens.io/ignore": "path-mismatch"});
    elsewhere["spec"]["nodeName"] = json!("node-2");
    let checked = some("web", 100).chain(some("login", 2)).chain(some("mute", 1));
    checked.chain(workers).chain([accepted, elsewhere]).collect()
}

/// The pods that are checked, and how many checks each has had.
#[derive(Default)]
struct Checked(BTreeMap<String, (ContainerLog, u64)>);

impl Checked {
    fn all(&mut self, rounds: u64, action: impl Fn(&mut ContainerLog)) {
        for (log, count) in self.0.values_mut() {
            action(log);
            *count += rounds;
        }
    }

    /// Waits for the exact count of each pod, and for no other pod's.
    #[track_caller]
    fn expect(&self, agent: &Agent) {
        let want: BTreeMap<_, _> =
            self.0.iter().map(|(pod, (_, n))| (pod.clone(), *n as f64)).collect();
        wait_until("every pod's count", || {
            let metrics = agent.metrics();
            let samples = metrics.matching(REQUESTS, &[GOOGLE]).into_iter();
            samples.map(|s| (s.labels["target_pod"].clone(), s.value)).collect::<BTreeMap<_, _>>()
                == want
        });
    }

    fn delete(&mut self, api: &ApiServer, pods: &[&str]) {
        api.kubectl(&[&["delete", "pod", "-n", "shop", "--force", "--wait=false"], pods].concat());
        self.0.retain(|pod, _| !pods.contains(&pod.as_str()));
    }
}

#[test]
fn a_full_node_is_counted_exactly_through_rotation_restarts_deletions_and_an_outage() {
    let (mut api, root) = (ApiServer::start(), tempfile::tempdir().unwrap());
    api.kubectl(&["apply", "-k", repository_file("deploy/kustomize/base").to_str().unwrap()]);
    api.kubectl(&["create", "namespace", "shop"]);
    let mut checked = Checked::default();
    for pod in run_pods(&api, &pods()) {
        let name = pod["metadata"]["name"].as_str().unwrap();
        let log = |check| log_of(root.path(), &pod, check);
        let check = match name.split_once('-').unwrap().0 {
            "web" => PASSING,
            "login" => BEHIND_LOGIN,
            "accepted" => Some(("/", 200)),
            "mute" => {
                log(None);
                continue;
            }
            other => {
                log(BEHIND_LOGIN.filter(|_| other == "elsewhere")).with_past();
                continue;
            }
        };
        checked.0.insert(name.to_owned(), (log(check).with_past(), PAST_ROUNDS));
    }

    let mut agent = start_as_shipped(&api, root.path());
    checked.expect(&agent);
    let mut verdicts = BTreeMap::new();
    for sample in agent.metrics().matching("probelens_target_verdict", &[]) {
        let key = ["target_workload", "verdict", "reason"].map(|label| &*sample.labels[label]);
        *verdicts.entry(key.join(" ").trim().to_owned()).or_insert(0) += 1;
    }
    let want = json!({
        "accepted agree": 1, "login diverge status-mismatch": 2,
        "mute unknown no-checks": 1, "web agree": 100,
    });
    assert_eq!(json!(verdicts), want);
    assert!(http::get(agent.port, "/").body.contains("104 pods on node node-1"));
    let status = agent.status().to_string();
    assert!(!status.contains("through the proxy"), "a silent log got the proxy's advice");
    let mut events = vec![
        "login-0 Warning PathMismatch",
        "login-0 Warning StatusMismatch",
        "login-1 Warning PathMismatch",
        "login-1 Warning StatusMismatch",
    ];
    expect_events(&api, &events);
    let described = api.kubectl(&["describe", "pod", "-n", "shop", "login-0"]);
    assert!(described.contains("accepts only 200, and / redirects (302). Fix: "), "{described}");

    checked.all(2, ContainerLog::rotate);
    checked.expect(&agent);
    checked.all(2, ContainerLog::restart);
    checked.expect(&agent);
    // Their folders stay, as they do until the kubelet collects them.
    checked.delete(&api, &["web-0", "web-1", "login-1"]);
    checked.expect(&agent);

    let api_is_up = |agent: &Agent| {
        agent.metrics().sum("probelens_source_up", &[("source", "api-server")]) == 1.0
    };
    assert!(api_is_up(&agent));
    api.stop();
    wait_until("the outage to show", || !api_is_up(&agent));
    checked.all(2, ContainerLog::rotate);
    checked.expect(&agent);
    api.resume();
    checked.delete(&api, &["web-2"]);
    wait_until("the outage to end", || api_is_up(&agent));

    // A new pod under an old name, which has Events of its own.
    let reborn = run_pods(&api, &[backend("login", "1")]);
    checked.0.insert("login-1".to_owned(), (log_of(root.path(), &reborn[0], BEHIND_LOGIN), 0));
    checked.all(1, ContainerLog::write_round);
    checked.expect(&agent);
    events.extend_from_within(2..);
    events.sort_unstable();
    expect_events(&api, &events);
    assert!(agent.process.terminate().success());
}
