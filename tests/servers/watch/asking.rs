//! What `watch` learns from the pods themselves, and whom that wakes.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::replicas::{Replicas, condition, set_conditions};
use super::{install, start_watch, wait_for_backend};
use crate::cluster::apiserver::{ApiServer, ready_status};
use crate::cluster::check::gke;
use crate::prometheus::{Alertmanager, Prometheus, Webhook};
use crate::support::agent::{Agent, codes};
use crate::support::setup::web;
use crate::support::{wait_for, wait_until};

fn behind_alb(pods: u8) -> (ApiServer, Replicas) {
    let api = ApiServer::start();
    api.kubectl(&["create", "namespace", "shop"]);
    let replicas = Replicas::new(&api);
    (0..pods).for_each(|number| replicas.add_ready(&api, number));
    replicas.put_behind_alb(&api);
    (api, replicas)
}

fn pods_that_are(state: &str, watch: &Agent) -> f64 {
    watch.metrics().sum("probelens_backend_pods", &[("state", state)])
}

#[test]
fn targets_that_all_go_bad_show_though_no_object_changes() {
    let (api, replicas) = behind_alb(3);
    let watch = start_watch(&install(&api), &["--events=false"]);
    wait_until("every pod to pass", || pods_that_are("passing", &watch) == 3.0);
    wait_for_backend(&watch, "ok", "");

    (0..3).for_each(|number| replicas.set_broken(number, true));
    wait_until("every pod to fail", || pods_that_are("failing", &watch) == 3.0);
    let labels = [("verdict", "failing"), ("stage", "health-check")];
    assert_eq!(watch.metrics().sum("probelens_backend_verdict", &labels), 1.0);

    (0..3).for_each(|number| replicas.set_broken(number, false));
    wait_for_backend(&watch, "ok", "");
}

#[test]
fn a_blip_and_a_rollout_wake_nobody_and_one_bad_pod_of_twelve_warns_once() {
    let (api, replicas) = behind_alb(12);
    let webhook = Webhook::start();
    let alertmanager = Alertmanager::start(webhook.port());
    let kubeconfig = install(&api);

    // The blip is there when the pods are first asked, so it cannot be missed.
    (0..12).for_each(|number| replicas.set_broken(number, true));
    let watch = start_watch(&kubeconfig, &["--events=false"]);
    wait_until("a 503", || replicas.log().contains(" 503 "));
    (0..12).for_each(|number| replicas.set_broken(number, false));
    let prometheus = Prometheus::with_quick_rules(&[watch.port], &[alertmanager.port]);
    wait_until("every pod to pass", || pods_that_are("passing", &watch) == 12.0);

    // A new pod fails until it is Ready, and an old one from just before it is deleted.
    for (old, new) in (0..4).zip(12..) {
        replicas.set_broken(new, true);
        api.apply(&replicas.pod(new).to_string());
        set_conditions(&api, new, json!([condition("Ready", false, Timestamp::now())]));
        replicas.set_broken(new, false);
        set_conditions(&api, new, json!([condition("Ready", true, Timestamp::now())]));
        replicas.set_broken(old, true);
        api.kubectl(&["delete", "-n", "shop", &format!("pod/web-{old}"), "--wait=false"]);
    }

    replicas.set_broken(7, true);
    let told = wait_for("a notification", || webhook.receive());
    assert_eq!(
        told["commonAnnotations"]["description"],
        "Service shop/web, port 80, behind ingress/front is at risk at the health-check stage: \
         pods-failing. Ready pods that fail the check: 1. Run: probelens check -n shop svc/web"
    );
    replicas.set_broken(7, false);
    let end = wait_for("its end", || webhook.receive().filter(|it| it["status"] == "resolved"));
    assert_eq!(end["commonLabels"], told["commonLabels"]);
    let ever = prometheus.query("count_over_time(ALERTS{alertstate='firing'}[1h])");
    let severities = Vec::from_iter(ever.iter().map(|(labels, _)| &labels["severity"]));
    assert_eq!(severities, ["warning"]);
}

