//! Connections to other programs: the API server, a pod's port, and Google's API.
//!
//! A client speaks its protocol and gives typed errors. It does not decide what an answer means,
//! and no credential that it holds reaches an error or a log.

pub mod address;
pub mod google;
pub mod kubernetes;
pub mod pod_proxy;
pub mod port_forward;
pub mod tls;
pub mod unverified;
