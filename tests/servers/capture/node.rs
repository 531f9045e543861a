//! Capture on a node, with a real API server to name the pods.

use std::process::Command;

use serde_json::json;

use super::actors::{
    EVERY_ADDRESS, NET_RAW, capturing_agent, nginx, wait_until_muted, wait_until_seen,
};
use super::network::{NODE, NODE_PORT, Network, PODS, PODS_V6};
use crate::cluster::apiserver::ApiServer;
use crate::support::metrics::{GOOGLE, KUBELET, REQUESTS};
use crate::support::process::Process;
use crate::support::wait_until;

const NAMES: [&str; 2] = ["nginx", "caddy"];

#[test]
fn each_check_counts_once_for_its_pod_across_the_bridge_and_nat() {
    let network = Network::new();
    let _nginx = nginx(&network.pods[0], EVERY_ADDRESS);
    let home = tempfile::tempdir().unwrap();
    let _caddy = network.pods[1].run(|| {
        let mut caddy = Command::new("caddy");
        Process::serve(
            caddy.env("HOME", home.path()).args(["respond", "--listen", ":8080", "ok"]),
            8080,
        )
    });
    network.node.run(|| {
        let api = ApiServer::start();
        for (index, name) in NAMES.into_iter().enumerate() {
            let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
                "spec": {"nodeName": "node-1", "containers": [{"name": "app", "image": "app"}],
                    "readinessGates": [{"conditionType": "cloud.google.com/load-balancer-neg-ready"}]}});
            api.apply(&pod.to_string());
            let addresses = json!([{"ip": PODS[index]}, {"ip": PODS_V6[index]}]);
            let status = json!({"phase": "Running", "podIP": PODS[index], "podIPs": addresses});
            api.set_status("default", &format!("pod/{name}"), status);
        }
        let kubeconfig = api.admin_kubeconfig();
        let agent = capturing_agent(NET_RAW, &["--node-name", "node-1"], &[("KUBECONFIG", &kubeconfig)]);
        wait_until("both pods", || agent.status()["targets"].as_array().unwrap().len() == 2);

        let mut users = network.users(&format!("http://{NODE}:{NODE_PORT}/shop"));
        wait_until_seen(&agent);
        // Until a check comes, loopback is captured too, with the scrapes and the API server on it.
        wait_until_muted(&agent, &network.pods[0], 50);
        for _ in 0..10 {
            network.check(&format!("http://{NODE}:{NODE_PORT}/ready?{{1,2}}"), &[]).success();
            for index in 0..2 {
                network.check(&format!("http://{}:8080/ready", PODS[index]), &[]).success();
                network.check(&format!("http://[{}]:8080/ready", PODS_V6[index]), &[]).success();
                network.kubelet_probe(&format!("http://{}:8080/ready", PODS[index])).success();
            }
        }
        for (name, checks) in [("caddy", 20), ("nginx", 40)] {
            agent.wait_for_count(REQUESTS, &[("target_pod", name), KUBELET], 10);
            agent.wait_for_count(REQUESTS, &[("target_pod", name), GOOGLE, ("code", "200")], checks);
        }
        assert_eq!(agent.metrics().sum(REQUESTS, &[]), 80.0);
        users.assert_running();
    });
}
