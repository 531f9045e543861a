//! An Ingress or a Gateway route: what sends traffic to Services.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Name, Object, inference_pool};
use crate::yaml::node::Value;
use crate::yaml::{Change, Invalid, Node, Port};

pub const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

#[derive(Debug, Clone)]
pub struct Frontend {
    pub object: Object,
    /// The Gateways of a route. An Ingress has none.
    pub gateways: Vec<Name>,
    pub backends: Vec<BackendRef>,
}

#[derive(Debug, Clone)]
pub struct BackendRef {
    pub service: Name,
    pub port: Port,
    pub line: u32,
    /// The mapping that names the Service and the port.
    pub written: Node,
    /// A later rule has the same host. Some controllers keep only the last.
    pub has_later_rule: bool,
    /// `None` where it is not of an Ingress's path.
    pub path_place: Option<PathPlace>,
    /// The host of an Ingress's rule. A route has its hosts in one place for all of its rules.
    pub host: Option<Arc<str>>,
    /// The paths that lead to it. With none, any path does.
    pub paths: Vec<Arc<str>>,
}

/// Where a path is in an Ingress.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PathPlace {
    pub rule: usize,
    pub path: usize,
}

impl PathPlace {
    /// The same change, for the Ingress instead of the path.
    pub fn change(self, change: Change) -> Change {
        let (rule, path) = (self.rule.to_string(), self.path.to_string());
        change.under(&["spec", "rules", &rule, "http", "paths", &path])
    }
}

impl Frontend {
    pub fn leads_to_any(&self, services: &HashSet<&Name>) -> bool {
        self.backends.iter().any(|backend| services.contains(&backend.service))
    }

    /// The host names whose requests can reach a backend, wildcards included. With none, any can.
    pub fn hosts_of<'a>(&'a self, backend: &'a BackendRef) -> impl Iterator<Item = &'a str> {
        let of_route =
            self.object.tree["spec"]["hostnames"].items().iter().filter_map(Node::as_str);
        backend.host.as_deref().into_iter().chain(of_route)
    }

    /// Reads any version of Ingress.
    pub fn read_ingress(object: Object) -> Result<Self, Invalid> {
        let spec = object.tree.map("spec")?;
        let read = |node: &Node| -> Result<Option<BackendRef>, Invalid> {
            if node.entries().next().is_none() || !node["resource"].is_null() {
                return Ok(None);
            }
            let (name, port) = ingress_backend(node)?;
            Ok(Some(BackendRef::new(object.name.sibling(&name), port, node)))
        };
        let mut backends = Vec::new();
        for key in ["defaultBackend", "backend"] {
            backends.extend(read(spec.map(key)?)?);
        }

        let rules = spec.list("rules")?;
        let with_paths = || rules.iter().enumerate().filter(|(_, rule)| !rule["http"].is_null());
        let last: HashMap<_, _> =
            with_paths().map(|(index, rule)| (rule["host"].text(), index)).collect();
        for (index, rule) in with_paths() {
            let has_later_rule = last.get(&rule["host"].text()) != Some(&index);
            for (place, path) in rule.map("http")?.list("paths")?.iter().enumerate() {
                if path.map("backend")?.is_null() {
                    return Err(path.lacks("backend"));
                }
                backends.extend(read(&path["backend"])?.map(|backend| BackendRef {
                    has_later_rule,
                    path_place: Some(PathPlace { rule: index, path: place }),
                    host: shared_text(&rule["host"]),
                    paths: Vec::from_iter(shared_text(&path["path"])),
                    ..backend
                }));
            }
        }
        Ok(Self { backends, gateways: Vec::new(), object })
    }

