//! Every query of the dashboard, against real Prometheus scraping the real binary.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::prometheus::Prometheus;
use crate::support::access_log::AccessLog;
use crate::support::agent::Agent;
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::{repository_file, wait_until};

type Series = Vec<(Value, f64)>;

/// What each panel shows, by its title, with the variables set as Grafana would set them.
fn panels(prometheus: &Prometheus, job: &str, workload: &str) -> BTreeMap<String, Series> {
    let text = std::fs::read_to_string(repository_file("grafana/probelens.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&text).unwrap();
    let variables = [
        ("$job", job),
        ("$instance", ".+"),
        ("$namespace", ".*"),
        ("$workload", workload),
        ("$__rate_interval", "5m"),
    ];
    let run = |target: &Value| {
        let query = target["expr"].as_str().unwrap().to_owned();
        prometheus
            .query(&variables.iter().fold(query, |query, (name, value)| query.replace(name, value)))
    };
    let shown = |panel: &Value| {
        let series = panel["targets"].as_array()?.iter().flat_map(run).collect();
        Some((panel["title"].as_str().unwrap().to_owned(), series))
    };
    dashboard["panels"].as_array().unwrap().iter().filter_map(shown).collect()
}

fn request(agent: &str, path: &str, status: u16) -> String {
    let line = json!({"method": "GET", "path": path, "status": status, "user_agent": agent, "duration_ms": 50});
    format!("{line}\n")
}

/// The values, in the order of a label.
fn by<'a>(series: &'a Series, label: &str) -> Vec<(&'a str, f64)> {
    let sorted: BTreeMap<_, _> =
        series.iter().map(|(labels, value)| (labels[label].as_str().unwrap(), *value)).collect();
    sorted.into_iter().collect()
}

#[test]
fn every_panel_shows_what_it_claims() {
    let probe = request(KUBE_PROBE, "/ready", 200);
    let pods = [
        ("web", "web-0", request(GOOGLE_HC, "/", 302) + &probe),
        ("web", "web-1", request(GOOGLE_HC, "/", 302) + &probe),
        ("web", "web-2", request(GOOGLE_HC, "/ready", 200) + &probe),
        ("api", "api-0", request(GOOGLE_HC, "/ready", 200) + &probe),
        ("store", "store-0", request(GOOGLE_HC, "/", 404)),
        ("blind", "blind-0", String::new()),
    ]
    .map(|(workload, pod, lines)| {
        let log = AccessLog::new();
        let names =
            ["--target-namespace", "shop", "--target-workload", workload, "--target-pod", pod];
        (Agent::start(&[&["--log", &log.path()], &names[..]].concat()), log, lines)
    });
    let prometheus =
        Prometheus::with_quick_rules(&pods.each_ref().map(|(agent, ..)| agent.port), &[]);
    wait_until("every checker's count to grow between scrapes", || {
        pods.iter().filter(|pod| !pod.2.is_empty()).for_each(|(_, log, lines)| log.append(lines));
        prometheus.query("rate(probelens_requests_total[5m]) > 0").len() == 9
            && prometheus.query("rate(probelens_lines_read_total[5m])").len() == 6
    });

    let mut shown = panels(&prometheus, ".+", ".*");
    let mut panel = |title: &str| shown.remove(title).unwrap();
    let values = |series: Series| series.into_iter().map(|(_, value)| value).collect::<Vec<_>>();
    assert_eq!(values(panel("State")), [3.0]);
    for verdict in ["Diverge", "Failing", "Unknown", "Agree"] {
        assert_eq!(values(panel(verdict)), [1.0], "{verdict}");
    }
    let columns =
        ["finding", "target_workload", "lb_path", "lb_status", "probe_path", "probe_status"];
    let row = |(labels, pods): (Value, f64)| {
        format!("{} x{pods}", columns.map(|name| labels[name].as_str().unwrap_or("-")).join(" "))
    };
    let mut rows: Vec<_> = panel("Workloads that diverge or fail").into_iter().map(row).collect();
    rows.sort();
    assert_eq!(
        rows,
        [
            "lb-failing store / 404 none - x1",
            "path-mismatch web / 302 /ready 200 x2",
            "status-mismatch web / 302 /ready 200 x2"
        ]
    );
    assert_eq!(
        by(&panel("Verdicts"), "target_workload"),
        [("api", 0.0), ("blind", 1.0), ("store", 2.0), ("web", 3.0)]
    );
    for (title, want) in [
        ("Load balancer checks by status", &["200", "302", "404"][..]),
        ("Kubelet probes by status", &["200"]),
    ] {
        let series = panel(title);
        let busy = by(&series, "code").into_iter().filter(|&(_, rate)| rate > 0.0);
        assert_eq!(busy.map(|(code, _)| code).collect::<Vec<_>>(), want);
    }
    for (title, count, range) in [
        ("Latency", 4, 0.025..=0.1),
        ("Time since the last check", 5, -1.0..=600.0),
        ("Failing sources", 1, 1.0..=1.0),
        ("Memory", 1, 1e6..=1e9),
        ("CPU", 1, 0.0..=2.0),
    ] {
        let values = values(panel(title));
        assert!(
            values.len() == count && values.iter().all(|v| range.contains(v)),
            "{title}: {values:?}"
        );
    }
    let input = values(panel("Input"));
    assert!(input[0] > 0.0 && input[1..] == [0.0; 3], "{input:?}");
    assert_eq!(shown.keys().next(), None, "a panel is not tested");

    // All is well, no such workload, and no probelens must each look different.
    for (job, workload, state, diverging) in [
        (".+", "api", &[0.0][..], &[0.0][..]),
        (".+", "gone", &[-1.0], &[0.0]),
        ("gone", ".*", &[], &[]),
    ] {
        let mut shown = panels(&prometheus, job, workload);
        assert_eq!(values(shown.remove("State").unwrap()), state);
        assert_eq!(values(shown.remove("Diverge").unwrap()), diverging);
        assert_eq!(shown["Workloads that diverge or fail"], []);
    }
}
