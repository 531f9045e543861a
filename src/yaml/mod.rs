//! YAML and JSON, read with the place of every value, and written back.

mod diagnose;
pub mod node;
pub mod parse;
pub mod splice;
pub mod write;

pub use node::{Invalid, Node, Port};
pub use parse::parse_value;
