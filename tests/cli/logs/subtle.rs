//! Logs whose last line, or whose single lines, tell less than the truth.

use serde_json::{Value, json};

use super::traffic::{Request, Traffic, at, combined};
use super::{checks, target, verdict};
use crate::support::access_log::of_pod;
use crate::support::command::probelens_with_input;
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};

fn line(second: u32, agent: &'static str, path: &str, status: u16) -> String {
    let source = if agent == KUBE_PROBE { "10.60.2.1" } else { "35.191.8.1" }.to_owned();
    combined(&Request { at: at(second.into()), source, path: path.into(), status, agent }) + "\n"
}

/// The report with its lines joined, so that no phrase is cut by wrapping.
fn text(flags: &[&str], log: &str) -> String {
    let report = probelens_with_input(&[&["analyze"], flags].concat(), log);
    Vec::from_iter(report.stdout.split_whitespace()).join(" ")
}

#[test]
fn one_failing_pod_among_three_merged_by_time_is_found_and_counted() {
    let check = |turn: u32| {
        let status = if turn.is_multiple_of(3) { 500 } else { 200 };
        line(turn * 3, GOOGLE_HC, "/ready", status) + &line(turn * 3, KUBE_PROBE, "/ready", 200)
    };
    let log: String = (0..180).map(check).collect();
    assert_eq!(verdict(&target(&[], &log)), "failing lb-flapping");
    let report = text(&[], &log);
    assert!(report.contains("120 of 180 times") && report.contains("--prefix"), "{report}");
    assert!(!report.contains("resolved["), "{report}");
}

#[test]
fn a_probe_that_is_redirected_to_a_failure_fails() {
    let round = |round: u32| {
        [(GOOGLE_HC, "/", 404), (KUBE_PROBE, "/ready", 302), (KUBE_PROBE, "/gone", 404)]
            .map(|(agent, path, status)| line(round * 10, agent, path, status))
            .concat()
    };
    let log: String = (0..30).map(round).collect();
    for flags in [&[][..], &["--readiness-path=/ready"]] {
        let rows = checks(&target(flags, &log), &["path", "passing"]);
        assert_eq!(rows, ["/ false", "/gone false", "/ready false"]);
        let report = text(flags, &log);
        assert!(report.contains("readiness fails too"), "{report}");
        assert!(report.contains("follows the redirect from /ready to /gone"), "{report}");
        assert!(!report.contains("requestPath: /gone"), "{report}");
    }
}

#[test]
fn indented_json_is_read_behind_a_prefix_however_it_is_nested() {
    let records: [fn(&Request) -> Value; 3] = [
        |it| {
            json!({
                "@timestamp": it.at.to_string(),
                "http": {"request": {"method": "GET"}, "response": {"status_code": it.status}},
                "url": {"path": it.path},
                "user_agent": {"original": it.agent},
            })
        },
        |it| {
            let headers = json!({"Accept": ["*/*"], "User-Agent": [it.agent]});
            let request = json!({"method": "GET", "uri": it.path, "headers": headers});
            json!({"ts": it.at.to_string(), "request": request, "status": it.status})
        },
        |it| {
            json!({
                "time": it.at.to_string(),
                "upstream": {"status": 502, "path": "/inner"},
                "request": format!("GET {} HTTP/1.1", it.path),
                "status": it.status,
                "user_agent": it.agent,
            })
        },
    ];
    for record in records {
        let log = Traffic::default().log(|request| format!("{:#}", record(request)));
        let found = target(&[], of_pod("web-0", &log));
        assert_eq!(checks(&found, &["path", "status", "count"]), ["/ 302 60", "/healthz 200 30"]);
    }
}

#[test]
fn a_refusal_of_the_pods_own_address_names_the_allowed_hosts() {
    let log = |host: &str| {
        let complaint = format!(
            "ERROR django.security.DisallowedHost Invalid HTTP_HOST header: '{host}:8000'. You may \
             need to add '{host}' to ALLOWED_HOSTS.\n"
        );
        (10..20).map(|minute| format!("2026-05-28 20:{minute}:00 {complaint}")).collect::<String>()
    };
    assert_eq!(verdict(&target(&[], log("10.0.3.21"))), "unknown no-checks");
    assert!(text(&[], &log("10.0.3.21")).contains("ALLOWED_HOSTS"));
    let from = |client: &str, host: &str| log(host).replace('\n', &format!(" client={client}\n"));
    assert!(text(&[], &from("35.191.0.1", "10.0.3.21")).contains("ALLOWED_HOSTS"));
    // Scanners and port-forwards send these, and no checker does.
    for host in ["203.0.113.9", "scan.example.com", "127.0.0.1"] {
        assert!(!text(&[], &from("10.8.0.1", host)).contains("ALLOWED_HOSTS"), "{host}");
    }
}

#[test]
fn one_pods_complaint_of_its_address_says_nothing_of_another() {
    let log = "[pod/rails/app] Blocked hosts: 10.0.3.21:3000\n\
        [pod/other/app] 10.8.0.1 - - [28/May/2026:20:10:00 +0000] \"GET /ready HTTP/1.1\" 200 2 \
        \"-\" \"kube-probe/1.33\"\n";
    let report = crate::support::command::probelens_with_input(&["analyze", "--format=json"], log);
    let targets = report.json()["targets"].as_array().unwrap().clone();
    assert_eq!(targets.len(), 2);
    for target in targets {
        let is_told = target["summary"].as_str().unwrap().contains("refuses its own address");
        assert_eq!(is_told, target["name"].as_str().unwrap().contains("rails"), "{target}");
    }
}
