//! Kubernetes manifests: read with the place of every value, and written back as YAML.

mod diagnose;
pub mod edit;
pub mod files;
mod node;
mod object;
mod parse;
mod splice;
pub mod workload;
pub mod write;

pub use node::{Invalid, Node, Port};
pub use object::{Input, Labels, LoadError, Name, Object, Place, load};
pub use parse::parse_value;
