//! Reports for people, as text with colour codes. The output drops those unless it is a terminal.

pub mod check;
pub mod runbook;
pub mod style;
pub mod traffic;
