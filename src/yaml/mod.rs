//! YAML and JSON, read with the line of every value and written back.
//!
//! A finding can therefore name its line, and a changed file keeps its comments and layout. Nothing
//! here knows what the values mean. `edit` describes changes as data.

mod deserialize;
mod diagnose;
pub mod edit;
pub mod json;
pub mod node;
pub mod parse;
mod path;
pub mod splice;
mod strings;
pub mod write;

pub use deserialize::NodeSeed;
pub use edit::Change;
pub use node::{Invalid, Node, Port};
pub use parse::parse_value;
pub use strings::RecentStrings;
