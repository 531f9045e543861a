//! A Service as the frontend of a load balancer of its own.

use super::{BackendRef, Frontend, Name, Service, ServicePort};
use crate::yaml::{Node, Port};

impl Frontend {
    /// It has a backend for each number of a TCP or UDP port. `None` for a Service that asks for no
    /// load balancer, by its type or by any annotation.
    pub(super) fn of_service(service: &Service) -> Option<Self> {
        let object = &service.object;
        if !service.is_load_balancer() && object.annotations().entries().next().is_none() {
            return None;
        }
        let nodes = object.tree["spec"]["ports"].items();
        let backend = |port: &ServicePort| {
            let node = nodes.get(port.index)?;

            let number = Port::Number(port.number);
            let is_only_udp = port.is_udp && !service.port(&number)?.is_tcp;
            (port.is_tcp || is_only_udp).then(|| BackendRef::new(object.name.clone(), number, node))
        };
        let mut backends = Vec::with_capacity(service.ports.len());
        backends.extend(service.ports.iter().filter_map(backend));
        Some(Self { object: object.clone(), gateways: Vec::new(), backends })
    }

    pub fn is_service(&self) -> bool {
        self.object.kind == "Service"
    }

    /// Whether it is a Service of type LoadBalancer.
    pub fn is_load_balancer_service(&self) -> bool {
        self.is_service() && self.object.tree["spec"]["type"].as_str() == Some("LoadBalancer")
    }

    pub fn load_balancer_class(&self) -> Option<&str> {
        self.object.tree["spec"]["loadBalancerClass"].as_str()
    }
}

impl BackendRef {
    /// One that any host and any path lead to.
    pub fn new(service: Name, port: Port, written: &Node) -> Self {
        Self {
            service,
            port,
            line: written.line,
            written: written.clone(),
            has_later_rule: false,
            path_place: None,
            host: None,
            paths: Vec::new(),
        }
    }
}

impl Service {
    pub fn is_load_balancer(&self) -> bool {
        self.r#type == "LoadBalancer"
    }

    /// Where kube-proxy tells whether a node has a ready pod. Manifests seldom state it.
    pub fn health_check_node_port(&self) -> Option<u16> {
        self.object.tree["spec"].port_number("healthCheckNodePort").ok().flatten()
    }
}
