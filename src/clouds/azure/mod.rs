//! Azure's two controllers: the cloud provider for LoadBalancer Services, and Application Gateway's
//! Ingress controller. The model follows the source of each, with its default flags.

mod application_gateway;
mod load_balancer;

use crate::lb::Fix;

pub use application_gateway::{ApplicationGateway, is_its_class};
pub use load_balancer::LoadBalancer;

const FIREWALL: &str = "a network security group";

fn open_security_group() -> Fix {
    Fix::saying(
        "The network security group must admit the probes to the checked port: from the \
        tag AzureLoadBalancer, or from the subnet of an Application Gateway.",
    )
}
