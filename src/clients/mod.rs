//! Connections to other programs.

pub mod address;
pub mod google;
pub mod kubernetes;
pub mod port_forward;
pub mod tls;
pub mod unverified;
