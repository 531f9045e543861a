//! Plain HTTP and h2c.

use std::process::Command;

use super::{Proxy, curl, same_as_direct};
use crate::nginx::Nginx;
use crate::support::http::{GOOGLE_HC, KUBE_PROBE, get_as};
use crate::support::metrics::{GOOGLE, KUBELET, REQUESTS};
use crate::support::process::{Process, free_port};
use crate::support::{command::probelens, wait_until};

/// `options` ends the `listen` directive, and may add others.
pub fn site(port: u16, options: &str) -> Nginx {
    let config = format!(
        r#"server {{
            listen 127.0.0.1:{port} {options};
            absolute_redirect off;
            location = / {{ return 302 /login; }}
            location = /ready {{ return 200 ok; }}
            location = /echo {{ return 200 "$request $http_host $http_x_forwarded_for $connection_requests"; }}
            location = /trailers {{ add_trailer Sum 42; return 200 counted; }}
            location /files {{ root .; dav_methods PUT; client_max_body_size 0; }}
        }}"#
    );
    let nginx = Nginx::start(port, &config);
    let files = nginx.folder().join("files");
    std::fs::create_dir(&files).unwrap();
    std::fs::set_permissions(files, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    nginx
}

/// The file is larger than the sockets' buffers, so that each side has to wait for the other.
pub fn upload_and_download(nginx: &Nginx, port: u16, scheme: &str, version: &str) {
    let text: String = (0..2_000_000).map(|number| format!("{number}\n")).collect();
    let (url, upload) = (format!("{scheme}://shop.test/files/a"), nginx.folder().join("upload"));
    std::fs::write(&upload, &text).unwrap();
    let put = [version, "-H", "Expect: 100-continue", "-T", upload.to_str().unwrap()];
    assert!(curl(port, &url, &put).success().contains(" 201"));
    assert!(curl(port, &url, &[version, "--limit-rate", "8M"]).success().ends_with(&text));
}

#[test]
fn nginx_answers_as_it_does_directly() {
    for (options, version) in [("", "--http1.1"), ("http2", "--http2-prior-knowledge")] {
        let port = free_port();
        let nginx = site(port, options);
        let proxy = Proxy::start(port, &[]);
        let same = |path: &str, flags: &[&str]| {
            same_as_direct(
                port,
                &proxy,
                &format!("http://shop.test{path}"),
                &[&[version], flags].concat(),
            )
        };
        assert!(same("/echo", &[]).ends_with("shop.test  1"));
        // curl shows no trailers of HTTP/2. The gRPC tests cover those.
        assert_eq!(same("/trailers", &["--raw"]).contains("Sum: 42"), options.is_empty());
        assert!(same("/missing", &["--head"]).contains("404"));

        upload_and_download(&nginx, proxy.port, "http", version);

        same("/", &["-A", GOOGLE_HC]);
        same("/ready", &["-A", KUBE_PROBE]);
        proxy.agent.wait_for_count(REQUESTS, &[GOOGLE, ("code", "302")], 1);
        proxy.agent.wait_for_count(REQUESTS, &[("path", "/ready"), ("code", "200")], 1);
        assert!(proxy.agent.wait_for_verdict("diverge").to_string().contains("/login"));
        assert_eq!(proxy.agent.metrics().sum("probelens_proxy_unread_connections_total", &[]), 0.0);
    }
}

#[test]
fn nginx_learns_the_clients_address_in_either_way() {
    let port = free_port();
    let listen = format!("listen 127.0.0.1:{port} proxy_protocol;");
    let _nginx =
        Nginx::start(port, &format!("server {{ {listen} return 200 $proxy_protocol_addr; }}"));
    let proxy = Proxy::start(port, &["--proxy-client-address", "proxy-protocol"]);
    let from = ["--interface", "127.0.0.77"];
    assert!(curl(proxy.port, "http://shop.test/", &from).success().ends_with("127.0.0.77"));

    let port = free_port();
    let _nginx = site(port, "http2");
    let proxy = Proxy::start(port, &["--proxy-client-address", "x-forwarded-for"]);
    let answer =
        curl(proxy.port, "http://shop.test/echo", &[from[0], from[1], "--http2-prior-knowledge"]);
    assert!(answer.success().ends_with("HTTP/2.0 shop.test 127.0.0.77 1"));
}

#[test]
fn a_log_of_the_same_traffic_does_not_count_twice() {
    let port = free_port();
    let nginx = site(port, "");
    let proxy = Proxy::start(port, &["--log", nginx.access_log().to_str().unwrap()]);
    for _ in 0..5 {
        get_as(GOOGLE_HC, proxy.port, "/ready");
    }
    // Only the log has this one, and it comes after the others.
    get_as(KUBE_PROBE, port, "/ready");
    proxy.agent.wait_for_count(REQUESTS, &[KUBELET], 1);
    proxy.agent.wait_for_count(REQUESTS, &[GOOGLE], 5);
}

#[test]
fn tls_checks_on_a_plain_port_are_a_protocol_mismatch() {
    let port = free_port();
    let _nginx = site(port, "");
    let proxy = Proxy::start(port, &["--lb-range", "127.0.0.0/8"]);
    proxy.finding_after("protocol-mismatch", || {
        assert_ne!(curl(proxy.port, "https://shop.test/", &[]).code, 0);
    });
}

#[test]
fn probe_sees_through_a_server_that_meets_tls_with_silence() {
    let port = free_port();
    let bind = format!("127.0.0.1:{port}");
    let mut gunicorn = Command::new("gunicorn");
    let _app = Process::serve(gunicorn.args(["-b", &bind, "wsgiref.simple_server:demo_app"]), port);
    wait_until("a worker", || get_as(KUBE_PROBE, port, "/").status == 200);
    let finished = probelens(&["probe", &format!("https://{bind}/"), "--timeout", "5s"]);
    assert!(finished.stdout.contains("protocol-mismatch"), "{finished:#?}");
}

#[test]
fn a_check_of_an_http2_only_port_gets_an_answer_that_is_not_http() {
    let port = free_port();
    let _nginx = site(port, "http2");
    let proxy = Proxy::start(port, &[]);
    let finished = probelens(&["probe", &format!("127.0.0.1:{}", proxy.port), "--timeout", "2m"]);
    assert!(finished.stdout.contains("not HTTP"), "{finished:#?}");
    let finding = proxy.finding_after("lb-failing", || {
        curl(proxy.port, "http://shop.test/", &["--user-agent", GOOGLE_HC]);
    });
    assert!(
        finding.contains("not HTTP") && finding.contains("a port that serves HTTP"),
        "{finding}"
    );
}
