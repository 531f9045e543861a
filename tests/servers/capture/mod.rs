//! Packet capture, on a node that is built out of network namespaces. These tests need root.

#![cfg(target_os = "linux")]

pub mod actors;
mod faults;
pub mod network;
mod node;
mod pod;

const REQUESTS: &str = "probelens_requests_total";
const GOOGLE: (&str, &str) = ("prober", "google-hc");
const KUBELET: (&str, &str) = ("prober", "kube-probe");
