//! Who may read `watch`, and what one namespace can do to it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};

use crate::support::agent::Agent;
use crate::support::setup::{Setup, web};
use crate::support::stand_in::StandIn;
use crate::support::{http, wait_until};

fn watch(objects: &[Value], flags: &[&str]) -> (Agent, StandIn) {
    let cluster = StandIn::holding(objects.to_vec());
    let flags = [&["--probe=never", "--events=false"], flags].concat();
    let watch = Agent::of_command("watch", &flags, &[("KUBECONFIG", &cluster.kubeconfig())]);
    wait_until("the first verdicts", || watch.status()["is_loading"] == false);
    (watch, cluster)
}

fn objects_of(setup: &Setup) -> Vec<Value> {
    ["Service", "Ingress"].map(|kind| setup.get(kind).clone()).into()
}

/// The status of an answer to a request from another loopback address than localhost's.
fn status_for_a_stranger(port: u16, path: &str) -> String {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 6], 0)).into()).unwrap();
    socket.connect(&SocketAddr::from(([127, 0, 0, 1], port)).into()).unwrap();
    let (mut stream, mut answer) = (TcpStream::from(socket), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer.split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn the_page_and_the_status_are_for_localhost_unless_they_are_exposed() {
    const ROUTES: [&str; 4] = ["/", "/status", "/metrics", "/healthz"];
    for (flags, want) in [(&[][..], ["403", "403", "200", "200"]), (&["--expose-page"], ["200"; 4])]
    {
        let (watch, _cluster) = watch(&objects_of(&web()), flags);
        assert_eq!(ROUTES.map(|route| status_for_a_stranger(watch.port, route)), want);
        assert_eq!(ROUTES.map(|route| http::get(watch.port, route).status), [200; 4]);
    }
}

#[test]
fn a_cloud_that_reports_unknown_is_no_all_clear() {
    for (health, verdict) in [("Unknown", "unknown"), ("HEALTHY", "ok")] {
        let setup = web().reported(health).pod("web-0");
        let mut pod = setup.get("Pod").clone();
        pod["status"] =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        let (watch, _cluster) = watch(&[objects_of(&setup), vec![pod]].concat(), &[]);
        assert_eq!(watch.status()["backends"][0]["verdict"], verdict);
    }
}

#[test]
fn an_ingress_with_thousands_of_paths_leaves_other_namespaces_their_verdicts() {
    let path = |number| {
        let backend = json!({"service": {"name": format!("app-{number}"), "port": {"number": 80}}});
        json!({"path": format!("/{number}"), "pathType": "Prefix", "backend": backend})
    };
    let mut huge = web().get("Ingress").clone();
    huge["metadata"]["namespace"] = "huge".into();
    huge["spec"] = json!({"rules": [{"http": {"paths": Vec::from_iter((0..3000).map(path))}}]});
    let (watch, _cluster) = watch(&[objects_of(&web()), vec![huge]].concat(), &[]);

    let verdicts_in = |namespace| {
        assert_eq!(http::get(watch.port, "/healthz").status, 200);
        watch.metrics().sum("probelens_backend_verdict", &[("target_namespace", namespace)])
    };
    wait_until("the small namespace", || verdicts_in("shop") == 1.0);
    wait_until("the huge namespace", || verdicts_in("huge") == 3000.0);
}
