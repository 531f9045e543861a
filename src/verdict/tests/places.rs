//! One pod seen from several containers, or from both the log and the wire.

use super::*;
use crate::model::observation::{Endpoint, Silence};

fn logged_by(container: &str, source: &str, request: Observation) -> Observation {
    let endpoint = Endpoint { container: Some(container.into()), port: None };
    Observation { endpoint, source: source.parse().ok(), ..request }
}

fn on_wire(request: Observation) -> Observation {
    let endpoint = Endpoint { container: None, port: Some(8080) };
    Observation { vantage: Vantage::Wire, endpoint, ..request }
}

fn rows(assessment: &Assessment) -> Vec<(&str, Option<u16>, u64)> {
    assessment.checks.iter().map(|check| (check.prober.name, check.status, check.count)).collect()
}

#[test]
fn the_outermost_containers_answer_is_judged() {
    for (inner_source, inner_path) in [("127.0.0.1", "/rewritten"), ("35.191.0.1", "/ok")] {
        let scene = Scene::default()
            .readiness_path("/ok")
            .every(5, 0..60, logged_by("app", inner_source, check(&LB, inner_path, 200)))
            .every(5, 0..60, logged_by("nginx", "35.191.0.1", check(&LB, "/ok", 502)));
        let assessment = assert_verdict(&scene, Verdict::Failing, &["lb-failing"]);
        assert_eq!(rows(&assessment), [("google-hc", Some(502), 12)]);
    }
}

#[test]
fn the_kubelets_probes_of_two_containers_are_separate_requests() {
    let probe = |container| logged_by(container, "10.0.0.1", check(&KUBELET, "/ok", 200));
    let scene = Scene::default().every(10, 0..60, probe("app")).every(10, 0..60, probe("cache"));
    assert_eq!(rows(&scene.conclude()), [("kube-probe", Some(200), 6); 2]);
}

#[test]
fn the_log_and_the_wire_count_a_request_once() {
    let scene = Scene::default().lb("/ok", 200, 0..60).kubelet("/ok", 200, 0..60);
    let scene = scene.every(5, 0..60, on_wire(check(&LB, "/ok", 200)));
    let assessment = assert_verdict(&scene, Verdict::Agree, &[]);
    assert_eq!(rows(&assessment), [("google-hc", Some(200), 12), ("kube-probe", Some(200), 6)]);
}

#[test]
fn a_dead_app_is_failing_until_it_answers_again() {
    let outcome = Outcome::NoAnswer(Silence::Refused);
    let down = Scene::default()
        .kubelet("/ok", 200, 0..60)
        .every(5, 0..60, on_wire(check(&LB, "/ok", 200)))
        .every(5, 60..90, on_wire(Observation { path: None, outcome, ..check(&LB, "/", 0) }));
    assert_verdict(&down, Verdict::Failing, &["lb-failing"]);
    assert_verdict(&down.every(5, 90..91, on_wire(check(&LB, "/ok", 200))), Verdict::Agree, &[]);
}

#[test]
fn a_check_that_only_the_log_shows_is_forged_unless_it_came_from_google() {
    let scene = Scene::default().kubelet("/ok", 200, 0..60).every(
        5,
        0..60,
        on_wire(check(&LB, "/ok", 200)),
    );
    let from =
        |source| scene.clone().every(5, 0..60, logged_by("app", source, check(&LB, "/admin", 200)));
    assert_verdict(&from("10.4.0.7"), Verdict::Agree, &[]);
    assert_verdict(&from("35.191.0.1"), Verdict::Diverge, &["path-mismatch"]);
}

#[test]
fn tls_that_passes_unread_is_no_silence_unless_a_log_shows_the_probes() {
    let judge = |probe| {
        let mut scene = Scene::default().every(10, 0..300, probe);
        scene.rules.expect_lb = true;
        let mut tracker = scene.tracker();
        tracker.note_unread_tls();
        tracker.set_log_state(Default::default());
        let assessment = tracker.conclude(None);
        (assessment.reason, codes(&assessment))
    };
    assert_eq!(
        judge(on_wire(check(&KUBELET, "/ok", 200))),
        (Some(UnknownReason::TlsUnread), vec![])
    );
    assert_eq!(judge(check(&KUBELET, "/ok", 200)), (None, vec!["lb-silent"]));
}
