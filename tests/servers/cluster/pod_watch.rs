//! What an agent costs the API server, by the server's own audit log.

use serde_json::json;

use super::apiserver::{ApiServer, LIMITED_USER};
use crate::support::agent::Agent;
use crate::support::wait_until;

#[test]
fn an_agent_lists_its_pods_once_however_they_change() {
    let api = ApiServer::start();
    api.kubectl(&["create", "clusterrole", "agent", "--verb=list,watch", "--resource=pods"]);
    let user = format!("--user={LIMITED_USER}");
    api.kubectl(&["create", "clusterrolebinding", "agent", "--clusterrole=agent", &user]);
    let logs = tempfile::tempdir().unwrap();
    let agent = Agent::with_env(
        &["--pod-logs", logs.path().to_str().unwrap(), "--node-name=node-1", "--events=false"],
        &[("KUBECONFIG", &api.limited_kubeconfig())],
    );
    let is_judged = |name: &str| agent.status()["targets"].to_string().contains(name);

    for name in ["web-0", "web-1"] {
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "annotations": {"probelens.io/expect-lb": "true"}},
            "spec": {"nodeName": "node-1", "containers": [{"name": "app", "image": "app"}]},
        });
        api.apply(&pod.to_string());
        let uid = api.kubectl(&["get", "pod", name, "-o=jsonpath={.metadata.uid}"]);
        std::fs::create_dir(logs.path().join(format!("default_{name}_{uid}"))).unwrap();
        wait_until("the pod to be judged", || is_judged(name));
        api.kubectl(&["delete", "pod", name, "--force"]);
        wait_until("the pod to go", || !is_judged(name));
    }
    assert_eq!((api.audited("list", "pods"), api.audited("watch", "pods")), (1, 1));
}
