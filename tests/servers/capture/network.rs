//! A node, built out of network namespaces that have no route to anything else.
//!
//! ```text
//! outside                    node                          pods
//! 198.51.100.10 checker ──── eth0 198.51.100.1     ┌── eth0 192.0.2.11
//! 198.51.100.20 users        cbr0 192.0.2.1 bridge ┴── eth0 192.0.2.12
//! ```
//!
//! Each has an IPv6 address too. The node forwards, and maps `NODE_PORT` to the first pod with
//! destination and source NAT, as kube-proxy does.

use std::fs::File;
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::support::command::finish;

pub const CHECKER: &str = "198.51.100.10";
pub const CHECKER_V6: &str = "2001:db8:1::10";
pub const USERS: &str = "198.51.100.20";
pub const NODE: &str = "198.51.100.1";
pub const PODS: [&str; 2] = ["192.0.2.11", "192.0.2.12"];
pub const PODS_V6: [&str; 2] = ["2001:db8:2::11", "2001:db8:2::12"];
pub const APP_PORT: u16 = 8080;
pub const NODE_PORT: u16 = 30080;

pub struct Namespace {
    name: String,
}

impl Namespace {
    fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name =
            format!("probelens-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let made = finish(Command::new("ip").args(["netns", "add", &name]), "");
        assert_eq!(made.code, 0, "these tests need root: {}", made.stderr);
        let namespace = Self { name };
        namespace.shell("ip link set lo up");
        namespace
    }

    /// Runs `work` on a thread in this namespace. Its sockets and processes belong there.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let file = File::open(format!("/run/netns/{}", self.name)).unwrap();
        let result = std::thread::scope(|scope| {
            let thread = scope.spawn(|| {
                move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
                work()
            });
            thread.join()
        });
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    pub fn shell(&self, script: &str) -> String {
        self.run(|| finish(Command::new("sh").args(["-ec", script]), "").success())
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        Command::new("ip").args(["netns", "delete", &self.name]).status().ok();
    }
}

pub struct Network {
    pub outside: Namespace,
    pub node: Namespace,
    pub pods: [Namespace; 2],
}

impl Network {
    pub fn new() -> Self {
        let network = Self {
            outside: Namespace::new(),
            node: Namespace::new(),
            pods: [Namespace::new(), Namespace::new()],
        };
        let Self { outside, node, pods } = &network;
        for namespace in [outside, node, &pods[0], &pods[1]] {
            // Addresses can then be used at once.
            namespace.shell("echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad");
        }
        node.shell(&format!(
            "echo 1 >/proc/sys/net/ipv4/ip_forward
             echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
             ip link add name eth0 type veth peer name eth0 netns {outside}
             ip link add name cbr0 type bridge
             ip address add {NODE}/24 dev eth0
             ip address add 2001:db8:1::1/64 dev eth0
             ip address add 192.0.2.1/24 dev cbr0
             ip address add 2001:db8:2::1/64 dev cbr0
             ip link set eth0 up
             ip link set cbr0 up
             nft 'add table ip nat
                  add chain ip nat in {{ type nat hook prerouting priority dstnat; }}
                  add chain ip nat out {{ type nat hook postrouting priority srcnat; }}
                  add rule ip nat in tcp dport {NODE_PORT} dnat to {pod}:{APP_PORT}
                  add rule ip nat out ct status dnat masquerade random'",
            outside = outside.name,
            pod = PODS[0],
        ));
        outside.shell(&format!(
            "ip address add {USERS}/24 dev eth0
             ip address add {CHECKER}/24 dev eth0
             ip address add {CHECKER_V6}/64 dev eth0
             ip link set eth0 up
             ip route add 192.0.2.0/24 via {NODE}
             ip route add 2001:db8:2::/64 via 2001:db8:1::1"
        ));
        for (index, pod) in pods.iter().enumerate() {
            node.shell(&format!(
                "ip link add name veth{index} type veth peer name eth0 netns {}
                 ip link set veth{index} master cbr0 up",
                pod.name
            ));
            pod.shell(&format!(
                "ip address add {}/24 dev eth0
                 ip address add {}/64 dev eth0
                 ip link set eth0 up
                 ip route add 198.51.100.0/24 via 192.0.2.1
                 ip route add 2001:db8:1::/64 via 2001:db8:2::1",
                PODS[index], PODS_V6[index]
            ));
        }
        network
    }
}
