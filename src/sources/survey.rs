//! Reads the objects that bear on a cluster's load balancers. What is refused only narrows the
//! answer.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

use crate::check::Options;
use crate::clients::kubernetes::{ApiClient, ApiError};
use crate::clouds;
use crate::clouds::POD_EVENT_REASONS;
use crate::clouds::aws::{BINDINGS, depends_on_classes};
use crate::clouds::unmodelled::MULTI_CLUSTER_INGRESSES;
use crate::k8s::resource::{
    EVENTS, FRONTENDS, GATEWAY_CLASSES, GATEWAYS, INGRESS_CLASSES, NAMESPACES, NODES, OF_BACKENDS,
    SERVICES, TCP_ROUTES, TLS_ROUTES, UDP_ROUTES,
};
use crate::k8s::{Event, Frontend, LoadError, Object, Refusal, Resource, Store};
use crate::lb::{Backend, Controller, network};

/// The requests that may be under way at once.
pub const CONCURRENCY: usize = 8;

/// The API server cannot be used at all.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {server}: {error}")]
pub struct SurveyError {
    server: String,
    error: ApiError,
}

/// One list or get. With no namespace, it is for them all.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Query {
    namespace: Option<String>,
    resource: &'static Resource,
    name: Option<String>,
    /// The field selector of a list.
    fields: String,
}

/// Reads one namespace, or with `None` all, and what its routes refer to elsewhere.
pub async fn survey(
    api: &ApiClient,
    namespace: Option<&str>,
    options: &Options,
) -> Result<Store, SurveyError> {
    let mut store = Store::default();
    store.is_from_cluster = true;
    store.read_at = Some(jiff::Timestamp::now());
    store.provider = options.provider;

    // Even for one Ingress, the others show what a fix must leave alone.
    let lists = FRONTENDS.map(|resource| Query::list(resource, namespace));
    fetch(api, &mut store, lists.into()).await?;

    // Someone who may not list frontends may still get the one that they named.
    let mut named = BTreeSet::new();
    for (kind, name) in &options.frontends {
        let resource = FRONTENDS.into_iter().find(|resource| resource.kind == *kind);
        if let Some((resource, namespace)) = resource.zip(namespace)
            && store.coverage.is_refused(resource, namespace)
        {
            named.insert(Query::get(resource, namespace, name));
        }
    }
    fetch(api, &mut store, named).await?;

    read_further_frontends(api, &mut store, namespace, options).await;
    let gateways = store.frontends().flat_map(|route| &route.gateways);
    let gateways =
        gateways.map(|name| Query::get(&GATEWAYS, &name.namespace, &name.name)).collect();
    fetch(api, &mut store, gateways).await?;

    read_what_decides_claims(api, &mut store).await;

    let mut needs = BTreeSet::new();
    let mut of_own_pods = BTreeSet::new();
    let frontends = store.all_frontends();
    for frontend in frontends.filter(|frontend| options.wants(&frontend.object)) {
        if let Some(controller) = clouds::controller_of(&store, frontend) {
            needs.extend(needs_of(&store, frontend, controller));
            of_own_pods.extend(controller.own_pod_reason());
        }
    }
    needs.retain(|query| {
        !store.coverage.is_complete(query.resource, query.namespace.as_deref().unwrap_or_default())
    });
    fetch(api, &mut store, needs).await?;
    // A controller's own pod can be in any namespace, where few users may look.
    for reason in of_own_pods {
        let query = Query { fields: Event::of_pods(reason), ..Query::list(&EVENTS, None) };
        add_all(&mut store, query.send(api).await.unwrap_or_default());
    }
    read_what_bears_on_pods(api, &mut store, options).await?;
    Ok(store)
}

