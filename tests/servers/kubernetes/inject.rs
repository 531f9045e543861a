//! What `inject` prints, under Pod Security `restricted` and with only the rights that it adds.

use serde_json::{Value, json};

use super::{backend, expect_events, get, run_pods};
use crate::capture::actors::{EVERY_ADDRESS, LB_RANGES, nginx, probelens_with};
use crate::capture::network::{Network, PODS};
use crate::cluster::apiserver::ApiServer;
use crate::cluster::node::Node;
use crate::support::agent::{Agent, codes};
use crate::support::http::{GOOGLE_HC, get_as};
use crate::support::injected::{
    Invocation, MODES, WORKLOADS, inject, invocation, object, objects, sidecar, start, template,
};
use crate::support::kubelet::{BEHIND_LOGIN, ContainerLog, PAST_ROUNDS, past, round};
use crate::support::metrics::{GOOGLE, REQUESTS};
use crate::support::process::{Process, free_port};
use crate::support::setup::Setup;
use crate::support::wait_until;

fn create_restricted(api: &ApiServer, namespace: &str) {
    create_namespace(api, namespace, "restricted");
}

fn create_namespace(api: &ApiServer, namespace: &str, level: &str) {
    let labels = json!({
        "pod-security.kubernetes.io/enforce": level,
        "pod-security.kubernetes.io/warn": level,
    });
    let metadata = json!({"name": namespace, "labels": labels});
    api.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}).to_string());
    api.kubectl(&["create", "serviceaccount", "default", "-n", namespace]);
}

#[track_caller]
fn apply_with_no_warning(api: &ApiServer, namespace: &str, manifests: &str) {
    let applied =
        api.try_kubectl(&["apply", "--validate=strict", "-n", namespace, "-f", "-"], manifests);
    assert_eq!((applied.code, &*applied.stderr), (0, ""), "{manifests}");
}

/// Only pods are refused outright, and no controller runs to make them.
fn pods_with_sidecars(manifests: &str) -> Vec<String> {
    let pod = |workload: &Value| {
        let metadata = json!({"generateName": "pod-"});
        let spec = &template(workload)["spec"];
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string()
    };
    objects(manifests).iter().filter(|one| sidecar(one).is_some()).map(pod).collect()
}

#[test]
fn capture_is_admitted_only_where_its_warning_says() {
    let api = ApiServer::start_with_accounts();
    let output = inject(WORKLOADS, &["--mode=capture"]).success();
    let pods = pods_with_sidecars(&output);
    assert_eq!(pods.len(), 8);

    create_namespace(&api, "open", "privileged");
    apply_with_no_warning(&api, "open", &output);
    api.try_kubectl(&["create", "-n", "open", "-f", "-"], &pods.concat()).success();
    for level in ["baseline", "restricted"] {
        create_namespace(&api, level, level);
        api.kubectl(&["create", "serviceaccount", "web", "-n", level]);
        let refused = api.try_kubectl(&["create", "-n", level, "-f", "-"], &pods[0]).stderr;
        assert!(
            refused.contains("violates PodSecurity") && refused.contains("NET_RAW"),
            "{refused}"
        );
    }
}

#[test]
fn several_files_and_an_opened_policy_are_accepted() {
    let api = ApiServer::start_with_accounts();
    create_restricted(&api, "shop");
    let rules = json!([{"ports": [{"port": 8080}]}, {"ports": [{"port": "http"}]}]);
    let policy = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "web"},
        "spec": {"podSelector": {}, "ingress": rules},
    });
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.json"), policy.to_string()).unwrap();
    std::fs::write(folder.path().join("b.yaml"), WORKLOADS).unwrap();
    let flags = ["--mode=proxy", "--only=deploy/web", "-f", folder.path().to_str().unwrap()];
    apply_with_no_warning(&api, "shop", &inject("", &flags).success());

    let ingress = get(&api, "-n shop networkpolicy/web")["spec"]["ingress"].take();
    assert_eq!(ingress[0]["ports"][1]["port"], 19401);
    assert_eq!(ingress[1]["ports"][1]["port"], "direct-8080");
    assert!(sidecar(&get(&api, "-n shop deploy/web")).is_some());
    assert!(sidecar(&get(&api, "-n shop statefulset/web")).is_none());
}

#[test]
fn the_printed_capture_sidecar_sees_checks_with_only_its_own_capabilities() {
    let output = inject(WORKLOADS, &["--mode=capture", "--events=false"]).success();
    let deployment = object(&output, "Deployment");
    let container = sidecar(&deployment).unwrap();
    let added = container["securityContext"]["capabilities"]["add"].as_array().unwrap().iter();
    let capabilities: String =
        added.map(|name| format!(",+{}", name.as_str().unwrap().to_lowercase())).collect();
    assert_eq!(container["securityContext"]["runAsUser"], 0);

    let network = Network::new();
    let _app = nginx(&network.pods[0], EVERY_ADDRESS);
    network.pods[0].run(|| {
        let Invocation { args, env } = invocation(container, "web-0", &[]);
        let mut command = probelens_with(&capabilities);
        command.arg("run").args(args).args(LB_RANGES).envs(env);
        let port = container["ports"][0]["containerPort"].as_u64().unwrap().try_into().unwrap();
        let agent = Agent { process: Process::serve(&mut command, port), port };
        agent.metrics();
        wait_until("both findings", || {
            network.check(&format!("http://{}:8080/", PODS[0]), &[]).success();
            network.kubelet_probe(&format!("http://{}:8080/ready", PODS[0])).success();
            let target = agent.status()["targets"][0].take();
            target["name"] == "shop/web-0"
                && codes(&target["findings"]) == ["path-mismatch", "status-mismatch"]
        });
    });
}

