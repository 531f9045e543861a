//! Everything that is known of a cluster, from its API server or from files.

use std::collections::{BTreeMap, BTreeSet};

use super::pod_spec::template_path;
use super::resource::{GATEWAYS, INGRESS_CLASSES, Resource};
use super::{
    BackendRef, Coverage, Event, Frontend, LoadError, Name, NetworkPolicy, Object, Pod, Service,
};
use crate::model::probers::Provider;
use crate::yaml::Invalid;

/// Where a kind shares a table with others, such as Deployments with Pods.
type NameAndKind = (Name, String);

#[derive(Debug, Clone, Default)]
pub struct Store {
    frontends: BTreeMap<NameAndKind, Frontend>,
    pods: BTreeMap<NameAndKind, Pod>,
    services: BTreeMap<Name, Service>,
    service_frontends: BTreeMap<Name, Frontend>,
    network_policies: BTreeMap<Name, NetworkPolicy>,
    events: BTreeMap<Name, Event>,
    /// The kinds that only a controller can read, by kind and then by API group and name.
    others: BTreeMap<String, BTreeMap<String, BTreeMap<Name, Object>>>,
    pub coverage: Coverage,
    /// The objects are of the present. Files are a record of the past, or a plan.
    pub is_from_cluster: bool,
    /// The cloud, where the user or the cluster has told it.
    pub provider: Option<Provider>,
}

impl Store {
    /// As with `kubectl apply`, a later object replaces one of the same name, which is returned.
    pub fn add(&mut self, object: Object) -> Result<Option<Object>, LoadError> {
        let added = object.clone();
        self.insert(object).map_err(|invalid| added.error(invalid))
    }

    pub fn remove(&mut self, resource: &Resource, name: &Name) {
        self.retain_in(resource, Some(name), &|other| other != name);
    }

    /// Keeps only some objects of a kind, as when a new list replaces an old one.
    pub fn retain(&mut self, resource: &Resource, is_kept: impl Fn(&Name) -> bool) {
        self.retain_in(resource, None, &is_kept);
    }

    /// A copy with only some frontends, and with the pods and policies of only some namespaces.
    pub fn part(&self, namespaces: &BTreeSet<&str>, is_kept: impl Fn(&Frontend) -> bool) -> Self {
        let is_inside = |name: &Name| namespaces.contains(name.namespace.as_str());
        Self {
            frontends: copy_of(&self.frontends, |_, frontend| is_kept(frontend)),
            service_frontends: copy_of(&self.service_frontends, |_, frontend| is_kept(frontend)),
            pods: copy_of(&self.pods, |(name, _), _| is_inside(name)),
            network_policies: copy_of(&self.network_policies, |name, _| is_inside(name)),
            events: BTreeMap::new(),
            services: self.services.clone(),
            others: self.others.clone(),
            coverage: self.coverage.clone(),
            is_from_cluster: self.is_from_cluster,
            provider: self.provider,
        }
    }

    /// Ingresses and routes, in order of name.
    pub fn frontends(&self) -> impl Iterator<Item = &Frontend> {
        self.frontends.values()
    }

    /// The Services that may have a load balancer of their own, in order of name.
    pub fn service_frontends(&self) -> impl Iterator<Item = &Frontend> {
        self.service_frontends.values()
    }

    /// Gives a frontend the backends that only its controller can read from it.
    pub fn add_backends(&mut self, frontend: &Object, backends: Vec<BackendRef>) {
        if let Some(stored) =
            self.frontends.get_mut(&(frontend.name.clone(), frontend.kind.clone()))
        {
            stored.backends.extend(backends);
        }
    }

    /// The pods and pod templates of one namespace, in order of name.
    pub fn pods_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Pod> {
        let from_first = self.pods.range((Name::new(namespace, ""), String::new())..);
        from_first.take_while(move |((name, _), _)| name.namespace == namespace).map(|(_, pod)| pod)
    }

