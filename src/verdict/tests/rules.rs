use std::time::Duration;

use super::*;
use crate::findings::{path_mismatch, status_mismatch};
use crate::model::observation::Silence;
use crate::model::observation::{Mismatch, PassCriteria};
use crate::model::probers::{AWS_ELB, AZURE_APP_GATEWAY, Provider};
use crate::model::stages::Severity;
use crate::verdict::SourceState;

#[test]
fn one_line_from_each_checker_is_enough() {
    for (lb, kubelet, verdict, findings) in [
        (("/ok", 200), ("/ok", 200), Verdict::Agree, &[][..]),
        (("/", 200), ("/ok", 200), Verdict::Diverge, &["path-mismatch"]),
        (("/ok/", 200), ("/ok", 200), Verdict::Diverge, &["path-mismatch"]),
        (("/OK", 200), ("/ok", 200), Verdict::Diverge, &["path-mismatch"]),
        (("/ok?a", 200), ("/ok?b", 200), Verdict::Agree, &[]),
        (("/", 403), ("/ok", 200), Verdict::Diverge, &["status-mismatch", "path-mismatch"]),
        (("/ok", 204), ("/ok", 204), Verdict::Diverge, &["status-mismatch"]),
        (("/ok", 302), ("/ok", 302), Verdict::Diverge, &["status-mismatch"]),
        (("/ok", 503), ("/ok", 503), Verdict::Failing, &["lb-failing"]),
        (("/ok", 200), ("/ok", 503), Verdict::Unknown, &[]),
    ] {
        let scene = Scene::default().kubelet(kubelet.0, kubelet.1, 0..1).lb(lb.0, lb.1, 2..3);
        if findings == ["path-mismatch"] {
            // One probe could be the liveness probe, so only a named path shows a passing check to
            // be wrong.
            assert_eq!(scene.conclude().reason, Some(UnknownReason::NoReadinessPath));
        } else {
            assert_verdict(&scene, verdict, findings);
        }
        assert_verdict(&scene.readiness_path(kubelet.0), verdict, findings);
    }
}

#[test]
fn a_check_alone_can_fail_but_cannot_agree() {
    assert_verdict(&Scene::default().lb("/", 404, 0..60), Verdict::Failing, &["lb-failing"]);
    let passing = Scene::default().lb("/", 200, 0..60);
    assert_eq!(passing.conclude().reason, Some(UnknownReason::NoReadinessPath));
    assert_verdict(&passing.clone().readiness_path("/"), Verdict::Agree, &[]);
    assert_verdict(&passing.readiness_path("/ready"), Verdict::Diverge, &["path-mismatch"]);
}

#[test]
fn any_kubelet_path_is_assumed_to_be_readiness_until_one_is_named() {
    let scene = Scene::default().kubelet("/live", 200, 0..60).kubelet("/ready", 200, 3..60);
    let scene = scene.lb("/live", 200, 0..60);
    let assumed = assert_verdict(&scene, Verdict::Agree, &[]);
    assert!(notes(&assumed).iter().any(|note| note.contains("assumed to be /live or /ready")));
    assert_verdict(&scene.readiness_path("/ready"), Verdict::Diverge, &["path-mismatch"]);
}

#[test]
fn readiness_is_the_result_on_the_checks_path_or_else_the_worst() {
    let probes = Scene::default().kubelet("/a", 200, 0..60).kubelet("/b", 503, 0..60);
    assert_verdict(&probes.clone().lb("/a", 500, 0..60), Verdict::Diverge, &["status-mismatch"]);
    let elsewhere = probes.lb("/", 500, 0..60);
    assert_verdict(&elsewhere, Verdict::Diverge, &["lb-failing", "path-mismatch"]);
}

#[test]
fn the_ready_condition_outranks_the_probes_seen() {
    let mut scene = Scene::default().kubelet("/ok", 200, 0..60).lb("/ok", 503, 0..60);
    scene.pod.readiness = Some(Readiness { is_ready: false, since: at(0) });
    assert_verdict(&scene, Verdict::Failing, &["lb-failing"]);
}