/// The policies of the meshes that the backends' pods are in, and what else says more of those
/// pods.
async fn read_what_bears_on_pods(
    api: &ApiClient,
    store: &mut Store,
    options: &Options,
) -> Result<(), SurveyError> {
    let topology = clouds::topology(store, None);
    let is_wanted =
        |backend: &&Backend| backend.frontends().any(|frontend| options.wants(&frontend.object));
    let pods = Vec::from_iter(topology.backends.iter().filter(is_wanted).flat_map(Backend::pods));
    let namespaces = BTreeSet::from_iter(pods.iter().map(|pod| pod.object.name.namespace.as_str()));
    let resources =
        BTreeSet::from_iter(pods.iter().flat_map(|pod| network::resources_for(store, pod)));
    let policies = BTreeSet::from_iter(
        resources.iter().map(|(resource, namespace)| Query::list(resource, namespace.as_deref())),
    );
    let mut targets =
        topology.backends.iter().filter(is_wanted).flat_map(|backend| &backend.target);
    let needs_nodes = pods.iter().any(|pod| store.zone_of(pod).is_none())
        || targets.any(|target| target.service.has_node_ports());

    // These only add to a report, so a refusal is not noted.
    let mut extras = Vec::new();
    for namespace in namespaces {
        extras.push(Query { namespace: None, ..Query::get(&NAMESPACES, "", namespace) });
        extras.extend(POD_EVENT_REASONS.map(|reason| Query {
            fields: Event::of_pods(reason),
            ..Query::list(&EVENTS, Some(namespace))
        }));
    }
    let answers = stream::iter(&extras).map(|query| query.send(api)).buffered(CONCURRENCY);
    for objects in answers.collect::<Vec<_>>().await.into_iter().flatten() {
        add_all(store, objects);
    }
    if needs_nodes {
        store.note_nodes(&api.node_labels().await.unwrap_or_default());
    }
    fetch(api, store, policies).await
}

/// RBAC keeps most users from some of these, and they have no need of them. So a lack of rights
/// is not noted here: a controller that needs a kind asks for it again. A list that fails is noted,
/// since it may hide load balancers.
async fn list_if_allowed(api: &ApiClient, store: &mut Store, queries: Vec<Query>) {
    let answers = join_all(queries.iter().map(|query| query.send(api))).await;
    for (query, answer) in queries.iter().zip(answers) {
        let refusal = match answer {
            Ok(objects) => add_all(store, objects),
            Err(ApiError::Forbidden(_) | ApiError::NotFound(_)) => continue,
            Err(error) => Some(Refusal::Failed { verb: "list", error: error.to_string() }),
        };
        query.note(refusal, store);
    }
}

/// An ALB's bindings say more of its backends, even where one Ingress is named.
async fn read_further_frontends(
    api: &ApiClient,
    store: &mut Store,
    namespace: Option<&str>,
    options: &Options,
) {
    let mut kinds = Vec::from(BINDINGS);
    if options.frontends.is_empty() {
        kinds.extend([&SERVICES, &MULTI_CLUSTER_INGRESSES, &TCP_ROUTES, &TLS_ROUTES, &UDP_ROUTES]);
    }
    let queries = kinds.into_iter().map(|resource| Query::list(resource, namespace));
    list_if_allowed(api, store, queries.collect()).await;
}

async fn read_what_decides_claims(api: &ApiClient, store: &mut Store) {
    let mut queries = Vec::new();
    let needs_class = |one: &Frontend| one.annotated_class().is_none() || depends_on_classes(one);
    if store.frontends().any(|one| one.is_ingress() && needs_class(one)) {
        queries.push(Query::list(&INGRESS_CLASSES, None));
    }
    if store.frontends().any(|one| !one.gateways.is_empty()) {
        queries.push(Query::list(&GATEWAY_CLASSES, None));
    }
    list_if_allowed(api, store, queries).await;

    let depends_on_cloud = |frontend: &Frontend| {
        !clouds::has_class(store, frontend)
            && (!frontend.is_service() || frontend.is_load_balancer_service())
    };
    if store.provider.is_none() && store.all_frontends().any(depends_on_cloud) {
        let node = api.first(&NODES).await.ok().flatten();
        store.provider = node.as_ref().and_then(clouds::provider_of_node);
    }
}

