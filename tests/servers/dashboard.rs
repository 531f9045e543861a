//! Every query of the dashboard, against real Prometheus scraping the real binary.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::prometheus::{Prometheus, test_with_promtool};
use crate::support::access_log::AccessLog;
use crate::support::agent::Agent;
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::{repository_file, wait_until};

type Series = Vec<(Value, f64)>;

/// The queries of each panel, by its title, with the variables set as Grafana would set them.
fn queries(cluster: &str, job: &str, workload: &str) -> BTreeMap<String, Vec<String>> {
    let text = std::fs::read_to_string(repository_file("grafana/probelens.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&text).unwrap();
    let fill = |query: &Value, least_step: &Value| {
        // Four times the query's least step, or else four times Grafana's assumed 15 s.
        let rate_interval = if least_step == "1m" { "4m" } else { "1m" };
        let variables = [
            ("$cluster", cluster),
            ("$job", job),
            ("$instance", ".+"),
            ("$namespace", ".*"),
            ("$workload", workload),
            ("$__rate_interval", rate_interval),
            ("$__range", "1h"),
            ("query_result", ""),
        ];
        let query = query.as_str().unwrap().to_owned();
        variables.iter().fold(query, |query, (name, value)| query.replace(name, value))
    };
    let of_panel = |panel: &Value| {
        let targets = panel["targets"].as_array()?.iter();
        let queries = targets.map(|target| fill(&target["expr"], &target["interval"]));
        Some((panel["title"].as_str().unwrap().to_owned(), queries.collect()))
    };
    let of_variable = |variable: &Value| {
        let is_promql = variable["query"].as_str()?.starts_with("query_result");
        let name = format!("${}", variable["name"].as_str()?);
        is_promql.then(|| (name, vec![fill(&variable["query"], &Value::Null)]))
    };
    let panels = dashboard["panels"].as_array().unwrap().iter().filter_map(of_panel);
    let variables = dashboard["templating"]["list"].as_array().unwrap().iter();
    panels.chain(variables.filter_map(of_variable)).collect()
}

/// What each panel shows.
fn panels(prometheus: &Prometheus, job: &str, workload: &str) -> BTreeMap<String, Series> {
    let run =
        |queries: Vec<String>| queries.iter().flat_map(|query| prometheus.query(query)).collect();
    queries(".*", job, workload).into_iter().map(|(title, queries)| (title, run(queries))).collect()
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
    for (verdict, count) in [("Failing", 2.0), ("At risk", 0.0), ("Unknown", 1.0), ("OK", 1.0)] {
        assert_eq!(values(panel(&format!("Backends: {verdict}"))), [count], "{verdict}");
    }
    assert_eq!(
        by(&panel("Backends"), "target_workload"),
        [("api", 0.0), ("blind", 1.0), ("store", 3.0), ("web", 3.0)]
    );
    assert_eq!(values(panel("Pods")), [3.0, 3.0, 2.0, 1.0, 0.0, 0.0]);
    assert_eq!([panel("$namespace").len(), panel("$workload").len()], [1, 4]);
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

/// Two clusters, scraped once a minute with no staleness markers. Each has a workload `shop/web`.
fn two_clusters() -> Vec<Value> {
    let mut input = Vec::new();
    for (cluster, backend, pod, reason) in
        [("east", "failing", "diverge", "status-mismatch"), ("west", "ok", "agree", "")]
    {
        let own = format!("cluster='{cluster}', job='probelens', instance='a'");
        let workload = format!("{own}, target_namespace='shop', target_workload='web'");
        let of_backend = format!("{workload}, target_service='web', service_port='80'");
        let of_pod = format!("{workload}, target_pod='web-0'");
        let check = format!("{of_pod}, prober='google-hc', path='/'");
        let stage = if backend == "ok" { "" } else { "health-check" };
        let verdict = format!("verdict='{backend}', reason='{reason}', stage='{stage}'");
        let gauges = [
            format!("backend_verdict{{{of_backend}, {verdict}}}"),
            format!(
                "backend_info{{{of_backend}, frontend='ingress/shop', lb_path='/', probe_path='/ok'}}"
            ),
            format!("target_verdict{{{of_pod}, verdict='{pod}', reason='{reason}'}}"),
            format!("last_request_timestamp_seconds{{{check}}}"),
            format!("build_info{{{own}}}"),
            format!("source_up{{{own}, source='log'}}"),
        ];
        let counters = [
            format!("requests_total{{{check}, code='200'}}"),
            format!("requests_total{{{of_pod}, prober='kube-probe', path='/ok', code='200'}}"),
            format!("request_duration_seconds_bucket{{{of_pod}, prober='google-hc', le='0.1'}}"),
            format!("request_duration_seconds_bucket{{{of_pod}, prober='google-hc', le='+Inf'}}"),
            format!("lines_read_total{{{own}}}"),
        ];
        let mut add =
            |series: String, values| input.push(json!({"series": series, "values": values}));
        gauges.into_iter().for_each(|gauge| add(format!("probelens_{gauge}"), "1x10"));
        counters.into_iter().for_each(|counter| add(format!("probelens_{counter}"), "0+6x10"));
        add(format!("process_cpu_seconds_total{{{own}}}"), "0+1x10");
        add(format!("process_resident_memory_bytes{{{own}}}"), "8000000x10");
        // A pod that went three minutes ago.
        let gone = format!("{workload}, target_pod='web-gone', verdict='failing'");
        add(format!("probelens_target_verdict{{{gone}}}"), "1x7");
        if cluster == "east" {
            for (state, count) in [("failing", "11x10"), ("passing", "1x10"), ("unknown", "0x10")] {
                add(format!("probelens_backend_pods{{{of_backend}, state='{state}'}}"), count);
            }
            let finding =
                "finding='status-mismatch', finding_severity='critical', prober='google-hc'";
            add(format!("probelens_finding{{{of_pod}, {finding}}}"), "1x10");
        }
    }
    input
}

#[test]
fn no_panel_is_empty_at_one_scrape_a_minute_and_clusters_stay_apart() {
    let expect = |query: &str, samples: &[(String, f64)]| {
        let samples =
            samples.iter().map(|(labels, value)| json!({"labels": labels, "value": value}));
        json!({"expr": query, "eval_time": "10m30s", "exp_samples": samples.collect::<Vec<_>>()})
    };
    let alone = |value| [("{}".to_owned(), value)];
    let all = queries(".*", ".+", ".*");
    let mut tests: Vec<_> = all
        .values()
        .map(|queries| expect(&format!("group({})", queries[0]), &alone(1.0)))
        .collect();

    let web = "target_namespace='shop', target_workload='web'";
    let backend = "target_service='web', service_port='80', frontend='ingress/shop', lb_path='/', probe_path='/ok'";
    let counts = "stage='health-check', pods_failing='11', pods_passing='1', pods_unknown='0',";
    for (title, labels, more) in [("Backends", backend, counts), ("Pods", "target_pod='web-0'", "")]
    {
        let rows = [
            (format!("{{cluster='east', {web}, {labels}, {more} reason='status-mismatch'}}"), 3.0),
            (format!("{{cluster='west', {web}, {labels}}}"), 0.0),
        ];
        tests.push(expect(&all[title][0], &rows));
    }
    for (title, count) in
        [("Backends: Failing", 1.0), ("Backends: OK", 1.0), ("Diverge", 1.0), ("Agree", 1.0)]
    {
        tests.push(expect(&all[title][0], &alone(count)));
    }
    tests.push(expect(&queries("west", ".+", ".*")["State"][0], &alone(0.0)));
    let test = json!({"interval": "1m", "input_series": two_clusters(), "promql_expr_test": tests});
    test_with_promtool(&json!({"tests": [test]}));
}
