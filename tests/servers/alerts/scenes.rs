//! When each alert fires, stays quiet and resolves. Times are in minutes.

use super::timeline::Timeline;

/// Each finding, its severity, its alert, and the minutes that a pod may have it and raise nothing.
const FINDINGS: [(&str, &str, &str, f64); 9] = [
    ("path-mismatch", "warning", "PathMismatch", 1.0),
    ("status-mismatch", "critical", "StatusMismatch", 2.0),
    ("protocol-mismatch", "critical", "ProtocolMismatch", 2.0),
    ("slow-check", "critical", "CheckSlow", 2.0),
    ("not-listening", "critical", "NotListening", 5.0),
    ("lb-failing", "critical", "CheckFailing", 5.0),
    ("lb-silent", "critical", "CheckSilent", 3.0),
    ("unready-but-lb-healthy", "warning", "UnreadyButLbHealthy", 3.0),
    ("lb-flapping", "warning", "CheckFlapping", 3.0),
];

const WEB: &str = "target_namespace='shop', target_workload='web'";
const WATCH_IS_UP: &str = "probelens_build_info{job='watch', instance='a'}";

fn finding(pod: &str, code: &str, severity: &str, lb_path: &str) -> String {
    format!(
        "probelens_finding{{{WEB}, target_pod='{pod}', finding='{code}', \
         finding_severity='{severity}', prober='google-hc', lb_path='{lb_path}', probe_path='/ping'}}"
    )
}

fn mismatch(pod: &str, lb_path: &str) -> String {
    finding(pod, "status-mismatch", "critical", lb_path)
}

fn passing(pod: &str) -> String {
    format!(
        "probelens_check_passing{{{WEB}, target_pod='{pod}', prober='google-hc', path='/ping'}}"
    )
}

fn pod_verdict(pod: &str, verdict: &str, reason: &str) -> String {
    format!(
        "probelens_target_verdict{{{WEB}, target_pod='{pod}', verdict='{verdict}', reason='{reason}'}}"
    )
}

fn backend(service: &str, verdict: &str, reason: &str) -> String {
    format!(
        "probelens_backend_verdict{{job='watch', {WEB}, target_service='{service}', \
         service_port='80', verdict='{verdict}', reason='{reason}'}}"
    )
}

fn frontend(service: &str, name: &str) -> String {
    format!(
        "probelens_backend_info{{job='watch', {WEB}, target_service='{service}', \
         service_port='80', frontend='{name}', controller='gke-ingress'}}"
    )
}

/// `watch` runs throughout, and knows the Service `web`.
fn watched() -> Timeline {
    let mut timeline = Timeline::default();
    timeline.holds(WATCH_IS_UP, 0.0..200.0).holds(&frontend("web", "ingress/shop"), 0.0..200.0);
    timeline
}

#[test]
fn a_fault_in_three_pods_is_one_alert_which_resolves_with_the_fix() {
    for (code, severity, alert, grace) in FINDINGS {
        let mut timeline = Timeline::default();
        for pod in ["web-0", "web-1", "web-2"] {
            timeline.holds(&finding(pod, code, severity, "/"), 0.0..9.0);
            timeline.holds(&passing(pod), 9.0..13.0);
        }
        timeline.is_quiet(0.0..grace + 1.5).fires(grace + 1.5..9.0, &[alert]);
        timeline.is_quiet(10.5..13.0).check();
    }
}

#[test]
fn one_sample_or_two_far_apart_raise_nothing() {
    let mut timeline = watched();
    for (code, severity, _, grace) in FINDINGS {
        timeline.holds(&finding("web-0", code, severity, "/"), 1.0..1.1);
        let again = 1.0 + (grace + 1.5).ceil();
        if grace > 1.0 {
            timeline.holds(&finding("web-0", code, severity, "/"), again..again + 0.1);
        }
    }
    timeline.holds(&backend("web", "failing", "lb-failing"), 1.0..1.1);
    timeline.holds(&backend("api", "at-risk", "path-mismatch"), 1.0..1.1);
    timeline.holds(&frontend("api", "ingress/shop"), 1.0..1.1);
    timeline.holds(&pod_verdict("web-0", "unknown", "no-checks"), 1.0..1.1);
    timeline.value("probelens_source_up{job='agents', instance='b', source='log'}", 1.0..1.1, 0);
    timeline.holds("probelens_build_info{job='agents', instance='b'}", 0.0..0.1);
    timeline.value("up{job='agents', instance='b'}", 1.0..1.1, 0);
    timeline.is_quiet(0.0..20.0).check();
}

