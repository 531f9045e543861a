//! gRPC, with etcd as the server and grpcurl as the client.

use std::process::Command;

use tempfile::TempDir;

use super::Proxy;
use super::tls::Identity;
use crate::support::command::{Finished, finish};
use crate::support::metrics::{KUBELET, REQUESTS};
use crate::support::process::{Process, free_port};
use crate::support::wait_until;

/// Just enough of the two services to call them.
const PROTOS: [(&str, &str); 2] = [
    (
        "health.proto",
        r#"syntax = "proto3"; package grpc.health.v1;
        message Request { string service = 1; }
        message Reply { int32 status = 1; }
        service Health { rpc Check(Request) returns (Reply); }"#,
    ),
    (
        "lease.proto",
        r#"syntax = "proto3"; package etcdserverpb;
        message Request { int64 id = 1; }
        message Reply { int64 id = 2; }
        service Lease { rpc LeaseKeepAlive(stream Request) returns (stream Reply); }"#,
    ),
];
const CHECK: &str = "grpc.health.v1.Health/Check";

struct Etcd {
    _process: Process,
    folder: TempDir,
    port: u16,
    is_tls: bool,
}

impl Etcd {
    fn start(identity: Option<&Identity>) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        PROTOS
            .iter()
            .for_each(|(file, text)| std::fs::write(folder.path().join(file), text).unwrap());
        let url =
            format!("{}://127.0.0.1:{port}", if identity.is_some() { "https" } else { "http" });
        let mut command = Command::new("etcd");
        command.arg("--data-dir").arg(folder.path().join("data"));
        command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
        command.args(["--listen-peer-urls", &format!("http://127.0.0.1:{}", free_port())]);
        if let Some(identity) = identity {
            command.args(["--cert-file", &identity.certificate, "--key-file", &identity.key]);
        }
        let _process = Process::serve(&mut command, port);
        let etcd = Self { _process, folder, port, is_tls: identity.is_some() };
        wait_until("etcd to serve", || etcd.call(port, CHECK, "{}").code == 0);
        etcd
    }

    fn call(&self, port: u16, method: &str, messages: &str) -> Finished {
        let mut command = Command::new("grpcurl");
        command
            .current_dir(&self.folder)
            .args(PROTOS.iter().flat_map(|(file, _)| ["-proto", file]));
        command.arg(if self.is_tls { "-insecure" } else { "-plaintext" });
        command.args(["-v", "-user-agent", "kube-probe/1.34", "-d", messages]);
        finish(command.args([&format!("127.0.0.1:{port}"), method]), "")
    }

    #[track_caller]
    fn same_as_direct(&self, proxy: &Proxy, method: &str, messages: &str) -> String {
        let [direct, relayed] =
            [self.port, proxy.port].map(|port| format!("{:?}", self.call(port, method, messages)));
        assert_eq!(relayed, direct);
        direct
    }

    fn passes_through(&self, flags: &[&str]) {
        let proxy = Proxy::start(self.port, flags);
        let stream = self.same_as_direct(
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
            assert!(self.same_as_direct(&proxy, CHECK, messages).contains(want));
            proxy.agent.wait_for_count(REQUESTS, &labels, count);
            assert_eq!(proxy.agent.metrics().sum("probelens_check_passing", &labels), passing);
        }
    }
}

#[test]
fn streams_and_trailers_pass_and_health_is_read() {
    let etcd = Etcd::start(None);
    etcd.passes_through(&[]);
    etcd.passes_through(&["--proxy-client-address", "x-forwarded-for"]);
}

#[test]
fn the_same_holds_inside_terminated_tls() {
    let identity = Identity::new("etcd");
    Etcd::start(Some(&identity)).passes_through(&identity.flags());
}
