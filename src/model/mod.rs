//! The vocabulary that every other folder shares.
//!
//! These are plain types and tables: what a request was, who checks, what can be wrong, and what a fix
//! should achieve. Text that came from traffic is bounded and made printable as it enters them.

pub mod cause;
pub mod cloud;
pub mod findings;
pub mod intent;
pub mod observation;
pub mod phrases;
pub mod probers;
pub mod probing;
pub mod protocol;
pub mod text;