#[test]
fn a_rollout_in_which_some_pod_always_has_a_passing_fault_raises_nothing() {
    let mut timeline = watched();
    timeline.holds(&pod_verdict("web-old", "agree", ""), 0.0..20.0);
    for turn in 0..8 {
        let start = f64::from(turn) * 2.0;
        for (code, severity, _, grace) in FINDINGS {
            timeline
                .holds(&finding(&format!("web-{turn}"), code, severity, "/"), start..start + grace);
        }
    }
    timeline.holds(&backend("web", "ok", ""), 0.0..4.0);
    timeline.holds(&backend("web", "failing", "lb-failing"), 4.0..5.5);
    timeline.holds(&backend("web", "ok", ""), 5.5..28.0);
    timeline.is_quiet(0.0..28.0).check();
}

#[test]
fn a_slow_start_that_ends_in_a_moment_of_mismatch_raises_nothing() {
    let mut timeline = Timeline::default();
    timeline.holds(&finding("web-0", "lb-failing", "critical", "/"), 0.0..4.0);
    timeline.holds(&mismatch("web-0", "/"), 4.0..4.5).holds(&passing("web-0"), 4.5..12.0);
    timeline.is_quiet(0.0..12.0).check();
}

#[test]
fn a_finding_that_is_not_sure_pages_no_one() {
    let mut timeline = Timeline::default();
    timeline.holds(&finding("web-0", "lb-silent", "info", "none"), 0.0..10.0);
    timeline.holds(&finding("web-0", "status-mismatch", "warning", "/"), 0.0..10.0);
    timeline.is_quiet(0.0..10.0).check();
}

#[test]
fn a_path_mismatch_in_only_some_pods_is_told_once_it_has_lasted() {
    let mut timeline = Timeline::default();
    timeline.holds(&pod_verdict("web-1", "agree", ""), 0.0..15.0);
    timeline.holds(&finding("web-0", "path-mismatch", "warning", "/"), 0.0..15.0);
    timeline.is_quiet(0.0..11.5).fires(11.5..15.0, &["PathMismatch"]).check();
}

#[test]
fn a_failed_fix_that_changes_the_path_keeps_paging() {
    let mut timeline = Timeline::default();
    timeline.holds(&mismatch("web-0", "/"), 0.0..6.0).holds(&mismatch("web-0", "/typo"), 8.0..16.0);
    timeline.pages(3.5..16.0).fires(10.0..16.0, &["StatusMismatch"]).check();
}

#[test]
fn a_failed_fix_that_replaces_the_pods_and_changes_the_finding_keeps_paging() {
    let mut timeline = Timeline::default();
    timeline.holds(&mismatch("web-0", "/"), 0.0..6.0);
    timeline.holds(&finding("web-1", "lb-failing", "critical", "/"), 9.0..20.0);
    timeline.fires(3.5..9.0, &["StatusMismatch"]).fires(9.0..20.0, &["CheckFailing"]).check();
}

#[test]
fn one_broken_pod_among_good_ones_keeps_paging_when_its_finding_changes() {
    let mut timeline = Timeline::default();
    timeline.holds(&passing("web-1"), 0.0..14.0).holds(&mismatch("web-0", "/"), 0.0..5.0);
    timeline.holds(&finding("web-0", "lb-failing", "critical", "/"), 5.0..14.0);
    timeline.pages(3.5..14.0).fires(7.0..14.0, &["CheckFailing"]).check();
}

#[test]
fn the_rollout_of_a_good_fix_raises_no_second_page_and_resolves() {
    let mut timeline = Timeline::default();
    timeline.holds(&mismatch("web-0", "/"), 0.0..9.0);
    timeline.holds(&finding("web-1", "lb-failing", "critical", "/"), 6.0..8.0);
    timeline.holds(&finding("web-2", "lb-failing", "critical", "/"), 9.0..12.0);
    timeline.holds(&passing("web-1"), 8.0..16.0);
    timeline.fires(3.5..9.0, &["StatusMismatch"]).is_quiet(10.5..16.0).check();
}

