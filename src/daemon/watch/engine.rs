//! Runs the watches, the asking and the judging side by side.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};

use super::agents::AgentDirectory;
use super::asking::keep_asking;
use super::cache::{ClusterCache, Feed};
use super::judge::judge;
use super::judging::Judging;
use super::{ClusterMonitor, Knowledge};
use crate::clients::kubernetes::{ApiError, Backoff, LazyClient, WatchEvent};
use crate::clouds::provider_of_node;
use crate::k8s::resource::NODES;
use crate::model::probers::Provider;
use crate::sources::lock;
use crate::sources::node::Namespaces;

/// How long the first verdicts wait for a Node to tell the cloud.
const PROVIDER_WAIT: Duration = Duration::from_secs(5);

const SOURCE_NAME: &str = "the watch of the cluster";

#[derive(Debug)]
pub struct WatchConfig {
    pub namespaces: Namespaces,
    /// Where the agents of the DaemonSet are looked for.
    pub own_namespace: String,
    pub asks_pods: bool,
    pub provider: Option<Provider>,
}

/// Runs until it is dropped.
pub async fn watch_cluster(client: LazyClient, config: WatchConfig, monitor: Arc<ClusterMonitor>) {
    let feeds = Feed::all(&config.namespaces);
    let mut cache = ClusterCache::new(&feeds, config.namespaces);
    cache.store.provider = config.provider;
    cache.awaits_provider = config.provider.is_none();
    let (knowledge, monitor) = (&Mutex::new(Knowledge::new(cache)), &*monitor);

    let watches = feeds.iter().enumerate().map(|(index, feed)| {
        client.watch(&feed.scope, move |event| {
            let cache = &mut lock(knowledge).cache;
            let is_of_object = matches!(event, WatchEvent::Applied(..) | WatchEvent::Deleted(_));
            cache.apply(index, event);
            // Trouble shows at once, however busy the judging is.
            if !is_of_object {
                monitor.report(SOURCE_NAME, cache.error());
                cache.outage_since().into_iter().for_each(|since| monitor.mark_stale(since));
            }
        })
    });
    let agent_scope = AgentDirectory::scope(config.own_namespace);
    let agent_watch = client.watch(&agent_scope, |event| {
        let mut knowledge = lock(knowledge);
        if knowledge.agents.apply(event) {
            knowledge.cache.changes.mark_all();
        }
    });
    let giving_up = async {
        tokio::time::sleep(PROVIDER_WAIT).await;
        lock(knowledge).cache.awaits_provider = false;
    };
    tokio::join!(
        FuturesUnordered::from_iter(watches).collect::<()>(),
        agent_watch,
        find_provider(&client, knowledge),
        giving_up,
        keep_asking(knowledge),
        Judging::new(knowledge, monitor, config.asks_pods, judge).run(),
    );
}

/// Learns the cloud from one Node, unless it was given. Without RBAC to list Nodes, each
/// frontend's own annotations must tell.
async fn find_provider(client: &LazyClient, knowledge: &Mutex<Knowledge>) {
    if lock(knowledge).cache.store.provider.is_some() {
        return;
    }
    let mut backoff = Backoff::default();
    let node = loop {
        let answer = match client.get().await {
            Ok(client) => client.first(&NODES).await,
            Err(error) => Err(error),
        };
        if !answer.as_ref().is_err_and(ApiError::is_outage) {
            break answer.ok().flatten();
        }
        backoff.pause().await;
    };
    let cache = &mut lock(knowledge).cache;
    cache.store.provider = node.as_ref().and_then(provider_of_node);
    cache.awaits_provider = false;
    cache.changes.mark_all();
}
