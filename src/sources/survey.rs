//! Reads the objects that bear on a cluster's load balancers. What is refused only narrows the answer.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::clients::kubernetes::{Api, ApiError, escape};
use crate::k8s::Object;
use crate::lb::gke::Inventory;
use crate::lb::gke::objects::{FRONTEND_CONFIG, Frontend};
use crate::yaml::Node;

/// The requests that may be under way at once.
pub const CONCURRENCY: usize = 8;

#[derive(Debug)]
pub struct Resource {
    pub kind: &'static str,
    api_version: &'static str,
    plural: &'static str,
    /// What cannot be said without it.
    loss: &'static str,
}

const fn resource(
    kind: &'static str,
    api_version: &'static str,
    plural: &'static str,
    loss: &'static str,
) -> Resource {
    Resource { kind, api_version, plural, loss }
}

const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";
pub static FRONTENDS: [Resource; 3] = [
    resource("Ingress", "networking.k8s.io/v1", "ingresses", "Ingresses are left out"),
    resource("HTTPRoute", GATEWAY_API, "httproutes", "HTTPRoutes are left out"),
    resource("GRPCRoute", GATEWAY_API, "grpcroutes", "GRPCRoutes are left out"),
];
static GATEWAYS: Resource =
    resource("Gateway", GATEWAY_API, "gateways", "they are taken to be GKE's");
static SERVICES: Resource = resource("Service", "v1", "services", "the checks are unknown");
static PODS: Resource = resource("Pod", "v1", "pods", "the probes are unknown");
static EVENTS: Resource = resource("Event", "v1", "events", "GKE's own warnings are not shown");
static NETWORK_POLICIES: Resource = resource(
    "NetworkPolicy",
    "networking.k8s.io/v1",
    "networkpolicies",
    "one may be blocking the checks",
);
static BACKEND_CONFIGS: Resource =
    resource("BackendConfig", "cloud.google.com/v1", "backendconfigs", "what they set is unknown");
static FRONTEND_CONFIGS: Resource = resource(
    "FrontendConfig",
    "networking.gke.io/v1beta1",
    "frontendconfigs",
    "one may be missing",
);
static POLICIES: Resource = resource(
    "HealthCheckPolicy",
    "networking.gke.io/v1",
    "healthcheckpolicies",
    "what they set is unknown",
);

/// One list or get. With no namespace, it is for them all.
#[derive(Debug, Clone)]
struct Query {
    resource: &'static Resource,
    namespace: Option<String>,
    name: Option<String>,
}

#[derive(Debug)]
pub struct Survey {
    pub inventory: Inventory,
    /// What could not be read, each with what is lost by that.
    pub gaps: Vec<String>,
}

/// `named` are the kinds and names of the only frontends that matter, if there are any such.
pub async fn survey(
    api: &Api,
    namespace: Option<&str>,
    named: &[(&str, &str)],
) -> anyhow::Result<Survey> {
    let mut surveyor = Surveyor { api, inventory: Inventory::default(), refusals: BTreeMap::new() };
    surveyor.inventory.is_from_cluster = true;
    let query = |resource, name| Query { resource, namespace: namespace.map(str::to_owned), name };
    // Even for one Ingress, the others show what a fix must leave alone.
    surveyor.fetch(FRONTENDS.iter().map(|resource| query(resource, None)).collect()).await?;
    let unlisted = FRONTENDS
        .iter()
        .filter(|resource| namespace.is_some() && !surveyor.inventory.has_every(resource.kind));
    let by_name = unlisted.flat_map(|resource| {
        let names = named.iter().filter(|(kind, _)| *kind == resource.kind);
        names.map(move |(_, name)| query(resource, Some((*name).to_owned())))
    });
    surveyor.fetch(by_name.collect()).await?;

    let is_wanted = |frontend: &&Frontend| {
        named.is_empty() || named.contains(&(&frontend.object.kind, &frontend.object.name.name))
    };
    let gateways: BTreeSet<_> =
        surveyor.inventory.frontends.values().flat_map(Frontend::gateways).cloned().collect();
    let gateways = gateways.into_iter().map(|name| Query {
        resource: &GATEWAYS,
        namespace: Some(name.namespace),
        name: Some(name.name),
    });
    surveyor.fetch(gateways.collect()).await?;

    let inventory = &surveyor.inventory;
    let ours = inventory
        .frontends
        .values()
        .filter(is_wanted)
        .filter(|frontend| inventory.why_foreign(frontend).is_none());
    let needs: BTreeMap<_, _> = ours
        .flat_map(needs_of)
        .map(|(namespace, resource)| ((namespace, resource.kind), resource))
        .collect();
    let needs = needs.into_iter().map(|((namespace, _), resource)| Query {
        resource,
        namespace: Some(namespace.to_owned()),
        name: None,
    });
    surveyor.fetch(needs.collect()).await?;
    Ok(surveyor.finish())
}

