//! A NetworkPolicy, as it affects senders outside the cluster's pods.

use ipnet::IpNet;

use super::pod_spec::{PodSpec, labels_of};
use super::{Labels, Object};
use crate::yaml::{Invalid, Node, Port};

#[derive(Debug, Clone)]
pub struct NetworkPolicy {
    pub object: Object,
    pub match_labels: Labels,
    pub limits_ingress: bool,
    rules: Vec<Rule>,
}

#[derive(Debug, Clone)]
struct Rule {
    /// `None` admits every port.
    ports: Option<Vec<PortRange>>,
    blocks: Vec<Block>,
}

#[derive(Debug, Clone)]
struct PortRange {
    /// `None` is every TCP port.
    first: Option<Port>,
    last: Option<u16>,
}

#[derive(Debug, Clone)]
pub struct Block {
    pub range: IpNet,
    pub except: Vec<IpNet>,
}

impl NetworkPolicy {
    pub fn read(object: Object) -> Result<Self, Invalid> {
        let spec = object.tree.map("spec")?;
        let types = spec["policyTypes"].items();
        Ok(Self {
            match_labels: labels_of(&spec.map("podSelector")?["matchLabels"]),
            limits_ingress: types.is_empty() || types.iter().any(|name| name.text() == "Ingress"),
            rules: spec.list("ingress")?.iter().map(Rule::read).collect::<Result<_, _>>()?,
            object,
        })
    }

    /// Whether the labels meet `matchExpressions`. The caller looks after `matchLabels`.
    pub fn expressions_match(&self, labels: &Labels) -> bool {
        let expressions = self.object.tree.at(&["spec", "podSelector", "matchExpressions"]);
        expressions.items().iter().all(|expression| {
            let value = labels.get(&expression["key"].text());
            let is_listed =
                expression["values"].items().iter().any(|one| Some(&one.text()) == value);
            match expression["operator"].as_str() {
                Some("In") => is_listed,
                Some("NotIn") => !is_listed,
                Some("Exists") => value.is_some(),
                _ => value.is_none(),
            }
        })
    }

    /// The addresses that may reach a TCP port of a pod.
    pub fn admitted<'a>(&'a self, pod: &'a PodSpec, port: u16) -> impl Iterator<Item = &'a Block> {
        let covers = move |range: &PortRange| {
            range.first.as_ref().is_none_or(|first| {
                let first = pod.port_number(first);
                first.is_some_and(|first| (first..=range.last.unwrap_or(first)).contains(&port))
            })
        };
        let is_for_port =
            move |rule: &&Rule| rule.ports.as_ref().is_none_or(|ports| ports.iter().any(covers));
        self.rules.iter().filter(is_for_port).flat_map(|rule| &rule.blocks)
    }
}

/// The entries of a rule's `ports` that are for TCP, which is the default.
pub fn tcp_ports(rule: &Node) -> impl Iterator<Item = &Node> {
    let is_tcp = |port: &&Node| port["protocol"].as_str().is_none_or(|name| name == "TCP");
    rule["ports"].items().iter().filter(is_tcp)
}

impl Rule {
    fn read(node: &Node) -> Result<Self, Invalid> {
        let (ports, peers) = (node.list("ports")?, node.list("from")?);
        let ranges = tcp_ports(node).map(|port| {
            Ok(PortRange { first: port.port("port")?, last: port.port_number("endPort")? })
        });
        let range = |node: &Node| {
            node.text().parse::<IpNet>().map_err(|_| node.must_be("ipBlock", "in CIDR notation"))
        };
        let blocks = peers
            .iter()
            .map(|peer| &peer["ipBlock"])
            .filter(|block| !block.is_null())
            .map(|block| {
                let except = block["except"].items().iter().map(range).collect::<Result<_, _>>()?;
                Ok(Block { range: range(&block["cidr"])?, except })
            });
        let everyone =
            peers.is_empty().then(|| Ok(Block { range: IpNet::default(), except: Vec::new() }));
        Ok(Self {
            ports: (!ports.is_empty()).then(|| ranges.collect()).transpose()?,
            blocks: blocks.chain(everyone).collect::<Result<_, _>>()?,
        })
    }
}
