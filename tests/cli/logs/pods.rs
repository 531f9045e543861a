//! Wrappers and file names that say which pod wrote a line.

use std::fs;
use std::ops::Range;

use serde_json::{Value, json};

use super::traffic::{Request, Traffic, at, combined, common};
use super::{checks, parse, targets, values, verdict};
use crate::support::access_log::{self, of_pod};
use crate::support::command::probelens_with_input;

const WANT: [&str; 2] = ["web-0 diverge path-mismatch status-mismatch 60,30", "web-1 agree 60,30"];

fn pods() -> [(&'static str, Traffic); 2] {
    let fixed = Traffic { lb: Some(("/healthz", 200)), ..Traffic::default() };
    [("web-0", Traffic::default()), ("web-1", fixed)]
}

fn shown(targets: &[Value], namespace: &str) -> Vec<String> {
    let show = |target: &Value| {
        let pod = target["name"].as_str().unwrap().strip_prefix(namespace).unwrap();
        format!("{pod} {} {}", verdict(target), checks(target, &["count"]).join(","))
    };
    targets.iter().map(show).collect()
}

/// The pods' lines take turns.
fn merged(format: impl Fn(&str, &Request) -> String) -> String {
    let [a, b] = pods().map(|(pod, traffic)| traffic.log(|request| format(pod, request)));
    a.lines().zip(b.lines()).map(|(a, b)| format!("{a}\n{b}\n")).collect()
}

#[test]
fn each_pod_that_a_wrapper_names_is_a_target() {
    type Wrapper = fn(&str, String) -> String;
    let wrappers: [(&str, Wrapper); 7] = [
        ("", |pod, line| format!("[pod/{pod}/web] {line}")),
        ("", |pod, line| format!("\x1b[32m{pod}\x1b[0m \x1b[36mweb\x1b[0m {line}")),
        ("shop/", |pod, line| format!("shop {pod} web {line}")),
        ("shop/", |pod, line| {
            json!({"message": line, "namespace": "shop", "podName": pod, "containerName": "web"})
                .to_string()
        }),
        ("shop/", |pod, line| {
            json!({"labels": {"namespace": "shop", "pod": pod}, "line": line}).to_string()
        }),
        ("shop/", |pod, line| {
            let labels = json!({"namespace_name": "shop", "pod_name": pod});
            json!({"resource": {"labels": labels}, "textPayload": line}).to_string()
        }),
        ("shop/", |pod, line| {
            json!({"log": line, "kubernetes": {"namespace_name": "shop", "pod_name": pod}})
                .to_string()
        }),
    ];
    for (namespace, wrap) in wrappers {
        let log = merged(|pod, request| wrap(pod, combined(request)));
        assert_eq!(shown(&targets(&[], &log), namespace), WANT, "{:?}", log.lines().next());
    }
}

#[test]
fn pods_with_no_user_agents_keep_their_own_rhythms() {
    let log = merged(|pod, request| format!("[pod/{pod}/web] {}", common(request)));
    let verdicts: Vec<_> = targets(&[], log).iter().map(verdict).collect();
    assert_eq!(verdicts, ["diverge path-mismatch status-mismatch", "agree"]);
}

#[test]
fn the_kubelets_folders_name_the_pods_and_split_lines_are_joined() {
    let root = tempfile::tempdir().unwrap();
    for (pod, traffic) in pods() {
        let folder = root.path().join(format!("shop_{pod}_0a1b/web"));
        fs::create_dir_all(&folder).unwrap();
        let in_pieces = |request: &Request| {
            let (line, at) = (combined(request), request.at);
            let (start, end) = line.split_at(line.len() - 9);
            format!("{at} stdout P {start}\n{at} stderr F between\n{at} stdout F {end}")
        };
        fs::write(folder.join("0.log"), traffic.log(in_pieces)).unwrap();
    }
    assert_eq!(shown(&targets(&[root.path().to_str().unwrap()], ""), "shop/"), WANT);
}

#[test]
fn a_pod_that_serves_users_and_shows_no_check_is_not_left_out() {
    let fixed = Traffic { lb: Some(("/healthz", 200)), ..Traffic::default() };
    let log = fixed.log(|request| format!("[pod/web-1/web] {}", combined(request)))
        + "[pod/web-2/web] 10.0.0.1 - - [11/Mar/2026:08:14:07 +0000] \"GET /a HTTP/1.1\" 200 2 \"-\" \"curl/8\"\n"
        + "[pod/worker-0/job] started\n";
    assert_eq!(shown(&targets(&[], log), ""), ["web-2 unknown no-checks ", "web-1 agree 60,30"]);
}

#[test]
fn a_pod_whose_checks_end_leaves_doubt_unless_a_rollout_replaced_it() {
    let traffic = Traffic { seconds: 900, lb: Some(("/healthz", 200)), ..Traffic::default() };
    let log_of = |pod: &str, seconds: Range<f64>| {
        traffic.log(|request| {
            let is_alive = (at(seconds.start)..at(seconds.end)).contains(&request.at);
            if is_alive { format!("[pod/{pod}/web] {}", combined(request)) } else { String::new() }
        })
    };
    let beside = |other: &str| {
        let log = log_of("web-6c9d-x2lqp", 0.0..400.0) + &log_of(other, 380.0..900.0);
        probelens_with_input(&["analyze"], log)
    };
    let hung = beside("web-6c9d-bcdfg");
    assert!(hung.code == 3 && hung.stdout.contains("Other pods' checks go on"), "{hung:#?}");
    assert!(beside("web-7f5b-bcdfg").success().contains("a rollout has replaced this pod"));
}

#[test]
fn pods_past_the_limit_are_never_an_all_clear() {
    let healthy = access_log::checks("/ready", 200);
    let exit_with = |pods: usize| {
        let log: String = (0..pods).map(|pod| of_pod(&format!("web-{pod}"), &healthy)).collect();
        probelens_with_input(&["analyze"], log).code
    };
    assert_eq!([exit_with(1024), exit_with(1025)], [0, 3]);
}

#[test]
fn indented_json_belongs_to_the_pod_of_its_first_line() {
    let log = "web-0 app {\n  \"remoteHost\":\"10.0.0.1\",\n  \"url\":\"/ready\",\n  \
               \"status\":200,\n  \"userAgent\":\"kube-probe/1.31\"\n}\n";
    let rows = parse(&[], log.repeat(2));
    let shown = Vec::from_iter(rows.iter().map(|row| values(row, &["pod", "path", "source"])));
    assert_eq!(shown, ["web-0 /ready 10.0.0.1"; 2]);
}
