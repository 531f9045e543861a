//! A cluster of one real node, with a load balancer in front. The first test starts it for all.
//!
//! ```text
//! a network namespace with no route out                      a guest, emulated by QEMU
//! the tests and their users
//! HAProxy   203.0.113.0/24, sending from 198.51.100.1        kubelet, containerd, kube-proxy
//! the control plane               192.0.2.1 ─── tap0 ─── 192.0.2.2
//!                                                            pods 10.244.0.0/24
//! ```

pub mod api;
pub mod app;
mod control_plane;
mod daemons;
mod guest;
pub mod scene;
pub mod users;
pub mod wait;

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, mpsc};
use std::thread;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::support::command::finish;
use crate::support::repository_file;

/// The image of probelens, as the guest knows it.
pub const IMAGE: &str = "images.test/probelens:1";

const NETWORK: &str = "
    ip link set lo up
    ip address add 203.0.113.0/24 dev lo
    ip tuntap add tap0 mode tap
    ip address add 192.0.2.1/24 dev tap0
    ip address add 198.51.100.1/32 dev tap0
    ip link set tap0 up
    ip route add 10.244.0.0/24 via 192.0.2.2";

/// A file of the rig. The logs stay until the next run.
fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("node").join(name)
}

/// Moves this thread into the rig's network, with every thread and process that it starts.
fn enter() {
    static NAMESPACE: LazyLock<Option<File>> = LazyLock::new(|| {
        let (sender, receiver) = mpsc::channel();
        // The daemons end with the thread that started them, so it must outlast every test.
        thread::spawn(move || {
            let _lock = claim_folder();
            let _logs = daemons::LogsOnFailure;
            sender.send(start()).unwrap();
            loop {
                thread::park();
            }
        });
        receiver.recv().ok()
    });
    move_into(NAMESPACE.as_ref().expect("the node did not start, and one test's output says why"));
}

/// Empties the folder, once no other run uses it.
fn claim_folder() -> File {
    let lock = File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join("node.lock")).unwrap();
    lock.lock().unwrap();
    fs::remove_dir_all(file("")).ok();
    fs::create_dir(file("")).unwrap();
    lock
}

fn start() -> File {
    control_plane::write_credentials();
    guest::build();

    let namespace = new_namespace();
    move_into(&namespace);
    finish(Command::new("sh").args(["-ec", NETWORK]), "").success();

    guest::start();
    control_plane::start();
    let driver = repository_file("tests/node/rig/balancer/driver.py");
    daemons::start("balancer", "python3", &["-uB", driver.to_str().unwrap()]);
    guest::wait_until_ready();
    namespace
}

/// It has no name, so nothing is left of it once its last process has ended.
fn new_namespace() -> File {
    let holder = daemons::start("namespace", "unshare", &["--net", "sleep", "infinity"]);
    let path = format!("/proc/{holder}/ns/net");
    let own = fs::read_link("/proc/thread-self/ns/net").unwrap();
    wait::until(
        "a network namespace, which needs root",
        || fs::read_link(&path).ok(),
        |link| link.as_ref().is_some_and(|link| *link != own),
    );
    File::open(path).unwrap()
}

fn move_into(namespace: &File) {
    move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
}