fn needs_of(frontend: &Frontend) -> Vec<(&str, &'static Resource)> {
    let settings = if frontend.is_route() { &POLICIES } else { &BACKEND_CONFIGS };
    let namespaces: BTreeSet<_> =
        frontend.backends.iter().map(|backend| backend.service.namespace.as_str()).collect();
    let of_backends = namespaces.into_iter().flat_map(|namespace| {
        [&SERVICES, &PODS, &NETWORK_POLICIES, settings].map(|resource| (namespace, resource))
    });
    let home = frontend.object.name.namespace.as_str();
    let has_config = !frontend.object.annotations()[FRONTEND_CONFIG].is_null();
    of_backends
        .chain([(home, &EVENTS)])
        .chain(has_config.then_some((home, &FRONTEND_CONFIGS)))
        .collect()
}

struct Surveyor<'a> {
    api: &'a Api,
    inventory: Inventory,
    /// By what went wrong and what is lost, the places where it did.
    refusals: BTreeMap<(String, &'static str), BTreeSet<String>>,
}

impl Surveyor<'_> {
    async fn fetch(&mut self, queries: Vec<Query>) -> anyhow::Result<()> {
        let api = self.api;
        let answers =
            stream::iter(queries).map(|query| async move { (query.send(api).await, query) });
        let mut answers = answers.buffered(CONCURRENCY);
        while let Some((answer, query)) = answers.next().await {
            let (resource, verb) =
                (query.resource, if query.name.is_some() { "get" } else { "list" });
            let trouble = match answer {
                Ok(items) => self.add(resource, items),
                // No such object, or no such kind on this cluster.
                Err(ApiError::NotFound(_)) => None,
                Err(ApiError::Forbidden(_)) => {
                    Some(format!("No right to {verb} {}", resource.plural))
                }
                Err(error @ (ApiError::Unauthorized | ApiError::Unreachable(_))) => {
                    bail!("cannot read {}: {error}", api.server())
                }
                Err(error) => Some(format!("Could not {verb} {} ({error})", resource.plural)),
            };
            if let Some(trouble) = trouble {
                self.inventory.unread_kinds.insert(resource.kind);
                let place = query.namespace.unwrap_or_else(|| "all namespaces".to_owned());
                self.refusals.entry((trouble, resource.loss)).or_default().insert(place);
            }
        }
        Ok(())
    }

    /// Gives the first trouble, if an object could not be understood.
    fn add(&mut self, resource: &Resource, items: Vec<Item>) -> Option<String> {
        let mut add = |Item(fields)| {
            // The items of a list do not say what they are.
            let head = [("apiVersion", resource.api_version), ("kind", resource.kind)];
            let json: Json = head
                .map(|(key, value)| (key.to_owned(), Json::from(value)))
                .into_iter()
                .chain(fields)
                .collect();
            let object = Object::new(resource.kind, Node::from(json), None)
                .map_err(|invalid| invalid.cause)?;
            self.inventory.add(object).map_err(|error| error.cause)
        };
        let errors: Vec<_> = items.into_iter().filter_map(|item| add(item).err()).collect();
        errors.first().map(|cause| format!("Could not understand {cause}"))
    }

    fn finish(self) -> Survey {
        let gap = |((trouble, loss), places): ((String, &str), BTreeSet<String>)| {
            format!("{trouble} in {}, so {loss}.", Vec::from_iter(places).join(", "))
        };
        Survey { inventory: self.inventory, gaps: self.refusals.into_iter().map(gap).collect() }
    }
}

impl Query {
    async fn send(&self, api: &Api) -> Result<Vec<Item>, ApiError> {
        let Resource { api_version, plural, kind, .. } = self.resource;
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let within =
            self.namespace.as_ref().map(|namespace| format!("/namespaces/{}", escape(namespace)));
        let path = format!("/{root}/{api_version}{}/{plural}", within.unwrap_or_default());
        if let Some(name) = &self.name {
            return Ok(vec![api.get(&format!("{path}/{}", escape(name)), &[]).await?]);
        }
        let selector = if *kind == "Event" { "involvedObject.kind!=Pod" } else { "" };
        api.list(&path, &[("fieldSelector", selector)]).await
    }
}

/// An object without its bulk, which is dropped page by page.
#[derive(Deserialize)]
#[serde(from = "Json")]
struct Item(Map<String, Json>);

impl From<Json> for Item {
    fn from(mut json: Json) -> Self {
        let keep = |json: Option<&mut Json>, is_kept: &dyn Fn(&str) -> bool| {
            json.and_then(Json::as_object_mut)
                .into_iter()
                .for_each(|map| map.retain(|key, _| is_kept(key)));
        };
        keep(json.get_mut("metadata"), &|key| key != "managedFields");
        keep(json.get_mut("status"), &|key| ["phase", "conditions"].contains(&key));
        if json["spec"]["containers"].is_array() {
            keep(json.get_mut("spec"), &|key| {
                ["containers", "initContainers", "hostNetwork"].contains(&key)
            });
            let lists = json["spec"].as_object_mut().into_iter().flat_map(|spec| spec.values_mut());
            for container in lists.filter_map(Json::as_array_mut).flatten() {
                // Istio keeps the original probes in its proxy's variables.
                let is_istio = container["name"] == "istio-proxy";
                keep(Some(container), &|key| {
                    key.ends_with("Probe")
                        || ["name", "image", "ports", "restartPolicy"].contains(&key)
                        || (is_istio && key == "env")
                });
            }
        }
        Self(json.as_object_mut().map(std::mem::take).unwrap_or_default())
    }
}
