//! The default logs of real servers, written during the test.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::agent::codes;
use crate::support::command::{finish, probelens_with_input};
use crate::support::http::{BROWSER, GOOGLE_HC, KUBE_PROBE, get_as, try_get_as};
use crate::support::process::{Process, free_port};
use crate::support::{wait_for, wait_until};

const ROUNDS: usize = 3;

/// `/ping` passes, and all else is not found.
const PYTHON_APP: &str = r#"
def wsgi(environ, start):
    start("200 OK" if environ["PATH_INFO"] == "/ping" else "404 Not Found", [])
    return [b"x" * 302]

async def asgi(scope, receive, send):
    await send({"type": "http.response.start", "status": 200 if scope["path"] == "/ping" else 404})
    await send({"type": "http.response.body", "body": b"x" * 302})
"#;

struct Server {
    process: Process,
    port: u16,
    _folder: TempDir,
}

impl Server {
    /// `PORT` in the command and in the file stands for a free port.
    fn start(command: &str, (name, text): (&str, &str)) -> Self {
        let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
        let filled = |text: &str| text.replace("PORT", &port.to_string());
        fs::write(folder.path().join(name), filled(text)).unwrap();
        let words = filled(command);
        let mut words = words.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&folder).env("PYTHONUNBUFFERED", "1");
        command.envs(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(|key| (key, folder.path())));
        Self { process: Process::serve(&mut command, port), port, _folder: folder }
    }

    /// Both checkers' requests, and a user's that names one.
    fn log_of_checks(&self, root_status: u16) -> String {
        let is_ready = || try_get_as(BROWSER, self.port, "/ping").is_some_and(|r| r.status == 200);
        wait_until("the server's routes", is_ready);
        for _ in 0..ROUNDS {
            assert_eq!(get_as(GOOGLE_HC, self.port, "/").status, root_status);
            assert_eq!(get_as(KUBE_PROBE, self.port, "/ping?token=hunter2").status, 200);
            get_as(BROWSER, self.port, "/search?q=GoogleHC/1.0");
        }
        get_as(BROWSER, self.port, "/the-end");
        self.log_with("/the-end", 1)
    }

    fn log_with(&self, text: &str, count: usize) -> String {
        wait_for(&format!("{text} in the log"), || {
            Some(self.process.output()).filter(|log| log.matches(text).count() >= count)
        })
    }

    fn send_tls(&self) {
        let url = format!("https://127.0.0.1:{}/", self.port);
        let curl =
            finish(Command::new("curl").args(["-sk", "--noproxy", "*", "-m", "60", &url]), "");
        assert_ne!(curl.code, 0);
    }
}

fn analyze(flags: &[&str], log: &str) -> Value {
    let report = probelens_with_input(&[&["analyze", "--format=json"], flags].concat(), log);
    assert!(!report.stdout.contains("hunter2"));
    assert_eq!(report.stderr, "", "{log}");
    report.json()["targets"][0].take()
}

