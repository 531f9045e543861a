use serde_json::json;

use crate::support::access_log::{checks, line, of_pod};
use crate::support::agent::codes;
use crate::support::command::{probelens, probelens_with_input};
use crate::support::fixture;
use crate::support::http::{BROWSER, GOOGLE_HC, KUBE_PROBE};

#[test]
fn the_auth_wall_gives_both_mismatches_and_a_backend_config() {
    let log = fixture("cases/auth-wall/broken.log");
    let text = probelens(&["analyze", &log]);
    assert_eq!((text.code, text.stderr.as_str()), (1, ""));
    insta::assert_snapshot!(text.stdout);

    let target = &probelens(&["analyze", "--format", "json", &log]).json()["targets"][0];
    assert_eq!(target["verdict"], "diverge");
    assert_eq!(codes(&target["findings"]), ["path-mismatch", "status-mismatch"]);
    assert!(target["findings"][0]["fix"].as_str().unwrap().contains("requestPath: /ping"));
    assert_eq!(
        target["checks"][0],
        json!({"prober": "google-hc", "path": "/", "status": 403, "passing": false, "count": 12,
               "container": null, "port": null, "evidence": "user-agent", "current": true,
               "last_seen": "2026-03-11T08:14:56Z"})
    );
}

#[test]
fn the_fixed_auth_wall_agrees_and_says_since_when() {
    let log = fixture("cases/auth-wall/fixed.log");
    insta::assert_snapshot!(probelens(&["analyze", &log]).success());
    let target = &probelens(&["analyze", "--format=json", &log]).json()["targets"][0];
    assert_eq!(codes(&target["resolved"]), ["path-mismatch", "status-mismatch"]);
    assert_eq!(target["resolved"][0]["resolved_at"], "2026-03-11T08:15:02Z");
}

#[test]
fn with_no_probe_the_user_must_supply_the_path() {
    let report = probelens(&["analyze", &fixture("cases/no-probe/store.log")]);
    assert_eq!(report.code, 1);
    insta::assert_snapshot!(report.stdout);
}

#[test]
fn too_little_evidence_exits_3_and_says_why() {
    for (log, reason) in [
        (String::new(), "no-checks"),
        (line(BROWSER, "/", 200), "no-checks"),
        (line(KUBE_PROBE, "/ready", 200), "no-load-balancer"),
        (line(GOOGLE_HC, "/", 200), "no-readiness-path"),
        ("GET /healthz 200 2 - 0.913 ms\n".to_owned(), "no-user-agent"),
    ] {
        let report = probelens_with_input(&["analyze", "--format=json"], &log);
        assert_eq!((report.code, &report.json()["targets"][0]["reason"]), (3, &json!(reason)));
    }
}

#[test]
fn a_missing_file_is_named_and_the_others_are_still_read() {
    let report = probelens(&["analyze", "/no/such.log", &fixture("cases/auth-wall/broken.log")]);
    assert_eq!(report.code, 2);
    assert!(report.stderr.contains("/no/such.log: No such file"), "{}", report.stderr);
    assert!(report.stdout.contains("status-mismatch"));
    assert_eq!(probelens(&["analyze", "/no/such.log"]).stdout, "");
}

#[test]
fn junk_is_counted_and_the_lines_around_it_are_kept() {
    let junk = [&b"\x00\xff\xfe GoogleHC/1.0 \x80\n"[..], &vec![b'x'; 1 << 20], b"\n"].concat();
    let log = [checks("/ready", 200).as_bytes(), &junk, checks("/ready", 200).as_bytes()].concat();
    let report = probelens_with_input(&["analyze", "--format=json"], log);
    assert_eq!((report.code, &report.json()["targets"][0]["checks"][0]["count"]), (0, &json!(6)));
    assert!(report.stderr.contains("skipped 1 line longer than 256 KiB"), "{}", report.stderr);
    assert!(report.stderr.contains("skipped 1 line of binary data"), "{}", report.stderr);
}

#[test]
fn pods_are_never_mixed_and_replicas_share_a_report() {
    let log = of_pod("web-a", &checks("/ready", 200))
        + &of_pod("web-b", &checks("/", 302))
        + &of_pod("web-c", &checks("/", 302));
    let report =
        probelens_with_input(&["analyze", "--format=json", "--target-namespace=shop"], &log);
    let targets = report.json()["targets"].take();
    let verdicts: Vec<_> =
        targets.as_array().unwrap().iter().map(|t| json!([t["name"], t["verdict"]])).collect();
    assert_eq!(
        json!(verdicts),
        json!([["shop/web-b", "diverge"], ["shop/web-c", "diverge"], ["shop/web-a", "agree"]])
    );
    let text = probelens_with_input(&["analyze"], &log).stdout;
    assert_eq!(text.matches("kind: BackendConfig").count(), 1, "{text}");
}

#[test]
fn a_last_line_in_another_time_zone_does_not_make_the_checks_stale() {
    let log = std::fs::read_to_string(fixture("cases/no-probe/store.log")).unwrap();
    let ending_at = |time: &str, zone: &str| {
        let last = format!(
            "10.0.0.1 - - [11/Mar/2026:{time} +0000] \"GET / HTTP/1.1\" 200 2 \"-\" \"curl\"\n"
        );
        probelens_with_input(&["analyze"], (log.clone() + &last).replace(" +0000", zone)).code
    };
    assert_eq!((ending_at("17:17:45", ""), ending_at("08:30:00", "")), (1, 3));
    assert_eq!(ending_at("17:17:45", " +0000"), 3, "a stated zone is believed");
}

#[test]
fn no_query_and_no_terminal_control_reaches_the_report() {
    let log =
        checks("/\\x1b[2J?token=hunter2", 403) + &line(GOOGLE_HC, "/a\x07?token=hunter2", 403);
    for format in ["--format=text", "--format=json"] {
        let report = probelens_with_input(&["analyze", format, "--target-pod=a\x1b[0m"], &log);
        assert_eq!(report.code, 1);
        assert!(!report.stdout.contains("hunter2") && !report.stdout.contains(['\x1b', '\x07']));
    }
}

#[test]
fn a_400_beside_a_passing_probe_suggests_the_host_header() {
    let report = probelens_with_input(&["analyze"], checks("/", 400));
    assert!(report.code == 1 && report.stdout.contains("Host"), "{report:#?}");
}
