//! The page of `run`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::json;

use super::{assert_layout, click, copy, open, shown, type_in_filter, wait_for_refresh};
use crate::support::access_log::{AccessLog, checks, of_pod};
use crate::support::agent::Agent;
use crate::support::kubelet::{BEHIND_LOGIN, ContainerLog, PASSING};
use crate::support::wait_until;

#[test]
fn a_sidecars_page_opens_on_the_fault_and_leaves_the_names_to_check() {
    let log = AccessLog::new();
    log.append(checks("/", 302));
    let names = ["--target-namespace=shop", "--target-workload=web", "--target-pod=web-0"];
    let agent = Agent::start(&[&["--log", &log.path()], &names[..]].concat());
    let mut browser = open(&agent);

    assert_eq!(shown(&mut browser, "h1"), ["shop/web is failing"]);
    assert_eq!(shown(&mut browser, ".check code"), ["GET /", "GET /ready"]);
    assert_eq!(shown(&mut browser, "pre"), ["probelens check -n shop deploy/web"]);
    assert_eq!(copy(&mut browser, ".paste button"), "probelens check -n shop deploy/web");
    let legend = "[...document.querySelectorAll('.legend *')]
        .map(e => getComputedStyle(e, '::after').content).join(' ')";
    assert_eq!(browser.eval(legend), r#""failing" "at risk" "unknown" "OK""#);
    assert_layout(&mut browser, "agent-1", [800, 1200]);
}

#[test]
fn the_page_keeps_text_as_text_keeps_up_and_asks_no_one_else() {
    let log = AccessLog::new();
    log.append(
        of_pod("api-0", &checks("/ready", 200)) + &of_pod("web-0", &checks("/&lt'&amp", 302)),
    );
    let markup = "<img src=//example.invalid onerror=alert(1)>";
    let mut agent = Agent::start(&["--log", &log.path(), "--target-workload", markup]);
    let mut browser = open(&agent);

    assert_eq!(shown(&mut browser, ".name"), [markup]);
    assert_eq!(shown(&mut browser, ".context"), ["1 of 2 pods"]);
    assert_eq!(shown(&mut browser, "h2"), ["failing Pod web-0", "OK Pod api-0"]);
    assert_eq!(shown(&mut browser, ".check code")[..2], ["GET /&lt'&amp", "GET /ready"]);
    assert_eq!(browser.eval("document.images.length"), 0);

    let backgrounds = ["light", "dark"].map(|scheme| {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        browser.call("Emulation.setEmulatedMedia", json!({"features": features}));
        browser.eval("getComputedStyle(document.body).backgroundColor")
    });
    assert_eq!(backgrounds, ["rgb(244, 245, 247)", "rgb(15, 18, 23)"]);
    browser.save_screenshot("agent-dark");

    log.append(of_pod("api-0", &checks("/ready", 503)));
    browser.wait_until("document.querySelector('.context').textContent == '2 pods'");
    browser.wait_until("document.querySelectorAll('.timeline .failing').length == 2");
    agent.process.terminate();
    let banner = "document.querySelector('[role=alert]').textContent";
    browser.wait_until(&format!(r"/out of date.* since .*\d\d:\d\d:\d\d UTC/.test({banner})"));

    assert!(browser.requests.len() > 1);
    let url = format!("http://127.0.0.1:{}/", agent.port);
    browser.requests.retain(|request| *request != url && !request.starts_with("data:"));
    assert_eq!(browser.requests, [""; 0]);
}

#[test]
fn a_nodes_page_groups_by_workload_and_counts_failing_and_at_risk_apart() {
    let root = tempfile::tempdir().unwrap();
    let mut workloads = vec![
        ("web".to_owned(), 60, BEHIND_LOGIN),
        ("search".to_owned(), 2, BEHIND_LOGIN),
        ("blog".to_owned(), 3, Some(("/", 200))),
    ];
    workloads.extend((0..197).map(|index| (format!("service{index}"), 1, PASSING)));
    let mut logs = Vec::new();
    for (workload, pods, check) in workloads {
        for pod in 0..pods {
            let folder = format!("shop_{workload}-{pod}_uid");
            logs.push(ContainerLog::create(root.path(), &folder, check).with_past());
        }
    }
    // The checks go on until the test ends, or the verdicts would grow stale while it looks.
    let (_running, ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        while ended.recv_timeout(Duration::from_secs(10)) == Err(RecvTimeoutError::Timeout) {
            logs.iter_mut().for_each(ContainerLog::write_round);
        }
    });
    let agent = Agent::start(&["--pod-logs", root.path().to_str().unwrap()]);
    wait_until("every pod", || agent.status()["targets"].as_array().unwrap().len() == 262);
    let mut browser = open(&agent);

    assert_eq!(shown(&mut browser, "h1"), ["2 workloads are failing, and 1 is at risk"]);
    assert_eq!(
        shown(&mut browser, ".filters button"),
        ["2 failing", "1 at risk", "0 unknown", "197 OK"]
    );
    assert_eq!(shown(&mut browser, ".name")[..3], ["shop/search", "shop/web", "shop/blog"]);
    assert_eq!(shown(&mut browser, ".context")[..3], ["2 pods", "60 pods", "3 pods"]);
    click(&mut browser, "details.at-risk summary");
    assert!(
        shown(&mut browser, "[open] :not(.legend) > .failing").is_empty(),
        "a passing pod has nothing red"
    );
    assert_layout(&mut browser, "agent-200", [9_500, 10_000]);

    type_in_filter(&mut browser, "WEB-42");
    wait_for_refresh(&mut browser);
    assert_eq!(shown(&mut browser, ".name"), ["shop/web"]);
}