#[test]
fn every_kind_is_accepted_in_every_mode() {
    let api = ApiServer::start_with_accounts();
    let more = ["--plain-container", "--events=false"];
    for (index, flag) in MODES[..3].iter().copied().chain(more).enumerate() {
        let (namespace, output) = (format!("shop-{index}"), inject(WORKLOADS, &[flag]).success());
        create_restricted(&api, &namespace);
        apply_with_no_warning(&api, &namespace, &output);
        let pods = pods_with_sidecars(&output);
        assert!(pods.len() >= 6);
        let create = |pods: &str| api.try_kubectl(&["create", "-n", &namespace, "-f", "-"], pods);
        create(&pods.concat()).success();
        let sidecar = match flag {
            "--mode=proxy" | "--plain-container" => "Pod.spec.containers.1.securityContext",
            _ => "Pod.spec.initContainers.1.securityContext",
        };
        let loosened = Setup::parse(&pods[0]).set(sidecar, "runAsNonRoot", false);
        assert!(create(loosened.text()).stderr.contains("violates PodSecurity"));
    }

    // A running Deployment, as kubectl prints it, goes through every mode.
    create_restricted(&api, "live");
    apply_with_no_warning(&api, "live", WORKLOADS);
    for (mode, format) in [(MODES[0], "-oyaml"), (MODES[2], "-ojson"), (MODES[1], "-oyaml")] {
        let finished =
            inject(api.kubectl(&["get", "-n", "live", "deploy,service", format]), &[mode]);
        assert!(!finished.stderr.contains("written anew"), "{finished:?}");
        apply_with_no_warning(&api, "live", &finished.success());
        let pod = get(&api, "-n live deploy/web")["spec"]["template"]["spec"].take();
        let count = |list: &str| pod[list].as_array().unwrap().len();
        assert_eq!(count("containers") + count("initContainers"), 3);
        let name = if mode == MODES[2] { "direct-8080" } else { "http" };
        assert_eq!(pod["containers"][0]["ports"][0]["name"], name);
    }
}

/// Injects and applies a Deployment with an account of its own, and runs its pod's sidecar. The app's
/// account must gain nothing.
fn deploy(api: &ApiServer, name: &str, mode: &str, moves: &[(&str, &str)]) -> Agent {
    let with_account_and_service = Setup::of(objects(WORKLOADS)[..3].to_vec());
    let manifests =
        with_account_and_service.substitute("web", name).substitute("/ready", "/healthz");
    let account = format!("--as=system:serviceaccount:shop:{name}");
    let rights_of_app = || api.kubectl(&["auth", "can-i", "--list", "-n", "shop", &account]);
    let before = rights_of_app();
    apply_with_no_warning(api, "shop", &inject(manifests, &[mode]).success());
    assert_eq!(rights_of_app(), before);
    let deployment = get(api, &format!("-n shop deploy/{name}"));
    let mut pod = backend(name, "0");
    pod["spec"] = template(&deployment)["spec"].clone();
    pod["spec"]["nodeName"] = json!("node-1");
    pod["spec"]["readinessGates"] = backend(name, "0")["spec"]["readinessGates"].take();
    run_pods(api, &[pod]);
    // No controller runs to fill the Secret in, so the token is asked for.
    let kubeconfig =
        api.service_account_kubeconfig("shop", &format!("probelens-deployment-{name}"));
    start(
        sidecar(&deployment).unwrap(),
        &format!("{name}-0"),
        moves,
        &[("KUBECONFIG", &kubeconfig)],
    )
}

#[test]
fn each_sidecar_works_with_the_rights_that_it_was_given() {
    let api = ApiServer::start_with_accounts();
    let node = Node::start(&api, "node-1");
    create_restricted(&api, "shop");
    let folder = tempfile::tempdir().unwrap();
    let log = ContainerLog::create(folder.path(), "files", BEHIND_LOGIN).with_past();
    for time in past() {
        round(time, BEHIND_LOGIN)
            .iter()
            .for_each(|line| node.log_at("shop/follow-0/app", time, line));
    }
    let log_folder = log.pod_folder.join("app");
    let files =
        deploy(&api, "files", MODES[1], &[("/var/log/nginx", log_folder.to_str().unwrap())]);
    let follow = deploy(&api, "follow", MODES[0], &[]);
    // The other sidecar's page stands in for the app.
    let port = free_port();
    let route = format!("127.0.0.1:{port}=127.0.0.1:{}", files.port);
    let proxy = deploy(&api, "proxy", MODES[2], &[("19401=127.0.0.2:8080", &route)]);
    get_as(GOOGLE_HC, port, "/status");

    for (agent, workload) in [(&files, "files"), (&follow, "follow")] {
        agent.wait_for_count(REQUESTS, &[GOOGLE, ("target_workload", workload)], PAST_ROUNDS);
    }
    expect_events(
        &api,
        &[
            "files-0 Warning PathMismatch",
            "files-0 Warning StatusMismatch",
            "follow-0 Warning PathMismatch",
            "follow-0 Warning StatusMismatch",
            "proxy-0 Warning PathMismatch",
        ],
    );
    for agent in [files, follow, proxy] {
        wait_until("every source to work", || {
            agent.status()["sources"].as_array().unwrap().iter().all(|one| one["error"].is_null())
        });
    }
}
