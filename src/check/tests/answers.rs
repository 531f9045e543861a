//! What follows from the pods' answers, with apps that are functions from a request to a status.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{asking_options, ready_pod, store_of};
use crate::check::asking::{self, BackendPods};
use crate::check::{AllEvidence, Report, evaluate, is_fix_verified};
use crate::findings::host_refused;
use crate::model::observation::Outcome;
use crate::model::requests::{Answer, AskMode, Exchange, Request, Transcript};

const HOST: &str = "shop.example.com";

/// An Ingress with these paths, each to that port of `web`. The check asks for `/old`, and the
/// readiness probe for `/ready`.
fn site(paths: &[(&str, u16)]) -> Vec<Value> {
    let paths = Vec::from_iter(paths.iter().map(|(path, port)| {
        let backend = json!({"service": {"name": "web", "port": {"number": port}}});
        json!({"path": path, "pathType": "Prefix", "backend": backend})
    }));
    let ingress = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": "front", "annotations": {"kubernetes.io/ingress.class": "gce"}},
        "spec": {"rules": [{"host": HOST, "http": {"paths": paths}}]},
    });
    let annotations = json!({
        "cloud.google.com/neg": r#"{"ingress": true}"#,
        "cloud.google.com/backend-config": r#"{"default": "own"}"#,
    });
    let ports = json!([
        {"name": "web", "port": 80, "targetPort": 8080},
        {"name": "api", "port": 81, "targetPort": 9090},
    ]);
    let service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web", "annotations": annotations},
        "spec": {"selector": {"app": "web"}, "ports": ports},
    });
    let config = json!({
        "apiVersion": "cloud.google.com/v1",
        "kind": "BackendConfig",
        "metadata": {"name": "own"},
        "spec": {"healthCheck": {"requestPath": "/old"}},
    });
    let mut pod = ready_pod("web", 0);
    pod["spec"]["containers"][0]["readinessProbe"] =
        json!({"httpGet": {"path": "/ready", "port": 8080}});
    vec![ingress, service, config, pod]
}

fn lacks_old_path(request: &Request) -> u16 {
    if request.target == "/old" { 404 } else { 200 }
}

fn report_after_asking(objects: &[Value], app: impl Fn(&Request) -> u16) -> Report {
    let (store, options) = (store_of(objects), asking_options());
    let mut evidence = AllEvidence::new();
    let unasked = evaluate(&store, &evidence, &options);
    for BackendPods { backend, transcripts } in asking::plan(&unasked, AskMode::Auto) {
        let answers = transcripts.into_iter().map(|transcript| Arc::new(ask(transcript, &app)));
        evidence.entry(backend).or_default().answers = answers.collect();
    }
    evaluate(&store, &evidence, &options)
}

fn ask(mut transcript: Transcript, app: impl Fn(&Request) -> u16) -> Transcript {
    transcript.is_searched = true;
    loop {
        let attempts = transcript.advance();
        if attempts.is_empty() {
            return transcript;
        }
        transcript.add(attempts.into_iter().map(|attempt| {
            let answer = Answer::new(Outcome::Status(app(&attempt.request)), Duration::ZERO);
            Exchange { attempt, result: Ok(answer) }
        }));
    }
}

#[test]
fn no_fix_is_verified_while_the_controller_may_not_apply_the_ingress() {
    let sync_error = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": "front.1"},
        "type": "Warning",
        "reason": "Sync",
        "involvedObject": {"kind": "Ingress", "name": "front"},
    });
    for (case, objects, is_verified) in [
        ("nothing else is wrong", site(&[("/", 80)]), true),
        ("a sync error", [site(&[("/", 80)]), vec![sync_error]].concat(), false),
        ("an error of another backend", site(&[("/", 80), ("/other", 99)]), false),
        ("an error of the Ingress", site(&[("/", 80), ("/files/*", 80)]), false),
    ] {
        let report = report_after_asking(&objects, lacks_old_path);
        let verified = report.backends[0].faults().find_map(|fault| fault.verified);
        assert_eq!(verified, Some(is_verified), "{case}");
    }
}

#[test]
fn one_ports_verified_fix_does_not_vouch_for_another_ports() {
    let report = report_after_asking(&site(&[("/", 80), ("/api", 81)]), |request| {
        match (request.port, request.host.as_deref()) {
            (9090, Some(HOST)) => 400,
            (9090, _) => 200,
            _ => lacks_old_path(request),
        }
    });
    assert!(report.backends[1].has(&host_refused::RULE));
    assert!(is_fix_verified(&report.backends[..1]));
    assert!(!is_fix_verified(&report.backends));
}

#[test]
fn a_host_is_not_blamed_where_the_other_one_is_refused_too() {
    for (to_own, to_other, is_blamed) in [(400, 200, true), (400, 421, false), (403, 400, false)] {
        let report = report_after_asking(&site(&[("/", 80)]), |request| {
            match (request.target.as_str(), request.host.as_deref()) {
                ("/", Some(HOST)) => to_own,
                ("/", _) => to_other,
                _ => 200,
            }
        });
        assert_eq!(report.backends[0].has(&host_refused::RULE), is_blamed, "{to_own}, {to_other}");
    }
}
