//! The page of `watch`, with a real API server behind it and nginx as every app.

use serde_json::{Map, Value, json};

use super::{assert_layout, click, copy, open, shown, type_in_filter, wait_for_refresh};
use crate::browser::Browser;
use crate::cluster::apiserver::{ApiServer, ready_status};
use crate::cluster::check::gke;
use crate::nginx::Nginx;
use crate::support::agent::Agent;
use crate::support::process::free_port;
use crate::support::wait_until;
use crate::watch::{install, start_watch};

#[derive(Clone, Copy, PartialEq)]
enum App {
    Correct,
    /// GKE does not copy its probe, and `/` passes for now.
    CheckedOnRoot,
    /// GKE does not copy its probe, and `/` redirects.
    BehindLogin,
    /// It has no probe, and refuses every path.
    Locked,
}

struct Cluster {
    api: ApiServer,
    browser: Browser,
    _watch: Agent,
    _nginx: Nginx,
}

impl Cluster {
    /// Puts a Service and a Ready pod for each app behind one Ingress, and opens the page.
    fn with(apps: &[(String, App)]) -> Self {
        let [open_port, login_port, locked_port] = [free_port(), free_port(), free_port()];
        let nginx = Nginx::start(
            open_port,
            &format!(
                "server {{ listen 127.0.0.1:{open_port}; return 200; }}
                 server {{ listen 127.0.0.1:{locked_port}; return 403; }}
                 server {{ listen 127.0.0.1:{login_port};
                   location / {{ return 302 /login; }} location = /ready {{ return 200; }} }}"
            ),
        );
        let mut pods = Vec::new();
        let mut objects = Vec::new();
        let mut paths = Vec::new();
        let mut health = Map::new();
        for ((name, app), node_port) in apps.iter().zip(30_000..) {
            let (port, word) = match app {
                App::Correct | App::CheckedOnRoot => (open_port, "HEALTHY"),
                App::BehindLogin => (login_port, "UNHEALTHY"),
                App::Locked => (locked_port, "UNHEALTHY"),
            };
            pods.push(pod(name, *app, port));
            let ports = json!([{"port": 80, "targetPort": port, "nodePort": node_port}]);
            objects.push(json!({
                "apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
                "spec": {"type": "NodePort", "selector": {"app": name}, "ports": ports},
            }));
            let backend = json!({"service": {"name": name, "port": {"number": 80}}});
            paths.push(
                json!({"path": format!("/{name}"), "pathType": "Prefix", "backend": backend}),
            );
            health.insert(format!("k8s-be-{node_port}--5c1e0b7a92d4f368"), word.into());
        }
        let annotations = json!({
            "kubernetes.io/ingress.class": "gce",
            "ingress.kubernetes.io/backends": Value::from(health).to_string(),
        });
        objects.push(json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
            "metadata": {"name": "storefront", "annotations": annotations},
            "spec": {"rules": [{"http": {"paths": paths}}]},
        }));

        let api = gke();
        let send = |command: &[&str], items: &[Value]| {
            let list = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
            api.try_kubectl(&[command, &["-n", "shop", "-f", "-"]].concat(), &list).success();
        };
        send(&["create", "--validate=false"], &[&pods[..], &objects].concat());
        let ready = json!({"status": ready_status()}).to_string();
        send(&["patch", "--subresource=status", "--type=merge", "-p", &ready], &pods);
        let watch = start_watch(&install(&api), &["--events=false"]);
        Self { api, browser: open(&watch), _watch: watch, _nginx: nginx }
    }
}

fn pod(name: &str, app: App, port: u16) -> Value {
    let mut container = json!({"name": "app", "image": "app"});
    if app != App::Locked {
        container["readinessProbe"] = json!({"httpGet": {"path": "/ready", "port": port}});
    }
    if app == App::Correct {
        container["ports"] = json!([{"containerPort": port}]);
    }
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": name, "controller": true});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": format!("{name}-0"), "labels": {"app": name}, "ownerReferences": [owner]},
        "spec": {"nodeName": "node-1", "containers": [container]},
    })
}

