//! An Ingress or a Gateway route: what sends traffic to Services.

use foldhash::{HashMap, HashSet};

use super::{Name, Object};
use crate::yaml::{Invalid, Node, Port};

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
    /// Its place among all the paths of an Ingress. `None` where it is no path's.
    pub path_index: Option<usize>,
}

impl Frontend {
    pub fn leads_to_any(&self, services: &HashSet<&Name>) -> bool {
        self.backends.iter().any(|backend| services.contains(&backend.service))
    }

    /// Reads any version of Ingress.
    pub fn read_ingress(object: Object) -> Result<Self, Invalid> {
        let spec = object.tree.map("spec")?;
        let mut nodes =
            vec![(spec.map("defaultBackend")?, false, None), (spec.map("backend")?, false, None)];
        let mut path_indexes = 0..;
        let rules = spec.list("rules")?;
        let with_paths = || rules.iter().enumerate().filter(|(_, rule)| !rule["http"].is_null());
        let last: HashMap<_, _> =
            with_paths().map(|(index, rule)| (rule["host"].text(), index)).collect();
        for (index, rule) in with_paths() {
            let has_later_rule = last.get(&rule["host"].text()) != Some(&index);
            for path in rule.map("http")?.list("paths")? {
                if path.map("backend")?.is_null() {
                    return Err(path.lacks("backend"));
                }
                nodes.push((&path["backend"], has_later_rule, path_indexes.next()));
            }
        }
        nodes.retain(|(node, ..)| node.entries().next().is_some() && node["resource"].is_null());
        let backends = nodes.into_iter().map(|(node, has_later_rule, path_index)| {
            let (name, port) = ingress_backend(node)?;
            Ok(BackendRef {
                service: object.name.sibling(&name),
                port,
                line: node.line,
                written: node.clone(),
                has_later_rule,
                path_index,
            })
        });
        Ok(Self { backends: backends.collect::<Result<_, _>>()?, gateways: Vec::new(), object })
    }

    /// Reads an HTTPRoute or a GRPCRoute.
    pub fn read_route(object: Object) -> Result<Self, Invalid> {
        let spec = object.tree.map("spec")?;
        let is =
            |node: &Node, kind: &str| node["kind"].as_str().is_none_or(|stated| stated == kind);
        let name_in = |node: &Node| {
            let namespace = node["namespace"].as_str().unwrap_or(&object.name.namespace);
            Name::new(namespace, &node["name"].text())
        };
        let gateways = spec.list("parentRefs")?.iter().filter(|parent| is(parent, "Gateway"));
        let mut backends = Vec::new();
        for rule in spec.list("rules")? {
            for node in rule.list("backendRefs")?.iter().filter(|node| is(node, "Service")) {
                let port =
                    Port::Number(node.port_number("port")?.ok_or_else(|| node.lacks("port"))?);
                backends.push(BackendRef {
                    service: name_in(node),
                    port,
                    line: node.line,
                    written: node.clone(),
                    has_later_rule: false,
                    path_index: None,
                });
            }
        }
        Ok(Self { gateways: gateways.map(name_in).collect(), backends, object })
    }

    pub fn is_ingress(&self) -> bool {
        self.object.kind == "Ingress"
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
