//! Follows the objects of one kind, with kube's watcher and its back-off.
//!
//! The watcher lists once, and then resumes its watch for as long as that works. It does not say
//! when a watch that failed works again, so after an error a new watcher is started. Its list is
//! the proof of recovery.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use kube::runtime::utils::Backoff as _;
use kube::runtime::watcher::{self, DefaultBackoff, Event, watcher};
use tokio::time::timeout;

use super::{ApiClient, ApiError, LazyClient, PAGE_SIZE, REQUEST_TIMEOUT};
use crate::k8s::{LoadError, Name, Object, Resource};

/// A watch that has not been refused this long after its list is taken to be open.
const REFUSED_WITHIN: Duration = Duration::from_millis(500);

/// The status of a watch whose resource version has expired. That is routine, and no failure.
const GONE: u16 = 410;

/// Which objects to follow.
#[derive(Debug, Clone)]
pub struct WatchScope {
    pub resource: &'static Resource,
    /// `None` for all.
    pub namespace: Option<String>,
    config: watcher::Config,
}

impl WatchScope {
    pub fn new(resource: &'static Resource, namespace: Option<String>) -> Self {
        Self { resource, namespace, config: watcher::Config::default().page_size(PAGE_SIZE) }
    }

    pub fn with_fields(self, selector: &str) -> Self {
        Self { config: self.config.fields(selector), ..self }
    }

    pub fn with_labels(self, selector: &str) -> Self {
        Self { config: self.config.labels(selector), ..self }
    }

    /// Lists from the API server's cache, where any other list could make etcd read every object
    /// of the kind. Such a list may come in one page, so it must be short.
    pub fn listed_from_cache(self) -> Self {
        Self { config: self.config.any_semantic(), ..self }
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
    /// The objects that were delivered may be out of date, until the next `Watching`.
    Failed {
        verb: &'static str,
        error: ApiError,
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
    pub async fn watch(&self, scope: &WatchScope, mut tell: impl FnMut(WatchEvent)) {
        let mut backoff = Backoff::default();
        loop {
            let (verb, error) = match self.get().await {
                Ok(client) => {
                    let (verb, error) = client.watch_until_error(scope, &mut tell).await;
                    (verb, client.unless_absent(scope.resource, error).await)
                }
                Err(error) => ("list", error),
            };
            tracing::debug!("cannot {verb} {}: {error}", scope.resource.plural);
            if !matches!(error, ApiError::Refused { code: GONE, .. }) {
                tell(WatchEvent::Failed { verb, error });
            }
            backoff.pause().await;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Listing,
    Opening,
    Watching,
}

impl ApiClient {
    /// Gives the verb that failed, and its error.
    async fn watch_until_error(
        &self,
        scope: &WatchScope,
        tell: &mut impl FnMut(WatchEvent),
    ) -> (&'static str, ApiError) {
        let resource = scope.resource;
        let api = self.api(resource, scope.namespace.as_deref());
        let mut events = pin!(watcher(api, scope.config.clone()));
        let mut phase = Phase::Listing;
        let mut names = BTreeSet::new();
        let began = Instant::now();
        loop {
            let verb = if phase == Phase::Listing { "list" } else { "watch" };
            let next = match phase {
                Phase::Listing => timeout(REQUEST_TIMEOUT, events.next()).await.ok().flatten(),
                Phase::Opening => timeout(REFUSED_WITHIN, events.next()).await.ok().flatten(),
                Phase::Watching => events.next().await,
            };
            let event = match next.transpose() {
                Ok(event) => event,
                Err(error) => return (verb, cause_of(error)),
            };
            if phase == Phase::Opening {
                phase = Phase::Watching;
                tell(WatchEvent::Watching);
            } else if event.is_none() {
                return (verb, ApiError::timed_out());
            }
            match event {
                None | Some(Event::Init) => {}
                Some(Event::InitApply(object)) => {
                    names.insert(object.name());
                    tell(WatchEvent::Applied(object.name(), object.into_object(resource)));
                }
                Some(Event::InitDone) => {
                    tracing::debug!("listed {} {}", names.len(), resource.plural);
                    phase = Phase::Opening;
                    tell(WatchEvent::Listed { names: std::mem::take(&mut names), began });
                }
                Some(Event::Apply(object)) => {
                    tell(WatchEvent::Applied(object.name(), object.into_object(resource)));
                }
                Some(Event::Delete(object)) => tell(WatchEvent::Deleted(object.name())),
            }
        }
    }
}

fn cause_of(error: watcher::Error) -> ApiError {
    match error {
        watcher::Error::InitialListFailed(error)
        | watcher::Error::WatchStartFailed(error)
        | watcher::Error::WatchFailed(error) => error.into(),
        watcher::Error::WatchError(status) => kube::Error::Api(status).into(),
        watcher::Error::NoResourceVersion => ApiError::Unreadable(error.to_string()),
    }
}
