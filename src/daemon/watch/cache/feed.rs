//! Which watches feed the cache.

use std::collections::BTreeSet;

use crate::clients::kubernetes::WatchScope;
use crate::clouds::{CONTROLLERS, POD_EVENT_REASONS};
use crate::k8s::resource::{EVENTS, FRONTENDS, GATEWAYS, INGRESS_CLASSES, NAMESPACES, OF_BACKENDS};
use crate::k8s::{Event, Name, Resource, Store};
use crate::lb::network::{MESH_RESOURCES, mesh_wide_namespace};
use crate::sources::node::Namespaces;

/// One watch. No two deliver the same object.
#[derive(Debug, Clone)]
pub struct Feed {
    pub scope: WatchScope,
    /// Set where it is for the Events of pods that have this reason. A selector can name only one.
    pod_event: Option<&'static str>,
}

impl Feed {
    /// One for each kind that `check` reads, and for each namespace that was named.
    pub fn all(namespaces: &Namespaces) -> Vec<Self> {
        let of_controllers = CONTROLLERS.iter().flat_map(|controller| controller.info().resources);
        let mut resources = BTreeSet::from([&GATEWAYS, &INGRESS_CLASSES, &NAMESPACES, &EVENTS]);
        resources.extend(FRONTENDS.iter().chain(&OF_BACKENDS).chain(&MESH_RESOURCES));
        resources.extend(of_controllers);

        let whole_kinds = resources.into_iter().map(|resource| (resource, None));
        let pod_events = POD_EVENT_REASONS.map(|reason| (&EVENTS, Some(reason)));
        let feeds = whole_kinds.chain(pod_events).flat_map(|(resource, pod_event)| {
            let scopes = scopes(resource, pod_event, namespaces);
            scopes.into_iter().map(move |scope| Self { scope, pod_event })
        });
        feeds.collect()
    }

    /// The objects of its kind in the store that another feed has delivered, beside those of other
    /// namespaces.
    pub fn others_objects(&self, store: &Store) -> BTreeSet<Name> {
        if self.scope.resource != &EVENTS {
            return BTreeSet::new();
        }
        let is_others = |(_, event): &(&Name, &Event)| {
            (event.kind == "Pod").then_some(event.reason.as_str()) != self.pod_event
        };
        store.events().iter().filter(is_others).map(|(name, _)| name.clone()).collect()
    }
}

impl From<WatchScope> for Feed {
    fn from(scope: WatchScope) -> Self {
        Self { scope, pod_event: None }
    }
}

fn scopes(
    resource: &'static Resource,
    pod_event: Option<&str>,
    namespaces: &Namespaces,
) -> Vec<WatchScope> {
    // A route may name the Gateway of a namespace that is not watched.
    if !resource.is_namespaced || resource == &GATEWAYS {
        return vec![WatchScope::new(resource, None)];
    }
    let excluded = namespaces.except.iter().map(|name| format!("metadata.namespace!={name}"));
    let mut fields = Vec::from_iter(excluded);
    if resource == &EVENTS {
        fields.push(pod_event.map_or(Event::NOT_OF_PODS.to_owned(), Event::of_pods));
    }
    let scope = |namespace| WatchScope::new(resource, namespace).with_fields(&fields.join(","));
    if namespaces.only.is_empty() {
        return vec![scope(None)];
    }
    let only = namespaces.only.iter().map(String::as_str).chain(mesh_wide_namespace(resource));
    BTreeSet::from_iter(only).into_iter().map(|name| scope(Some(name.to_owned()))).collect()
}
