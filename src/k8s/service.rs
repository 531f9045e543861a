//! A Service.

use super::pod_spec::labels_of;
use super::{Labels, Object};
use crate::yaml::{Invalid, Port};

#[derive(Debug, Clone)]
pub struct Service {
    pub object: Object,
    /// `ClusterIP`, `NodePort`, `LoadBalancer` or `ExternalName`.
    pub r#type: String,
    pub selector: Labels,
    pub ports: Box<[ServicePort]>,
    pub has_local_traffic_policy: bool,
}

#[derive(Debug, Clone)]
pub struct ServicePort {
    pub index: usize,
    pub line: u32,
    /// Empty if it has none.
    pub name: String,
    pub number: u16,
    pub is_tcp: bool,
    pub is_udp: bool,
    pub target: Port,
    pub node_port: Option<u16>,
    pub app_protocol: String,
}

impl Service {
    pub fn read(object: Object) -> Result<Self, Invalid> {
        let spec = object.tree.map("spec")?;
        let ports = spec.list("ports")?.iter().enumerate().map(|(index, node)| {
            let number = node.port_number("port")?.ok_or_else(|| node.lacks("port"))?;
            Ok(ServicePort {
                index,
                line: node.line,
                name: node["name"].text(),
                number,
                is_tcp: node["protocol"].as_str().is_none_or(|protocol| protocol == "TCP"),
                is_udp: node["protocol"].as_str() == Some("UDP"),
                target: node.port("targetPort")?.unwrap_or(Port::Number(number)),
                node_port: node.port_number("nodePort")?,
                app_protocol: node["appProtocol"].text(),
            })
        });
        let selector = spec.map("selector")?;
        if selector["matchLabels"].is_map() {
            return Err(selector.must_be("selector", "plain labels, with no `matchLabels`"));
        }
        Ok(Self {
            r#type: spec["type"]
                .as_str()
                .filter(|name| !name.is_empty())
                .unwrap_or("ClusterIP")
                .to_owned(),
            selector: labels_of(selector),
            ports: ports.collect::<Result<_, _>>()?,
            has_local_traffic_policy: spec["externalTrafficPolicy"].as_str() == Some("Local"),
            object,
        })
    }

    /// A backend names the Service's own port, never the target port. One number can be listed for
    /// UDP too, and no health check is for that.
    pub fn port(&self, wanted: &Port) -> Option<&ServicePort> {
        let of_tcp = self.ports.iter().find(|port| port.is_tcp && port.is(wanted));
        of_tcp.or_else(|| self.first_port(wanted))
    }

    /// The first that is listed, whatever its protocol.
    pub fn first_port(&self, wanted: &Port) -> Option<&ServicePort> {
        self.ports.iter().find(|port| port.is(wanted))
    }

    pub fn has_node_ports(&self) -> bool {
        matches!(self.r#type.as_str(), "NodePort" | "LoadBalancer")
    }

    /// A LoadBalancer Service can do without, unless the port states one.
    pub fn withholds_node_port(&self, port: &ServicePort) -> bool {
        let allocates = &self.object.tree["spec"]["allocateLoadBalancerNodePorts"];
        self.r#type == "LoadBalancer" && allocates.to_json() == false && port.node_port.is_none()
    }

    pub fn has_ipv6(&self) -> bool {
        let families = self.object.tree["spec"]["ipFamilies"].items();
        families.iter().any(|family| family.as_str() == Some("IPv6"))
    }

    pub fn spec_line(&self, key: &str) -> u32 {
        self.object.tree["spec"][key].line
    }
}

impl ServicePort {
    pub fn is(&self, wanted: &Port) -> bool {
        match wanted {
            Port::Number(number) => self.number == *number,
            Port::Name(name) => self.name == *name,
        }
    }

    /// An annotation gives a port by its name or by its number, and both as text.
    pub fn is_written_as(&self, text: &str) -> bool {
        self.name == text || self.number.to_string() == text
    }
}
