//! A pod that `watch` is kept away from.
//!
//! No NetworkPolicy is enforced here. A listener whose queue is full stands in for one, since the
//! kernel then drops each SYN just as silently.

use std::net::{SocketAddr, TcpStream};

use socket2::{Domain, Socket, Type};

use super::{deploy_shop, install, report_health, start_watch, wait_for_backend};
use crate::cluster::apiserver::ApiServer;
use crate::support::agent::codes;
use crate::support::wait_until;

#[test]
fn dropped_connections_are_noted_and_are_no_fault_of_the_app() {
    let listener = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    listener.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    listener.listen(0).unwrap();
    let address = listener.local_addr().unwrap().as_socket().unwrap();
    let _fills_the_queue = TcpStream::connect(address).unwrap();

    let api = ApiServer::start();
    deploy_shop(&api, address.port());
    report_health(&api, "HEALTHY");
    let watch = start_watch(&install(&api), &["--probe=always"]);
    let notes = || watch.status()["backends"][0]["notes"].to_string();
    wait_until("a note on the pod", || notes().contains("dropped"));
    assert_eq!(watch.status()["backends"][0]["verdict"], "ok");

    report_health(&api, "UNHEALTHY");
    let backend = wait_for_backend(&watch, "failing", "lb-failing");
    let found = codes(&backend["findings"]);
    for of_app in ["not-listening", "wrong-target-port", "slow-check"] {
        assert!(!found.contains(&of_app), "{found:?}");
    }
}
