//! Follows the objects of one kind: one list, and then a watch that resumes where it ended.
//!
//! A quiet watch and a dead connection look alike. So the server is asked to end each watch after a
//! set time, and one that it does not end has failed. kube's own watcher would reconnect and say
//! nothing. After any error there is a new list, which is the proof of recovery.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use jiff::Timestamp;
use kube::api::{ListParams, WatchEvent as Received, WatchParams};
use kube::runtime::utils::Backoff as _;
use kube::runtime::watcher::DefaultBackoff;
use tokio::time::{sleep_until, timeout};

use super::{ApiClient, ApiError, LazyClient, REQUEST_TIMEOUT, RawObject};
use crate::k8s::{LoadError, Name, Object, Resource};

/// How long the server keeps a watch open. The longer suits what runs on every node.
const LONG_WATCH_SECONDS: u32 = 290;
const SHORT_WATCH_SECONDS: u32 = 50;
/// A watch that is still open this long after its time has gone silent.
const GRACE: Duration = Duration::from_secs(10);
/// A server that ends each watch at once is not asked more often than this.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

/// The status of a watch whose resource version has expired. That is routine, and no failure.
const GONE: u16 = 410;

/// Which objects to follow.
#[derive(Debug, Clone)]
pub struct WatchScope {
    pub resource: &'static Resource,
    /// `None` for all.
    pub namespace: Option<String>,
    params: ListParams,
    watch_seconds: u32,
}

impl WatchScope {
    pub fn new(resource: &'static Resource, namespace: Option<String>) -> Self {
        let params = ListParams::default();
        Self { resource, namespace, params, watch_seconds: SHORT_WATCH_SECONDS }
    }

    pub fn with_fields(self, selector: &str) -> Self {
        Self { params: self.params.fields(selector), ..self }
    }

    pub fn with_labels(self, selector: &str) -> Self {
        Self { params: self.params.labels(selector), ..self }
    }

    /// Spares the API server, for a watch that every node makes. It lists from the server's cache,
    /// where any other list could make etcd read every object of the kind. It is also renewed less
    /// often, and so takes five minutes to notice a silence.
    pub fn for_every_node(self) -> Self {
        Self { params: self.params.match_any(), watch_seconds: LONG_WATCH_SECONDS, ..self }
    }

    fn watch_params(&self) -> WatchParams {
        WatchParams {
            label_selector: self.params.label_selector.clone(),
            field_selector: self.params.field_selector.clone(),
            ..WatchParams::default().timeout(self.watch_seconds)
        }
    }
}

#[derive(Debug)]
pub enum WatchEvent {
    /// An object was listed, added or changed.
    Applied(Name, Result<Object, LoadError>),
    Deleted(Name),
    /// A list is complete. An object that existed when it `began` and is not named has been
    /// deleted.
    Listed {
        names: BTreeSet<Name>,
        began: Instant,
    },
    /// The watch is open, so the objects that were delivered are current.
    Watching,
    /// The objects that were delivered are as of `heard_at`, until the next `Watching`.
    Failed {
        verb: &'static str,
        error: ApiError,
        heard_at: Timestamp,
    },
}

/// Pauses that grow to about half a minute while something keeps failing. They vary at random,
/// so that a cluster's agents do not retry in step, and start over after two quiet minutes.
#[derive(Default)]
pub struct Backoff(DefaultBackoff);

impl Backoff {
    pub async fn pause(&mut self) {
        tokio::time::sleep(self.0.next().unwrap_or(REQUEST_TIMEOUT)).await;
    }

    pub fn reset(&mut self) {
        self.0.reset();
    }
}

impl LazyClient {
    /// Runs until it is dropped.
    pub async fn watch(&self, scope: &WatchScope, tell: impl FnMut(WatchEvent)) {
        let mut follower = Follower { scope, tell, verb: "list", heard_at: Timestamp::now() };
        let mut backoff = Backoff::default();
        loop {
            let error = match self.get().await {
                Ok(client) => {
                    let Err(error) = follower.follow(client).await;
                    client.unless_absent(scope.resource, error).await
                }
                Err(error) => error,
            };
            let Follower { verb, heard_at, .. } = follower;
            tracing::debug!("cannot {verb} {}: {error}", scope.resource.plural);
            if !matches!(error, ApiError::Refused { code: GONE, .. }) {
                (follower.tell)(WatchEvent::Failed { verb, error, heard_at });
            }
            backoff.pause().await;
        }
    }
}

struct Follower<'a, Tell> {
    scope: &'a WatchScope,
    tell: Tell,
    /// What it is doing, as RBAC calls it.
    verb: &'static str,
    /// When the server last showed that the objects are current.
    heard_at: Timestamp,
}

impl<Tell: FnMut(WatchEvent)> Follower<'_, Tell> {
    async fn follow(&mut self, client: &ApiClient) -> Result<Infallible, ApiError> {
        let mut version = self.list(client).await?;
        let patience = Duration::from_secs(self.scope.watch_seconds.into()) + GRACE;
        loop {
            let began = tokio::time::Instant::now();
            let watched = timeout(patience, self.watch(client, &mut version)).await;
            watched.map_err(|_| ApiError::timed_out())??;
            sleep_until(began + SHORTEST_WATCH).await;
        }
    }

    /// Gives the list's resource version.
    async fn list(&mut self, client: &ApiClient) -> Result<String, ApiError> {
        self.verb = "list";
        let WatchScope { resource, namespace, params, .. } = self.scope;
        let began = Instant::now();
        let mut names = BTreeSet::new();
        let listing = client.list_pages(resource, namespace.as_deref(), params.clone(), |object| {
            names.insert(object.name());
            self.tell_of(object);
        });
        let version = listing.await?;
        let version =
            version.ok_or_else(|| ApiError::Unreadable("it has no resource version".to_owned()))?;
        tracing::debug!("listed {} {}", names.len(), resource.plural);
        self.heard_at = Timestamp::now();
        (self.tell)(WatchEvent::Listed { names, began });
        Ok(version)
    }

    /// Runs until the server ends the watch, and keeps `version` at where the next must resume.
    async fn watch(&mut self, client: &ApiClient, version: &mut String) -> Result<(), ApiError> {
        self.verb = "watch";
        let api = client.api(self.scope.resource, self.scope.namespace.as_deref());
        let params = self.scope.watch_params();
        let from = version.clone();
        let mut events = pin!(api.watch(&params, &from).await?);
        self.heard_at = Timestamp::now();
        (self.tell)(WatchEvent::Watching);
        while let Some(event) = events.try_next().await? {
            match event {
                Received::Added(object) | Received::Modified(object) => {
                    object.version().clone_into(version);
                    self.tell_of(object);
                }
                Received::Deleted(object) => {
                    object.version().clone_into(version);
                    (self.tell)(WatchEvent::Deleted(object.name()));
                }
                Received::Bookmark(bookmark) => *version = bookmark.metadata.resource_version,
                Received::Error(status) => return Err(kube::Error::Api(status).into()),
            }
            self.heard_at = Timestamp::now();
        }
        Ok(())
    }

    fn tell_of(&mut self, object: RawObject) {
        (self.tell)(WatchEvent::Applied(object.name(), object.into_object(self.scope.resource)));
    }
}
