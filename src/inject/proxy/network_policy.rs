//! Keeps the input's NetworkPolicies admitting what they did before a port's name moved.
//!
//! Afterwards the app is reached on two ports: the proxy's through Services that use the name, and
//! its own by whoever uses the number. A rule that admitted the port must admit both. So it gains
//! an entry, by number or by name, whichever opens no other port of any pod in the input. A
//! client's egress rule counts too, since it names the pod's port and not the Service's.

use std::collections::{BTreeSet, HashMap};

use ipnet::IpNet;
use serde_json::json;

use super::MovedPorts;
use super::ports::{MovedPort, direct_name};
use crate::inject::label_index::{LabelIndex, stated_namespace};
use crate::inject::workload::is_derived;
use crate::inject::{Decisions, InjectError};
use crate::k8s::network_policy::{Block, Peer, Rule, Selector};
use crate::k8s::pod_spec::{PodSpec, template_path};
use crate::k8s::rewrite::Edits;
use crate::k8s::{LoadError, NetworkPolicy, Object};
use crate::yaml::{Change, Port};

/// Kubernetes gives each namespace this label, with its name.
const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// Where pods usually get their addresses.
const PRIVATE_RANGES: [&str; 4] = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct DeclaredPort {
    number: u16,
    name: String,
}

/// A port of a pod in the output, and the port of the input that it leads to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct PodPort {
    now: DeclaredPort,
    before: DeclaredPort,
}

/// `edits` give the workloads their sidecars.
pub fn open_ports(
    objects: &[&Object],
    edits: &Edits,
    moved: &MovedPorts,
    decisions: &mut Decisions,
) -> Result<(), InjectError> {
    let pods = read_pods(objects, edits, moved)?;
    let mut finder = PortFinder::new(&pods);
    let mut refusals = Vec::new();
    for (position, &object) in objects.iter().enumerate() {
        if !NetworkPolicy::is_kind_of(object) {
            continue;
        }
        let policy = NetworkPolicy::read(object.clone()).map_err(|error| object.error(error))?;
        let egress = policy.egress.as_ref().map_err(|error| object.error(error.clone()))?;
        for (direction, rules) in [("ingress", &policy.ingress), ("egress", egress)] {
            for (index, rule) in rules.iter().enumerate() {
                let reached = match direction {
                    "ingress" => finder.ports_of(stated_namespace(object), &policy.pod_selector),
                    _ => finder.ports_of_peers(object, &rule.peers),
                };
                let place = object.place(rule.line).map(|place| format!("{place}: "));
                let subject =
                    format!("{}an {direction} rule of {object}", place.unwrap_or_default());
                match entries_to_add(rule, &reached) {
                    Ok(entries) if entries.is_empty() => {}
                    Ok(entries) => {
                        let changes = decisions.edits.changed.entry(position).or_default();
                        let list = ["spec", direction, &index.to_string(), "ports"];
                        for port in &entries {
                            let entry = json!({"port": port, "protocol": "TCP"});
                            changes.push(Change::include(&list, entry));
                        }
                        decisions.warnings.push(opened_warning(&subject, &entries));
                    }
                    Err(blocked) => refusals.push(refusal(&subject, blocked)),
                }
            }
        }
    }
    if refusals.is_empty() { Ok(()) } else { Err(InjectError::StepsNeeded(refusals)) }
}

/// The entries that a rule needs in its `ports`. The error is a port that no entry admits alone.
fn entries_to_add<'a>(
    rule: &Rule,
    reached: &BTreeSet<&'a PodPort>,
) -> Result<Vec<Port>, &'a PodPort> {
    let admits = |port: &DeclaredPort| rule.admits_port(port.number, |name| name == port.name);
    let opens_nothing_else = |entry: &Port| {
        let mut opened = reached.iter().filter(|port| port.now.is(entry));
        opened.all(|port| admits(&port.before) || admits(&port.now))
    };
    let mut entries = Vec::new();
    for &port in reached {
        let is_cut_off = admits(&port.before) && !admits(&port.now);
        if !is_cut_off || entries.iter().any(|entry| port.now.is(entry)) {
            continue;
        }
        let number = Port::Number(port.now.number);
        let name = Port::Name(port.now.name.clone());
        // Of the number and the name, the one that is new is preferred, since pods outside the
        // input are unlikely to have it.
        let has_new_number = port.now.number != port.before.number;
        let choices = if has_new_number { [number, name] } else { [name, number] };
        entries.push(choices.into_iter().find(opens_nothing_else).ok_or(port)?);
    }
    Ok(entries)
}

fn opened_warning(subject: &str, entries: &[Port]) -> String {
    let ports: Vec<_> = entries.iter().map(|port| format!("port {port}")).collect();
    format!(
        "{subject} now also admits {}, or it would block the pods that have the proxy. Apply it \
         together with them",
        ports.join(" and ")
    )
}

