//! What kubectl accepts as a way to the cluster, probelens accepts too.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::apiserver::ApiServer;
use crate::support::command::{Finished, binary, finish};
use crate::support::process::free_port;

const INGRESS: &str = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: front},
  spec: {defaultBackend: {service: {name: only-in-the-cluster, port: {number: 80}}}}}";

fn check(env: &[(&str, &str)]) -> Finished {
    finish(binary().envs(env.iter().copied()).arg("check"), "")
}

/// A SOCKS5 proxy that relays to one loopback port, whatever it is asked. It counts connections.
fn socks_proxy(upstream_port: u16) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            counter.fetch_add(1, Ordering::Relaxed);
            let accept_any_method = &[5, 0][..];
            let connected = &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0][..];
            for reply in [accept_any_method, connected] {
                assert_ne!(client.read(&mut [0; 512]).unwrap(), 0);
                client.write_all(reply).unwrap();
            }
            let server = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream_port)).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to).ok());
            }
        }
    });
    (url, count)
}

#[test]
fn kubeconfigs_proxies_and_plugins_work_as_with_kubectl() {
    let api = ApiServer::start();
    api.apply(&format!("---\n{INGRESS}"));
    let admin = api.admin_kubeconfig();
    let write = |name: &str, text: &str| {
        let path = api.folder().join(name);
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    };
    let assert_both_connect = |env: &[(&str, &str)]| {
        let mut kubectl = Command::new("kubectl");
        kubectl.envs(env.iter().copied()).env("KUBECACHEDIR", api.folder());
        finish(kubectl.args(["get", "ingress/front"]), "").success();
        let checked = check(env);
        assert!(checked.stdout.contains("only-in-the-cluster"), "{env:?}: {checked:#?}");
    };

    let blank =
        write("blank", "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\nusers: null\n");
    let empty = write("empty", "");
    for first in ["/nonexistent", &blank, &empty, ""] {
        assert_both_connect(&[("KUBECONFIG", &format!("{first}:{admin}"))]);
    }
    let closed_proxy = format!("http://127.0.0.1:{}", free_port());
    assert_both_connect(&[("KUBECONFIG", &admin), ("HTTPS_PROXY", &closed_proxy)]);

    let (proxy, connections) = socks_proxy(api.port);
    let mut config: Value = serde_json::from_slice(&std::fs::read(&admin).unwrap()).unwrap();
    config["clusters"][0]["cluster"]["proxy-url"] = proxy.into();
    let proxied = write("proxied", &config.to_string());
    let env = [("KUBECONFIG", proxied.as_str()), ("NO_PROXY", "127.0.0.1")];
    assert!(check(&env).stdout.contains("only-in-the-cluster"));
    assert_ne!(connections.load(Ordering::Relaxed), 0);
    assert_both_connect(&env);

    let script = "#!/bin/sh\necho half-a-token\necho 'Please log in again' >&2\nexit 1\n";
    let failing = write("plugin", script);
    std::fs::set_permissions(&failing, PermissionsExt::from_mode(0o755)).unwrap();
    for (command, mode, want) in [
        (failing.as_str(), "Never", "Please log in again"),
        (failing.as_str(), "IfAvailable", "Please log in again"),
        ("no-such-plugin", "Never", "Install it from the wiki"),
    ] {
        let exec = json!({
            "apiVersion": "client.authentication.k8s.io/v1", "command": command,
            "interactiveMode": mode, "installHint": "Install it\n  from the wiki",
        });
        let failed = check(&[("KUBECONFIG", &api.kubeconfig_for("exec", json!({"exec": exec})))]);
        assert!(failed.code == 2 && failed.stderr.contains(want), "{failed:#?}");
        assert!(!failed.stderr.contains("half-a-token"), "{failed:#?}");
    }
}
