//! Everything that is known of a cluster, from its API server or from files.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use jiff::Timestamp;

use super::Labels;
use super::conventions::ZONE_LABEL;
use super::pod_spec::template_path;
use super::resource::{GATEWAYS, INGRESS_CLASSES, NAMESPACES, Resource};
use super::table::{Key, NameAndKind};
use super::{
    BackendRef, Coverage, Event, Frontend, LoadError, Name, NetworkPolicy, Object, Pod, Service,
    Table, inference_pool,
};
use crate::model::probers::Provider;
use crate::model::spot_nodes::SPOT_LABELS;
use crate::yaml::Invalid;

/// How many pods of a like name are tried as a new pod's replica. A miss costs only memory.
const MAX_COMPARED_PODS: usize = 16;

/// A clone shares its objects with the original.
#[derive(Debug, Clone, Default)]
pub struct Store {
    frontends: Table<Frontend, NameAndKind>,
    /// Made from `frontends` when it is first needed, and dropped when they change.
    frontends_by_service: OnceLock<Arc<HashMap<Name, Vec<Arc<Frontend>>>>>,
    pods: Table<Pod, NameAndKind>,
    services: Table<Service>,
    service_frontends: Table<Frontend>,
    network_policies: Table<NetworkPolicy>,
    events: Table<Event>,
    /// The kinds that only a controller can read, by kind and then by API group.
    others: BTreeMap<String, BTreeMap<String, Table<Object>>>,
    /// The zone of each node, by the node's name, where the nodes were read.
    zones: Arc<HashMap<String, String>>,
    /// The nodes that the cloud can take back at any time, where the nodes were read.
    pub spot_nodes: Arc<[String]>,
    pub coverage: Coverage,
    /// The objects are of the present. Files are a record of the past, or a plan.
    pub is_from_cluster: bool,
    /// The present, for a cluster. Files do not tell when they were true.
    pub read_at: Option<Timestamp>,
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

    /// A copy to try fixes on, with only some frontends. The Events are of the past, so it has
    /// none.
    pub fn trial(&self, is_kept: impl Fn(&Frontend) -> bool) -> Self {
        Self {
            frontends: self.frontends.filtered(&is_kept),
            frontends_by_service: OnceLock::new(),
            service_frontends: self.service_frontends.filtered(&is_kept),
            events: Table::default(),
            ..self.clone()
        }
    }

    /// Ingresses and routes, in order of name.
    pub fn frontends(&self) -> impl Iterator<Item = &Frontend> {
        self.frontends.values()
    }

