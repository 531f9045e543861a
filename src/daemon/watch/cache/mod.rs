//! The cluster as the watches have told of it. It does no I/O, and time is an argument.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::clients::kubernetes::{ApiError, WatchEvent, WatchScope};
use crate::k8s::resource::{EVENTS, GATEWAYS, GRPC_ROUTES, HTTP_ROUTES, PODS, SERVICES};
use crate::k8s::{LoadError, Name, Object, Refusal, Store};
use crate::lb;
use crate::sources::node::Namespaces;

/// An Event that probelens raised before this process started.
#[derive(Debug)]
pub struct EarlierEvent {
    /// Of the object that it is on.
    pub uid: String,
    pub part: String,
    pub reason: String,
    pub time: Timestamp,
}

#[derive(Debug, Clone)]
enum WatchState {
    Starting,
    Current,
    /// The cluster has no such kind, so there is nothing to miss.
    Absent,
    /// None of its objects are known.
    Refused(ApiError),
    /// Its objects, if any, are from before `since`.
    Interrupted {
        since: Timestamp,
        error: ApiError,
    },
}

#[derive(Debug)]
struct Watch {
    scope: WatchScope,
    state: WatchState,
    has_listed: bool,
}

#[derive(Debug)]
pub struct ClusterCache {
    pub store: Store,
    watches: Vec<Watch>,
    namespaces: Namespaces,
    changed: BTreeSet<String>,
    has_all_changed: bool,
    /// The namespaces in which only spare pods have changed.
    with_other_counts: BTreeSet<String>,
    /// The objects that could not be understood, by the index of their watch.
    unreadable: BTreeSet<(usize, Name)>,
    earlier_events: Vec<EarlierEvent>,
}

impl ClusterCache {
    /// A watch is known by the index of its scope.
    pub fn new(scopes: &[WatchScope], namespaces: Namespaces) -> Self {
        let watch = |scope: &WatchScope| Watch {
            scope: scope.clone(),
            state: WatchState::Starting,
            has_listed: false,
        };
        let mut store = Store::default();
        store.is_from_cluster = true;
        Self {
            store,
            watches: scopes.iter().map(watch).collect(),
            namespaces,
            changed: BTreeSet::new(),
            has_all_changed: false,
            with_other_counts: BTreeSet::new(),
            unreadable: BTreeSet::new(),
            earlier_events: Vec::new(),
        }
    }

    pub fn apply(&mut self, index: usize, event: WatchEvent, now: Timestamp) {
        match event {
            WatchEvent::Applied(name, object) => self.change(index, name, Some(object)),
            WatchEvent::Deleted(name) => self.change(index, name, None),
            WatchEvent::Listed { names, .. } => self.replace(index, &names, None),
            WatchEvent::Watching => self.watches[index].state = WatchState::Current,
            WatchEvent::Failed { verb, error } => self.fail(index, verb, error, now),
        }
    }

    /// Whether some kind has yet to answer for the first time.
    pub fn is_loading(&self) -> bool {
        self.watches.iter().any(|watch| matches!(watch.state, WatchState::Starting))
    }

    /// When the API server went out of reach, if it still is. Judging a mix of old and new objects
    /// would give false findings, so an outage lasts until every watch is back.
    pub fn outage_since(&self) -> Option<Timestamp> {
        self.watches.iter().filter_map(Watch::outage).map(|(since, _)| since).min()
    }

    /// What keeps the cache from being whole and current. An outage is told once, not for each kind.
    pub fn error(&self) -> Option<String> {
        if let Some((_, error)) = self.watches.iter().find_map(Watch::outage) {
            return Some(format!("cannot reach the API server: {error}"));
        }
        self.watches.iter().find_map(|watch| match &watch.state {
            WatchState::Refused(error) | WatchState::Interrupted { error, .. } => {
                Some(format!("cannot watch {}: {error}", watch.scope.resource.plural))
            }
            _ => None,
        })
    }

