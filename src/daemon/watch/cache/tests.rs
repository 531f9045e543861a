use std::time::Instant;

use serde_json::{Value, json};

use super::*;
use crate::clients::kubernetes::WatchScope;
use crate::k8s::resource::TCP_ROUTES;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// It watches the Services of `a`, those of `b`, and all Gateways. Each namespace has one Service.
fn loaded() -> ClusterCache {
    let of = |namespace: &str| WatchScope::new(&SERVICES, Some(namespace.to_owned()));
    let scopes = [of("a"), of("b"), WatchScope::new(&GATEWAYS, None)];
    let mut cache = ClusterCache::new(&scopes.map(Feed::from), Namespaces::default());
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
        cache.apply(index, WatchEvent::Applied(name.clone(), object));
    }
    cache.apply(index, WatchEvent::Listed { names, began: Instant::now() });
    cache.apply(index, WatchEvent::Watching);
}

fn fail(cache: &mut ClusterCache, index: usize, error: ApiError) {
    cache.apply(index, WatchEvent::Failed { verb: "list", error, heard_at: NOW });
}

#[test]
fn an_outage_keeps_the_objects_until_every_watch_is_back() {
    let mut cache = loaded();
    (0..3).for_each(|index| fail(&mut cache, index, ApiError::Unreachable("down".into())));
    assert_eq!(cache.store.services().keys().count(), 2);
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
    assert_eq!(cache.store.services().keys().count(), 1);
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
    let mut cache =
        ClusterCache::new(&[WatchScope::new(&PODS, None).into()], Namespaces::default());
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
        cache.apply(0, event);
        !cache.changes.take(&cache.store, [].iter()).is_empty()
    };
    assert!(is_urgent("web-a", Some("True")));
    assert!(!is_urgent("web-b", Some("True")));
    assert!(!is_urgent("web-a", None));
    assert!(is_urgent("web-b", Some("False")));
    assert!(is_urgent("web-b", Some("True")));
    assert!(!is_urgent("web-c", Some("False")));
    cache.changes.mark_deferred();
    assert_eq!(Vec::from_iter(cache.changes.take(&cache.store, [].iter())), ["shop"]);
}

#[test]
fn a_change_marks_only_its_own_namespace() {
    let mut cache = loaded();
    cache.changes.take(&cache.store, [].iter());
    cache.apply(1, WatchEvent::Deleted(Name::new("b", "web")));
    assert_eq!(Vec::from_iter(cache.changes.take(&cache.store, [].iter())), ["b"]);
}

#[test]
fn what_bears_on_other_namespaces_marks_them_too() {
    for resource in aws::SHARED_SETTINGS.into_iter().chain([&TCP_ROUTES]) {
        let mut cache = listed(&[resource]);
        assert!(marks_another(&mut cache, 0, Some(json!({}))), "{}", resource.kind);
    }
}

#[test]
fn a_group_is_judged_again_when_a_member_joins_or_leaves_or_its_service_changes() {
    let (ingress, service) = (0, 1);
    let plain = || Some(json!({}));
    let grouped = || Some(json!({"alb.ingress.kubernetes.io/group.name": "public"}));
    let steps = [
        (ingress, plain(), false),
        (service, plain(), false),
        (ingress, grouped(), true),
        (service, None, true),
        (ingress, plain(), true),
        (ingress, grouped(), true),
        (ingress, None, true),
        (service, plain(), false),
    ];
    let mut cache = listed(&[&INGRESSES, &SERVICES]);
    for (step, (index, annotations, marks)) in steps.into_iter().enumerate() {
        assert_eq!(marks_another(&mut cache, index, annotations), marks, "step {step}");
    }
}

fn listed(resources: &[&'static Resource]) -> ClusterCache {
    let feeds = Vec::from_iter(resources.iter().map(|one| WatchScope::new(one, None).into()));
    let mut cache = ClusterCache::new(&feeds, Namespaces::default());
    (0..feeds.len()).for_each(|index| list(&mut cache, index, &[]));
    cache.changes.take(&cache.store, [].iter());
    cache
}

/// Applies `edge/web` with these annotations, or deletes it, and says whether `shop` is marked.
fn marks_another(cache: &mut ClusterCache, index: usize, annotations: Option<Value>) -> bool {
    let name = Name::new("edge", "web");
    let event = match annotations {
        Some(annotations) => {
            let metadata = json!({"namespace": "edge", "name": "web", "annotations": annotations});
            let resource = cache.watches[index].resource();
            WatchEvent::Applied(name, Object::from_api(resource, json!({"metadata": metadata})))
        }
        None => WatchEvent::Deleted(name),
    };
    cache.apply(index, event);
    cache.changes.take(&cache.store, ["shop".to_owned()].iter()).contains("shop")
}

#[test]
fn a_new_list_of_one_watch_of_events_keeps_those_of_the_others() {
    let mut feeds = Feed::all(&Namespaces::default());
    feeds.retain(|feed| feed.scope.resource == &EVENTS);
    let mut cache = ClusterCache::new(&feeds, Namespaces::default());
    let [first, second] = clouds::POD_EVENT_REASONS;
    let events = [("Ingress", "Sync"), ("Pod", first), ("Pod", second)];
    for (index, (kind, reason)) in events.into_iter().enumerate() {
        let json = json!({
            "metadata": {"namespace": "shop", "name": reason},
            "involvedObject": {"kind": kind, "name": "web"}, "type": "Warning", "reason": reason,
        });
        let object = Object::from_api(&EVENTS, json);
        cache.apply(index, WatchEvent::Applied(Name::new("shop", reason), object));
    }
    for (index, left) in [(1, 2), (0, 1), (2, 0)] {
        list(&mut cache, index, &[]);
        assert_eq!(cache.store.events().keys().count(), left);
    }
}

#[test]
fn a_namespace_whose_large_objects_outgrow_their_share_loses_only_its_own() {
    let mut cache = loaded();
    let add = |cache: &mut ClusterCache, index, namespace, number: u32| {
        let name = Name::new(namespace, &format!("large-{number}"));
        let annotations = json!({"file": "x".repeat(1_000_000)});
        let metadata =
            json!({"namespace": namespace, "name": name.name, "annotations": annotations});
        let object = Object::from_api(&SERVICES, json!({"metadata": metadata}));
        cache.apply(index, WatchEvent::Applied(name, object));
    };
    (0..40).for_each(|number| add(&mut cache, 0, "a", number));
    (0..40).for_each(|_| add(&mut cache, 1, "b", 0));
    let count = |namespace| cache.store.services().in_namespace(namespace).count();
    assert_eq!((count("a"), count("b")), (1 + 33, 1 + 1));
    assert!(!cache.store.coverage.is_complete(&SERVICES, "a"));
    assert!(cache.store.coverage.is_complete(&SERVICES, "b"));

    list(&mut cache, 0, &["a"]);
    add(&mut cache, 0, "a", 0);
    assert!(cache.store.coverage.is_complete(&SERVICES, "a"));
}