    pub fn frontends_in(&self, namespace: &str) -> impl Iterator<Item = &Frontend> + use<'_> {
        self.frontends.in_namespace(namespace)
    }

    /// The Ingresses and routes that name a Service, in order of name.
    pub fn frontends_of(&self, service: &Name) -> impl Iterator<Item = &Frontend> + use<'_> {
        let index = self.frontends_by_service.get_or_init(|| Arc::new(by_service(&self.frontends)));
        index.get(service).into_iter().flatten().map(Arc::as_ref)
    }

    /// The Services that may have a load balancer of their own, in order of name.
    pub fn service_frontends(&self) -> impl Iterator<Item = &Frontend> {
        self.service_frontends.values()
    }

    /// Those of [`Self::frontends`], and then those of [`Self::service_frontends`].
    pub fn all_frontends(&self) -> impl Iterator<Item = &Frontend> {
        self.frontends().chain(self.service_frontends())
    }

    /// Gives an object the backends that only its controller can read from it. That makes it a
    /// frontend, if it is none by its kind.
    pub fn add_backends(&mut self, object: &Object, backends: Vec<BackendRef>) {
        let key = (object.name.clone(), object.kind.clone());
        let mut frontend = self.frontends.get(&key).cloned().unwrap_or_else(|| Frontend {
            object: object.clone(),
            gateways: Vec::new(),
            backends: Vec::new(),
        });
        frontend.backends.extend(backends);
        self.frontends_mut().insert(key, frontend);
    }

    /// The pods and pod templates of one namespace, in order of name.
    pub fn pods_in(&self, namespace: &str) -> impl Iterator<Item = &Pod> + use<'_> {
        self.pods.in_namespace(namespace)
    }

    /// The pods whose names start with this one, as those of a workload do.
    pub fn pods_named_after(&self, workload: Name) -> impl Iterator<Item = &Pod> {
        let first = (workload, String::new());
        let later = self.pods.starting_at(&first);
        later.take_while(move |pod| pod.object.name.name.starts_with(&first.0.name))
    }

    /// The Pod of that name, and never a template.
    pub fn pod(&self, name: &Name) -> Option<&Pod> {
        self.pods.get(&(name.clone(), "Pod".to_owned()))
    }

    pub fn services(&self) -> &Table<Service> {
        &self.services
    }

    pub fn network_policies(&self) -> &Table<NetworkPolicy> {
        &self.network_policies
    }

    pub fn events(&self) -> &Table<Event> {
        &self.events
    }

    /// The objects of a kind that has no table of its own.
    pub fn objects(&self, group: &str, kind: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.table(group, kind).into_iter().flat_map(Table::values)
    }

    pub fn object(&self, resource: &Resource, name: &Name) -> Option<&Object> {
        self.table(resource.group(), resource.kind)?.get(name)
    }

    /// An object of a kind that has no namespace, whichever one its file gave it.
    pub fn cluster_object(&self, resource: &Resource, name: &str) -> Option<&Object> {
        let table = self.table(resource.group(), resource.kind)?;
        table.namespaces().find_map(|namespace| table.get(&Name::new(namespace, name)))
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
        self.cluster_object(&NAMESPACES, namespace)?.tree["metadata"]["labels"][key].as_str()
    }

    /// Keeps what the rules need of each node's labels.
    pub fn note_nodes(&mut self, nodes: &[(String, Labels)]) {
        let zones = nodes
            .iter()
            .filter_map(|(name, labels)| Some((name.clone(), labels.get(ZONE_LABEL)?.clone())));
        self.zones = Arc::new(zones.collect());

        let is_spot = |labels: &Labels| {
            SPOT_LABELS.iter().any(|(key, value)| labels.get(*key).is_some_and(|it| it == value))
        };
        let spot = nodes.iter().filter(|(_, labels)| is_spot(labels));
        self.spot_nodes = spot.map(|(name, _)| name.clone()).collect();
    }

    /// The zone that a pod runs in.
    pub fn zone_of<'a>(&'a self, pod: &'a Pod) -> Option<&'a str> {
        let zone = pod.spec.labels.get(ZONE_LABEL).or(self.zones.get(&pod.status.node));
        zone.map(String::as_str)
    }

    /// The objects of a kind that has no table of its own, in one namespace.
    pub fn objects_in(
        &self,
        resource: &Resource,
        namespace: &str,
    ) -> impl Iterator<Item = &Object> + use<'_> {
        self.table(resource.group(), resource.kind)
            .map(|table| table.in_namespace(namespace))
            .into_iter()
            .flatten()
    }

    fn table(&self, group: &str, kind: &str) -> Option<&Table<Object>> {
        self.others.get(kind)?.get(group)
    }

    fn frontends_mut(&mut self) -> &mut Table<Frontend, NameAndKind> {
        self.frontends_by_service.take();
        &mut self.frontends
    }

    fn insert(&mut self, object: Object) -> Result<Option<Object>, Invalid> {
        let name = object.name.clone();
        let kind = object.kind.clone();
        let replaced = match (object.group.as_str(), object.kind.as_str()) {
            ("", "Service") => {
                let service = Service::read(object.require_name()?)?;
                match Frontend::of_service(&service) {
                    Some(frontend) => self.service_frontends.insert(name.clone(), frontend),
                    None => self.service_frontends.remove(&name),
                };
                self.services.insert(name, service).map(|old| old.object.clone())
            }
            ("networking.k8s.io" | "extensions", "Ingress") => {
                let ingress = Frontend::read_ingress(object.require_name()?)?;
                self.frontends_mut().insert((name, kind), ingress).map(|old| old.object.clone())
            }
            ("inference.networking.k8s.io", "InferencePool") => {
                let pool = Service::of_pool(object.require_name()?)?;
                self.services.insert(pool.key(), pool).map(|old| old.object.clone())
            }
            (
                "gateway.networking.k8s.io",
                "HTTPRoute" | "GRPCRoute" | "TCPRoute" | "TLSRoute" | "UDPRoute",
            ) => {
                let route = Frontend::read_route(object.require_name()?)?;
                self.frontends_mut().insert((name, kind), route).map(|old| old.object.clone())
            }
            ("networking.k8s.io" | "extensions", "NetworkPolicy") => {
                let policy = NetworkPolicy::read(object)?;
                self.network_policies.insert(name, policy).map(|old| old.object.clone())
            }
            ("", "Ingress") => {
                return Err(object.tree["apiVersion"].must_be("apiVersion", "networking.k8s.io/v1"));
            }
            ("", "Event") => {
                if let Some(event) = Event::read_any(&object) {
                    self.events.insert(name, event);
                }
                None
            }
            // These can be large or secret, and no health check depends on them.
            ("", "Secret" | "ConfigMap") => None,
            _ if template_path(&object).is_some() => {
                let pod = self.with_shared_spec(Pod::read(object)?);
                self.pods.insert((name, kind), pod).map(|old| old.object.clone())
            }
            (group, _) => {
                let key = (name.clone(), kind.clone());
                if self.frontends.get(&key).is_some_and(|old| old.object.group == group) {
                    self.frontends_mut().remove(&key);
                }
                let table = self.others.entry(kind).or_default().entry(group.to_owned());
                table.or_default().insert(name, object).map(Arc::unwrap_or_clone)
            }
        };
        Ok(replaced)
    }

    fn with_shared_spec(&self, mut pod: Pod) -> Pod {
        if pod.is_template() {
            return pod;
        }
        let others = self.pods_named_after(pod.object.name.sibling(&pod.owner.name));
        if let Some(replica) = others.take(MAX_COMPARED_PODS).find(|other| other.spec == pod.spec) {
            pod.spec = replica.spec.clone();
            if replica.owner == pod.owner {
                pod.owner = replica.owner.clone();
            }
        }
        pod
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
            "Ingress" | "HTTPRoute" | "GRPCRoute" | "TCPRoute" | "TLSRoute" | "UDPRoute" => {
                retain(self.frontends_mut(), key.as_ref(), &keeps_key);
            }
            "Service" | "InferencePool" => {
                let keeps = |key: &Name| {
                    let (own, name) = inference_pool::identify(key);
                    own != resource || is_kept(&name)
                };
                let pool = only.filter(|_| kind != "Service").map(inference_pool::key_of);
                retain(&mut self.services, pool.as_ref().or(only), &keeps);
                retain(&mut self.service_frontends, pool.as_ref().or(only), &keeps);
            }
            "NetworkPolicy" => retain(&mut self.network_policies, only, is_kept),
            "Event" => retain(&mut self.events, only, is_kept),
            _ => {
                let groups = self.others.get_mut(kind);
                let Some(table) = groups.and_then(|groups| groups.get_mut(resource.group())) else {
                    return;
                };
                let names = only.map_or_else(|| Vec::from_iter(table.keys()), |name| vec![name]);
                let gone = names.into_iter().filter(|name| !is_kept(name));
                let gone = Vec::from_iter(gone.map(|name| (name.clone(), kind.to_owned())));
                retain(table, only, is_kept);
                // Its controller may have made a frontend of such an object.
                for key in gone {
                    if self.frontends.contains_key(&key) {
                        self.frontends_mut().remove(&key);
                    }
                }
            }
        }
    }
}

