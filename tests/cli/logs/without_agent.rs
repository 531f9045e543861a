//! Logs with no user agent.

use super::traffic::{Format, Request, Traffic, at, combined, common};
use super::{checks, parse, target, values, verdict};
use crate::support::http::{BROWSER, GOOGLE_HC};

const DIVERGES: &str = "diverge path-mismatch status-mismatch";

const WITH_TIMES: [(&str, Format); 6] = [
    ("common", common),
    ("Traefik", |r| {
        format!("{} \"-\" \"-\" 7 \"web@file\" \"http://10.60.2.9:80\" 1ms", common(r))
    }),
    ("Gin", |Request { at, source, path, status, .. }| {
        let time = at.strftime("%Y/%m/%d - %H:%M:%S");
        format!("[GIN] {time} | {status} |  48.2µs | {source:>15} | GET      \"{path}\"")
    }),
    ("HAProxy", |Request { at, source, path, status, .. }| {
        let time = at.strftime("%d/%b/%Y:%H:%M:%S.%3f");
        format!(
            "{source}:40000 [{time}] web app/a 0/0/0/1/1 {status} 217 - - ---- 1/1/0/0/0 0/0 \
             \"GET {path} HTTP/1.1\""
        )
    }),
    ("Rails", |Request { at, source, path, status, .. }| {
        let time = at.strftime("%Y-%m-%d %H:%M:%S %z");
        format!(
            "Started GET \"{path}\" for {source} at {time}\nProcessing by Pages#show as HTML\n\
             Completed {status} OK in 2ms"
        )
    }),
    ("uvicorn, by kubectl --timestamps", |r| format!("{:.9} {}", r.at, uvicorn(r))),
];

fn uvicorn(Request { source, path, status, .. }: &Request) -> String {
    format!("INFO:     {source}:40000 - \"GET {path} HTTP/1.1\" {status} OK")
}

fn morgan_dev(Request { path, status, .. }: &Request) -> String {
    format!("GET {path} {status} 1.874 ms - 139")
}

fn quiet() -> Traffic {
    Traffic { users_per_second: 0.001, ..Traffic::default() }
}

#[test]
fn a_fault_is_found_among_users_and_the_evidence_is_named() {
    for (name, format) in WITH_TIMES {
        let target = target(&[], Traffic::default().log(format));
        assert_eq!(verdict(&target), DIVERGES, "{name}");
        assert_eq!(
            checks(&target, &["prober", "path", "status", "evidence"]),
            ["google-hc / 302 address", "kube-probe /healthz 200 rhythm"],
            "{name}"
        );
        assert!(target["notes"].to_string().contains("by its address range and its rhythm"));
    }
}

#[test]
fn counts_are_exact_where_no_user_asks_for_the_path() {
    let traffic = Traffic { lb: Some(("/healthz", 200)), ..Traffic::default() };
    for (name, format) in WITH_TIMES {
        let target = target(&[], traffic.log(format));
        assert_eq!(verdict(&target), "agree", "{name}");
        assert_eq!(checks(&target, &["prober", "count"]), ["google-hc 60", "kube-probe 30"]);
    }
}

#[test]
fn users_from_googles_ranges_are_never_a_load_balancer() {
    for (seed, users_per_second) in (1..).zip([0.1, 0.5, 2.0, 10.0, 40.0]) {
        let traffic = Traffic { lb: None, users_per_second, seed, ..Traffic::default() };
        for format in [common, WITH_TIMES[3].1, uvicorn] {
            let target = target(&[], traffic.log(format));
            assert_eq!(checks(&target, &["prober"]), ["kube-probe"], "{users_per_second} a second");
            assert_eq!(target["verdict"], "unknown");
        }
    }
}

#[test]
fn a_busy_pods_check_is_told_from_users_of_the_same_path() {
    let traffic = Traffic { users_per_second: 40.0, ..Traffic::default() };
    let target = target(&[], traffic.log(common));
    assert_eq!(verdict(&target), DIVERGES);
    assert_eq!(checks(&target, &["count"]), ["60", "30"]);
}

#[test]
fn users_who_drown_a_passing_check_do_not_make_it_silent() {
    let traffic = Traffic { seconds: 600, lb: Some(("/", 200)), users_per_second: 40.0, seed: 1 };
    let users_come_late = |request: &Request| {
        let is_early_user = request.agent == BROWSER && request.at < at(120.0);
        if is_early_user { String::new() } else { common(request) }
    };
    assert_eq!(verdict(&target(&[], traffic.log(users_come_late))), "diverge path-mismatch");
}

#[test]
fn a_fix_clears_the_findings_though_users_still_ask_for_the_old_path() {
    for status in [200, 302] {
        let traffic = Traffic { seconds: 600, lb: Some(("/", status)), ..Traffic::default() };
        let fixed_halfway = |request: &Request| {
            let (line, old) = (common(request), format!("/ HTTP/1.1\" {status}"));
            let is_fixed = request.agent == GOOGLE_HC && request.at > at(300.0);
            if is_fixed { line.replace(&old, "/healthz HTTP/1.1\" 200") } else { line }
        };
        let target = target(&[], traffic.log(fixed_halfway));
        assert_eq!(verdict(&target), "agree");
        assert!(target["resolved"].to_string().contains("path-mismatch"));
    }
}

