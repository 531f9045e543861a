//! A NetworkPolicy: which pods it applies to, and what its rules admit.

use ipnet::IpNet;

use super::pod_spec::{PodSpec, labels_of};
use super::{Labels, Object};
use crate::yaml::{Invalid, Node, Port};

#[derive(Debug, Clone)]
pub struct NetworkPolicy {
    pub object: Object,
    pub pod_selector: Selector,
    pub limits_ingress: bool,
    /// Empty if it does not limit ingress.
    pub ingress: Vec<Rule>,
    /// Empty if it does not limit egress. No health check depends on these rules, so a mistake in
    /// them is an error only to whoever reads them.
    pub egress: Result<Vec<Rule>, Invalid>,
}

/// One entry of `ingress` or `egress`. It admits traffic that fits both a port and a peer.
#[derive(Debug, Clone)]
pub struct Rule {
    pub line: u32,
    /// The entries for TCP. `None` admits every port.
    ports: Option<Vec<PortRange>>,
    /// The senders, or for egress the receivers. A rule that names none has [`Peer::Anyone`].
    pub peers: Vec<Peer>,
}

#[derive(Debug, Clone)]
enum PortRange {
    All,
    Named(String),
    Numbered { first: u16, last: u16 },
}

#[derive(Debug, Clone)]
pub enum Peer {
    Anyone,
    Addresses(Block),
    Pods {
        /// `None` stands for the policy's own namespace.
        namespaces: Option<Selector>,
        pods: Selector,
    },
}

#[derive(Debug, Clone)]
pub struct Block {
    pub range: IpNet,
    pub except: Vec<IpNet>,
}

/// A label selector. An empty one selects everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    pub match_labels: Labels,
    pub match_expressions: Vec<Expression>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Expression {
    pub key: String,
    pub operator: Operator,
    pub values: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

static EVERY_ADDRESS: Block = Block {
    range: IpNet::new_assert(std::net::IpAddr::V4(std::net::Ipv4Addr::UNSPECIFIED), 0),
    except: Vec::new(),
};

impl NetworkPolicy {
    /// Other API groups, such as Calico's, have a kind of the same name.
    pub fn is_kind_of(object: &Object) -> bool {
        object.kind == "NetworkPolicy"
            && matches!(object.group.as_str(), "networking.k8s.io" | "extensions")
    }

    pub fn read(object: Object) -> Result<Self, Invalid> {
        let spec = object.tree.map("spec")?;
        let types = spec["policyTypes"].items();
        // With no types given, each direction's rules count.
        let has_type =
            |name| types.is_empty() || types.iter().any(|one| one.as_str() == Some(name));
        let rules = |policy_type, list, peers| -> Result<Vec<Rule>, Invalid> {
            if !has_type(policy_type) {
                return Ok(Vec::new());
            }
            spec.list(list)?.iter().map(|rule| Rule::read(rule, peers)).collect()
        };
        Ok(Self {
            pod_selector: Selector::read(spec.map("podSelector")?)?,
            limits_ingress: has_type("Ingress"),
            ingress: rules("Ingress", "ingress", "from")?,
            egress: rules("Egress", "egress", "to"),
            object,
        })
    }

    /// Whether it admits anything but pods, to any port.
    pub fn admits_addresses(&self) -> bool {
        let mut peers = self.ingress.iter().flat_map(|rule| &rule.peers);
        peers.any(|peer| !matches!(peer, Peer::Pods { .. }))
    }

    /// The addresses that may reach a TCP port of a pod.
    pub fn admitted<'a>(&'a self, pod: &'a PodSpec, port: u16) -> impl Iterator<Item = &'a Block> {
        let has_name =
            move |name: &str| pod.port_number(&Port::Name(name.to_owned())) == Some(port);
        let rules = self.ingress.iter().filter(move |rule| rule.admits_port(port, has_name));
        rules.flat_map(|rule| &rule.peers).filter_map(|peer| match peer {
            Peer::Anyone => Some(&EVERY_ADDRESS),
            Peer::Addresses(block) => Some(block),
            Peer::Pods { .. } => None,
        })
    }
}

impl Rule {
    /// Whether it admits the TCP port of this number. `has_name` says what the pod calls that port.
    pub fn admits_port(&self, number: u16, has_name: impl Fn(&str) -> bool) -> bool {
        let Some(ranges) = &self.ports else { return true };
        ranges.iter().any(|range| match range {
            PortRange::All => true,
            PortRange::Named(name) => has_name(name),
            PortRange::Numbered { first, last } => (*first..=*last).contains(&number),
        })
    }

    fn read(node: &Node, peers_key: &str) -> Result<Self, Invalid> {
        let entries = node.list("ports")?;
        let ports = if entries.is_empty() {
            None
        } else {
            let is_tcp =
                |entry: &&Node| entry["protocol"].as_str().is_none_or(|name| name == "TCP");
            Some(entries.iter().filter(is_tcp).map(PortRange::read).collect::<Result<_, _>>()?)
        };
        let peers = match node.list(peers_key)? {
            [] => vec![Peer::Anyone],
            peers => peers.iter().map(Peer::read).collect::<Result<_, _>>()?,
        };
        Ok(Self { line: node.line, ports, peers })
    }
}

impl PortRange {
    fn read(node: &Node) -> Result<Self, Invalid> {
        let last = node.port_number("endPort")?;
        Ok(match node.port("port")? {
            None => Self::All,
            Some(Port::Name(name)) => Self::Named(name),
            Some(Port::Number(first)) => Self::Numbered { first, last: last.unwrap_or(first) },
        })
    }
}

impl Peer {
    fn read(node: &Node) -> Result<Self, Invalid> {
        let block = &node["ipBlock"];
        if block.is_null() {
            let namespaces = Some(&node["namespaceSelector"]).filter(|one| !one.is_null());
            return Ok(Self::Pods {
                namespaces: namespaces.map(Selector::read).transpose()?,
                pods: Selector::read(&node["podSelector"])?,
            });
        }
        let range = |node: &Node| {
            node.text().parse::<IpNet>().map_err(|_| node.must_be("ipBlock", "in CIDR notation"))
        };
        let except = block["except"].items().iter().map(range).collect::<Result<_, _>>()?;
        Ok(Self::Addresses(Block { range: range(&block["cidr"])?, except }))
    }
}

impl Selector {
    pub fn of_labels(match_labels: &Labels) -> Self {
        Self { match_labels: match_labels.clone(), match_expressions: Vec::new() }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|expression| expression.matches(labels))
    }

    pub fn read(node: &Node) -> Result<Self, Invalid> {
        let expressions = node["matchExpressions"].items();
        Ok(Self {
            match_labels: labels_of(&node["matchLabels"]),
            match_expressions: expressions
                .iter()
                .map(Expression::read)
                .collect::<Result<_, _>>()?,
        })
    }
}

impl Expression {
    fn matches(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }

    fn read(node: &Node) -> Result<Self, Invalid> {
        let operator = match node["operator"].as_str() {
            Some("In") => Operator::In,
            Some("NotIn") => Operator::NotIn,
            Some("Exists") => Operator::Exists,
            Some("DoesNotExist") => Operator::DoesNotExist,
            None if node["operator"].is_null() => return Err(node.lacks("operator")),
            _ => {
                return Err(
                    node["operator"].must_be("operator", "In, NotIn, Exists or DoesNotExist")
                );
            }
        };
        let values = node["values"].items().iter().map(Node::text).collect();
        Ok(Self { key: node["key"].text(), operator, values })
    }
}