fn refusal(subject: &str, PodPort { now, before }: &PodPort) -> String {
    format!(
        "{subject} admits port {} ({}), and would block port {} ({}) of the pods that have the \
         proxy. Adding that number or name would open a port of other pods too. Give the workload \
         a policy of its own and take it out of this one, or use --mode capture",
        before.number, before.name, now.number, now.name
    )
}

impl DeclaredPort {
    fn is(&self, entry: &Port) -> bool {
        match entry {
            Port::Number(number) => self.number == *number,
            Port::Name(name) => self.name == *name,
        }
    }
}

/// The pods of a workload, as they are in the output.
struct Pods<'a> {
    workload: &'a Object,
    spec: PodSpec,
    ports: Vec<PodPort>,
}

fn read_pods<'a>(
    objects: &[&'a Object],
    edits: &Edits,
    moved: &MovedPorts,
) -> Result<Vec<Pods<'a>>, LoadError> {
    let mut pods = Vec::new();
    for (position, &workload) in objects.iter().enumerate() {
        let Some(path) = template_path(workload) else { continue };
        if is_derived(workload) {
            continue;
        }
        let tree = edits.tree_of(position, workload);
        let spec = PodSpec::read(tree.at(path)).map_err(|error| workload.error(error))?;
        let moved = moved.get(&position).map_or(&[][..], Vec::as_slice);
        let ports = spec.ports().map(|port| {
            let now = DeclaredPort { number: port.number, name: port.name.clone() };
            PodPort { before: before_move(&now, moved), now }
        });
        pods.push(Pods { workload, ports: ports.collect(), spec });
    }
    Ok(pods)
}

fn before_move(now: &DeclaredPort, moved: &[MovedPort]) -> DeclaredPort {
    let is_its_move =
        |one: &&MovedPort| now.number == one.proxy_port || now.name == direct_name(one.app_port);
    match moved.iter().find(is_its_move) {
        Some(moved) => DeclaredPort { number: moved.app_port, name: moved.name.clone() },
        None => now.clone(),
    }
}

/// Finds the distinct ports of the pods that a rule is about.
struct PortFinder<'a> {
    pods: &'a [Pods<'a>],
    index: LabelIndex<'a>,
    /// By namespace and selector. Many policies have a rule for every pod, such as one for DNS, and
    /// looking at every pod for each would take quadratic time.
    found: HashMap<(Option<String>, Selector), BTreeSet<&'a PodPort>>,
}

impl<'a> PortFinder<'a> {
    fn new(pods: &'a [Pods<'a>]) -> Self {
        let index = LabelIndex::new(pods.iter().map(|one| (one.workload, &one.spec.labels)));
        Self { pods, index, found: HashMap::new() }
    }

    /// With no namespace, the pods of all count.
    fn ports_of(&mut self, namespace: Option<&str>, selector: &Selector) -> BTreeSet<&'a PodPort> {
        let pods = self.pods;
        let found = self.found.entry((namespace.map(str::to_owned), selector.clone()));
        let ports = found.or_insert_with(|| {
            let selected = self.index.select(namespace, selector).into_iter();
            selected.flat_map(|index| &pods[index].ports).collect()
        });
        ports.clone()
    }

    /// A peer that the input cannot rule out is taken to hold the pods.
    fn ports_of_peers(&mut self, policy: &Object, peers: &[Peer]) -> BTreeSet<&'a PodPort> {
        let mut ports = BTreeSet::new();
        for peer in peers {
            ports.extend(match peer {
                Peer::Addresses(block) if !may_hold_pods(block) => continue,
                Peer::Anyone | Peer::Addresses(_) => self.ports_of(None, &Selector::default()),
                Peer::Pods { namespaces: None, pods } => {
                    self.ports_of(stated_namespace(policy), pods)
                }
                Peer::Pods { namespaces: Some(namespaces), pods } => {
                    let named = namespaces.match_labels.get(NAMESPACE_NAME_LABEL);
                    self.ports_of(named.map(String::as_str), pods)
                }
            });
        }
        ports
    }
}

/// Some network plugins match pods by their addresses. A single address is never meant for a pod.
fn may_hold_pods(block: &Block) -> bool {
    let is_single_address = block.range.prefix_len() == block.range.max_prefix_len();
    let mut private_ranges = PRIVATE_RANGES.iter().filter_map(|range| range.parse::<IpNet>().ok());
    let is_admitted = |private: IpNet| {
        let overlaps = block.range.contains(&private) || private.contains(&block.range);
        overlaps && !block.except.iter().any(|except| except.contains(&private))
    };
    !is_single_address && private_ranges.any(is_admitted)
}
