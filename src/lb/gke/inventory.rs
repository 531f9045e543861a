//! Everything that is known of a cluster, from its API or from files.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::objects::{
    Class, Event, Frontend, LiveCheck, NetworkPolicy, Service, Settings, Workload,
};
use crate::k8s::pod_spec::{labels_of, template_path};
use crate::k8s::{Labels, LoadError, Name, Object};
use crate::yaml::Invalid;

#[derive(Debug, Default)]
pub struct Inventory {
    /// By name and kind.
    pub frontends: BTreeMap<(Name, String), Frontend>,
    pub workloads: BTreeMap<(Name, String), Workload>,
    pub services: BTreeMap<Name, Service>,
    pub backend_configs: BTreeMap<Name, Settings>,
    pub frontend_configs: BTreeSet<Name>,
    pub policies: BTreeMap<Name, Settings>,
    pub network_policies: BTreeMap<Name, NetworkPolicy>,
    pub gateway_classes: BTreeMap<Name, String>,
    pub namespace_labels: BTreeMap<String, Labels>,
    pub events: Vec<Event>,
    pub live_checks: Vec<LiveCheck>,
    pub is_from_cluster: bool,
    /// The kinds that a cluster did not list in full.
    pub unread_kinds: BTreeSet<&'static str>,
    pub warnings: Vec<String>,
}

impl Inventory {
    /// As with `kubectl apply`, a later object replaces an earlier one of the same name.
    pub fn add(&mut self, object: Object) -> Result<(), LoadError> {
        let added = object.clone();
        let replaced = self.insert(object).map_err(|invalid| added.error(invalid))?;
        if let Some(old) = replaced.filter(|old| old.tree.to_json() != added.tree.to_json())
            && let (Some(first), Some(second)) = (old.place(0), added.place(0))
        {
            self.warnings
                .push(format!("{added} is at {first} and again at {second}. The later one counts"));
        }
        Ok(())
    }

    fn insert(&mut self, object: Object) -> Result<Option<Object>, Invalid> {
        let (name, key) = (object.name.clone(), (object.name.clone(), object.kind.clone()));
        Ok(match (object.group.as_str(), object.kind.as_str()) {
            ("", "Service") => {
                self.services.insert(name, Service::read(named(object)?)?).map(|old| old.object)
            }
            ("networking.k8s.io" | "extensions", "Ingress") => self
                .frontends
                .insert(key, Frontend::read_ingress(named(object)?)?)
                .map(|old| old.object),
            ("gateway.networking.k8s.io", "HTTPRoute" | "GRPCRoute") => self
                .frontends
                .insert(key, Frontend::read_route(named(object)?)?)
                .map(|old| old.object),
            ("cloud.google.com", "BackendConfig") => {
                let config = Settings::read_backend_config(named(object)?)?;
                self.backend_configs.insert(name, config).map(|old| old.object)
            }
            ("networking.gke.io", "HealthCheckPolicy") => self
                .policies
                .insert(name, Settings::read_policy(named(object)?)?)
                .map(|old| old.object),
            ("networking.k8s.io" | "extensions", "NetworkPolicy") => self
                .network_policies
                .insert(name, NetworkPolicy::read(object)?)
                .map(|old| old.object),
            _ => match template_path(&object) {
                Some(path) => {
                    self.workloads.insert(key, Workload::read(object, path)?).map(|old| old.object)
                }
                None => return self.note(object).map(|()| None),
            },
        })
    }

    /// Keeps the one fact that matters of the remaining kinds.
    fn note(&mut self, object: Object) -> Result<(), Invalid> {
        let tree = &object.tree;
        match (object.group.as_str(), object.kind.as_str()) {
            ("networking.gke.io", "FrontendConfig") => {
                self.frontend_configs.insert(object.name);
            }
            ("gateway.networking.k8s.io", "Gateway") => {
                self.gateway_classes.insert(object.name, tree["spec"]["gatewayClassName"].text());
            }
            ("", "Namespace") => {
                self.namespace_labels
                    .insert(object.name.name, labels_of(&tree["metadata"]["labels"]));
            }
            ("", "Event") => self.events.extend(Event::read(&object)),
            ("", LiveCheck::KIND) => self.live_checks.push(LiveCheck::read(object)),
            ("" | "networking.gke.io", "Ingress" | "BackendConfig") => {
                let group =
                    if object.kind == "Ingress" { "networking.k8s.io" } else { "cloud.google.com" };
                return Err(tree["apiVersion"].must_be("apiVersion", &format!("{group}/v1")));
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether an object of this kind that is not here does not exist. Files never show that.
    pub fn has_every(&self, kind: &str) -> bool {
        self.is_from_cluster && !self.unread_kinds.contains(kind)
    }

    /// Why GKE has nothing to do with a frontend, if that is so.
    pub fn why_foreign(&self, frontend: &Frontend) -> Option<String> {
        match &frontend.class {
            Class::Foreign(class) => Some(format!("its class is {class}")),
            Class::Route(gateways) => {
                let class = |name| self.gateway_classes.get(name);
                let may_be_gke = |name| {
                    class(name)
                        .map_or(!self.has_every("Gateway"), |class| class.starts_with("gke-l7"))
                };
                (!gateways.iter().any(may_be_gke)).then(|| match gateways.iter().find_map(class) {
                    Some(class) => format!("its Gateway's class is {class}"),
                    None => "it has no Gateway".to_owned(),
                })
            }
            _ => None,
        }
    }
}

fn named(object: Object) -> Result<Object, Invalid> {
    let name = &object.tree["metadata"]["name"];
    match object.name.name.as_str() {
        "" => Err(object.tree.lacks("metadata.name")),
        text if text.contains("{{") => Err(name.must_be("name", "a name")),
        _ => Ok(object),
    }
}

/// Finds workloads by label without looking at them all, which keeps the model linear.
pub struct WorkloadIndex<'a> {
    /// By namespace and label. With no label, the whole namespace.
    lists: HashMap<(&'a str, Option<Label<'a>>), Vec<&'a Workload>>,
}

type Label<'a> = (&'a String, &'a String);

impl<'a> WorkloadIndex<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let mut lists: HashMap<_, Vec<_>> = HashMap::new();
        for workload in inventory.workloads.values() {
            for label in workload.spec.labels.iter().map(Some).chain([None]) {
                lists
                    .entry((workload.object.name.namespace.as_str(), label))
                    .or_default()
                    .push(workload);
            }
        }
        Self { lists }
    }

    pub fn select(&self, namespace: &'a str, selector: &'a Labels) -> Vec<&'a Workload> {
        let list = |label| self.lists.get(&(namespace, label)).map_or(&[][..], Vec::as_slice);
        let shortest =
            selector.iter().map(Some).chain([None]).map(list).min_by_key(|list| list.len());
        shortest
            .unwrap_or_default()
            .iter()
            .copied()
            .filter(|workload| selects(selector, workload))
            .collect()
    }
}

pub fn selects(selector: &Labels, workload: &Workload) -> bool {
    selector.iter().all(|(key, value)| workload.spec.labels.get(key) == Some(value))
}
