//! TLS, passed through and terminated.

use std::path::PathBuf;

use tempfile::TempDir;

use super::plain::{site, upload_and_download};
use super::{Proxy, curl, same_as_direct};
use crate::nginx::Nginx;
use crate::support::command::probelens;
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::metrics::REQUESTS;
use crate::support::process::free_port;
use crate::support::wait_until;

const URL: &str = "https://shop.test/health";
const FROM_GOOGLE: [&str; 2] = ["--lb-range", "127.0.0.0/8"];

/// A self-signed certificate and its key, in files.
pub struct Identity {
    pub certificate: String,
    pub key: String,
    _folder: TempDir,
}

impl Identity {
    pub fn new(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut params = rcgen::CertificateParams::new([name.to_owned()]).unwrap();
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        let key = rcgen::KeyPair::generate().unwrap();
        let write = |file: &str, pem: String| {
            let path: PathBuf = folder.path().join(file);
            std::fs::write(&path, pem).unwrap();
            path.display().to_string()
        };
        let certificate = write("tls.crt", params.self_signed(&key).unwrap().pem());
        Self { certificate, key: write("tls.key", key.serialize_pem()), _folder: folder }
    }

    pub fn flags(&self) -> [&str; 4] {
        ["--proxy-tls-cert", &self.certificate, "--proxy-tls-key", &self.key]
    }
}

/// The app of the tls-port case: every path gives 200, over TLS only.
fn shop(options: &str, directives: &str) -> (u16, Nginx) {
    let (port, Identity { certificate, key, _folder }) = (free_port(), Identity::new("app"));
    let config = format!(
        r#"server {{
            listen 127.0.0.1:{port} ssl {options};
            ssl_certificate {certificate}; ssl_certificate_key {key}; {directives}
            return 200 "$server_protocol $ssl_server_name $ssl_client_s_dn";
        }}"#
    );
    let nginx = Nginx::start(port, &config);
    curl(port, "http://shop.test/", &[]).success();
    (port, nginx)
}

fn certificate_seen(proxy: &Proxy) -> String {
    let trace = curl(proxy.port, URL, &["-v"]).stderr;
    trace.lines().find_map(|line| line.split_once("subject: CN=")).unwrap().1.to_owned()
}

#[test]
fn tls_passes_through_untouched() {
    let (port, _nginx) = shop("http2", "");
    let proxy = Proxy::start(port, &[]);
    assert!(same_as_direct(port, &proxy, URL, &["--http2"]).ends_with("HTTP/2.0 shop.test "));
    assert_eq!(certificate_seen(&proxy), "app");
    wait_until("advice", || proxy.agent.process.output().contains("TLS passes unread"));
}

#[test]
fn the_tls_port_case_is_found_by_the_proxy_and_by_probe() {
    let (port, _nginx) = shop("", "");
    let identity = Identity::new("proxy");
    for flags in [&[][..], &identity.flags()] {
        let proxy = Proxy::start(port, flags);
        same_as_direct(port, &proxy, URL, &["-A", KUBE_PROBE]);
        let finding = proxy.finding_after("protocol-mismatch", || {
            let answer =
                same_as_direct(port, &proxy, "http://shop.test/health", &["-A", GOOGLE_HC]);
            assert!(answer.contains("400 Bad Request"));
        });
        assert!(finding.contains("cloud.google.com/app-protocols") && finding.contains("HTTPS"));
    }

    let finished =
        probelens(&["probe", &format!("http://127.0.0.1:{port}/health"), "--timeout", "2m"]);
    assert_eq!(finished.code, 1);
    for want in ["critical[protocol-mismatch]", "cloud.google.com/app-protocols", "Tried https"] {
        assert!(finished.stdout.contains(want), "{}", finished.stdout);
    }
    probelens(&["probe", &format!("https://127.0.0.1:{port}/health"), "--timeout", "2m"]).success();
}

#[test]
fn termination_shows_the_checks_and_keeps_the_apps_protocol_and_the_clients_name() {
    let identity = Identity::new("proxy");
    for (options, versions, want) in [("http2", "TLSv1.3", "HTTP/2.0"), ("", "TLSv1.2", "HTTP/1.1")]
    {
        let (port, _nginx) = shop(options, &format!("ssl_protocols {versions};"));
        let proxy = Proxy::start(port, &identity.flags());
        for agent in [GOOGLE_HC, KUBE_PROBE] {
            let answer = same_as_direct(port, &proxy, URL, &["--http2", "-A", agent]);
            assert!(answer.ends_with(&format!("{want} shop.test ")), "{answer}");
        }
        same_as_direct(port, &proxy, "https://127.0.0.1/", &["--no-alpn"]);
        proxy.agent.wait_for_count(REQUESTS, &[("path", "/health"), ("code", "200")], 2);
        proxy.agent.wait_for_verdict("agree");
    }
}