#[test]
fn unreadiness_is_a_finding_only_after_two_minutes() {
    let until = |end| Scene::default().kubelet("/ok", 503, 0..end).lb("/ok", 200, 0..end);
    assert_eq!(until(125).conclude().reason, Some(UnknownReason::Unready));
    assert_verdict(&until(135), Verdict::Diverge, &["unready-but-lb-healthy"]);
}

#[test]
fn silence_is_critical_only_where_a_check_is_expected() {
    let severity = |scene: &Scene| scene.conclude().findings[0].severity;
    let mut alone = Scene::default().kubelet("/ok", 200, 0..300);
    assert_verdict(&alone, Verdict::Unknown, &["lb-silent"]);
    assert_eq!(severity(&alone), Severity::Info);
    assert_verdict(&alone.clone().lb("/ok", 200, 0..60), Verdict::Failing, &["lb-silent"]);

    alone.pod.expects_lb = true;
    assert_eq!(severity(&alone), Severity::Critical);
    alone.pod.readiness = Some(Readiness { is_ready: false, since: at(0) });
    assert_eq!(severity(&alone), Severity::Info);
    alone.rules.expect_lb = true;
    assert_eq!(severity(&alone), Severity::Critical);
    alone.traffic.truncate(3);
    assert_eq!(severity(&alone), Severity::Info);
}

#[test]
fn a_stalled_source_is_never_silence() {
    let mut tracker = Scene::default().kubelet("/ok", 200, 0..300).lb("/ok", 200, 0..60).tracker();
    tracker.set_source_state(SourceState { is_stalled: true, ..SourceState::default() });
    let assessment = tracker.conclude(None);
    assert_eq!(
        (assessment.reason, codes(&assessment)),
        (Some(UnknownReason::SourceStalled), vec![])
    );
}

#[test]
fn flapping_takes_more_than_one_outage_and_clears() {
    let probes = Scene::default().kubelet("/ok", 200, 0..600);
    let outage = probes.clone().lb("/ok", 200, 0..500).lb("/ok", 503, 500..550);
    assert_verdict(&outage.lb("/ok", 200, 550..600), Verdict::Agree, &[]);

    let flapping = probes.every(10, 0..600, check(&LB, "/ok", 200));
    let until = |end| flapping.clone().every(10, 5..end, check(&LB, "/ok", 503));
    assert_verdict(&until(600), Verdict::Failing, &["lb-flapping"]);
    assert_verdict(&until(200), Verdict::Agree, &[]);
}

