//! One pod seen from several containers, or from both the log and the wire.

use super::*;
use crate::model::observation::{Clue, Endpoint, Silence, Unread};

fn logged_by(container: &str, source: &str, request: Observation) -> Observation {
    let endpoint = Endpoint { container: Some(container.into()), port: None };
    Observation { endpoint, source: source.parse().ok(), ..request }
}

fn on_wire(request: Observation) -> Observation {
    let endpoint = Endpoint { container: None, port: Some(8080) };
    Observation { vantage: Vantage::Wire, endpoint, ..request }
}

fn captured(request: Observation) -> Observation {
    Observation { vantage: Vantage::Capture, ..on_wire(request) }
}

fn unread(what: Unread) -> Observation {
    Observation::new(Vantage::Capture, Outcome::Unread(what))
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
        tracker.observe(unread(Unread::Tls), Some(at(280)));
        let assessment = tracker.conclude(None);
        (assessment.reason, codes(&assessment))
    };
    assert_eq!(
        judge(on_wire(check(&KUBELET, "/ok", 200))),
        (Some(UnknownReason::TlsUnread), vec![])
    );
    assert_eq!(judge(check(&KUBELET, "/ok", 200)), (None, vec!["lb-silent"]));
}

#[test]
fn a_capture_and_a_log_count_a_request_once() {
    let scene = Scene::default().lb("/ok", 200, 0..60).kubelet("/ok", 200, 0..60);
    let scene = scene.every(5, 0..60, captured(check(&LB, "/ok", 200)));
    let scene = scene.every(10, 0..60, captured(check(&KUBELET, "/ok", 200)));
    let assessment = assert_verdict(&scene, Verdict::Agree, &[]);
    assert_eq!(rows(&assessment), [("google-hc", Some(200), 12), ("kube-probe", Some(200), 6)]);
}

#[test]
fn lost_packets_are_no_silence_until_the_loss_is_old() {
    let scene = Scene::default().every(10, 0..600, captured(check(&KUBELET, "/ok", 200)));
    let scene = scene.every(5, 0..100, captured(check(&LB, "/ok", 200)));
    let lost_at = |second| {
        let mut tracker = scene.tracker();
        tracker.observe(unread(Unread::LostPackets), Some(at(second)));
        let assessment = tracker.conclude(None);
        (assessment.reason, codes(&assessment))
    };
    assert_eq!(lost_at(580), (Some(UnknownReason::PacketsLost), vec![]));
    assert_eq!(lost_at(50), (None, vec!["lb-silent"]));
}

#[test]
fn unread_traffic_is_no_check() {
    let mut tracker = Scene::default().empty_tracker();
    tracker.observe(unread(Unread::OlderConnection), Some(at(0)));
    assert!(!tracker.is_load_balanced());
    assert!(tracker.assess(at(1)).checks.is_empty());
}

#[test]
fn a_checker_that_cannot_connect_is_not_listening_but_a_port_scan_is_nothing() {
    let judge = |source: &str, silence, clue: Option<Clue>, seconds: &[i64]| {
        let source = source.parse().ok();
        let prober = source.and_then(|source| Probers::new(&[]).by_address(source));
        let attempt = Observation {
            sender: prober.map(|prober| Sender { prober, evidence: Recognition::Address }),
            source,
            clue,
            ..captured(Observation::new(Vantage::Capture, Outcome::NoAnswer(silence)))
        };
        let mut tracker = Scene::default().kubelet("/ok", 200, 0..60).tracker();
        for &second in seconds {
            tracker.observe(attempt.clone(), Some(at(second)));
        }
        let assessment = tracker.conclude(None);
        let worst = finding_text(&assessment, &assessment.findings[0]);
        format!("{} {} {}", worst.severity, worst.code, worst.reason.unwrap_or("-"))
    };
    let steady = [0, 10, 20, 30, 40, 50];
    for (silence, clue, reason) in [
        (Silence::Refused, None, "refused"),
        (Silence::Refused, Some(Clue::LocalhostOnly), "localhost-only"),
        (Silence::Dropped, None, "dropped"),
    ] {
        let want = format!("critical not-listening {reason}");
        assert_eq!(judge("35.191.0.1", silence, clue, &steady), want);
    }
    assert_eq!(judge("35.191.0.1", Silence::Refused, None, &[50]), "info lb-silent -");
    assert_eq!(judge("10.4.0.7", Silence::Refused, None, &steady), "info lb-silent -");
}

#[test]
fn a_check_may_not_ask_one_container_for_anothers_path() {
    let probe = |container, path| logged_by(container, "10.0.0.1", check(&KUBELET, path, 200));
    let asks = |container, source| logged_by(container, source, check(&LB, "/ok", 200));
    let probes = Scene::default().every(10, 0..90, probe("app", "/ok")).every(
        10,
        0..90,
        probe("edge", "/up"),
    );
    let swapped = probes.every(5, 0..90, asks("edge", "35.191.0.1"));
    let found = assert_verdict(&swapped, Verdict::Diverge, &["path-mismatch"]);
    assert!(first_fix(&found).starts_with("point the check at /up"));
    let passed_on = swapped.every(5, 0..90, asks("app", "127.0.0.1"));
    assert_verdict(&passed_on, Verdict::Agree, &[]);
}
