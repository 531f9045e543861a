//! A model of how GKE makes health checks. Pure: objects in, findings and fixes out.
//!
//! An [`Inventory`] of `objects` is joined into [`Backend`]s, each with a predicted check.
//! [`diagnose`] then applies the `rules`, whose `fixes` are edits of the user's own objects.

mod accepted;
mod adoption;
mod annotations;
mod backend;
mod decode;
mod diagnosis;
pub mod fixes;
mod inventory;
mod names;
pub mod objects;
mod prediction;
mod problem;
mod rules;
mod sharing;
mod topology;

pub use backend::{Backend, Mode, Resolved};
pub use decode::IngressStatus;
pub use diagnosis::{Diagnosis, Examined, diagnose};
pub use inventory::Inventory;
pub use names::Health;
pub use prediction::{Check, Origin};
pub use problem::Problem;
pub use topology::Topology;