    /// Reads a route of any protocol.
    pub fn read_route(object: Object) -> Result<Self, Invalid> {
        let spec = object.tree.map("spec")?;
        let name_in = |node: &Node| referent(&object, node);
        let gateways = spec.list("parentRefs")?.iter().filter(|parent| is_kind(parent, "Gateway"));
        let mut backends = Vec::new();
        for rule in spec.list("rules")? {
            for node in rule.list("backendRefs")?.iter().filter(|node| leads_to_pods(node)) {
                let (service, port) = if inference_pool::is_named_in(node) {
                    let port = Port::Name(inference_pool::FIRST_PORT.to_owned());
                    (inference_pool::key_of(&name_in(node)), port)
                } else {
                    let port = node.port_number("port")?.ok_or_else(|| node.lacks("port"))?;
                    (name_in(node), Port::Number(port))
                };
                let matches = rule["matches"].items().iter();
                let paths = matches.filter_map(|one| shared_text(&one["path"]["value"])).collect();
                backends.push(BackendRef { paths, ..BackendRef::new(service, port, node) });
            }
        }
        Ok(Self { gateways: gateways.map(name_in).collect(), backends, object })
    }

    pub fn is_ingress(&self) -> bool {
        self.object.kind == "Ingress"
    }

    /// Whether it is a route of HTTP or gRPC, and not one of mere connections.
    pub fn is_request_route(&self) -> bool {
        matches!(self.object.kind.as_str(), "HTTPRoute" | "GRPCRoute")
    }

    /// What a route sends traffic to that selects no pods, such as a ServiceImport.
    pub fn other_backends(&self) -> impl Iterator<Item = &Node> {
        let rules = self.object.tree["spec"]["rules"].items().iter();
        rules.flat_map(|rule| rule["backendRefs"].items()).filter(|node| !leads_to_pods(node))
    }

    /// The `parentRefs` of a route that name this Gateway.
    pub fn references_to<'a>(&'a self, gateway: &'a Name) -> impl Iterator<Item = &'a Node> {
        let parents = self.object.tree["spec"]["parentRefs"].items().iter();
        parents.filter(|node| is_kind(node, "Gateway") && referent(&self.object, node) == *gateway)
    }

    /// Whether a controller has given it an address.
    pub fn has_address(&self) -> bool {
        !self.object.tree["status"]["loadBalancer"]["ingress"].items().is_empty()
    }

    /// The class in the annotation, which is the older way to give one.
    pub fn annotated_class(&self) -> Option<String> {
        Some(self.object.annotations()[CLASS_ANNOTATION].text()).filter(|class| !class.is_empty())
    }

    /// The class in `spec.ingressClassName`.
    pub fn class_name(&self) -> Option<&str> {
        self.object.tree["spec"]["ingressClassName"].as_str()
    }

    pub fn has_default_backend(&self) -> bool {
        let spec = &self.object.tree["spec"];
        !spec["defaultBackend"].is_null() || !spec["backend"].is_null()
    }
}

fn is_kind(reference: &Node, kind: &str) -> bool {
    reference["kind"].as_str().is_none_or(|stated| stated == kind)
}

fn leads_to_pods(reference: &Node) -> bool {
    is_kind(reference, "Service") || inference_pool::is_named_in(reference)
}

fn referent(route: &Object, reference: &Node) -> Name {
    let namespace = reference["namespace"].as_str().unwrap_or(&route.name.namespace);
    Name::new(namespace, &reference["name"].text())
}

fn shared_text(node: &Node) -> Option<Arc<str>> {
    match &node.value {
        Value::Text(text) if !text.is_empty() => Some(text.clone()),
        _ => None,
    }
}

fn ingress_backend(node: &Node) -> Result<(String, Port), Invalid> {
    let service = node.map("service")?;
    let (name, port) = if service.is_null() {
        (&node["serviceName"], node.port("servicePort")?)
    } else {
        let port = service.map("port")?;
        (&service["name"], port.port_number("number")?.map(Port::Number).or(port.port("name")?))
    };
    if name.is_null() {
        return Err(node.lacks("service.name"));
    }
    Ok((name.text(), port.ok_or_else(|| node.lacks("service.port"))?))
}
