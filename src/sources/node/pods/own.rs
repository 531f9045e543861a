//! Keeps the facts of the sidecar's own pod.
//!
//! It polls: the right to watch would let the app's ServiceAccount enumerate its neighbours.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch::Sender;

use super::Roster;
use super::object::Pod;
use crate::clients::kubernetes::{ApiError, escape};
use crate::daemon::{Monitor, SourceKind};
use crate::model::observation::PodName;
use crate::model::text::printable;
use crate::sources::node::link::{Backoff, Link};
use crate::verdict::PodFacts;

const INTERVAL: Duration = Duration::from_secs(10);

/// Runs until it is dropped. The roster holds this one pod, under its name in the API server.
pub async fn poll_own_pod(link: Link, roster: Sender<Roster>, monitor: Arc<Monitor>) {
    let name = format!("reading pod {}", monitor.own_pod());
    let mut backoff = Backoff::default();
    loop {
        let pod = get(&link, monitor.own_pod()).await;
        let trouble = pod.as_ref().err().map(|error| format!("{name} fails: {error}"));
        monitor.report_source(SourceKind::ApiServer, &name, trouble.map(|t| printable(&t).into()));
        roster.send_modify(|roster| match &pod {
            Ok(pod) => roster.put(pod.name(), pod.record()),
            Err(_) => roster.forget_unreadiness(),
        });
        let facts = roster.borrow().pods.values().next().map(|record| record.facts.clone());
        if let Some(facts) = facts {
            monitor.update_own(|tracker| {
                // `--target-workload` wins.
                let workload = tracker.pod.workload.take().or(facts.workload);
                tracker.pod = PodFacts { workload, ..facts };
            });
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
