//! The AWS Load Balancer Controller: ALBs for Ingresses, and NLBs for Services.
//!
//! Both make a target group whose check comes from annotations alone, and never from a probe. The
//! model follows the controller's source, with its default flags.

mod alb;
mod gate;
mod keys;
mod nlb;
mod target_group;

use crate::lb::Fix;

pub use alb::{Alb, is_its_class};
pub use nlb::Nlb;

fn open_security_groups() -> Fix {
    Fix::saying(
        "The security groups of the nodes or pods must admit the load balancer to the \
        checked port.",
    )
}