#[test]
fn a_probes_credentials_are_never_sent() {
    let (api, replicas) = behind_alb(0);
    let mut pod = replicas.pod(0);
    let probe = &mut pod["spec"]["containers"][0]["readinessProbe"]["httpGet"];
    probe["httpHeaders"] = json!([{"name": "Authorization", "value": "Bearer hunter2"}]);
    api.apply(&pod.to_string());
    let mut pod = replicas.pod(1);
    pod["spec"]["containers"][0]["readinessProbe"]["httpGet"]["path"] = "/ready?key=hunter2".into();
    api.apply(&pod.to_string());
    for number in 0..2 {
        set_conditions(&api, number, ready_status()["conditions"].take());
        // A pod that fails is asked the most.
        replicas.set_broken(number, true);
    }

    let watch = start_watch(&install(&api), &["--events=false"]);
    wait_until("both pods to fail", || pods_that_are("failing", &watch) == 2.0);
    assert!(!replicas.log().contains("hunter2"), "{}", replicas.log());
}

#[test]
fn time_alone_turns_a_backend_with_no_ready_pod_to_failing() {
    let (api, replicas) = behind_alb(0);
    // With a warning beside it, the verdict is at no time `unknown`.
    let other_path = "alb.ingress.kubernetes.io/healthcheck-path-";
    api.kubectl(&["annotate", "-n", "shop", "ingress/front", other_path]);
    let kubeconfig = install(&api);
    api.apply(&replicas.pod(0).to_string());
    let nearly_two_minutes_ago = Timestamp::now() - SignedDuration::from_secs(100);
    set_conditions(&api, 0, json!([condition("Ready", false, nearly_two_minutes_ago)]));

    let watch = start_watch(&kubeconfig, &["--events=false", "--probe=never"]);
    wait_for_backend(&watch, "failing", "no-ready-pods");
}

#[test]
fn a_fix_behind_a_gateway_ends_the_page_and_says_how_to_confirm_it() {
    const GATE: &str = "cloud.google.com/load-balancer-neg-ready";
    let api = gke();
    let replicas = Replicas::new(&api);
    let mut pod = replicas.pod(0);
    pod["spec"]["readinessGates"] = json!([{"conditionType": GATE}]);
    api.apply(&pod.to_string());
    let an_hour_ago = Timestamp::now() - SignedDuration::from_hours(1);
    let give_up_at = |time| {
        let mut gate = condition(GATE, true, time);
        gate["reason"] = "LoadBalancerNegTimeout".into();
        set_conditions(&api, 0, json!([gate, condition("Ready", true, an_hour_ago)]));
    };
    give_up_at(an_hour_ago);
    for kind in ["Gateway", "HTTPRoute"] {
        api.apply(web().gateway().only(kind).text());
    }

    let watch = start_watch(&install(&api), &["--events=false"]);
    let cause = wait_for_backend(&watch, "failing", "status-mismatch")["findings"][0].take();
    api.apply(cause["manifests"][0].as_str().unwrap());
    let backend = wait_for_backend(&watch, "unknown", "awaiting-load-balancer");
    assert_eq!(backend["pods"][0]["passing"], true);
    assert!(codes(&backend["findings"]).contains(&"lb-failing"));
    let advice = "Restart the pods to see the gate pass, or run `probelens check -n shop svc/web";
    assert!(backend["findings"].to_string().contains(advice), "{backend:#}");

    // A fix outside the cluster, as to a firewall, changes no object after the gate gave up.
    give_up_at(Timestamp::now() + SignedDuration::from_secs(1));
    drop(watch);
    let watch = start_watch(&install(&api), &["--events=false"]);
    let findings = || watch.status()["backends"][0]["findings"].to_string();
    wait_until("the advice", || findings().contains("fixed since, restart the pods"));
    wait_for_backend(&watch, "unknown", "not-judged");
}
