//! Access to a cluster's API server.

pub mod connect;
