//! The sidecar that only observes, and the rights of each mode.

use serde_json::{Value, json};

use super::{container, named, with_pod_field};
use crate::support::http;
use crate::support::injected::{
    IMAGE, MODES, WORKLOADS, inject, object, objects, sidecar, start, template,
};
use crate::support::setup::{CONTAINER, CONTAINER_PORT, Setup, yaml};

const ACCOUNT_OF_SECRET: &str = "kubernetes.io/service-account.name";

#[test]
fn every_kind_gets_a_native_sidecar_with_no_probes() {
    let rollout = named().set("Deployment", "apiVersion", "argoproj.io/v1alpha1").set(
        "Deployment",
        "kind",
        "Rollout",
    );
    for mode in [MODES[0], MODES[1], MODES[3]] {
        let output = inject(format!("{WORKLOADS}---\n{rollout}"), &[mode]).success();
        let mut kinds = Vec::new();
        for workload in objects(&output).iter().filter(|object| !template(object).is_null()) {
            let (pod, container) = (template(workload), sidecar(workload).unwrap());
            assert_eq!(pod["spec"]["initContainers"].as_array().unwrap().last(), Some(container));
            assert_eq!([&container["restartPolicy"], &container["image"]], ["Always", IMAGE]);
            assert!(container.as_object().unwrap().keys().all(|key| !key.ends_with("Probe")));
            assert_eq!(pod["metadata"]["labels"]["probelens.io/sidecar"], "true");
            kinds.push(workload["kind"].as_str().unwrap().to_owned());
        }
        let want = "Deployment StatefulSet DaemonSet ReplicaSet ReplicationController Pod Job CronJob Rollout";
        assert_eq!(kinds.join(" "), want);
    }
}

#[test]
fn the_log_api_sidecar_stays_up_with_no_api_server() {
    let mut agent = start(&container(&named(), &[]), "web-0", &[], &[]);
    let target = agent.wait_for_verdict("unknown");
    assert_eq!([&target["name"], &target["reason"]], ["shop/web-0", "source-stalled"]);
    assert_eq!(http::get(agent.port, "/healthz").status, 200);
    assert!(agent.process.terminate().success());
}

#[test]
fn each_mode_gets_only_the_rights_that_it_needs() {
    let setup = with_pod_field(named(), "serviceAccountName: shop");
    for (flags, want) in [
        ("--mode=log-api", "get pods, get pods/log, create events"),
        ("--mode=log-api --events=false", "get pods, get pods/log"),
        ("--mode=file", "get pods, create events"),
        ("--mode=proxy", "get pods, create events"),
        ("--mode=capture", "get pods, create events"),
        ("--mode=capture --events=false", ""),
        ("--mode=file --events=false", ""),
        ("--mode=proxy --events=false", ""),
    ] {
        let finished = inject(&setup, &flags.split(' ').collect::<Vec<_>>());
        assert_eq!(finished.stdout.contains("probelens-token"), !want.is_empty());
        let all = objects(&finished.stdout);
        let rules = all
            .iter()
            .filter(|one| one["kind"] == "Role")
            .flat_map(|role| role["rules"].as_array());
        let words = |rule: &Value| {
            ["verbs", "resources"].map(|key| rule[key][0].as_str().unwrap()).join(" ")
        };
        assert_eq!(rules.flatten().map(words).collect::<Vec<_>>().join(", "), want);
    }
}

#[test]
fn only_the_sidecar_has_the_account_that_gets_the_rights() {
    const OWN: &str = "probelens-deployment-web";
    // An earlier version bound the Role to the pod's own account.
    let subject = json!({"kind": "ServiceAccount", "name": "shop", "namespace": "shop"});
    let earlier_binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
        "metadata": {"name": OWN, "namespace": "shop"}, "subjects": [subject],
    });
    let setup = with_pod_field(named(), "serviceAccountName: shop");
    let upgraded = Setup::of([objects(setup.text()), vec![earlier_binding]].concat());
    for (setup, mode) in [&setup, &upgraded].into_iter().flat_map(|one| MODES.map(|it| (one, it))) {
        let output = inject(setup, &[mode]).success();
        let subjects = object(&output, "RoleBinding")["subjects"].take();
        assert_eq!(subjects, json!([{"kind": "ServiceAccount", "name": OWN, "namespace": "shop"}]));
        let secret = object(&output, "Secret")["metadata"].take();
        assert_eq!([&secret["name"], &secret["annotations"][ACCOUNT_OF_SECRET]], [OWN; 2]);

        let pod = object(&output, "Deployment")["spec"]["template"]["spec"].take();
        assert_eq!(pod["serviceAccountName"], "shop");
        let lists = ["containers", "initContainers"].map(|list| pod[list].as_array());
        for container in lists.into_iter().flatten().flatten() {
            let has_token = container["volumeMounts"].to_string().contains("probelens-token");
            assert_eq!(has_token, container["name"] == "probelens", "{container}");
        }
    }
}

