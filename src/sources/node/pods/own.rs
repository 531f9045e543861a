//! Keeps the facts of the sidecar's own pod.
//!
//! It polls: the right to watch would let the app's ServiceAccount enumerate its neighbours.

use std::time::Duration;

use tokio::sync::watch::Sender;

use super::PodStore;
use super::object::Pod;
use crate::clients::kubernetes::{ApiError, escape};
use crate::model::observation::PodName;
use crate::model::text::printable;
use crate::sources::handle::SourceHandle;
use crate::sources::node::link::{Backoff, Link};

const INTERVAL: Duration = Duration::from_secs(10);

/// Runs until it is dropped. The store holds this one pod, under its name in the API server.
pub async fn poll_own_pod(
    link: Link,
    own_pod: PodName,
    store: Sender<PodStore>,
    handle: SourceHandle,
) {
    let name = format!("reading pod {own_pod}");
    let mut backoff = Backoff::default();
    loop {
        let pod = get(&link, &own_pod).await;
        let trouble = pod.as_ref().err().map(|error| format!("{name} fails: {error}"));
        handle.report(&name, trouble.map(|t| printable(&t).into()));
        store.send_modify(|store| match &pod {
            Ok(pod) => store.put(pod.name(), pod.record()),
            Err(_) => store.forget_unreadiness(),
        });
        let facts = store.borrow().pods.values().next().map(|record| record.facts.clone());
        if let Some(facts) = facts {
            handle.set_facts(None, facts);
        }
        if pod.is_ok() {
            backoff.reset();
            tokio::time::sleep(INTERVAL).await;
        } else {
            backoff.pause().await;
        }
    }
}

async fn get(link: &Link, pod: &PodName) -> Result<Pod, ApiError> {
    let api = link.api().await?;
    let pod = pod.or_in(api.default_namespace());
    let path = format!("/api/v1/namespaces/{}/pods/{}", escape(pod.namespace()), escape(pod.pod()));
    // Version 0 is served from the API server's cache.
    api.get(&path, &[("resourceVersion", "0")]).await
}
