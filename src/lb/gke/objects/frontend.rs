//! An Ingress or a Gateway route: what sends traffic to Services.

use std::collections::HashMap;

use crate::k8s::{Name, Object};
use crate::yaml::{Invalid, Node, Port};

pub const INGRESS_CLASS: &str = "kubernetes.io/ingress.class";
pub const FRONTEND_CONFIG: &str = "networking.gke.io/v1beta1.FrontendConfig";

#[derive(Debug)]
pub struct Frontend {
    pub object: Object,
    pub class: Class,
    pub backends: Vec<BackendRef>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Class {
    External,
    RegionalExternal,
    Internal,
    /// Meant for GKE as this class, but written so that no controller takes it.
    Ignored(&'static str),
    /// An Ingress of another controller.
    Foreign(String),
    /// A route, with its Gateways.
    Route(Vec<Name>),
}

#[derive(Debug)]
pub struct BackendRef {
    pub service: Name,
    pub port: Port,
    pub line: u32,
    /// A later rule for the same host replaces the one that it is in.
    pub is_replaced: bool,
}

impl Frontend {
    /// Reads any version of Ingress.
    pub fn read_ingress(object: Object) -> Result<Self, Invalid> {
        let spec = object.tree.map("spec")?;
        let mut nodes = vec![(spec.map("defaultBackend")?, false), (spec.map("backend")?, false)];
        let rules = spec.list("rules")?;
        let with_paths = || rules.iter().enumerate().filter(|(_, rule)| !rule["http"].is_null());
        let last: HashMap<_, _> =
            with_paths().map(|(index, rule)| (rule["host"].text(), index)).collect();
        for (index, rule) in with_paths() {
            let is_replaced = last.get(&rule["host"].text()) != Some(&index);
            for path in rule.map("http")?.list("paths")? {
                if path.map("backend")?.is_null() {
                    return Err(path.lacks("backend"));
                }
                nodes.push((&path["backend"], is_replaced));
            }
        }
        nodes.retain(|(node, _)| node.entries().next().is_some() && node["resource"].is_null());
        let backends = nodes.into_iter().map(|(node, is_replaced)| {
            let (name, port) = ingress_backend(node)?;
            Ok(BackendRef {
                service: object.name.sibling(&name),
                port,
                line: node.line,
                is_replaced,
            })
        });
        Ok(Self {
            backends: backends.collect::<Result<_, _>>()?,
            class: ingress_class(&object),
            object,
        })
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
                    is_replaced: false,
                });
            }
        }
        Ok(Self { class: Class::Route(gateways.map(name_in).collect()), backends, object })
    }

    pub fn is_route(&self) -> bool {
        matches!(self.class, Class::Route(_))
    }

    pub fn gateways(&self) -> &[Name] {
        if let Class::Route(gateways) = &self.class { gateways } else { &[] }
    }

    pub fn is_internal(&self) -> bool {
        matches!(self.class, Class::Internal | Class::Ignored("gce-internal"))
    }

    pub fn needs_neg(&self) -> bool {
        self.is_internal() || self.class == Class::RegionalExternal
    }

    /// GKE adds a default backend to an Ingress that has none.
    pub fn gets_default_backend(&self) -> bool {
        let spec = &self.object.tree["spec"];
        !self.is_route() && spec["defaultBackend"].is_null() && spec["backend"].is_null()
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

fn ingress_class(ingress: &Object) -> Class {
    let meant_for_gke = |class: &str| match class.trim().to_lowercase().as_str() {
        "gce" | "gce-external" => Class::Ignored("gce"),
        "gce-internal" => Class::Ignored("gce-internal"),
        "gce-regional-external" => Class::Ignored("gce-regional-external"),
        _ => Class::Foreign(class.to_owned()),
    };
    match ingress.annotations()[INGRESS_CLASS].text().as_str() {
        "" => {
            ingress.tree["spec"]["ingressClassName"].as_str().map_or(Class::External, meant_for_gke)
        }
        "gce" => Class::External,
        "gce-internal" => Class::Internal,
        "gce-regional-external" => Class::RegionalExternal,
        other => meant_for_gke(other),
    }
}
