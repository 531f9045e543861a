//! The keep-alive of real servers, at their defaults and with the setting that `check` prints.

use serde_json::Value;

use super::apps::App;
use super::cluster::{Backend, Cluster};
use crate::nginx::Nginx;
use crate::support::process::free_port;
use crate::support::unwrapped;

fn judged(cluster: &mut Cluster, name: &'static str, port: u16) -> Value {
    cluster.add(&Backend::unhealthy(name, port).probed("/ready").healthy());
    let backend = cluster.backend(name);
    assert_eq!(backend["verdict"], "ok", "{backend:#}");
    backend
}

fn finding(backend: &Value) -> Option<&Value> {
    backend["findings"].as_array().unwrap().iter().find(|it| it["code"] == "short-keep-alive")
}

/// `start` runs the server with a setting, and gives its port. The setting is the fix's first code.
#[track_caller]
fn assert_found_and_fixed<Server>(message: &str, start: impl Fn(&str) -> (Server, u16)) {
    let mut cluster = Cluster::start();

    let (_server, port) = start("");
    let before = judged(&mut cluster, "before", port);
    let found = finding(&before).unwrap_or_else(|| panic!("no finding in {before:#}"));
    assert!(found["message"].as_str().unwrap().contains(message), "{found:#}");

    let fix = unwrapped(found["fix"].as_str().unwrap());
    let (_server, port) = start(fix.split('`').nth(1).unwrap());
    assert_eq!(finding(&judged(&mut cluster, "after", port)), None);
}

fn with_port(app: App) -> (App, u16) {
    let port = app.port;
    (app, port)
}

#[test]
fn node_announces_its_keep_alive() {
    assert_found_and_fixed("announces a keep-alive of 5 s", |setting| {
        with_port(App::node(setting))
    });
}

#[test]
fn gunicorn_with_threads_is_seen_to_close() {
    assert_found_and_fixed("ended an idle connection", |setting| {
        with_port(App::python(&format!(
            "gunicorn --threads 2 -b 127.0.0.1:PORT {setting} app:wsgi"
        )))
    });
}

#[test]
fn uvicorn_is_seen_to_close() {
    assert_found_and_fixed("ended an idle connection", |setting| {
        with_port(App::python(&format!("uvicorn --lifespan off --port PORT {setting} app:asgi")))
    });
}

#[test]
fn nginx_outlasts_the_wait_and_is_known_by_its_name() {
    assert_found_and_fixed("75 s by default", |setting| {
        let port = free_port();
        let server = format!("server {{ listen 127.0.0.1:{port}; {setting} return 200 ok; }}");
        (Nginx::start(port, &server), port)
    });
}

#[test]
fn gunicorn_at_its_defaults_closes_after_every_answer_and_is_safe() {
    let app = App::python("gunicorn -b 127.0.0.1:PORT app:wsgi");
    let backend = judged(&mut Cluster::start(), "web", app.port);

    assert_eq!(finding(&backend), None);
    let stages = backend["stages"].as_array().unwrap();
    assert_eq!(stages.iter().find(|it| it["stage"] == "connections").unwrap()["state"], "ok");
}

#[test]
fn the_runtimes_late_close_does_not_make_an_answer_without_a_length_slow() {
    let app = App::express();
    let mut cluster = Cluster::start();
    let mut backend = Backend::unhealthy("web", app.port).probed("/unsized").healthy();
    backend.probe["timeoutSeconds"] = 1.into();
    cluster.add(&backend);

    let backend = cluster.backend("web");
    assert_eq!((&backend["verdict"], &backend["pods"][0]["passing"]), (&"ok".into(), &true.into()));
}
