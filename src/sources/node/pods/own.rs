//! Keeps the facts of the sidecar's own pod.
//!
//! It polls, since RBAC permission to watch would also let it list its neighbours.

use std::time::Duration;

use tokio::sync::watch::Sender;

use super::PodStore;
use crate::clients::kubernetes::{ApiError, Backoff, LazyClient};
use crate::k8s::Object;
use crate::k8s::resource::PODS;
use crate::model::observation::PodName;
use crate::sources::handle::SourceHandle;

const INTERVAL: Duration = Duration::from_secs(10);

/// Runs until it is dropped. The store holds this one pod, under its name in the API server.
pub async fn poll_own_pod(
    client: LazyClient,
    own_pod: PodName,
    store: Sender<PodStore>,
    handle: SourceHandle,
) {
    let source = format!("reading pod {own_pod}");
    let mut backoff = Backoff::default();
    loop {
        let answer = get(&client, &own_pod).await;
        let error = answer.as_ref().err().map(|error| format!("{source} fails: {error}"));
        let has_failed = error.is_some();
        handle.report(&source, error);
        store.send_modify(|store| match answer {
            Ok(object) => store.add(object),
            Err(_) => store.forget_unreadiness(),
        });
        let facts = store.borrow().pods.values().next().map(|record| record.facts.clone());
        if let Some(facts) = facts {
            handle.set_facts(None, facts);
        }
        if has_failed {
            backoff.pause().await;
        } else {
            backoff.reset();
            tokio::time::sleep(INTERVAL).await;
        }
    }
}

async fn get(client: &LazyClient, pod: &PodName) -> Result<Object, ApiError> {
    let client = client.get().await?;
    let pod = pod.or_in(client.default_namespace());
    client.get(&PODS, pod.namespace(), pod.pod()).await
}