fn wait_for_text(browser: &mut Browser, text: &str) {
    browser.wait_until(&format!("document.querySelector('main').textContent.includes('{text}')"));
}

#[test]
fn one_failing_backend_opens_on_both_checkers_and_a_fix_with_real_names() {
    let mut cluster = Cluster::with(&[("web".to_owned(), App::BehindLogin)]);
    let browser = &mut cluster.browser;
    wait_for_text(browser, "302 Found");

    assert_eq!(shown(browser, "h1"), ["shop/web:80 is failing"]);
    assert_eq!(shown(browser, ".context"), ["ingress/storefront"]);
    let requests = shown(browser, ".check code");
    assert!(requests[0].contains(" / ") && requests[1].contains("/ready"), "{requests:?}");
    let stages = shown(browser, ".stages dt");
    assert_eq!(stages[..2], ["ok config", "ok pods"]);
    assert_eq!(stages[2..5], ["not checked network", "fails health check", "ok traffic"]);
    assert_eq!(shown(browser, ".pods"), ["fails with 302 Found, when asked: web-0"]);
    let steps = browser.eval("[...document.querySelectorAll('.fix li pre')].map(e => e.className)");
    assert_eq!(steps, json!(["yaml", "command"]));
    assert_layout(browser, "cluster-1", [1200, 1900]);
    let yaml = copy(browser, "pre.yaml + button");
    assert!(yaml.contains("namespace: shop\n") && yaml.contains("requestPath: /ready\n"), "{yaml}");
    cluster.api.apply(&yaml);
    let command = copy(browser, "pre.command + button");
    assert!(command.starts_with("kubectl -n shop") && command.contains(" web "), "{command}");

    cluster.api.stop();
    wait_for_text(browser, "These verdicts are old");
    browser.save_screenshot("cluster-outage");
    assert!(shown(browser, "[role=status] .gap")[0].contains("has not been read since"));
    assert_eq!(shown(browser, ".name"), ["shop/web:80"]);
}

