//! One model of the Kubernetes objects that bear on health checks, with no cloud's names in it.
//!
//! Files, lists and watches all give an [`Object`], and the same readers turn it into a [`Pod`], a
//! [`Service`] and so on. So `check`, `inject`, `run` and `watch` cannot disagree about what an
//! object means. A [`Store`] holds them, and knows which kinds it has seen in full.

pub mod conventions;
mod coverage;
mod event;
mod from_api;
mod from_file;
mod frontend;
pub mod helm;
pub mod inference_pool;
pub mod network_policy;
pub mod object;
mod pod;
mod pod_index;
pub mod pod_spec;
mod pod_status;
mod policy_index;
pub mod resource;
pub mod rewrite;
pub mod server_command;
mod service;
mod service_frontend;
pub mod shutdown;
mod store;
mod table;

pub use coverage::{Coverage, Gap, Refusal};
pub use event::Event;
pub use from_file::{Input, MAX_INPUT_BYTES, STANDARD_INPUT, load};
pub use frontend::{BackendRef, CLASS_ANNOTATION, Frontend, PathPlace};
pub use network_policy::{NetworkPolicy, Selector};
pub use object::{Labels, LoadError, Name, Object, Place};
pub use pod::{Owner, Pod};
pub use pod_index::PodIndex;
pub use pod_status::{Condition, PodStatus, Trouble};
pub use policy_index::{PodPolicies, PolicyIndex};
pub use resource::Resource;
pub use service::{Service, ServicePort};
pub use store::Store;
pub use table::Table;