    /// The Pod of that name, and never a template.
    pub fn pod(&self, name: &Name) -> Option<&Pod> {
        self.pods.get(&(name.clone(), "Pod".to_owned()))
    }

    pub fn services(&self) -> &BTreeMap<Name, Service> {
        &self.services
    }

    pub fn network_policies(&self) -> &BTreeMap<Name, NetworkPolicy> {
        &self.network_policies
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.events.values()
    }

    pub fn events_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Event> {
        let from_first = self.events.range(Name::new(namespace, "")..);
        from_first.take_while(move |(name, _)| name.namespace == namespace).map(|(_, event)| event)
    }

    /// The objects of a kind that has no table of its own.
    pub fn objects(&self, group: &str, kind: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.table(group, kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn object(&self, resource: &Resource, name: &Name) -> Option<&Object> {
        self.table(resource.group(), resource.kind)?.get(name)
    }

    /// An object of a kind that has no namespace, whichever one its file gave it.
    pub fn cluster_object(&self, resource: &Resource, name: &str) -> Option<&Object> {
        self.objects(resource.group(), resource.kind).find(|object| object.name.name == name)
    }

    /// The IngressClass that an Ingress names, or with no class at all the default one.
    pub fn ingress_class(&self, ingress: &Frontend) -> Option<&Object> {
        const IS_DEFAULT: &str = "ingressclass.kubernetes.io/is-default-class";
        if !ingress.is_ingress() || ingress.annotated_class().is_some() {
            return None;
        }
        if let Some(name) = ingress.class_name() {
            return self.cluster_object(&INGRESS_CLASSES, name);
        }
        let mut classes = self.objects(INGRESS_CLASSES.group(), INGRESS_CLASSES.kind);
        classes.find(|class| class.annotations()[IS_DEFAULT].text() == "true")
    }

    pub fn gateway_class(&self, gateway: &Name) -> Option<&str> {
        let class = &self.object(&GATEWAYS, gateway)?.tree["spec"]["gatewayClassName"];
        Some(class.as_str().unwrap_or_default())
    }

    pub fn namespace_label(&self, namespace: &str, key: &str) -> Option<&str> {
        let object = self.objects("", "Namespace").find(|one| one.name.name == namespace)?;
        object.tree["metadata"]["labels"][key].as_str()
    }

    fn table(&self, group: &str, kind: &str) -> Option<&BTreeMap<Name, Object>> {
        self.others.get(kind)?.get(group)
    }

    fn insert(&mut self, object: Object) -> Result<Option<Object>, Invalid> {
        let name = object.name.clone();
        let key = (name.clone(), object.kind.clone());
        let replaced = match (object.group.as_str(), object.kind.as_str()) {
            ("", "Service") => {
                let service = Service::read(object.require_name()?)?;
                match Frontend::of_service(&service) {
                    Some(frontend) => self.service_frontends.insert(name.clone(), frontend),
                    None => self.service_frontends.remove(&name),
                };
                self.services.insert(name, service).map(|old| old.object)
            }
            ("networking.k8s.io" | "extensions", "Ingress") => {
                let ingress = Frontend::read_ingress(object.require_name()?)?;
                self.frontends.insert(key, ingress).map(|old| old.object)
            }
            ("gateway.networking.k8s.io", "HTTPRoute" | "GRPCRoute") => {
                let route = Frontend::read_route(object.require_name()?)?;
                self.frontends.insert(key, route).map(|old| old.object)
            }
            ("networking.k8s.io" | "extensions", "NetworkPolicy") => {
                let policy = NetworkPolicy::read(object)?;
                self.network_policies.insert(name, policy).map(|old| old.object)
            }
            ("", "Ingress") => {
                return Err(object.tree["apiVersion"].must_be("apiVersion", "networking.k8s.io/v1"));
            }
            ("", "Event") => {
                self.events.extend(Event::read_any(&object).map(|event| (name, event)));
                None
            }
            // These can be large or secret, and no health check depends on them.
            ("", "Secret" | "ConfigMap") => None,
            _ if template_path(&object).is_some() => {
                self.pods.insert(key, Pod::read(object)?).map(|old| old.object)
            }
            (group, kind) => {
                let groups = self.others.entry(kind.to_owned()).or_default();
                groups.entry(group.to_owned()).or_default().insert(name, object)
            }
        };
        Ok(replaced)
    }

    /// `only` names the one object that may go, which saves a walk through the whole table.
    fn retain_in(
        &mut self,
        resource: &Resource,
        only: Option<&Name>,
        is_kept: &dyn Fn(&Name) -> bool,
    ) {
        let kind = resource.kind;
        let key = only.map(|name| (name.clone(), kind.to_owned()));
        let keeps_key = |(name, other): &NameAndKind| other != kind || is_kept(name);
        match kind {
            "Pod" => retain(&mut self.pods, key.as_ref(), &keeps_key),
            "Ingress" | "HTTPRoute" | "GRPCRoute" => {
                retain(&mut self.frontends, key.as_ref(), &keeps_key);
            }
            "Service" => {
                retain(&mut self.services, only, is_kept);
                retain(&mut self.service_frontends, only, is_kept);
            }
            "NetworkPolicy" => retain(&mut self.network_policies, only, is_kept),
            "Event" => retain(&mut self.events, only, is_kept),
            _ => {
                let groups = self.others.get_mut(kind);
                if let Some(table) = groups.and_then(|groups| groups.get_mut(resource.group())) {
                    retain(table, only, is_kept);
                }
            }
        }
    }
}

fn copy_of<K: Ord + Clone, V: Clone>(
    table: &BTreeMap<K, V>,
    is_kept: impl Fn(&K, &V) -> bool,
) -> BTreeMap<K, V> {
    let kept = table.iter().filter(|(key, value)| is_kept(key, value));
    kept.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn retain<K: Ord, V>(table: &mut BTreeMap<K, V>, only: Option<&K>, is_kept: &dyn Fn(&K) -> bool) {
    match only {
        Some(key) => drop(table.remove(key)),
        None => table.retain(|key, _| is_kept(key)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::load;
    use crate::k8s::resource::PODS;

    fn gated_pod(name: &str) -> serde_json::Value {
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"namespace": "shop", "name": name, "uid": "1"},
            "spec": {
                "readinessGates": [{"conditionType": "example.com/balanced"}],
                "containers": [{"name": "web", "readinessProbe": {"httpGet": {"path": "/ready", "port": 80}}}],
            },
            "status": {"conditions": [
                {"type": "Ready", "status": "False"},
                {"type": "ContainersReady", "status": "True"},
            ]},
        })
    }

    #[test]
    fn a_pod_behind_a_closed_gate_is_ready_from_a_file_and_from_a_cluster_alike() {
        let from_file = load("pod.json", gated_pod("web").to_string().as_bytes(), None);
        let from_api = Object::from_api(&PODS, gated_pod("web")).unwrap();
        for object in [from_file.objects[0].clone(), from_api] {
            let pod = Pod::read(object).unwrap();
            assert_eq!(pod.is_ready(), Some(true));
            assert_eq!(pod.status.gates[0].is_true, None);
            assert_eq!(pod.readiness_paths().next().unwrap().as_str(), "/ready");
        }
    }

    #[test]
    fn objects_can_be_removed_one_by_one_or_by_a_new_list() {
        let mut store = Store::default();
        for name in ["a", "b", "c"] {
            store.add(Object::from_api(&PODS, gated_pod(name)).unwrap()).unwrap();
        }
        store.remove(&PODS, &Name::new("shop", "a"));
        store.retain(&PODS, |name| name.name != "c");

        let left: Vec<_> = store.pods_in("shop").map(|pod| pod.object.name.to_string()).collect();
        assert_eq!(left, ["shop/b"]);
        assert_eq!(store.pods_in("default").count(), 0);
    }
}