#[test]
fn a_workload_that_it_would_harm_is_left_as_it_is() {
    let field = |field| with_pod_field(named(), field);
    let owner = yaml("[{kind: Deployment, name: web, controller: true}]");
    for (setup, want) in [
        (field("hostNetwork: true"), "hostNetwork"),
        (field("nodeSelector: {kubernetes.io/os: windows}"), "Linux only"),
        (field("shareProcessNamespace: true"), "could read the sidecar's token"),
        (field("restartPolicy: Never"), "from completing"),
        (named().set(CONTAINER, "name", "probelens"), "did not add"),
        (
            named().add(
                "Deployment.metadata",
                "annotations",
                yaml("{probelens.io/inject: 'false'}"),
            ),
            "no workload",
        ),
        (
            named().add("Deployment.metadata", "ownerReferences", owner).set(
                "Deployment",
                "kind",
                "ReplicaSet",
            ),
            "no workload",
        ),
    ] {
        let finished = inject(&setup, &["--plain-container"]);
        assert!(finished.stderr.contains(want), "{finished:?}");
        assert_eq!(finished.success(), setup.text());
    }
}

#[test]
fn a_plain_container_comes_after_the_app_and_avoids_its_ports() {
    let output =
        inject(named().set(CONTAINER_PORT, "containerPort", 19400), &["--plain-container"])
            .success();
    let container = &object(&output, "Deployment")["spec"]["template"]["spec"]["containers"][1];
    assert!(container["restartPolicy"].is_null());
    assert_eq!(container["ports"], json!([{"name": "probelens", "containerPort": 19401}]));
    assert!(container["args"].as_array().unwrap().contains(&json!("--listen=19401")));
}

#[test]
fn a_pod_keeps_its_class_of_service_and_meets_its_quota() {
    let beside = |app: &str| {
        container(&named().add(CONTAINER, "resources", yaml(app)), &[])["resources"].take()
    };
    let limits = "limits: {cpu: 1, memory: 1Gi}";
    for requests in ["{}", "{cpu: 1000m, memory: 1024Mi}"] {
        let guaranteed = beside(&format!("{{{limits}, requests: {requests}}}"));
        assert!(
            guaranteed["requests"] == guaranteed["limits"]
                && guaranteed["limits"]["cpu"].is_string()
        );
    }
    let burstable = beside(&format!("{{{limits}, requests: {{cpu: 0.5}}}}"));
    assert!(burstable["requests"] != burstable["limits"] && burstable["limits"]["cpu"].is_string());
    assert!(beside("{}")["limits"]["cpu"].is_null());
    assert!(
        container(&with_pod_field(named(), &format!("resources: {{{limits}}}")), &[])["resources"]
            .is_null()
    );
}

#[test]
fn opting_out_takes_the_sidecar_and_its_rights_away_again() {
    let opt_out = |text: &str| {
        let annotations = json!({"probelens.io/inject": "false"});
        Setup::parse(text).add("Deployment.metadata", "annotations", annotations).to_string()
    };
    for mode in MODES {
        let finished = inject(opt_out(&inject(named(), &[mode]).success()), &[mode]);
        assert!(finished.stderr.contains("Deployment shop/web loses its sidecar"), "{finished:?}");
        let output = finished.success();
        assert_eq!(object(&output, "Deployment"), object(&opt_out(named().text()), "Deployment"));
        assert_eq!(object(&output, "Role")["rules"], json!([]));
    }
}

#[test]
fn a_second_run_names_the_edits_that_it_undoes() {
    for mode in MODES {
        let once = inject(named(), &[mode]).success();
        assert!(!inject(&once, &[mode]).stderr.contains("without your"));
        let memory_limit = container(&named(), &[mode])["resources"]["limits"]["memory"].take();
        let edited = Setup::parse(&once)
            .substitute("--target-workload=web", "--window=1m")
            .substitute(memory_limit, "1Gi");
        assert!(inject(edited, &[mode]).stderr.contains("without your --window, resources"));
    }
}

#[test]
fn an_autoscaler_that_would_count_the_sidecar_gets_a_warning() {
    let scaled = |name: &str, kind: &str| {
        let spec = format!(
            "{{scaleTargetRef: {{kind: Deployment, name: {name}}}, metrics: [{{type: {kind}}}]}}"
        );
        named().and("autoscaling/v2", "HorizontalPodAutoscaler", "scaler", &spec)
    };
    for (setup, warns) in [
        (scaled("web", "Resource"), true),
        (scaled("web", "ContainerResource"), false),
        (scaled("other", "Resource"), false),
        (named().add(CONTAINER, "resources", yaml("{limits: {cpu: 1, memory: 1Gi}}")), true),
    ] {
        assert_eq!(inject(&setup, &[]).stderr.contains("scaling up"), warns, "{setup}");
    }
}