#[track_caller]
fn assert_both_checkers_are_named(server: &Server, root_status: u16) {
    let target = analyze(&[], &server.log_of_checks(root_status));
    let show = |c: &Value| format!("{} {} {} {}", c["prober"], c["path"], c["status"], c["count"]);
    let checks: Vec<_> = target["checks"].as_array().unwrap().iter().map(show).collect();
    let want = [
        format!(r#""google-hc" "/" {root_status} {ROUNDS}"#),
        format!(r#""kube-probe" "/ping" 200 {ROUNDS}"#),
    ];
    assert_eq!(checks, want);
    assert_eq!(codes(&target["findings"]), ["path-mismatch", "status-mismatch"]);
}

/// Every request is read, none is taken for a check, and the report says what to change.
#[track_caller]
fn assert_way_out(server: &Server, way_out: &str) {
    let log = server.log_of_checks(404);
    let rows = probelens_with_input(&["parse", "--all"], &log).success();
    for (path, status) in [("/", 404), ("/search", 404)] {
        let row =
            format!(r#""method":"GET","path":"{path}","status":{status},"source":"127.0.0.1""#);
        assert_eq!(rows.matches(&row).count(), ROUNDS, "{rows}");
    }
    let target = analyze(&[], &log);
    assert_eq!(target["reason"], "no-user-agent");
    assert!(target["notes"].to_string().contains(way_out), "{target:#}");
}

#[test]
fn caddy() {
    let config =
        "{\nadmin off\n}\nhttp://:PORT {\nbind 127.0.0.1\nlog\nrespond /ping 200\nrespond 404\n}\n";
    assert_both_checkers_are_named(&Server::start("caddy run", ("Caddyfile", config)), 404);
}

fn traefik(flags: &str) -> Server {
    let command = format!(
        "traefik --global.checknewversion=false --global.sendanonymoususage=false \
         --entrypoints.web.address=127.0.0.1:PORT --ping.entrypoint=web --accesslog \
         --accesslog.addinternals {flags}"
    );
    Server::start(&command, ("unused", ""))
}

#[test]
fn traefik_as_text_and_as_json_and_its_way_out_works() {
    let way_out = "--accesslog.fields.headers.names.User-Agent=keep";
    for format in ["--accesslog.format=common", "--accesslog.format=json"] {
        assert_way_out(&traefik(format), way_out);
        assert_both_checkers_are_named(&traefik(&format!("{format} {way_out}")), 404);
    }
}

fn haproxy(line: &str) -> Server {
    let config = format!(
        "global\n log stdout local0\nfrontend web\n mode http\n log global\n option httplog\n \
         timeout client 60s\n bind 127.0.0.1:PORT\n {line}\n \
         http-request return status 200 if {{ path /ping }}\n http-request return status 404\n"
    );
    Server::start("haproxy -db -f haproxy.cfg", ("haproxy.cfg", &config))
}

#[test]
fn haproxy_and_its_way_out_works() {
    let way_out = "capture request header User-Agent len 64";
    assert_way_out(&haproxy(""), way_out);
    assert_both_checkers_are_named(&haproxy(way_out), 404);
}

#[test]
fn haproxy_tells_tls_on_a_plain_port_from_a_bare_tcp_check() {
    let (server, flags) = (haproxy(""), ["--lb-range=127.0.0.0/8"]);
    for _ in 0..ROUNDS {
        TcpStream::connect(("127.0.0.1", server.port)).unwrap().flush().unwrap();
    }
    let bare = analyze(&flags, &server.log_with("<BADREQ>", ROUNDS + 1));
    assert_eq!(bare["verdict"], "unknown");
    (0..ROUNDS).for_each(|_| server.send_tls());
    let target = analyze(&flags, &server.log_with("<BADREQ>", 2 * ROUNDS + 1));
    assert_eq!(codes(&target["findings"]), ["protocol-mismatch"]);
}

#[test]
fn oauth2_proxy() {
    let command = "oauth2-proxy --http-address=127.0.0.1:PORT --upstream=static://200 \
        --provider=github --client-id=a --client-secret=b --email-domain=* \
        --cookie-secret=0123456789abcdef0123456789abcdef";
    assert_both_checkers_are_named(&Server::start(command, ("unused", "")), 403);
}

#[test]
fn gunicorn() {
    let command = "gunicorn -b 127.0.0.1:PORT --access-logfile - app:wsgi";
    assert_both_checkers_are_named(&Server::start(command, ("app.py", PYTHON_APP)), 404);
}

#[test]
fn hypercorn() {
    let command = "hypercorn -b 127.0.0.1:PORT --access-logfile - app:wsgi";
    assert_both_checkers_are_named(&Server::start(command, ("app.py", PYTHON_APP)), 404);
}

#[test]
fn uvicorn_plain_and_in_colour() {
    for colours in ["--no-use-colors", "--use-colors"] {
        let command = format!("uvicorn --port PORT --lifespan off {colours} app:asgi");
        let server = Server::start(&command, ("app.py", PYTHON_APP));
        assert_way_out(&server, "uvicorn's access log");
        server.send_tls();
        let rows = probelens_with_input(&["parse"], server.log_with("Invalid HTTP", 1)).success();
        assert!(rows.contains(r#""mismatch":"tls-to-plain""#), "{rows}");
    }
}
