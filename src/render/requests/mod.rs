//! What a pod was asked, and what it answered. No header's value is ever shown, except a host name
//! that a fix has to state.

mod json;
mod notes;

pub use json::{RequestJson, json};
pub use notes::probe_notes;
