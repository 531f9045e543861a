//! `probelens probe`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use crate::support::agent::codes;
use crate::support::command::{Finished, probelens};
use crate::support::process::free_port;
use crate::wire::rig::{OK, Peer};

struct App {
    port: u16,
    heads: Receiver<String>,
}

impl App {
    /// `answer` gets each request's head. Connections stay open, so an empty answer is a hang.
    fn start(answer: impl Fn(&str) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (seen, heads) = channel();
        std::thread::spawn(move || {
            let mut open = Vec::new();
            for stream in listener.incoming().flatten() {
                let is_tls = first_byte(&stream) == 22;
                let mut peer = Peer::new(stream);
                let Some(head) = (!is_tls).then(|| peer.read_head()).flatten() else { continue };
                seen.send(head.clone()).ok();
                peer.send(answer(&head));
                open.push(peer);
            }
        });
        Self { port, heads }
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}

fn first_byte(stream: &std::net::TcpStream) -> u8 {
    let mut first = [0];
    stream.peek(&mut first).ok();
    first[0]
}

fn answer(status: &str, headers: &str) -> String {
    format!("HTTP/1.1 {status}\r\n{headers}Content-Length: 0\r\n\r\n")
}

fn redirect(location: &str) -> String {
    answer("302 Found", &format!("Location: {location}\r\n"))
}

/// With a timeout that a loaded machine cannot reach.
fn probe(url: &str, flags: &[&str]) -> Finished {
    probelens(&[&["probe", url, "--format", "json", "--timeout", "2m"], flags].concat())
}

fn check(finished: &Finished, prober: &str) -> Value {
    let checks = finished.json()["targets"][0]["checks"].take();
    checks.as_array().unwrap().iter().find(|check| check["prober"] == prober).unwrap().clone()
}

#[track_caller]
fn assert_finds(finished: &Finished, want: &[&str]) {
    assert_eq!(codes(&finished.json()["targets"][0]["findings"]), want, "{finished:#?}");
    assert_eq!(finished.code, i32::from(!want.is_empty()));
}

#[test]
fn each_checker_sends_its_own_headers() {
    let app = App::start(|_| OK.into());
    let finished = probe(&app.url("/ready?key=secret"), &[]);
    assert_finds(&finished, &[]);
    assert!(!format!("{finished:?}").contains("secret"));
    let line = "GET /ready?key=secret HTTP/1.1\r\nHost: 10.255.0.1";
    let google =
        format!("{line}\r\nUser-Agent: GoogleHC/1.0-probelens\r\nConnection: Keep-alive\r\n\r\n");
    let rest = "User-Agent: kube-probe/1.34-probelens\r\nAccept: */*\r\nConnection: close\r\n\r\n";
    let kubelet = format!("{line}:{}\r\n{rest}", app.port);
    assert_eq!(app.heads.try_iter().collect::<Vec<_>>(), [google, kubelet]);
}

#[test]
fn an_auth_wall_gets_the_backend_config() {
    let app =
        App::start(|head| if head.contains("/ping") { OK.into() } else { answer("403 No", "") });
    let finished = probe(&app.url(""), &["--readiness-path", "ping"]);
    assert_finds(&finished, &["path-mismatch", "status-mismatch"]);
    assert!(finished.stdout.contains("requestPath: /ping"));
}

#[test]
fn the_same_204_passes_one_and_fails_the_other() {
    assert_finds(
        &probe(&App::start(|_| answer("204 No Content", "")).url("/"), &[]),
        &["status-mismatch"],
    );
}

#[test]
fn only_the_kubelet_follows_a_redirect_and_only_on_the_same_host() {
    let other_port = App::start(|_| OK.into()).url("/in");
    for (location, status, passes) in [
        ("../log in", Some(200), true),
        (&other_port, Some(200), true),
        ("/broken", Some(500), false),
        ("http://localhost:1/broken", Some(302), true),
        ("/start", None, false),
    ] {
        let moved = redirect(location);
        let app = App::start(move |head| match head.split(' ').nth(1) {
            Some("/log%20in") => OK.into(),
            Some("/broken") => answer("500 Oops", ""),
            _ => moved.clone(),
        });
        let finished = probe(&app.url("/start"), &[]);
        assert_eq!(check(&finished, "google-hc")["status"], 302);
        let kubelet = check(&finished, "kube-probe");
        assert_eq!(
            (kubelet["status"].as_u64(), &kubelet["passing"]),
            (status, &passes.into()),
            "{location}"
        );
        if status.is_none() {
            let heads = Vec::from_iter(app.heads.try_iter());
            let asked_by = |agent| heads.iter().filter(|head| head.contains(agent)).count();
            // A failed check is asked once more, and the kubelet gives up after ten requests.
            assert_eq!((asked_by("GoogleHC"), asked_by("kube-probe")), (2, 10));
        }
    }
}

#[test]
fn a_readiness_path_that_redirects_is_not_offered_as_the_fix() {
    let app = App::start(|head| if head.contains("/ui") { OK.into() } else { redirect("/ui") });
    let same_path = probe(&app.url("/ready"), &[]).stdout;
    assert!(same_path.contains("the kubelet follows the redirect"), "{same_path}");
    assert!(same_path.contains("make /ready answer 200"), "{same_path}");
    let other_path = probe(&app.url("/"), &["--readiness-path", "/ready"]).stdout;
    assert!(other_path.contains("first make /ready answer 200"), "{other_path}");
}

#[test]
fn a_refused_host_is_proved_by_asking_under_a_name() {
    let app = App::start(
        |head| if head.contains("Host: 10.") { answer("400 No", "") } else { OK.into() },
    );
    let finished = probe(&app.url("/"), &[]);
    assert_finds(&finished, &["lb-failing"]);
    assert!(finished.stdout.contains("`Host: localhost` the same check gets 200"), "{finished:#?}");
    assert_finds(&probe(&app.url("/"), &["--host", "shop.example.com"]), &[]);
}

#[test]
fn https_to_a_plain_port_is_tried_again_as_http() {
    let app = App::start(|_| OK.into());
    let finished = probe(&app.url("/").replace("http:", "https:"), &[]);
    assert_finds(&finished, &["protocol-mismatch"]);
    assert!(finished.stdout.contains("Tried http instead"), "{finished:#?}");
    assert_eq!(check(&finished, "kube-probe")["status"], 200);
}

#[test]
fn a_hung_app_fails_both() {
    let hung = App::start(|_| String::new()).url("/");
    let finished = probelens(&["probe", &hung, "--timeout", "500ms"]);
    assert_eq!(finished.code, 1);
    for want in ["no answer in time", "lb-failing"] {
        assert!(finished.stdout.contains(want), "{finished:#?}");
    }
}

#[test]
fn with_nothing_listening_the_app_is_not_blamed() {
    let finished = probelens(&["probe", &format!("127.0.0.1:{}", free_port())]);
    assert_eq!(finished.code, 1);
    assert!(finished.stdout.lines().next().unwrap().contains("nothing listens"), "{finished:#?}");
    assert!(finished.stdout.contains("critical[not-listening]"), "{finished:#?}");
    assert!(!finished.stdout.contains("app itself"), "{finished:#?}");
}

#[test]
fn a_bad_url_is_refused_without_being_shown() {
    for (url, want) in [
        ("ftp://127.0.0.1/?secret", "http:// or https://"),
        ("http://me:secret@127.0.0.1/", "password"),
        ("http://127.0.0.1:99999/?secret", "port"),
        ("http://127.0.0.1/a b?secret", "not valid"),
    ] {
        let finished = probelens(&["probe", url]);
        assert_eq!(finished.code, 2);
        assert!(
            finished.stderr.contains(want) && !finished.stderr.contains("secret"),
            "{finished:#?}"
        );
    }
}

#[test]
fn a_readiness_path_that_would_fail_the_check_too_is_not_offered_without_a_word() {
    for (allowed, warns) in [("kube-probe", true), ("/ready", false)] {
        let app = App::start(move |head| {
            answer(if head.contains(allowed) { "200 OK" } else { "403 No" }, "")
        });
        let report = probe(&app.url("/"), &["--readiness-path", "/ready"]).stdout;
        assert_eq!(
            report.contains("asked as the load balancer, /ready gives 403"),
            warns,
            "{report}"
        );
    }
}

#[test]
fn a_header_goes_with_the_probe_alone_and_is_named_without_its_value() {
    let app =
        App::start(
            |head| {
                if head.contains("X-Key: secret") { OK.into() } else { answer("401 No", "") }
            },
        );
    let finished = probe(&app.url("/ready"), &["-H", "X-Idle: 1", "-H", "x-key:secret"]);
    assert_finds(&finished, &["probe-only-header"]);
    assert!(finished.stdout.contains("passes with the header x-key,"), "{finished:#?}");
    let refused = probe(&app.url("/"), &["-H", "Bearer secret"]);
    assert_eq!(refused.code, 2);
    assert!(!format!("{finished:?}{refused:?}").contains("secret"));
}

#[test]
fn with_no_known_path_a_usual_one_is_found() {
    let app =
        App::start(|head| if head.contains("/-/ready") { OK.into() } else { answer("404 No", "") });
    let report = probe(&app.url("/"), &[]).stdout;
    assert!(report.contains("The check passes with path /-/ready.\""), "{report}");
}

#[test]
fn headers_that_the_kubelet_accepts_are_accepted() {
    let many = String::from_iter((0..120).map(|number| format!("X-{number}: 1\r\n")));
    for headers in ["X-Long: one\r\n two\r\n".to_owned(), "X-Key : 1\r\n".to_owned(), many] {
        assert_finds(&probe(&App::start(move |_| answer("200 OK", &headers)).url("/"), &[]), &[]);
    }
}

#[test]
fn a_tls_body_may_end_without_close_notify() {
    let made = rcgen::generate_simple_self_signed(["web".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[expect(deprecated, reason = "the tests use the same cryptography as the binary")]
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config =
        Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut tls = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
            let lines = BufReader::new(&mut tls).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            tls.write_all(b"HTTP/1.0 200 OK\r\n\r\nready").ok();
        }
    });
    let finished = probe(&url, &[]);
    assert_finds(&finished, &[]);
    assert_eq!(check(&finished, "kube-probe")["status"], 200);
}
