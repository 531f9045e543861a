//! Keeps the store of one node: one list, then one watch that is renewed for as long as it works.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures_util::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use serde::Deserialize;
use tokio::sync::watch::Sender;
use tokio::time::timeout;

use super::PodStore;
use super::object::{Metadata, Pod};
use crate::clients::kubernetes::ApiError;
use crate::model::text::printable;
use crate::sources::handle::SourceHandle;
use crate::sources::node::link::{Backoff, Link, spread};

const PODS: &str = "/api/v1/pods";
const LONGEST_WATCH: Duration = Duration::from_secs(600);
/// For a list's body, and for a watch past the end that was asked for.
const PATIENCE: Duration = Duration::from_secs(30);
/// A watch that ends sooner than this counts as a failure, so that nothing can loop fast.
const SHORTEST_GOOD_WATCH: Duration = Duration::from_secs(30);
/// Of a list, or of one change. The API server stores no object above 3 MiB.
const MAX_ANSWER_BYTES: u64 = 32 * 1024 * 1024;

#[derive(Deserialize)]
struct List {
    metadata: Metadata,
    items: Option<Vec<Pod>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum ChangeKind {
    Added,
    Modified,
    Deleted,
    Bookmark,
}

#[derive(Deserialize)]
struct Change {
    r#type: ChangeKind,
    object: Pod,
}

struct NodeWatch {
    link: Link,
    selector: String,
    store: Sender<PodStore>,
    /// Where the next watch goes on from. `None` if a list is needed first.
    version: Option<String>,
}

/// Runs until it is dropped. The store changes once the first attempt is over, even if it failed.
pub async fn watch_node(link: Link, node: String, store: Sender<PodStore>, handle: SourceHandle) {
    let name = format!("the pod watch of node {}", printable(&node));
    let selector = format!("spec.nodeName={node}");
    let mut watch = NodeWatch { link, selector, store, version: None };
    let mut backoff = Backoff::default();
    loop {
        let (length, began) = (spread(LONGEST_WATCH), Instant::now());
        match watch.open(length).await {
            Ok(changes) => {
                handle.report(&name, None);
                if timeout(length + PATIENCE, watch.read(changes)).await != Ok(Some(())) {
                    watch.version = None;
                }
                if began.elapsed() >= SHORTEST_GOOD_WATCH {
                    backoff.reset();
                }
            }
            Err(error) => {
                let trouble = format!("{name} fails: {}", printable(&error.to_string()));
                handle.report(&name, Some(trouble));
                watch.store.send_modify(PodStore::forget_unreadiness);
                watch.version = None;
            }
        }
        backoff.pause().await;
    }
}

impl NodeWatch {
    async fn open(
        &mut self,
        length: Duration,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, ApiError> {
        let version = match self.version.take() {
            Some(version) => version,
            None => self.list().await?,
        };
        let query = [
            ("watch", "true"),
            ("fieldSelector", &self.selector),
            ("resourceVersion", self.version.insert(version)),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &length.as_secs().to_string()),
        ];
        self.link.open(PODS, &query).await
    }

    async fn list(&self) -> Result<String, ApiError> {
        let began = Instant::now();
        // Version 0 is served from the API server's cache, which is indexed by node. Any other
        // list could make etcd read every pod of the cluster.
        let query = [("fieldSelector", self.selector.as_str()), ("resourceVersion", "0")];
        let (mut body, mut text) =
            (self.link.open(PODS, &query).await?.take(MAX_ANSWER_BYTES), Vec::new());
        let read = timeout(PATIENCE, body.read_to_end(&mut text)).await;
        read.unwrap_or_else(|late| Err(late.into()))
            .map_err(|error| ApiError::Unreachable(error.to_string()))?;
        let list: List = serde_json::from_slice(&text)
            .map_err(|error| ApiError::Unreadable(error.to_string()))?;
        let pods = list.items.unwrap_or_default();
        let names: BTreeSet<_> = pods.iter().map(Pod::name).collect();
        self.store.send_modify(|store| {
            store.pods.retain(|name, _| names.contains(name));
            pods.iter().for_each(|pod| store.put(pod.name(), pod.record()));
            store.listed_at = Some(began);
        });
        Ok(list.metadata.resource_version)
    }

    /// `None` if the watch broke, or told of an error such as a version that is too old.
    async fn read(&mut self, mut changes: impl AsyncBufRead + Unpin) -> Option<()> {
        loop {
            let mut line = Vec::new();
            if (&mut changes).take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line).await.ok()? == 0 {
                return Some(());
            }
            let Change { r#type, object: pod } = serde_json::from_slice(&line).ok()?;
            match r#type {
                ChangeKind::Added | ChangeKind::Modified => {
                    self.store.send_modify(|store| store.put(pod.name(), pod.record()));
                }
                ChangeKind::Deleted => {
                    self.store.send_modify(|store| drop(store.pods.remove(&pod.name())));
                }
                ChangeKind::Bookmark => {}
            }
            self.version = Some(pod.metadata.resource_version);
        }
    }
}