#[test]
fn a_log_with_no_times_is_read_by_the_order_of_its_sources() {
    assert_eq!(verdict(&target(&[], quiet().log(uvicorn))), DIVERGES);
    assert_eq!(verdict(&target(&[], Traffic::default().log(uvicorn))), DIVERGES);
}

#[test]
fn with_no_addresses_the_readiness_path_tells_the_checkers_apart() {
    let log = quiet().log(|request| format!("{:.9} {}", request.at, morgan_dev(request)));
    assert_eq!(verdict(&target(&[], &log)), "unknown no-user-agent");
    let target = target(&["--readiness-path=/healthz"], &log);
    assert_eq!(verdict(&target), DIVERGES);
    assert_eq!(checks(&target, &["evidence"]), ["rhythm", "readiness-path"]);
}

#[test]
fn too_little_evidence_gives_the_way_out_for_that_server() {
    let ways_out =
        ["combined format", "--accesslog.fields", "gin.Logger", "capture request", "lograge"];
    let formats = WITH_TIMES.map(|(_, format)| format).into_iter().zip(ways_out);
    let others = [(uvicorn as Format, "uvicorn"), (morgan_dev, "morgan('combined')")];
    for (format, way_out) in formats.chain(others) {
        let target = target(&[], Traffic { seconds: 15, ..quiet() }.log(format));
        assert_eq!(verdict(&target), "unknown no-user-agent", "{way_out}");
        assert!(target["notes"].to_string().contains(way_out), "{}", target["notes"]);
    }
}

#[test]
fn an_app_and_its_proxy_in_one_log_count_once() {
    let both = |request: &Request| format!("{}\n{}", uvicorn(request), combined(request));
    let target = target(&[], Traffic::default().log(both));
    assert_eq!(checks(&target, &["evidence", "count"]), ["user-agent 60", "user-agent 30"]);
}

#[test]
fn a_client_that_sends_no_agent_to_a_log_that_has_them_is_no_checker() {
    let format = |request: &Request| combined(request).replace("GoogleHC/1.0", "-");
    assert_eq!(checks(&target(&[], Traffic::default().log(format)), &["prober"]), ["kube-probe"]);
}

#[test]
fn an_open_tab_or_a_monitor_is_not_the_check() {
    let with_poller = |lb, period: usize, path: &str, status| {
        let line =
            |request: &Request| format!("{} {}", request.at.as_millisecond(), common(request));
        let poll = |second| {
            let (source, path) = ("35.191.40.1".into(), path.into());
            line(&Request { at: at(f64::from(second)), source, path, status, agent: BROWSER })
        };
        let log = Traffic { lb, seconds: 900, ..quiet() }.log(line);
        let mut lines =
            Vec::from_iter(log.lines().map(String::from).chain((7..900).step_by(period).map(poll)));
        lines.sort();
        let log: String =
            lines.iter().flat_map(|line| [line.split_once(' ').unwrap().1, "\n"]).collect();
        verdict(&target(&[], log))
    };
    for (period, path, status) in [(30, "/", 304), (60, "/", 302), (5, "/api/status", 401)] {
        assert_eq!(with_poller(Some(("/healthz", 200)), period, path, status), "agree", "{path}");
    }
    assert_eq!(with_poller(None, 60, "/healthz", 200), "unknown no-load-balancer lb-silent");
}

#[test]
fn checks_that_no_longer_end_do_not_go_on_passing() {
    let log = Traffic { lb: Some(("/healthz", 200)), seconds: 600, ..quiet() }.log(|request| {
        let lines = WITH_TIMES[4].1(request);
        let hangs = request.agent == GOOGLE_HC && request.at > at(300.0);
        if hangs { lines.lines().next().unwrap().to_owned() } else { lines }
    });
    assert_eq!(verdict(&target(&[], log)), "unknown no-status");
}

#[test]
fn overlapping_requests_never_get_each_others_status() {
    let start =
        |path| format!("Started GET \"{path}\" for 10.0.0.1 at 2026-03-11 08:14:07 +0000\n");
    let end = |status| format!("Completed {status} X in 1ms\n");
    let lines = [
        start("/a"),
        start("/b"),
        end(200),
        start("/c"),
        start("/d"),
        end(200),
        end(200),
        start("/check"),
        end(401),
        end(200),
        start("/alone"),
        end(204),
    ];
    let rows = parse(&["--all"], lines.concat());
    let answered = rows.iter().filter(|row| !row["status"].is_null());
    assert_eq!(
        Vec::from_iter(answered.map(|row| values(row, &["path", "status"]))),
        ["/alone 204"]
    );
}

#[test]
fn parse_explains_each_decision() {
    let rows = parse(&["--explain"], quiet().log(common));
    let reasons = |path: &str| {
        let of_path = rows.iter().filter(|row| row["path"] == path);
        let mut reasons = Vec::from_iter(of_path.map(|row| values(row, &["check", "why"])));
        reasons.dedup();
        reasons
    };
    let checks = reasons("/");
    assert!(checks[0].starts_with("false it has no user agent"), "{checks:?}");
    assert!(checks.contains(
        &"true several addresses in a load balancer's range ask for this path in turn".into()
    ));
    assert!(reasons("/healthz")[1].starts_with("true it keeps a checker's rhythm"));

    let users = Traffic::default().only_users(combined);
    let rows = parse(&["--explain"], users);
    assert!(rows.len() > 100);
    assert!(rows.iter().all(|row| row["why"] == "its user agent is no checker's"));
}