#[test]
fn a_protocol_error_hides_the_400_that_is_logged_beside_it() {
    let outcome = Outcome::Protocol(Mismatch::PlainToTls);
    let error = Observation { path: None, outcome, ..check(&LB, "/", 0) };
    let scene = Scene::default().kubelet("/ok", 200, 0..60).lb("/ok", 400, 0..60);
    let found =
        assert_verdict(&scene.every(5, 0..60, error), Verdict::Diverge, &["protocol-mismatch"]);
    assert!(first_fix(&found).contains(r#"app-protocols={"PORT-NAME":"HTTPS"}"#));
}

#[test]
fn a_rollout_is_not_a_fault() {
    let mut scene = Scene::default().kubelet("/ok", 200, 0..100).lb("/ok", 503, 0..100);
    scene.pod.started = Some(at(0));
    assert_eq!(scene.conclude().reason, Some(UnknownReason::Starting));
    scene.pod.started = Some(at(-60));
    assert_verdict(&scene, Verdict::Diverge, &["status-mismatch"]);
    scene.pod.is_terminating = true;
    assert_eq!(
        assert_verdict(&scene, Verdict::Unknown, &[]).reason,
        Some(UnknownReason::Terminating)
    );
}

#[test]
fn an_ignored_failure_is_never_agreement() {
    let with_status = |status| {
        let mut scene = Scene::default().kubelet("/ok", 200, 0..60).lb("/", status, 0..60);
        (scene.rules.ignored, scene.pod.ignored) =
            (vec![&path_mismatch::RULE], vec![&status_mismatch::RULE]);
        scene
    };
    assert_verdict(&with_status(200), Verdict::Agree, &[]);
    assert_eq!(
        assert_verdict(&with_status(403), Verdict::Unknown, &[]).reason,
        Some(UnknownReason::Ignored)
    );
}

#[test]
fn a_fix_offers_only_a_path_that_would_pass() {
    let same_204 = Scene::default().kubelet("/ok", 204, 0..60).lb("/ok", 204, 0..60);
    assert!(!first_fix(&same_204.conclude()).contains("BackendConfig"));

    let other_204 = Scene::default().kubelet("/ok", 204, 0..60).lb("/", 404, 0..60);
    assert!(first_fix(&other_204.conclude()).starts_with("first make /ok answer 200"));
    let with_better = other_204.kubelet("/live", 200, 0..60).kubelet("/ready", 200, 0..60);
    assert!(first_fix(&with_better.conclude()).contains("requestPath: /ready\n"));
}

#[test]
fn a_hostile_path_stays_text_in_the_fix() {
    let scene = Scene::default().kubelet("/a': {b}\n$(c)", 200, 0..60).lb("/", 404, 0..60);
    assert!(first_fix(&scene.conclude()).contains("requestPath: \"/a':%20{b}%0A$(c)\"\n"));
}

#[test]
fn the_fixes_of_two_unnamed_apps_do_not_replace_each_other() {
    for (path, name) in
        [("/ready", "health-check-ready"), ("/-/API_v1/up", "health-check-api-v1-up")]
    {
        let fix = first_fix(&Scene::default().lb("/", 302, 0..60).readiness_path(path).conclude());
        assert!(fix.contains(&format!("  name: {name}\n")), "{fix}");
    }
}

#[test]
fn another_checker_does_not_hide_googles_silence() {
    let mut scene =
        Scene::default().kubelet("/ok", 200, 0..400).every(10, 0..400, check(consul(), "/ok", 200));
    assert_verdict(&scene, Verdict::Agree, &[]);
    assert_verdict(&scene.clone().lb("/ok", 200, 0..15), Verdict::Agree, &[]);
    let stopped =
        assert_verdict(&scene.clone().lb("/ok", 200, 0..60), Verdict::Failing, &["lb-silent"]);
    assert!(message(&stopped.findings[0]).starts_with("GoogleHC has stopped"));
    scene.pod.expects_lb = true;
    scene.pod.expected_prober = Some(&LB);
    assert_verdict(&scene, Verdict::Failing, &["lb-silent"]);
}

#[test]
fn outages_too_short_for_an_alert_are_flapping_if_they_keep_coming() {
    let until = |outages: i64, end| {
        let cycle = |scene: Scene, start| {
            scene.lb("/ok", 503, start..start + 120).lb("/ok", 200, start + 120..start + 240)
        };
        let scene = (0..outages).map(|n| n * 240).fold(Scene::default(), cycle);
        scene.lb("/ok", 200, outages * 240..end).kubelet("/ok", 200, 0..end)
    };
    assert_verdict(&until(3, 720), Verdict::Agree, &[]);
    assert_verdict(&until(4, 960), Verdict::Failing, &["lb-flapping"]);
    assert_verdict(&until(4, 1200), Verdict::Agree, &[]);
}

#[test]
fn flapping_names_the_failure_and_who_gets_it() {
    let denied = Observation { source: "130.211.0.5".parse().ok(), ..check(&LB, "/ok", 403) };
    let scene =
        Scene::default().kubelet("/ok", 200, 0..99).lb("/ok", 200, 0..99).every(10, 1..99, denied);
    let found = assert_verdict(&scene, Verdict::Failing, &["lb-flapping"]);
    assert!(message(&found.findings[0]).ends_with("403 Forbidden, for 130.211.0.5"));
    assert!(first_fix(&found).contains("130.211.0.0/22"));
}

#[test]
fn a_fix_offers_neither_the_liveness_path_nor_a_login_page() {
    for (readiness, other) in [("/readyz", "/livez"), ("/health", "/login")] {
        let scene = Scene::default().kubelet(readiness, 302, 0..60).kubelet(other, 200, 0..60);
        let fix = first_fix(&scene.lb("/", 404, 0..60).conclude());
        assert!(fix.starts_with(&format!("first make {readiness} answer 200")), "{fix}");
    }
}

#[test]
fn a_check_on_the_liveness_path_does_not_hide_a_failing_probe() {
    let until = |end| {
        let probes = Scene::default().kubelet("/live", 200, 0..end).kubelet("/ready", 503, 0..end);
        probes.lb("/live", 200, 0..end)
    };
    let notes = notes(&assert_verdict(&until(60), Verdict::Unknown, &[]));
    assert!(notes.iter().any(|note| note.contains("503 Service Unavailable from /ready")));
    assert_verdict(&until(300), Verdict::Diverge, &["unready-but-lb-healthy"]);
}

#[test]
fn a_short_log_never_points_the_check_at_liveness() {
    let with = |status| Scene::default().kubelet("/live", 200, 0..1).lb("/ready", status, 0..6);
    assert_verdict(&with(200), Verdict::Unknown, &[]);
    for status in [404, 503] {
        let fix = first_fix(&with(status).conclude());
        assert!(!fix.contains("/live"), "{fix}");
    }
}

fn from(source: &str, status: u16) -> Observation {
    Observation { source: source.parse().ok(), ..check(&LB, "/ok", status) }
}

#[test]
fn it_takes_failures_in_a_row_to_be_down() {
    let healthy = Scene::default().kubelet("/ok", 200, 0..300).lb("/ok", 200, 0..300);
    let once = assert_verdict(&healthy.clone().lb("/ok", 503, 300..301), Verdict::Unknown, &[]);
    assert_eq!(once.reason, Some(UnknownReason::RecentFailure));
    let one_round = (1..9).fold(healthy.clone(), |scene, prober| {
        scene.every(1, 300..301, from(&format!("35.191.0.{prober}"), 503))
    });
    assert_verdict(&one_round, Verdict::Unknown, &[]);
    assert_verdict(&healthy.lb("/ok", 503, 300..306), Verdict::Diverge, &["status-mismatch"]);
}

#[test]
fn lone_failures_and_one_ragged_outage_are_not_flapping() {
    let failing_at = |fails: fn(i64) -> bool| {
        let mut scene = Scene::default().kubelet("/ok", 200, 0..400);
        for second in 0..400 {
            let status = if fails(second) { 503 } else { 200 };
            scene.traffic.push((second, from(&format!("35.191.0.{}", second % 5), status)));
        }
        scene.traffic.sort_by_key(|&(second, _)| second);
        scene
    };
    assert_verdict(&failing_at(|second| second % 70 == 3), Verdict::Agree, &[]);
    let ragged =
        |second| (215..275).contains(&second) || (200..290).contains(&second) && second % 3 > 0;
    assert_verdict(&failing_at(ragged), Verdict::Agree, &[]);
    assert_verdict(&failing_at(|second| second % 60 < 20), Verdict::Failing, &["lb-flapping"]);
}

#[test]
fn failures_that_keep_coming_between_passes_are_never_agreement() {
    let one_in = |turns: i64, failing_until: i64, end: i64| {
        let check = |turn: i64| {
            let fails = turn % turns == 0 && turn * 3 < failing_until;
            (turn * 3, from("35.191.0.9", if fails { 500 } else { 200 }))
        };
        let scene = Scene { traffic: (0..end / 3).map(check).collect(), ..Scene::default() };
        scene.kubelet("/ok", 200, 0..end)
    };
    for turns in [3, 4, 6] {
        let found = assert_verdict(&one_in(turns, 540, 540), Verdict::Failing, &["lb-flapping"]);
        assert_eq!(resolved_codes(&found), [""; 0]);
        let brief = assert_verdict(&one_in(turns, 90, 90), Verdict::Unknown, &[]);
        assert_eq!(brief.reason, Some(UnknownReason::RecentFailure));
        assert_verdict(&one_in(turns, 400, 540), Verdict::Agree, &[]);
    }
    assert_verdict(&one_in(20, 540, 540), Verdict::Agree, &[]);
}

#[test]
fn a_probe_is_judged_where_its_redirect_leads() {
    let ending_in = |status, delay: i64| {
        let scene =
            Scene::default().kubelet("/ok", 302, 0..300).kubelet("/end", status, delay..300);
        scene.readiness_path("/ok")
    };
    let checked = |scene: Scene| scene.lb("/ok", 302, 0..300);
    assert_verdict(&checked(ending_in(200, 0)), Verdict::Diverge, &["status-mismatch"]);
    assert_verdict(&checked(ending_in(404, 0)), Verdict::Failing, &["lb-failing"]);
    // A request that comes seconds later is another probe's.
    assert_verdict(&checked(ending_in(404, 4)), Verdict::Diverge, &["status-mismatch"]);

    let beside = Scene::default().kubelet("/", 302, 0..300).kubelet("/ready", 503, 0..300);
    assert_verdict(&beside.lb("/ready", 503, 0..300), Verdict::Failing, &["lb-failing"]);

    let elsewhere = ending_in(404, 0).lb("/", 200, 0..300);
    assert!(codes(&elsewhere.conclude()).contains(&"unready-but-lb-healthy"));
}

#[test]
fn a_good_answer_after_the_timeout_is_a_slow_check() {
    let taking = |seconds| {
        let slow = Observation { duration: Some(Duration::from_secs(seconds)), ..from("", 200) };
        Scene::default().kubelet("/ok", 200, 0..60).every(15, 0..60, slow)
    };
    assert_verdict(&taking(3), Verdict::Agree, &[]);
    let found = assert_verdict(&taking(30), Verdict::Failing, &["slow-check"]);
    assert!(message(&found.findings[0]).ends_with("waits only 15 s by default"));

    let mut strict = taking(3);
    let rule = PassCriteria::configured(&LB, vec![200..=200], Some(Duration::from_secs(1)));
    strict.rules.criteria.push(rule);
    assert_verdict(&strict, Verdict::Failing, &["slow-check"]);
}

#[test]
fn a_rule_that_is_only_assumed_gives_no_critical_finding() {
    let mut scene =
        Scene::default().kubelet("/ok", 302, 0..60).every(5, 0..60, check(&AWS_ELB, "/ok", 302));
    assert_eq!(scene.conclude().findings[0].severity, Severity::Warning);
    scene.rules.criteria = vec![PassCriteria::configured(&AWS_ELB, vec![200..=200], None)];
    assert_eq!(scene.conclude().findings[0].severity, Severity::Critical);
    scene.rules.criteria = vec![PassCriteria::configured(&AWS_ELB, vec![200..=399], None)];
    assert_verdict(&scene, Verdict::Agree, &[]);
}

#[test]
fn a_checker_that_follows_redirects_is_judged_where_they_lead() {
    let ending_in = |status| {
        let scene = Scene::default().kubelet("/ok/", 200, 0..60);
        let scene = scene.every(10, 0..60, check(consul(), "/ok", 301));
        scene.every(10, 0..60, check(consul(), "/ok/", status))
    };
    assert_verdict(&ending_in(200), Verdict::Agree, &[]);
    assert_verdict(&ending_in(403), Verdict::Diverge, &["status-mismatch"]);
}

#[test]
fn silence_speaks_of_the_users_cloud() {
    let mut scene = Scene::default().kubelet("/ok", 200, 0..300);
    scene.rules.expect_lb = true;
    scene.rules.provider = Some(Provider::Aws);
    let found = assert_verdict(&scene, Verdict::Failing, &["lb-silent"]);
    assert!(message(&found.findings[0]).starts_with("ELB-HealthChecker is expected"));
    assert!(!first_fix(&found).contains("gcloud"));

    // Its checks have no user agent, so they could be arriving unrecognised.
    scene.pod.expected_prober = Some(&AZURE_APP_GATEWAY);
    assert_verdict(&scene, Verdict::Unknown, &["lb-silent"]);
}

#[test]
fn a_stopping_pod_that_refuses_the_load_balancer_lacks_a_delay() {
    let refused =
        Observation { outcome: Outcome::NoAnswer(Silence::Refused), ..check(&LB, "/ok", 200) };
    let serving = Scene::default().kubelet("/ok", 200, 0..100).lb("/ok", 200, 0..100);

    for (mut scene, want) in [
        (serving.clone().every(5, 100..115, refused), &["no-drain-delay"][..]),
        (serving.clone().lb("/ok", 503, 100..115), &[]),
        (serving, &[]),
    ] {
        scene.pod.is_terminating = true;
        assert_eq!(codes(&scene.conclude()), want);
    }
}
