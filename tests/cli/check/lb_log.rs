//! A load balancer's own log, by itself and beside the objects.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::check::{check, file_with, report};
use crate::support::command::probelens_with_input;
use crate::support::lb_log::{FORMATS, Format, Outcome, Request, TOKEN, USER_ADDRESS};
use crate::support::setup::{
    BACKEND, CHECK_NAME, CONTAINER, ON_INGRESS, Setup, findings, web, yaml,
};
use crate::support::unwrapped;

/// Twenty minutes of requests to three pods, of which `fails` picks those that end in `outcome`.
fn requests(outcome: Outcome, fails: impl Fn(u32) -> bool) -> Vec<Request> {
    let request = |number: u32| Request {
        second: number.into(),
        pod: (number % 3) as u8 + 1,
        outcome: if fails(number) { outcome } else { Outcome::Answered(200) },
    };
    (0..1200).map(request).collect()
}

fn now_and_then(outcome: Outcome) -> Vec<Request> {
    requests(outcome, |number| number % 100 == 7)
}

fn second_pod_refuses() -> Vec<Request> {
    requests(Outcome::Refused, |number| number % 3 == 1)
}

fn with_second_pod(setup: Setup) -> Setup {
    let status = "{phase: Running, podIP: 10.8.0.2, conditions: [{type: Ready, status: 'True'}]}";
    setup.pod("web-b").add("Pod", "status", yaml(status))
}

fn beside(setup: Setup, requests: &[Request]) -> (i32, Value) {
    let (_file, log) = file_with(&Format::GoogleGlobal.write(requests));
    report(setup, &["--logs", &log])
}

fn analyzed(log: impl AsRef<[u8]>) -> Value {
    probelens_with_input(&["analyze", "--format=json"], log).json()["backends"].take()
}

#[test]
fn each_way_to_export_the_log_gives_the_same_report() {
    let requests = now_and_then(Outcome::Closed);
    let lines = Format::GoogleGlobal.write(&requests);
    let want = analyzed(&lines);
    assert_eq!(want[0]["findings"][0]["reason"], "keep-alive");
    assert_eq!(want[0]["findings"][0]["errors"]["count"], 12);

    let entries = Vec::from_iter(requests.iter().map(Request::google_global));
    let columns = [
        "httpRequest.latency",
        "httpRequest.serverIp",
        "httpRequest.status",
        "jsonPayload.statusDetails",
        "resource.labels.backend_service_name",
        "resource.type",
        "timestamp",
    ];
    let row = |entry: &Value| {
        let cell = |column: &str| column.split('.').fold(entry, |it, key| &it[key]).to_string();
        columns.map(cell).join(",") + "\r\n"
    };
    let csv = columns.join(",") + "\r\n" + &String::from_iter(entries.iter().map(row));
    let documents =
        entries.iter().map(|it| format!("---\n{}", serde_saphyr::to_string(it).unwrap()));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(lines.as_bytes()).unwrap();

    assert_eq!(analyzed(format!("{:#}", json!(entries))), want, "--format=json");
    assert_eq!(analyzed(json!(entries).to_string()), want, "one line");
    assert_eq!(analyzed(lines.replace(":502", ":502.0")), want, "a status with a decimal point");
    assert_eq!(analyzed(csv.replace(",502,", ",502.0,")), want, "the same in CSV");
    assert_eq!(analyzed(csv), want, "the console's CSV");
    assert_eq!(analyzed(gzip.finish().unwrap()), want, "gzip");

    let as_yaml = probelens_with_input(&["analyze"], String::from_iter(documents));
    assert!(as_yaml.code != 0 && (as_yaml.stdout + &as_yaml.stderr).contains("--format=json"));
}

#[test]
fn no_query_and_no_users_address_is_shown() {
    for format in FORMATS {
        let (_file, log) = file_with(&format.write(&now_and_then(Outcome::Refused)));
        for style in ["--format=text", "--format=json"] {
            let alone = probelens_with_input(&["analyze", &log, style], "");
            for run in [alone, check(web(), &["--logs", &format!("web={log}"), style])] {
                assert_eq!(run.code, 1, "{run:?}");
                let said = run.stdout + &run.stderr;
                assert!(!said.contains(TOKEN) && !said.contains(USER_ADDRESS), "{said}");
            }
        }
    }
}

#[test]
fn a_log_without_errors_or_with_the_apps_own_is_no_fault() {
    for status in [200, 404, 500] {
        let log = Format::GoogleGlobal.write(&now_and_then(Outcome::Answered(status)));
        assert_eq!(probelens_with_input(&["analyze"], log).code, 0, "{status}");
    }
}

#[test]
fn the_log_makes_a_warning_of_the_risk_that_it_shows_and_of_no_other() {
    let node = || web().add(CONTAINER, "command", yaml("[node, server.js]"));
    for (outcome, want) in [
        (Outcome::Answered(200), &["info short-keep-alive"][..]),
        (Outcome::Closed, &["warning short-keep-alive"]),
        (Outcome::TimedOut, &["info short-keep-alive", "warning lb-errors timeout"]),
    ] {
        assert_eq!(findings(&beside(node(), &now_and_then(outcome)).1), want, "{outcome:?}");
    }
}

#[test]
fn a_bad_pod_is_called_by_its_name() {
    let (code, report) = beside(with_second_pod(web()), &second_pod_refuses());

    assert_eq!((code, findings(&report)), (1, vec!["warning lb-errors bad-pod".to_owned()]));
    let summary = unwrapped(report["summary"].as_str().unwrap());
    assert!(summary.contains("400 requests failed on web-b"), "{summary}");
}

