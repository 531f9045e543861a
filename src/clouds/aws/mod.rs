//! AWS's load balancers: the Load Balancer Controller's ALBs, NLBs, Gateways and bindings, and what
//! the older cloud provider builds for a Service.
//!
//! None of them reads a probe. The model follows the source of each, with its default flags.

mod alb;
mod binding;
mod cloud_provider;
mod gateway;
mod keys;
mod layer4;
mod nlb;
mod ports;
mod registration;
mod security_groups;
mod target_group;
mod version;

pub use alb::{Alb, depends_on_classes, has_group_member, is_its_class};
pub use binding::{BINDINGS, OwnBinding, live_checks_in, names_no_service};
pub use cloud_provider::{CLASSIC, PROVIDER_NLB};
pub use gateway::{ALB_GATEWAY, NLB_GATEWAY, SHARED_SETTINGS};
pub use nlb::Nlb;