fn by_service(frontends: &Table<Frontend, NameAndKind>) -> HashMap<Name, Vec<Arc<Frontend>>> {
    let mut index: HashMap<_, Vec<_>> = HashMap::default();
    for (_, frontend) in frontends.shared() {
        for reference in &frontend.backends {
            let known = index.entry(reference.service.clone()).or_default();
            if !known.last().is_some_and(|last| Arc::ptr_eq(last, frontend)) {
                known.push(frontend.clone());
            }
        }
    }
    index
}

fn retain<T, K: Key>(table: &mut Table<T, K>, only: Option<&K>, is_kept: &dyn Fn(&K) -> bool) {
    match only {
        Some(key) => drop(table.remove(key)),
        None => table.retain(is_kept),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::load;
    use crate::k8s::resource::{INGRESSES, PODS};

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

    #[test]
    fn the_frontends_of_a_service_follow_every_change() {
        let ingress = |service: &str| {
            let backend = json!({"service": {"name": service, "port": {"number": 80}}});
            let json = json!({"metadata": {"name": "front"}, "spec": {"defaultBackend": backend}});
            Object::from_api(&INGRESSES, json).unwrap()
        };
        let counts = |store: &Store| {
            ["a", "b"].map(|name| store.frontends_of(&Name::new("default", name)).count())
        };
        let mut store = Store::default();
        store.add(ingress("a")).unwrap();
        assert_eq!(counts(&store), [1, 0]);
        assert_eq!(counts(&store.trial(|_| false)), [0, 0]);
        store.add(ingress("b")).unwrap();
        assert_eq!(counts(&store), [0, 1]);
        store.remove(&INGRESSES, &Name::new("default", "front"));
        assert_eq!(counts(&store), [0, 0]);
    }
}
