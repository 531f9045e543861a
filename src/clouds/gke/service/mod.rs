//! The Services that GKE puts behind a load balancer with no Ingress or route: those of type
//! LoadBalancer, and those with standalone NEGs.

mod load_balancer;
mod standalone_neg;

pub use load_balancer::LoadBalancer;
pub use standalone_neg::StandaloneNeg;