#[test]
fn two_hundred_backends_come_worst_first_and_can_be_filtered() {
    let troubled =
        [("checkout", App::BehindLogin), ("vault", App::Locked), ("blog", App::CheckedOnRoot)];
    let areas = ["accounts", "billing", "cart", "catalog", "images", "orders", "reviews", "search"];
    let mut apps: Vec<_> = troubled.iter().map(|(name, app)| (name.to_string(), *app)).collect();
    apps.extend(
        (0..197).map(|index| (format!("{}-{}", areas[index % 8], index / 8), App::Correct)),
    );
    let mut cluster = Cluster::with(&apps);
    let browser = &mut cluster.browser;
    wait_for_text(browser, "302 Found");
    wait_for_text(browser, "403 Forbidden");

    assert_eq!(shown(browser, "h1"), ["2 backends are failing, and 1 is at risk"]);
    assert_eq!(
        shown(browser, ".filters button"),
        ["2 failing", "1 at risk", "0 unknown", "197 OK"]
    );
    assert_eq!(shown(browser, ".name")[..3], ["shop/checkout:80", "shop/vault:80", "shop/blog:80"]);
    click(browser, r#"[data-key="shop/checkout:80"] summary"#);
    assert_layout(browser, "cluster-200", [9_500, 10_500]);

    // What the reader has opened and typed outlasts a refresh.
    type_in_filter(browser, "vault");
    click(browser, r#"[data-key="shop/vault:80"] summary"#);
    wait_for_refresh(browser);
    assert_eq!(shown(browser, ".name"), ["shop/vault:80"]);
    assert_eq!(browser.eval("document.activeElement.id"), "filter");
    assert_eq!(shown(browser, "pre.yaml mark"), ["/YOUR-HEALTH-PATH"]);
    assert_eq!(shown(browser, ".paste button"), [""; 0], "a placeholder must not be pasted");

    type_in_filter(browser, "no such name");
    assert_eq!(shown(browser, ".empty"), ["Nothing matches the filter."]);
    type_in_filter(browser, "storefront");
    click(browser, "[data-state=at-risk]");
    assert_eq!(shown(browser, ".name"), ["shop/blog:80"]);
}

fn teams() -> Cluster {
    let apps = [("team-29", App::Correct), ("team-3", App::Correct), ("web", App::BehindLogin)];
    let mut cluster = Cluster::with(&apps.map(|(name, app)| (name.to_owned(), app)));
    wait_for_text(&mut cluster.browser, "302 Found");
    cluster
}

fn wait_for_rows(browser: &mut Browser, selector: &str, want: &[&str]) {
    wait_until(&format!("the rows {want:?}"), || shown(browser, selector) == want);
}

#[test]
fn a_backend_and_a_filter_have_an_address_that_outlasts_a_reload_and_back() {
    const OPEN: &str = "[open] .name";
    const ALL: [&str; 3] = ["shop/web:80", "shop/team-3:80", "shop/team-29:80"];
    let Cluster { browser, .. } = &mut teams();
    assert_eq!(shown(browser, ".name"), ALL);
    let at_first = shown(browser, OPEN);

    click(browser, r#"[data-key="shop/team-3:80"] summary"#);
    // Only an open row shows the name of its pod.
    type_in_filter(browser, "team-3-");
    type_in_filter(browser, "team-3-0 passes");
    assert_eq!(shown(browser, ".name"), ["shop/team-3:80"]);

    browser.eval("window.isOld = true; location.reload()");
    browser.wait_until("!window.isOld && document.readyState == 'complete'");
    assert_eq!([shown(browser, ".name"), shown(browser, OPEN)], [["shop/team-3:80"]; 2]);
    assert_eq!(browser.eval("document.getElementById('filter').value"), "team-3-0 passes");

    browser.eval("history.back()");
    wait_for_rows(browser, ".name", &ALL);
    assert!(shown(browser, OPEN).contains(&ALL[1].to_owned()));
    browser.eval("history.back()");
    wait_for_rows(browser, OPEN, &Vec::from_iter(at_first.iter().map(String::as_str)));

    browser.eval("location.hash = 'open=shop/team-29:80'");
    wait_for_rows(browser, OPEN, &["shop/team-29:80"]);
}

#[test]
fn a_change_of_verdict_leaves_another_open_row_untouched() {
    let Cluster { api, browser, .. } = &mut teams();
    browser.eval("location.hash = 'open=shop/web:80+shop/team-3:80'");
    wait_for_rows(browser, "[open] .name", &["shop/web:80", "shop/team-3:80"]);
    let yaml = copy(browser, "pre.yaml + button");
    browser.eval(
        "window.row = document.querySelector('details');
         row.querySelector('button').focus();
         getSelection().selectAllChildren(row.querySelector('pre.yaml'));
         window.changes = 0;
         new MutationObserver(() => changes++)
           .observe(row, {subtree: true, childList: true, attributes: true, characterData: true});
         row.addEventListener('focusout', () => changes++)",
    );

    // The other row goes from below it to above it, and back.
    let select = |app: &str| {
        let patch = json!({"spec": {"selector": {"app": app}}}).to_string();
        api.kubectl(&["patch", "-n", "shop", "service/team-3", "-p", &patch]);
    };
    select("nothing");
    wait_for_rows(browser, "[open] .name", &["shop/team-3:80", "shop/web:80"]);
    select("team-3");
    wait_for_rows(browser, "[open] .name", &["shop/web:80", "shop/team-3:80"]);

    assert_eq!(browser.eval("changes"), 0);
    assert_eq!(browser.eval("document.activeElement.textContent"), "Copied");
    let selected = browser.eval("getSelection().toString()");
    assert_eq!(selected.as_str().unwrap().trim_end(), yaml.trim_end());
}
