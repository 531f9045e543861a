//! Every word and format that a person or a program reads.
//!
//! The folders above give data, and this one only describes it: nothing here decides what is wrong.
//! Text has colour codes, which the output drops unless it is a terminal. Text from logs, traffic
//! and manifests is made printable on its way out.

pub mod causes;
pub mod check;
pub mod fix;
pub mod probing;
pub mod runbook;
pub mod style;
pub mod traffic;
pub mod watch;