fn needs_of(store: &Store, frontend: &Frontend, controller: &dyn Controller) -> Vec<Query> {
    let home = frontend.object.name.namespace.as_str();
    let mut namespaces: BTreeSet<_> =
        frontend.backends.iter().map(|one| one.service.namespace.as_str()).collect();
    if namespaces.is_empty() {
        namespaces.insert(home);
    }
    let own =
        controller.info().resources.iter().filter(|resource| controller.reads(frontend, resource));
    let mut queries = vec![Query::list(&EVENTS, Some(home))];
    let further = controller.further_namespaces(store, frontend);
    for &resource in own.clone().filter(|resource| resource.is_namespaced) {
        queries.extend(further.iter().map(|namespace| Query::list(resource, Some(namespace))));
    }
    for &resource in OF_BACKENDS.iter().chain(own) {
        let scopes =
            namespaces.iter().map(|&namespace| resource.is_namespaced.then_some(namespace));
        queries.extend(scopes.map(|scope| Query::list(resource, scope)));
    }
    queries
}

async fn fetch(
    api: &ApiClient,
    store: &mut Store,
    queries: BTreeSet<Query>,
) -> Result<(), SurveyError> {
    let answers = stream::iter(queries).map(|query| async move { (query.send(api).await, query) });
    let mut answers = answers.buffered(CONCURRENCY);
    while let Some((answer, query)) = answers.next().await {
        let verb = if query.name.is_some() { "get" } else { "list" };
        let refusal = match answer {
            Ok(objects) => add_all(store, objects),
            // There is no such object, or no such kind on this cluster.
            Err(ApiError::NotFound(_)) => None,
            Err(ApiError::Forbidden(_)) => Some(Refusal::Forbidden { verb }),
            Err(error @ (ApiError::Unauthorized | ApiError::Unreachable(_))) => {
                return Err(SurveyError { server: api.server().to_owned(), error });
            }
            Err(error) => Some(Refusal::Failed { verb, error: error.to_string() }),
        };
        query.note(refusal, store);
    }
    Ok(())
}

/// Tells of the first object that could not be understood.
fn add_all(store: &mut Store, objects: Vec<Result<Object, LoadError>>) -> Option<Refusal> {
    let mut first_error = None;
    for object in objects {
        if let Err(error) = object.and_then(|object| clouds::add_to(store, object)) {
            first_error.get_or_insert(Refusal::Unreadable { cause: error.cause });
        }
    }
    first_error
}

impl Query {
    fn list(resource: &'static Resource, namespace: Option<&str>) -> Self {
        let fields = if *resource == EVENTS { Event::NOT_OF_PODS } else { "" };
        Self {
            resource,
            namespace: namespace.map(str::to_owned),
            name: None,
            fields: fields.to_owned(),
        }
    }

    fn get(resource: &'static Resource, namespace: &str, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..Self::list(resource, Some(namespace)) }
    }

    /// Every object of a kind that is got by name is asked for, so that is as good as a list.
    fn note(&self, refusal: Option<Refusal>, store: &mut Store) {
        let namespace = self.namespace.as_deref();
        match refusal {
            Some(refusal) => store.coverage.note_refusal(self.resource, namespace, refusal),
            None => store.coverage.note_listed(self.resource, namespace),
        }
    }

    async fn send(&self, api: &ApiClient) -> Result<Vec<Result<Object, LoadError>>, ApiError> {
        let namespace = self.namespace.as_deref();
        if let Some(name) = &self.name {
            return Ok(vec![Ok(api
                .get(self.resource, namespace.unwrap_or_default(), name)
                .await?)]);
        }
        let mut objects = Vec::new();
        match api.list(self.resource, namespace, &self.fields, |object| objects.push(object)).await
        {
            Ok(()) => Ok(objects),
            Err(error) => Err(api.unless_absent(self.resource, error).await),
        }
    }
}
