//! Keeps the store of one node's pods.

use std::collections::BTreeSet;

use tokio::sync::watch::Sender;

use super::{PodStore, pod_name};
use crate::clients::kubernetes::{LazyClient, WatchEvent, WatchScope};
use crate::k8s::resource::PODS;
use crate::model::text::printable;
use crate::sources::handle::SourceHandle;

/// Runs until it is dropped. Readers hear of the first list as one change, even if it failed.
pub async fn watch_node(
    client: LazyClient,
    node: String,
    store: Sender<PodStore>,
    handle: SourceHandle,
) {
    let source = format!("the pod watch of node {}", printable(&node));
    // The API server's cache is indexed by node.
    let scope =
        WatchScope::new(&PODS, None).with_fields(&format!("spec.nodeName={node}")).for_every_node();
    let apply = |event| match event {
        WatchEvent::Applied(_, Ok(object)) => {
            store.send_if_modified(|store| {
                store.add(object);
                store.listed_at.is_some()
            });
        }
        WatchEvent::Applied(name, Err(error)) => {
            tracing::warn!("cannot read {}: {}", pod_name(&name), printable(&error.cause));
        }
        WatchEvent::Deleted(name) => {
            store.send_modify(|store| drop(store.pods.remove(&pod_name(&name))));
        }
        WatchEvent::Listed { names, began } => store.send_modify(|store| {
            let names: BTreeSet<_> = names.iter().map(pod_name).collect();
            store.pods.retain(|name, _| names.contains(name));
            store.listed_at = Some(began);
        }),
        WatchEvent::Watching => handle.report(&source, None),
        WatchEvent::Failed { error, .. } => {
            handle.report(&source, Some(format!("{source} fails: {error}")));
            store.send_modify(PodStore::forget_unreadiness);
        }
    };
    handle.report(&source, None);
    client.watch(&scope, apply).await;
}
