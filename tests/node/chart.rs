//! The chart's pods under a kubelet, with their own tokens, limits and probes.

use crate::rig::api;
use crate::rig::app::{App, LOG_REQUESTS};
use crate::rig::scene::{Pod, Scene, WEB};
use crate::rig::{IMAGE, wait};
use crate::seen::wait_for_divergence;
use crate::support::command::finish;
use crate::support::http;
use crate::support::metrics::{GOOGLE, Metrics, REQUESTS};
use crate::support::process::{Process, free_port};

const AGENT: &str = "app.kubernetes.io/name=probelens";
const WATCH: &str = "app.kubernetes.io/name=probelens-watch";

/// The release has the namespace's name, so that the cluster-wide objects of two tests differ.
fn install(scene: &Scene, values: &[&str]) {
    let (repository, tag) = IMAGE.split_once(':').unwrap();
    let mut helm = api::as_admin("helm");
    helm.args(["install", scene.namespace, "deploy/chart", "--namespace", scene.namespace]);
    helm.arg(format!("--set-string=image.repository={repository},image.tag={tag}"));
    finish(helm.args(values.iter().map(|value| format!("--set={value}"))), "").success();
}

fn install_agent(scene: &Scene, values: &[&str]) -> Pod {
    let own_namespace = format!("agent.namespaces={{{}}}", scene.namespace);
    install(scene, &[&["watch.enabled=false", &own_namespace], values].concat());
    scene.ready_pod(AGENT)
}

/// A missing right or mount shows as a source that is down, and a limit or a probe as a restart.
#[track_caller]
fn assert_sound(pod: &Pod) {
    pod.wait_for_metrics("every source to be up", |metrics| {
        let sources = metrics.matching("probelens_source_up", &[]);
        !sources.is_empty() && sources.iter().all(|source| source.value == 1.0)
    });
    assert_eq!(pod.object()["status"]["containerStatuses"][0]["restartCount"], 0);
}

#[track_caller]
fn assert_page_is_only_for_a_port_forward(release: &Scene, watch: &Pod) {
    let direct = http::client().get(format!("http://{}:19400/", watch.address)).call().unwrap();
    assert_eq!(direct.status(), 403);

    let port = free_port();
    let mut kubectl = api::as_admin("kubectl");
    kubectl.args(["port-forward", "-n", release.namespace, &watch.name, &format!("{port}:19400")]);
    let _forward = Process::start(&mut kubectl);
    wait::until("the page", || api::fetch(&format!("http://127.0.0.1:{port}/")), Option::is_some);
}

#[test]
fn the_default_install_reports_an_outage_and_its_end() {
    let release = Scene::new("probelens");
    install(&release, &[]);
    let scene = Scene::new("watched");
    scene.deploy(&App::behind_login(LOG_REQUESTS));
    let users = scene.wait_for_outage();

    let (watch, agent) = (release.ready_pod(WATCH), release.ready_pod(AGENT));
    let wait_for_verdict = |verdict| {
        let labels = [("target_namespace", scene.namespace), ("verdict", verdict)];
        watch.wait_for_metrics(&format!("the verdict {verdict}"), |metrics| {
            metrics.sum("probelens_backend_verdict", &labels) == 1.0
        });
    };
    wait_for_verdict("failing");
    wait_for_divergence(&agent, &scene.ready_pod(WEB));
    scene.wait_for_event("Ingress", |event| event["type"] == "Warning");
    scene.wait_for_event("Pod", |event| event["type"] == "Warning");

    scene.apply_printed_fix();
    users.wait_until_served();
    wait_for_verdict("ok");
    scene.wait_for_event("Ingress", |event| event["reason"] == "BackendHealthy");
    assert_page_is_only_for_a_port_forward(&release, &watch);
    assert_sound(&watch);
    assert_sound(&agent);
}

#[test]
fn the_agent_counts_each_check_once_while_the_kubelet_rotates_the_log() {
    let scene = Scene::new("rotation");
    scene.apply(
        &App::new(&format!("location / {{ return 200; }} {LOG_REQUESTS}")).probed().workload(),
    );
    let (agent, app) = (install_agent(&scene, &[]), scene.ready_pod(WEB));

    let client = http::client();
    let ask = |agent: &str, path: &str| {
        let request = client.get(format!("http://{}:8080{path}", app.address));
        assert_eq!(request.header("User-Agent", agent).call().unwrap().status(), 200);
    };
    let counted = |metrics: &Metrics| metrics.sum(REQUESTS, &[GOOGLE, ("path", "/counted")]);
    let mut sent = 1.0;
    ask(http::GOOGLE_HC, "/counted");

    let uid = app.object()["metadata"]["uid"].take();
    let folder = format!("{}_{}_{}/app/", scene.namespace, app.name, uid.as_str().unwrap());
    let long_path = "/users".repeat(1000);
    let write_and_list = || {
        // On a busy node, a writer that did not wait could get whole files ahead of the agent.
        agent.wait_for_metrics(&format!("{sent} checks"), |metrics| counted(metrics) >= sent);
        for _ in 0..20 {
            ask(http::BROWSER, &long_path);
            ask(http::GOOGLE_HC, "/counted");
            sent += 1.0;
        }
        api::text(&format!("/api/v1/nodes/node/proxy/logs/pods/{folder}")).unwrap_or_default()
    };
    // The kubelet compresses a rotated log at the next rotation, so two archives take three.
    wait::until("three rotations", write_and_list, |listing| listing.matches(".gz<").count() >= 2);

    // The agent reads in order, so once it has this one it has counted all that it ever will.
    ask(http::GOOGLE_HC, "/last");
    let metrics = agent.wait_for_metrics("the last check", |metrics| {
        metrics.sum(REQUESTS, &[GOOGLE, ("path", "/last")]) > 0.0
    });
    assert_eq!(counted(&metrics), sent);
    assert_sound(&agent);
}

#[test]
fn the_agent_captures_the_checks_of_an_app_that_logs_nothing() {
    let scene = Scene::new("node-capture");
    scene.deploy(&App::behind_login(""));
    let agent = install_agent(&scene, &["agent.capture=true"]);
    wait_for_divergence(&agent, &scene.ready_pod(WEB));
    assert_sound(&agent);
}