#[test]
fn a_pod_is_not_blamed_for_an_earlier_one_at_its_address() {
    let setup = with_second_pod(web());
    let young = setup.add("Pod.metadata", "creationTimestamp", "2026-06-01T00:00:00Z");
    let said = beside(young, &second_pod_refuses()).1["backends"][0]["findings"][0].to_string();
    assert!(said.contains("failed on 10.8.0.2") && said.contains("That pod is gone"), "{said}");
}

#[test]
fn requests_that_reached_no_pod_do_not_make_the_only_pod_a_bad_one() {
    let all = requests(Outcome::TimedOut, |number| number % 3 == 1).into_iter();
    let of_one_pod = all.map(|it| match it.pod {
        2 => it,
        _ => Request { outcome: Outcome::NoPod, ..it },
    });
    let served = Request { second: 0.0, pod: 2, outcome: Outcome::Answered(200) };
    let log = Format::GoogleGlobal.write(&Vec::from_iter(of_one_pod.chain([served])));
    assert_eq!(analyzed(log)[0]["findings"][1]["reason"], "timeout");
}

#[test]
fn a_timeout_in_the_log_is_not_raised_unasked() {
    let (_file, log) = file_with(&Format::GoogleGlobal.write(&now_and_then(Outcome::TimedOut)));
    let printed = check(web(), &["--logs", &log, "--print-fix"]);
    assert_eq!((printed.code, printed.stdout.as_str()), (1, ""), "{printed:?}");
}

#[test]
fn an_address_shows_whose_a_log_is_only_where_its_name_does_not() {
    let log = Format::GoogleGlobal.write(&second_pod_refuses());
    for (name, want) in [("made-by-hand", 1), ("k8s1-89abcdef-billing-api-80-0a1b2c3d", 3)] {
        let (_file, log) = file_with(&log.replace(CHECK_NAME, name));
        assert_eq!(report(with_second_pod(web()), &["--logs", &log]).0, want, "{name}");
    }
}

#[test]
fn a_name_that_aws_cut_short_goes_to_the_service_that_has_the_pods() {
    let on_alb = |name: &str| {
        let setup = web().no_neg().class("alb").set("Ingress.metadata", "name", name);
        let setup = setup.add(ON_INGRESS, "alb.ingress.kubernetes.io/target-type", "ip");
        let setup = setup.add(ON_INGRESS, "alb.ingress.kubernetes.io/healthcheck-path", "/ready");
        setup.set("Service.metadata", "name", name).set(BACKEND, "name", name)
    };
    let other = on_alb("frontend").set("Deployment.metadata", "name", "other");
    let other = other.substitute(json!({"app": "web"}), json!({"app": "other"}));
    let both = with_second_pod(on_alb("frontend-canary")).and_all(other);
    let log = Format::Alb.write(&second_pod_refuses()).replace("shop-web", "shop-frontend");
    let (_file, log) = file_with(&log);

    assert_eq!(report(&both, &["--logs", &log, "svc/frontend-canary"]).0, 1);
    assert_eq!(report(&both, &["--logs", &log, "svc/frontend"]).0, 3);
}

#[test]
fn errors_of_an_unlisted_reason_are_a_finding_unless_they_are_rare() {
    let exit = |every: u32, flag: &str| {
        let log = Format::GoogleGlobal.write(&requests(Outcome::TimedOut, |it| it % every == 0));
        let log = log.replace("backend_timeout", "a_new_reason");
        probelens_with_input(&["analyze", flag], log).code
    };
    assert_eq!(exit(1, "--format=text"), 1);
    assert_eq!(exit(400, "--format=text"), 0);
    assert_eq!(exit(1, "--ignore=lb-errors"), 0);
}

#[test]
fn two_names_that_fit_one_backend_are_told_of() {
    let own = Format::Alb.write(&now_and_then(Outcome::TimedOut));
    let (_file, log) = file_with(&(own.replace("0a1b2c3d4e", "ffffffffff") + &own));
    let notes = report(web().class("alb"), &["--logs", &log]).1["notes"].to_string();
    assert!(notes.contains("k8s-shop-web-ffffffffff") && notes.contains("cluster's"), "{notes}");
}

#[test]
fn checks_that_fail_at_the_end_of_either_clouds_log_are_found() {
    let google = |minute: u32, state: &str| {
        let result =
            json!({"ipAddress": "10.8.0.2", "healthState": state, "detailedHealthState": state});
        let entry = json!({
            "timestamp": format!("2026-05-28T10:{minute:02}:00Z"),
            "jsonPayload": {"healthCheckProbeResult": result},
        });
        format!("{entry}\n")
    };
    let alb = |minute: u32, result: &str| {
        format!("http 2026-05-28T10:{minute:02}:00Z 0.002 10.8.0.2:8080 k8s-shop-web-0a {result}\n")
    };
    let (pass, fail) = ("PASS 200 -", "FAIL 404 ResponseCodeMismatch");

    for (log, want) in [
        (google(1, "HEALTHY") + &google(9, "TIMEOUT"), json!("check-fails")),
        (google(1, "UNHEALTHY") + &google(2, "HEALTHY"), Value::Null),
        (alb(1, pass) + &alb(2, fail), json!("check-fails")),
        (alb(1, fail) + &alb(2, pass), Value::Null),
        (alb(1, fail) + &alb(4, pass) + &alb(7, fail) + &alb(9, pass), json!("check-flaps")),
    ] {
        let backend = analyzed(&log)[0].take();
        assert!(backend["checks"]["count"].as_u64() > Some(1), "{log}");
        assert_eq!(backend["findings"][0]["reason"], want, "{log}");
    }
}
