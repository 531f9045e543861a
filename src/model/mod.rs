//! The vocabulary that every other folder shares.
//!
//! These are plain types and tables: what a request was, who checks, what a check asks, and what a
//! fix should achieve. Text that came from traffic is bounded and made printable as it enters them.

pub mod check;
pub mod intent;
pub mod lb_log;
pub mod observation;
pub mod phrases;
pub mod probers;
pub mod protocol;
pub mod requests;
pub mod spot_nodes;
pub mod stages;
pub mod symptom;
pub mod text;
pub mod web_servers;
