//! Packet capture, on a node that is built out of network namespaces. These tests need root.

#![cfg(target_os = "linux")]

pub mod actors;
mod faults;
pub mod network;
mod node;
mod pod;
