//! YAML and JSON, read with the line of every value and written back.
//!
//! A finding can therefore name its line. Nothing here knows what the values mean. A [`Change`] is
//! the one way to describe an edit. It is applied to a tree, or by [`apply_to_text`] to the source,
//! which keeps its comments and layout.

mod deserialize;
mod diagnose;
pub mod edit;
pub mod node;
pub mod parse;
mod path;
mod strings;
mod text;
pub mod write;

pub use deserialize::NodeSeed;
pub use edit::Change;
pub use node::{Invalid, Node, Port};
pub use parse::parse_value;
pub use strings::RecentStrings;
pub use text::apply_to_text;