    /// The namespaces to evaluate again. `evaluated` are those that have had results so far.
    pub fn take_changed<'a>(
        &mut self,
        evaluated: impl Iterator<Item = &'a String>,
    ) -> BTreeSet<String> {
        let mut changed = std::mem::take(&mut self.changed);
        if std::mem::take(&mut self.has_all_changed) {
            let of_frontends = self.store.frontends().flat_map(|frontend| {
                let services = frontend.backends.iter().map(|backend| &backend.service);
                services.chain([&frontend.object.name])
            });
            let names = of_frontends.chain(self.store.services().keys());
            changed.extend(names.map(|name| name.namespace.clone()));
            changed.extend(evaluated.cloned());
        }
        changed.retain(|namespace| self.namespaces.admits(namespace));
        changed
    }

    pub fn mark_changed(&mut self, namespace: &str) {
        self.changed.insert(namespace.to_owned());
    }

    /// Marks the namespaces whose changes could wait.
    pub fn mark_counts_changed(&mut self) {
        self.changed.append(&mut self.with_other_counts);
    }

    pub fn mark_all_changed(&mut self) {
        self.has_all_changed = true;
    }

    pub fn take_earlier_events(&mut self) -> Vec<EarlierEvent> {
        std::mem::take(&mut self.earlier_events)
    }

    fn add(&mut self, index: usize, object: Object) -> Result<(), LoadError> {
        let watch = &self.watches[index];
        let tree = &object.tree;
        if watch.scope.resource == &EVENTS && tree["source"]["component"].text() == "probelens" {
            if let (false, Ok(time)) = (watch.has_listed, tree["lastTimestamp"].text().parse()) {
                self.earlier_events.push(EarlierEvent {
                    uid: tree["involvedObject"]["uid"].text(),
                    part: tree["involvedObject"]["fieldPath"].text(),
                    reason: tree["reason"].text(),
                    time,
                });
            }
            return Ok(());
        }
        lb::add_to(&mut self.store, object).map(drop)
    }

    /// Adds or replaces an object, or with `None` removes it.
    fn change(&mut self, index: usize, name: Name, object: Option<Result<Object, LoadError>>) {
        let resource = self.watches[index].scope.resource;
        let may_wait = resource == &PODS
            && self.watches[index].has_listed
            && !self.changed.contains(&name.namespace)
            && self.is_spare_or_absent(&name);
        let added = object.map(|object| self.add(index, object?));
        if !matches!(added, Some(Ok(()))) {
            self.store.remove(resource, &name);
        }
        if may_wait && self.is_spare_or_absent(&name) {
            self.with_other_counts.insert(name.namespace.clone());
        } else {
            self.mark_changed(&name.namespace);
        }
        // A route, a Gateway or a class can bear on the backends of any namespace.
        if !resource.is_namespaced || [&HTTP_ROUTES, &GRPC_ROUTES, &GATEWAYS].contains(&resource) {
            self.mark_all_changed();
        }
        self.note_readability(index, name, added.and_then(Result::err));
    }

    /// A pod is spare while another of the same template is ready. Most of a cluster's changes
    /// are to such pods, and leave the verdicts as they are.
    fn is_spare_or_absent(&self, name: &Name) -> bool {
        let Some(pod) = self.store.pod(name) else { return true };
        self.store.pods_in(&name.namespace).any(|other| {
            other.owner == pod.owner
                && other.object.name != *name
                && other.spec.labels == pod.spec.labels
                && other.is_ready() == Some(true)
                && !other.is_gone()
        })
    }

    fn note_readability(&mut self, index: usize, name: Name, error: Option<LoadError>) {
        let resource = self.watches[index].scope.resource;
        let namespace = name.namespace.clone();
        if let Some(error) = error {
            let refusal = Refusal::Unreadable { cause: error.cause };
            self.store.coverage.note_refusal(resource, Some(&namespace), refusal);
            self.unreadable.insert((index, name));
        } else if self.unreadable.remove(&(index, name)) {
            let is_beside =
                |(other, name): &(usize, Name)| *other == index && name.namespace == namespace;
            if !self.unreadable.iter().any(is_beside) {
                self.store.coverage.forget_refusal(resource, Some(&namespace));
            }
        }
    }

    /// Keeps only the named objects of a watch, and notes whether those are all that there are.
    fn replace(&mut self, index: usize, names: &BTreeSet<Name>, refusal: Option<Refusal>) {
        self.mark_all_changed();
        let is_gone = |(other, name): &&(usize, Name)| *other == index && !names.contains(name);
        for (_, name) in Vec::from_iter(self.unreadable.iter().filter(is_gone).cloned()) {
            self.note_readability(index, name, None);
        }
        let watch = &mut self.watches[index];
        let resource = watch.scope.resource;
        let namespace = watch.scope.namespace.as_deref();
        let is_elsewhere = |name: &Name| namespace.is_some_and(|own| own != name.namespace);
        self.store.retain(resource, |name| is_elsewhere(name) || names.contains(name));
        watch.has_listed = refusal.is_none();
        let coverage = &mut self.store.coverage;
        if let Some(refusal) = refusal {
            return coverage.note_refusal(resource, namespace, refusal);
        }
        coverage.note_listed(resource, namespace);
        if namespace.is_none() || self.unreadable.iter().all(|(other, _)| *other != index) {
            coverage.forget_refusal(resource, namespace);
        }
    }

    fn fail(&mut self, index: usize, verb: &'static str, error: ApiError, now: Timestamp) {
        let watch = &self.watches[index];
        let nothing = BTreeSet::new();
        self.watches[index].state = match (&watch.state, &error) {
            (WatchState::Absent, ApiError::NotFound(_)) => return,
            // These hold no objects that could grow old. They retry rarely, and would only
            // draw an outage out.
            (WatchState::Absent | WatchState::Refused(_), _) if error.is_outage() => return,
            (_, ApiError::NotFound(_)) => {
                self.replace(index, &nothing, None);
                WatchState::Absent
            }
            (_, ApiError::Forbidden(_)) if verb == "list" => {
                self.replace(index, &nothing, Some(Refusal::Forbidden { verb }));
                WatchState::Refused(error)
            }
            (state, _) => {
                let since = match state {
                    WatchState::Interrupted { since, .. } => *since,
                    _ => now,
                };
                if !watch.has_listed {
                    let refusal = Refusal::Failed { verb, error: error.to_string() };
                    self.replace(index, &nothing, Some(refusal));
                }
                WatchState::Interrupted { since, error }
            }
        };
    }
}

