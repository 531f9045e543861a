//! The layers of settings of one target group. Each setting is taken whole from the strongest layer
//! that has it.

use crate::k8s::resource::{GATEWAY_CLASSES, GATEWAYS};
use crate::k8s::{Name, Object, Resource, Store};
use crate::yaml::Node;

const API: &str = "gateway.k8s.aws/v1beta1";
const LOSS: &str = "what they set is unknown";

pub static OF_TARGET_GROUP: Resource =
    Resource::namespaced("TargetGroupConfiguration", API, "targetgroupconfigurations", LOSS);
pub static OF_LOAD_BALANCER: Resource =
    Resource::namespaced("LoadBalancerConfiguration", API, "loadbalancerconfigurations", LOSS);

pub const CHECK: &str = "healthCheckConfig";

/// One mapping of a TargetGroupConfiguration that holds settings.
#[derive(Debug, Clone)]
pub struct Layer<'a> {
    pub object: &'a Object,
    keys: Vec<String>,
}

#[derive(Debug)]
pub struct Configuration<'a> {
    /// The strongest first.
    layers: Vec<Layer<'a>>,
    /// The one that names the Service.
    pub of_service: Option<&'a Object>,
    /// The strongest first.
    of_load_balancer: Vec<&'a Object>,
    /// A layer may exist that was not seen.
    pub is_incomplete: bool,
}

/// Of several for one Service, the first that is listed counts.
pub fn of_service<'a>(store: &'a Store, service: &Name) -> Option<&'a Object> {
    store.objects_in(&OF_TARGET_GROUP, &service.namespace).find(|configuration| {
        let reference = &configuration.tree["spec"]["targetReference"];
        reference["name"].as_str() == Some(&service.name)
            && reference["kind"].as_str().is_none_or(|kind| kind == "Service")
    })
}

/// The LoadBalancerConfigurations that a Gateway's class and then the Gateway name.
pub fn names_for(store: &Store, gateway: &Name) -> Vec<Name> {
    let class =
        store.gateway_class(gateway).and_then(|it| store.cluster_object(&GATEWAY_CLASSES, it));
    let of_class = class.map(|class| &class.tree["spec"]["parametersRef"]);
    let own = store.object(&GATEWAYS, gateway);
    let own = own.map(|own| &own.tree["spec"]["infrastructure"]["parametersRef"]);
    let name = |reference: &Node| {
        let namespace = reference["namespace"].as_str().unwrap_or(&gateway.namespace);
        Some(Name::new(namespace, reference["name"].as_str()?))
    };
    of_class.into_iter().chain(own).filter_map(name).collect()
}

impl<'a> Configuration<'a> {
    pub fn new(store: &'a Store, route: &Object, gateway: &Name, service: &Name) -> Self {
        let named = Vec::from_iter(
            names_for(store, gateway).iter().map(|name| store.object(&OF_LOAD_BALANCER, name)),
        );
        let mut of_load_balancer = Vec::from_iter(named.iter().copied().flatten());
        let mode = of_load_balancer.first().map(|it| it.tree["spec"]["mergingMode"].text());
        if mode.as_deref() == Some("prefer-gateway") {
            of_load_balancer.reverse();
        }
        let defaults = Vec::from_iter(of_load_balancer.iter().filter_map(|object| {
            let name = object.tree["spec"]["defaultTargetGroupConfiguration"]["name"].as_str()?;
            Some(store.object(&OF_TARGET_GROUP, &object.name.sibling(name)))
        }));
        let of_service = of_service(store, service);

        // Of the weaker default, the entries for routes are not read.
        let mut present = defaults.iter().copied().flatten();
        let whole = of_service.into_iter().chain(present.next());
        let layers = whole
            .flat_map(|it| Layer::of_route(it, route).into_iter().chain([Layer::default_of(it)]));
        Self {
            layers: layers.chain(present.map(Layer::default_of)).collect(),
            of_service,
            is_incomplete: named.iter().chain(&defaults).any(Option::is_none)
                || store.coverage.is_refused(&OF_TARGET_GROUP, &service.namespace),
            of_load_balancer,
        }
    }

    pub fn layer_with(&self, key: &str) -> Option<&Layer<'a>> {
        self.layers.iter().find(|layer| !layer.node()[key].is_null())
    }

    /// A setting of the whole load balancer.
    pub fn of_load_balancer(&self, key: &str) -> Option<&'a Node> {
        self.of_load_balancer.iter().map(|it| &it.tree["spec"][key]).find(|node| !node.is_null())
    }

    /// The value of an attribute. These are merged key by key.
    pub fn attribute(&self, key: &str) -> Option<(&Layer<'a>, &'a Node)> {
        self.layers.iter().find_map(|layer| {
            let mut attributes = layer.node()["targetGroupAttributes"].items().iter();
            Some((layer, &attributes.find(|it| it["key"].as_str() == Some(key))?["value"]))
        })
    }
}

impl<'a> Layer<'a> {
    pub fn default_of(object: &'a Object) -> Self {
        Self { object, keys: ["spec", "defaultConfiguration"].map(str::to_owned).into() }
    }

    /// The entry that names the route most closely.
    fn of_route(object: &'a Object, route: &Object) -> Option<Self> {
        let closeness = |entry: &Node| {
            let id = &entry["routeIdentifier"];
            let (namespace, name) = (id["namespace"].text(), id["name"].text());
            match (namespace.as_str(), name.as_str()) {
                _ if id["kind"].text() != route.kind => None,
                ("", "") => Some(1),
                _ if namespace != route.name.namespace => None,
                (_, "") => Some(2),
                _ => (name == route.name.name).then_some(3),
            }
        };
        let entries = object.tree["spec"]["routeConfigurations"].items().iter().enumerate();
        let ranked = entries.filter_map(|(index, entry)| Some((index, closeness(entry)?)));
        let (index, _) = ranked.rev().max_by_key(|&(_, closeness)| closeness)?;
        let keys = ["spec", "routeConfigurations", &index.to_string(), "targetGroupProps"];
        Some(Self { object, keys: keys.map(str::to_owned).into() })
    }

    /// The keys that lead to something in this layer.
    pub fn path<'k>(&'k self, more: &[&'k str]) -> Vec<&'k str> {
        self.keys.iter().map(String::as_str).chain(more.iter().copied()).collect()
    }

    pub fn node(&self) -> &'a Node {
        self.object.tree.at(&self.path(&[]))
    }
}
