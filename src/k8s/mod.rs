//! Kubernetes objects.

pub mod conventions;
pub mod object;
pub mod rewrite;
pub mod workload;

pub use object::{Input, Labels, LoadError, Name, Object, Place, load};
