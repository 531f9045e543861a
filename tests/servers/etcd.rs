//! Real etcd, as a store and as a gRPC app, with grpcurl as its client.

use std::process::Command;

use tempfile::TempDir;

use crate::support::command::{Finished, finish};
use crate::support::folder::folder_of;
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
pub const CHECK: &str = "grpc.health.v1.Health/Check";

pub struct Etcd {
    pub port: u16,
    is_tls: bool,
    _process: Process,
    folder: TempDir,
}

impl Etcd {
    pub fn start() -> Self {
        Self::serve("127.0.0.1", free_port(), None)
    }

    /// Takes the paths of a certificate and its key.
    pub fn with_tls(certificate: &str, key: &str) -> Self {
        Self::serve("127.0.0.1", free_port(), Some((certificate, key)))
    }

    /// Must be called in a network namespace of the test's own.
    pub fn on_every_address(port: u16) -> Self {
        Self::serve("0.0.0.0", port, None)
    }

    fn serve(host: &str, port: u16, tls: Option<(&str, &str)>) -> Self {
        let folder = folder_of(&PROTOS);
        let scheme = if tls.is_some() { "https" } else { "http" };
        let mut command = Command::new("etcd");
        command.current_dir(&folder).args([
            "--data-dir=data",
            "--unsafe-no-fsync",
            "--log-level=warn",
            &format!("--listen-client-urls={scheme}://{host}:{port}"),
            &format!("--advertise-client-urls={scheme}://127.0.0.1:{port}"),
            &format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()),
        ]);
        if let Some((certificate, key)) = tls {
            command.args(["--cert-file", certificate, "--key-file", key]);
        }
        let _process = Process::serve(&mut command, port);
        let etcd = Self { port, is_tls: tls.is_some(), _process, folder };
        let address = format!("127.0.0.1:{port}");
        wait_until("etcd to serve", || etcd.call(&address, CHECK, "{}").code == 0);
        etcd
    }

    /// Calls it as the kubelet, at its own address or at one that leads to it.
    pub fn call(&self, address: &str, method: &str, messages: &str) -> Finished {
        let mut command = Command::new("grpcurl");
        command
            .current_dir(&self.folder)
            .args(PROTOS.iter().flat_map(|(file, _)| ["-proto", file]));
        command.arg(if self.is_tls { "-insecure" } else { "-plaintext" });
        command.args(["-v", "-user-agent", "kube-probe/1.34", "-d", messages]);
        finish(command.args([address, method]), "")
    }
}