#[test]
fn large_bodies_survive_termination_with_and_without_the_header() {
    let identity = Identity::new("proxy");
    let Identity { certificate, key, .. } = &identity;
    let header = ["--proxy-client-address", "x-forwarded-for"];
    for (version, flags) in [("--http1.1", &[][..]), ("--http1.1", &header), ("--http2", &header)] {
        let port = free_port();
        let nginx = site(
            port,
            &format!("ssl http2; ssl_certificate {certificate}; ssl_certificate_key {key}"),
        );
        let proxy = Proxy::start(port, &[&identity.flags(), flags].concat());
        upload_and_download(&nginx, proxy.port, "https", version);
        let echo = curl(proxy.port, "https://shop.test/echo", &[version]).success();
        assert_eq!(echo.contains("127.0.0.1"), !flags.is_empty(), "{echo}");
    }
}

#[test]
fn a_new_certificate_is_used_once_its_key_has_arrived_too() {
    let (port, _nginx) = shop("", "");
    let (old, new) = (Identity::new("old"), Identity::new("new"));
    let proxy = Proxy::start(port, &old.flags());
    std::fs::rename(&new.certificate, &old.certificate).unwrap();
    wait_until("a warning", || proxy.agent.process.output().contains("is not the key of"));
    assert_eq!(certificate_seen(&proxy), "old");
    std::fs::rename(&new.key, &old.key).unwrap();
    wait_until("the new certificate", || certificate_seen(&proxy) == "new");
}

#[test]
fn an_app_that_wants_client_certificates_still_gets_them() {
    let (identity, client) = (Identity::new("proxy"), Identity::new("alice"));
    for version in ["TLSv1.2", "TLSv1.3"] {
        let (port, _nginx) =
            shop("", &format!("ssl_verify_client optional_no_ca; ssl_protocols {version};"));
        let proxy = Proxy::start(port, &identity.flags());
        let answer = same_as_direct(
            port,
            &proxy,
            URL,
            &["--cert", &client.certificate, "--key", &client.key],
        );
        assert!(answer.ends_with("CN=alice"), "{answer}");
    }
}

#[test]
fn termination_does_not_hide_that_the_app_has_no_tls() {
    let port = free_port();
    let _nginx = Nginx::start(port, &format!("server {{ listen 127.0.0.1:{port}; return 200; }}"));
    let identity = Identity::new("proxy");
    let proxy = Proxy::start(port, &[&identity.flags()[..], &FROM_GOOGLE].concat());
    proxy.finding_after("protocol-mismatch", || {
        assert_eq!(curl(proxy.port, URL, &[]).stderr, curl(port, URL, &[]).stderr);
    });
}

#[test]
fn an_http2_check_of_an_app_without_it_is_a_protocol_mismatch() {
    let identity = Identity::new("proxy");
    let (nginx_port, _nginx) = shop("", "");
    // nginx refuses with an alert. OpenSSL's own server ignores the offer, as Envoy does.
    let openssl = |version| {
        let port = free_port();
        let mut command = std::process::Command::new("openssl");
        command.args(["s_server", "-www", version, "-accept", &format!("127.0.0.1:{port}")]);
        command.args(["-cert", &identity.certificate, "-key", &identity.key]);
        (port, crate::support::process::Process::serve(&mut command, port))
    };
    let (old, new) = (openssl("-tls1_2"), openssl("-tls1_3"));
    let terminate = &identity.flags()[..];
    for (port, flags) in
        [(nginx_port, &[][..]), (nginx_port, terminate), (old.0, &[]), (new.0, terminate)]
    {
        let proxy = Proxy::start(port, &[flags, &FROM_GOOGLE].concat());
        let url = format!("https://127.0.0.1:{}/", proxy.port);
        let finding = proxy.finding_after("protocol-mismatch", || {
            let finished = probelens(&["probe", "--http2", &url, "--timeout", "2m"]);
            assert!(finished.stdout.contains("HTTP/2 not negotiated"), "{finished:#?}");
        });
        assert!(finding.contains("h2"), "{finding}");
    }
}