#[test]
fn the_page_of_a_deleted_workload_ends() {
    let mut timeline = watched();
    timeline.holds(&backend("web", "failing", "lb-failing"), 0.0..6.0);
    timeline.pages(3.0..10.0).is_quiet(11.5..14.0).check();
    let mut timeline = Timeline::default();
    timeline.holds(&mismatch("web-0", "/"), 0.0..6.0).pages(3.5..10.0).is_quiet(11.5..14.0).check();
}

#[test]
fn a_failing_backend_is_one_page_beside_agents_two_frontends_and_a_second_service() {
    let mut timeline = watched();
    timeline.holds(&frontend("web", "httproute/shop"), 0.0..25.0);
    timeline.holds(&frontend("web-internal", "ingress/staff"), 0.0..25.0);
    for service in ["web", "web-internal"] {
        timeline.holds(&backend(service, "ok", ""), 0.0..11.0);
        timeline.holds(&backend(service, "failing", "status-mismatch"), 11.0..20.0);
        timeline.holds(&backend(service, "ok", ""), 20.0..25.0);
    }
    timeline.holds(&mismatch("web-0", "/"), 11.0..20.5).holds(&passing("web-0"), 20.5..25.0);
    timeline
        .is_quiet(0.0..14.0)
        .fires(14.0..20.0, &["BackendFailing"])
        .is_quiet(21.5..25.0)
        .check();
}

#[test]
fn a_fault_that_the_agents_told_first_is_not_told_again() {
    let mut timeline = watched();
    timeline.holds(&mismatch("web-0", "/"), 0.0..15.0).holds(&passing("web-0"), 15.0..26.0);
    timeline.holds(&backend("web", "ok", ""), 0.0..7.0);
    timeline.holds(&backend("web", "failing", "status-mismatch"), 7.0..18.0);
    timeline.holds(&backend("web", "ok", ""), 18.0..26.0);
    timeline.fires(3.5..15.0, &["StatusMismatch"]).is_quiet(16.5..26.0).check();
}

#[test]
fn a_backend_keeps_its_one_page_through_a_new_cause_and_a_spell_of_unknown() {
    let mut timeline = watched();
    timeline.holds(&backend("web", "failing", "lb-failing"), 0.0..5.0);
    timeline.holds(&backend("web", "failing", "status-mismatch"), 5.0..12.0);
    timeline.holds(&backend("web", "unknown", ""), 12.0..15.0);
    timeline.holds(&backend("web", "failing", "not-listening"), 15.0..22.0);
    timeline.fires(3.0..22.0, &["BackendFailing"]).check();
}

#[test]
fn a_fix_resolves_the_page_before_the_load_balancer_confirms_it() {
    let mut timeline = watched();
    timeline.holds(&backend("web", "failing", "status-mismatch"), 0.0..5.0);
    timeline.holds(&backend("web", "unknown", "awaiting-load-balancer"), 5.0..10.0);
    timeline.fires(3.0..5.0, &["BackendFailing"]).is_quiet(6.5..10.0).check();
}

#[test]
fn a_new_ingress_has_ten_minutes_to_come_up() {
    let mut timeline = watched();
    timeline.holds(&backend("web", "failing", "no-pods"), 11.0..19.0);
    timeline.holds(&backend("web", "ok", ""), 19.0..26.0).is_quiet(0.0..26.0).check();

    let mut timeline = watched();
    timeline.holds(&backend("web", "failing", "no-pods"), 11.0..26.0);
    timeline.is_quiet(0.0..21.0).fires(21.0..26.0, &["BackendFailing"]).check();
}

#[test]
fn a_backend_at_risk_is_one_warning() {
    let at_risk = || {
        let mut timeline = watched();
        timeline.holds(&backend("web", "at-risk", "probe-not-adopted"), 0.0..18.0);
        timeline.holds(&backend("web", "ok", ""), 18.0..21.0);
        timeline
    };
    at_risk()
        .is_quiet(0.0..15.0)
        .fires(15.0..18.0, &["BackendAtRisk"])
        .is_quiet(19.5..21.0)
        .check();
    let told_by_agents = finding("web-0", "path-mismatch", "warning", "/");
    at_risk().holds(&told_by_agents, 0.0..18.0).fires(2.5..18.0, &["PathMismatch"]).check();
}