impl Watch {
    /// A server error for one other kind, as from a broken webhook, is not an outage.
    fn outage(&self) -> Option<(Timestamp, &ApiError)> {
        let WatchState::Interrupted { since, error } = &self.state else { return None };
        let is_core = [&PODS, &SERVICES].contains(&self.scope.resource);
        let is_unreachable = matches!(error, ApiError::Unreachable(_) | ApiError::Unauthorized);
        (is_unreachable || (is_core && error.is_outage())).then_some((*since, error))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use serde_json::json;

    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    /// It watches the Services of `a`, those of `b`, and all Gateways. Each namespace has one Service.
    fn loaded() -> ClusterCache {
        let of = |namespace: &str| WatchScope::new(&SERVICES, Some(namespace.to_owned()));
        let scopes = [of("a"), of("b"), WatchScope::new(&GATEWAYS, None)];
        let mut cache = ClusterCache::new(&scopes, Namespaces::default());
        list(&mut cache, 0, &["a"]);
        list(&mut cache, 1, &["b"]);
        assert!(cache.is_loading());
        list(&mut cache, 2, &[]);
        assert!(!cache.is_loading());
        cache
    }

    fn list(cache: &mut ClusterCache, index: usize, namespaces: &[&str]) {
        let names: BTreeSet<_> = namespaces.iter().map(|one| Name::new(one, "web")).collect();
        for name in &names {
            let json = json!({"metadata": {"namespace": name.namespace, "name": name.name}});
            let object = Object::from_api(&SERVICES, json);
            cache.apply(index, WatchEvent::Applied(name.clone(), object), NOW);
        }
        cache.apply(index, WatchEvent::Listed { names, began: Instant::now() }, NOW);
        cache.apply(index, WatchEvent::Watching, NOW);
    }

    fn fail(cache: &mut ClusterCache, index: usize, error: ApiError) {
        cache.apply(index, WatchEvent::Failed { verb: "list", error }, NOW);
    }

    #[test]
    fn an_outage_keeps_the_objects_until_every_watch_is_back() {
        let mut cache = loaded();
        (0..3).for_each(|index| fail(&mut cache, index, ApiError::Unreachable("down".into())));
        assert_eq!(cache.store.services().len(), 2);
        assert_eq!(cache.store.coverage.gaps(), []);

        list(&mut cache, 0, &[]);
        list(&mut cache, 2, &[]);
        assert_eq!(cache.outage_since(), Some(NOW));
        list(&mut cache, 1, &["b"]);
        assert_eq!((cache.outage_since(), cache.error()), (None, None));
        assert_eq!(Vec::from_iter(cache.store.services().keys()), [&Name::new("b", "web")]);
    }

    #[test]
    fn a_lost_right_drops_only_its_own_objects_and_is_a_gap() {
        let mut cache = loaded();
        fail(&mut cache, 0, ApiError::Forbidden("no".into()));
        assert_eq!(cache.store.services().len(), 1);
        assert!(!cache.store.coverage.is_complete(&SERVICES, "a"));
        assert!(cache.store.coverage.is_complete(&SERVICES, "b"));
        assert_eq!(cache.outage_since(), None);

        list(&mut cache, 0, &["a"]);
        assert!(cache.store.coverage.is_complete(&SERVICES, "a"));
    }

    #[test]
    fn neither_an_absent_kind_nor_one_that_errs_is_an_outage() {
        let mut cache = loaded();
        fail(&mut cache, 2, ApiError::Refused { code: 500, message: "webhook".into() });
        assert_eq!(cache.outage_since(), None);
        assert!(cache.error().unwrap().contains("gateways: webhook"));

        fail(&mut cache, 2, ApiError::NotFound(String::new()));
        assert_eq!(cache.error(), None);
        assert!(cache.store.coverage.is_complete(&GATEWAYS, "a"));
    }

    #[test]
    fn a_change_to_a_pod_can_wait_only_while_a_replica_is_ready() {
        let mut cache = ClusterCache::new(&[WatchScope::new(&PODS, None)], Namespaces::default());
        list(&mut cache, 0, &[]);
        let mut is_urgent = |pod: &str, ready: Option<&str>| {
            let name = Name::new("shop", pod);
            let owner = json!({"kind": "ReplicaSet", "name": "web", "controller": true});
            let json = json!({
                "metadata": {"namespace": "shop", "name": pod, "ownerReferences": [owner]},
                "status": {"conditions": [{"type": "Ready", "status": ready}]},
            });
            let event = match ready {
                Some(_) => WatchEvent::Applied(name, Object::from_api(&PODS, json)),
                None => WatchEvent::Deleted(name),
            };
            cache.apply(0, event, NOW);
            !cache.take_changed([].iter()).is_empty()
        };
        assert!(is_urgent("a", Some("True")));
        assert!(!is_urgent("b", Some("True")));
        assert!(!is_urgent("a", None));
        assert!(is_urgent("b", Some("False")));
        cache.mark_counts_changed();
        assert_eq!(Vec::from_iter(cache.take_changed([].iter())), ["shop"]);
    }

    #[test]
    fn a_change_marks_only_its_own_namespace() {
        let mut cache = loaded();
        cache.take_changed([].iter());
        cache.apply(1, WatchEvent::Deleted(Name::new("b", "web")), NOW);
        assert_eq!(Vec::from_iter(cache.take_changed([].iter())), ["b"]);
    }
}
