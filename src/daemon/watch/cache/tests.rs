use std::time::Instant;

use serde_json::json;

use super::*;
use crate::k8s::resource::SERVICES;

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
    cache.apply(1, WatchEvent::Deleted(Name::new("b", "web")), NOW);
    assert_eq!(Vec::from_iter(cache.changes.take(&cache.store, [].iter())), ["b"]);
}
