//! Connections to other programs.

pub mod address;
pub mod kubernetes;
pub mod tls;
pub mod unverified;
