//! gRPC, with etcd as the server and grpcurl as the client.

use super::Proxy;
use super::tls::Identity;
use crate::etcd::{CHECK, Etcd};
use crate::support::metrics::{KUBELET, REQUESTS};

#[track_caller]
fn same_as_direct(etcd: &Etcd, proxy: &Proxy, method: &str, messages: &str) -> String {
    let [direct, relayed] = [etcd.port, proxy.port]
        .map(|port| format!("{:?}", etcd.call(&format!("127.0.0.1:{port}"), method, messages)));
    assert_eq!(relayed, direct);
    direct
}

fn passes_through(etcd: &Etcd, flags: &[&str]) {
    let proxy = Proxy::start(etcd.port, flags);
    let stream = same_as_direct(
        etcd,
        &proxy,
        "etcdserverpb.Lease/LeaseKeepAlive",
        &r#"{"id":7}"#.repeat(50),
    );
    assert!(stream.contains("received 50 responses"), "{stream}");
    let path = format!("/{CHECK}");
    let labels = [KUBELET, ("path", &path)];
    for (count, messages, want, passing) in
        [(1, "{}", "status", 1.0), (2, r#"{"service":"other"}"#, "NotFound", 0.0)]
    {
        assert!(same_as_direct(etcd, &proxy, CHECK, messages).contains(want));
        proxy.agent.wait_for_count(REQUESTS, &labels, count);
        assert_eq!(proxy.agent.metrics().sum("probelens_check_passing", &labels), passing);
    }
}

#[test]
fn streams_and_trailers_pass_and_health_is_read() {
    let etcd = Etcd::start();
    passes_through(&etcd, &[]);
    passes_through(&etcd, &["--proxy-client-address", "x-forwarded-for"]);
}

#[test]
fn the_same_holds_inside_terminated_tls() {
    let identity = Identity::new("etcd");
    passes_through(&Etcd::with_tls(&identity.certificate, &identity.key), &identity.flags());
}