#[test]
fn one_bad_pod_of_many_warns_once_unless_watch_is_out_of_date() {
    let one_bad_pod = |source_up| {
        let mut timeline = watched();
        let source = "probelens_source_up{job='watch', source='api-server'}";
        timeline.value(source, 0.0..15.0, source_up).holds(&passing("web-1"), 0.0..15.0);
        timeline.holds(&mismatch("web-0", "/"), 0.0..12.0);
        timeline.holds(&backend("web", "at-risk", "pods-failing"), 1.0..12.0);
        timeline.holds(&backend("web", "ok", ""), 12.0..15.0);
        timeline
    };
    let mut current = one_bad_pod(1);
    current.is_quiet(0.0..6.0).fires(6.0..12.0, &["BackendAtRisk"]).is_quiet(13.5..15.0).check();
    one_bad_pod(0).pages(3.5..12.0).check();
}

#[test]
fn a_healthy_app_that_logs_nothing_is_told_of_once() {
    let mut timeline = Timeline::default();
    timeline.holds(&pod_verdict("web-0", "unknown", "no-checks"), 0.0..70.0);
    timeline.holds(&pod_verdict("web-1", "unknown", "no-checks"), 70.0..140.0);
    timeline.is_quiet(0.0..15.0).fires(15.0..60.0, &["Blind"]).is_quiet(60.0..140.0).check();
}

#[test]
fn a_workload_is_blind_only_if_no_pod_is_seen_and_watch_does_not_judge_it() {
    let blind = pod_verdict("web-0", "unknown", "stale");
    for sight in [pod_verdict("web-1", "agree", ""), backend("web", "ok", "")] {
        watched().holds(&blind, 0.0..18.0).holds(&sight, 0.0..18.0).is_quiet(0.0..18.0).check();
    }
}

#[test]
fn a_failing_source_is_one_alert_for_all_nodes() {
    let source = |instance, kind| {
        format!("probelens_source_up{{job='agents', instance='{instance}', source='{kind}'}}")
    };
    let mut timeline = Timeline::default();
    for instance in ["a", "b"] {
        timeline.value(&source(instance, "pod-logs"), 0.0..9.0, 0);
        timeline.holds(&source(instance, "pod-logs"), 9.0..12.0);
    }
    let brief = source("a", "api-server");
    timeline.holds(&brief, 0.0..4.0).value(&brief, 4.0..7.0, 0).holds(&brief, 7.0..12.0);
    timeline.is_quiet(0.0..5.0).fires(5.0..9.0, &["SourceFailing"]).is_quiet(9.0..12.0).check();
}

#[test]
fn probelens_is_down_whatever_its_job_is_called_and_other_jobs_are_not_its_business() {
    let up = "up{job='sidecars', instance='a'}";
    let mut timeline = Timeline::default();
    timeline.holds("probelens_build_info{job='sidecars', instance='a'}", 0.0..1.0);
    timeline.holds(up, 0.0..1.0).value(up, 1.0..10.0, 0).holds(up, 10.0..13.0);
    timeline.value("up{job='database', instance='b'}", 0.0..13.0, 0);
    timeline.is_quiet(0.0..5.0).fires(6.5..10.0, &["Down"]).is_quiet(10.0..13.0).check();
}

#[test]
fn a_watch_that_has_gone_is_told_of_but_one_that_moves_is_not() {
    let gone = || {
        let mut timeline = Timeline::default();
        timeline.holds(WATCH_IS_UP, 0.0..2.0).holds(&backend("web", "ok", ""), 0.0..2.0);
        timeline
    };
    gone().is_quiet(0.0..6.0).fires(7.0..12.0, &["Down"]).check();
    let moved = "probelens_build_info{job='watch', instance='b'}";
    gone().holds(moved, 4.0..12.0).is_quiet(0.0..12.0).check();
}
