//! The harness does what the other tests rely on, as kubectl sees it.

use std::process::Command;

use super::apiserver::ApiServer;
use super::node::Node;
use crate::support::command::finish;
use crate::support::process::Process;
use crate::support::wait_until;

#[test]
fn logs_are_followed_rights_are_enforced_and_data_survives_a_restart() {
    let mut api = ApiServer::start();
    let node = Node::start(&api, "node-1");
    api.apply(
        "---\n{apiVersion: v1, kind: Pod, metadata: {name: web},
          spec: {nodeName: node-1, containers: [{name: app, image: app}]}}",
    );
    node.log("default/web/app", "one");
    let logs_as = |kubeconfig: &str| {
        let mut command = Command::new("kubectl");
        command.env("KUBECACHEDIR", api.folder()).args(["--kubeconfig", kubeconfig, "logs", "web"]);
        command
    };
    let mut follower = Process::start(logs_as(&api.admin_kubeconfig()).arg("--follow"));
    wait_until("the first line", || follower.output() == "one\n");
    node.log("default/web/app", "two");
    wait_until("the second line", || follower.output() == "one\ntwo\n");
    node.end_streams();
    assert!(follower.wait().success());

    api.kubectl(&["create", "serviceaccount", "app"]);
    for kubeconfig in [api.limited_kubeconfig(), api.service_account_kubeconfig("default", "app")] {
        let refused = finish(&mut logs_as(&kubeconfig), "");
        assert!(refused.stderr.contains("Forbidden"), "{refused:?}");
    }

    api.restart();
    assert_eq!(api.kubectl(&["logs", "web", "--tail=1"]), "two\n");
}
