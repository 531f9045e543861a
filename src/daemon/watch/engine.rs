//! Runs the watches, and judges a namespace again when something in it changes.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::{Fuse, FusedFuture, FutureExt};
use futures_util::stream::{FuturesUnordered, StreamExt};
use jiff::Timestamp;
use tokio::sync::Notify;

use super::ClusterMonitor;
use super::agents::AgentDirectory;
use super::cache::ClusterCache;
use super::evidence::{EvidenceSchedule, Reply};
use super::status::NamespaceStatus;
use crate::check::{AllEvidence, Options, evaluate};
use crate::clients::kubernetes::{ApiError, Backoff, LazyClient, WatchEvent, WatchScope};
use crate::clouds::{CONTROLLERS, provider_of_node};
use crate::k8s::resource::{EVENTS, FRONTENDS, GATEWAYS, INGRESS_CLASSES, NODES, OF_BACKENDS};
use crate::k8s::{Event, Resource, Store};
use crate::lb::network;
use crate::lb::network::MESH_RESOURCES;
use crate::model::probers::Provider;
use crate::model::requests::AskMode;
use crate::render;
use crate::sources::lock;
use crate::sources::node::Namespaces;

/// After a round, the engine rests this many times as long as the round took. So changes that
/// never stop are judged in batches, at about one percent of a core.
const REST_FACTOR: u32 = 100;
/// Also lets the objects of one `kubectl apply` arrive together.
const SHORTEST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(3);

/// The same for namespaces in which only spare replicas have come and gone. Their rest may be
/// longer, since such a change seldom alters more than a count of pods.
const DEFERRED_REST_FACTOR: u32 = 300;
const SHORTEST_DEFERRED_REST: Duration = Duration::from_secs(2);
const LONGEST_DEFERRED_REST: Duration = Duration::from_secs(60);

/// With no change, the engine still looks this often for questions that are due.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

/// How long the first verdicts wait for a Node to tell the cloud.
const PROVIDER_WAIT: Duration = Duration::from_secs(5);

const SOURCE_NAME: &str = "the watch of the cluster";

#[derive(Debug)]
pub struct WatchConfig {
    pub namespaces: Namespaces,
    /// Where the agents of the DaemonSet are looked for.
    pub own_namespace: String,
    pub probe: AskMode,
    pub provider: Option<Provider>,
}

struct Engine {
    monitor: Arc<ClusterMonitor>,
    evidence: EvidenceSchedule,
    asks_pods: bool,
    statuses: BTreeMap<String, NamespaceStatus>,
    /// When the changes that can wait are next taken in.
    deferred_due_at: Instant,
}

/// What the watches write, and the engine reads. They share one task, so no lock is ever waited
/// for.
struct Inputs {
    cache: Mutex<ClusterCache>,
    agents: Mutex<AgentDirectory>,
    changed: Notify,
}

/// Runs until it is dropped.
pub async fn watch_cluster(client: LazyClient, config: WatchConfig, monitor: Arc<ClusterMonitor>) {
    let scopes = scopes(&config.namespaces);
    let mut cache = ClusterCache::new(&scopes, config.namespaces);
    cache.store.provider = config.provider;
    cache.awaits_provider = config.provider.is_none();
    let inputs =
        &Inputs { cache: Mutex::new(cache), agents: Mutex::default(), changed: Notify::new() };
    let watches = scopes.iter().enumerate().map(|(index, scope)| {
        client.watch(scope, move |event| {
            let mut cache = lock(&inputs.cache);
            let is_of_object = matches!(event, WatchEvent::Applied(..) | WatchEvent::Deleted(_));
            let had_deferred = cache.changes.has_deferred();
            cache.apply(index, event, Timestamp::now());
            // The engine has a time set already for the changes that can wait.
            if !(is_of_object && had_deferred) || cache.changes.has_marked() {
                inputs.changed.notify_one();
            }
        })
    });
    let watches = FuturesUnordered::from_iter(watches).collect::<()>();
    let agent_scope = AgentDirectory::scope(config.own_namespace);
    let agent_watch = client.watch(&agent_scope, |event| {
        if lock(&inputs.agents).apply(event) {
            lock(&inputs.cache).changes.mark_all();
            inputs.changed.notify_one();
        }
    });
    let engine = Engine {
        monitor,
        evidence: EvidenceSchedule::new(config.probe),
        asks_pods: config.probe != AskMode::Never,
        statuses: BTreeMap::new(),
        deferred_due_at: Instant::now(),
    };
    let finding = find_provider(&client, inputs);
    let giving_up = async {
        tokio::time::sleep(PROVIDER_WAIT).await;
        lock(&inputs.cache).awaits_provider = false;
        inputs.changed.notify_one();
    };
    tokio::join!(watches, agent_watch, finding, giving_up, engine.run(inputs));
}

/// Learns the cloud from one Node, unless it was given. Without RBAC to list Nodes, each
/// frontend's own annotations must tell.
async fn find_provider(client: &LazyClient, inputs: &Inputs) {
    if lock(&inputs.cache).store.provider.is_some() {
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
    let mut cache = lock(&inputs.cache);
    cache.store.provider = node.as_ref().and_then(provider_of_node);
    cache.awaits_provider = false;
    cache.changes.mark_all();
    inputs.changed.notify_one();
}

/// One watch for each kind that `check` reads, and for each namespace that was named.
fn scopes(namespaces: &Namespaces) -> Vec<WatchScope> {
    let of_controllers = CONTROLLERS.iter().flat_map(|controller| controller.info().resources);
    let mut resources: Vec<&'static Resource> = vec![&GATEWAYS, &INGRESS_CLASSES, &EVENTS];
    resources
        .extend(FRONTENDS.iter().chain(&OF_BACKENDS).chain(&MESH_RESOURCES).chain(of_controllers));
    resources.sort();
    resources.dedup();

    let mut scopes = Vec::new();
    for resource in resources {
        // A route may name the Gateway of a namespace that is not watched.
        if !resource.is_namespaced || resource == &GATEWAYS {
            scopes.push(WatchScope::new(resource, None));
            continue;
        }
        let excluded = namespaces.except.iter().map(|name| format!("metadata.namespace!={name}"));
        let mut fields: Vec<_> = excluded.collect();
        if resource == &EVENTS {
            fields.push(Event::NOT_OF_PODS.to_owned());
        }
        let scope = |namespace| WatchScope::new(resource, namespace).with_fields(&fields.join(","));
        if namespaces.only.is_empty() {
            scopes.push(scope(None));
        }
        let mut only = BTreeSet::from_iter(namespaces.only.iter().map(String::as_str));
        if !only.is_empty() {
            only.extend(network::mesh_wide_namespace(resource));
        }
        scopes.extend(only.into_iter().map(|namespace| scope(Some(namespace.to_owned()))));
    }
    scopes
}

impl Engine {
    async fn run(mut self, inputs: &Inputs) {
        // One batch of questions is out at a time, which bounds the connections.
        let mut asking = pin!(Fuse::terminated());
        let mut next_round = tokio::time::Instant::now();
        let mut has_changes = true;
        loop {
            let wake_at = if has_changes {
                next_round
            } else if lock(&inputs.cache).changes.has_deferred() {
                tokio::time::Instant::from(self.deferred_due_at)
                    .clamp(next_round, next_round + LONGEST_IDLE)
            } else {
                next_round + LONGEST_IDLE
            };
            tokio::select! {
                () = inputs.changed.notified(), if !has_changes => {
                    has_changes = true;
                    next_round = next_round.max(tokio::time::Instant::now() + SHORTEST_REST);
                }
                replies = &mut asking, if !asking.is_terminated() => {
                    has_changes |= self.note_replies(replies, inputs);
                }
                () = tokio::time::sleep_until(wake_at) => {
                    let began = Instant::now();
                    let takes_deferred = began >= self.deferred_due_at;
                    let is_current = self.round(inputs, takes_deferred).await;
                    if takes_deferred {
                        let rest = began.elapsed() * DEFERRED_REST_FACTOR;
                        self.deferred_due_at =
                            began + rest.clamp(SHORTEST_DEFERRED_REST, LONGEST_DEFERRED_REST);
                    }
                    if is_current && asking.is_terminated() {
                        asking.set(self.evidence.ask_what_is_due(began).fuse());
                    }
                    let rest = (began.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST);
                    next_round = tokio::time::Instant::now() + rest;
                    has_changes = false;
                }
            }
        }
    }

    /// True if any was news.
    fn note_replies(&mut self, replies: Vec<Reply>, inputs: &Inputs) -> bool {
        let namespaces = Vec::from_iter(
            replies.into_iter().filter_map(|reply| self.evidence.note(reply, Instant::now())),
        );
        namespaces.iter().for_each(|namespace| lock(&inputs.cache).changes.mark(namespace));
        !namespaces.is_empty()
    }

    /// Judges what has changed, and publishes. False if the cache is not current.
    async fn round(&mut self, inputs: &Inputs, takes_deferred: bool) -> bool {
        let now = Timestamp::now();
        let changed = {
            let mut cache = lock(&inputs.cache);
            self.monitor.report(SOURCE_NAME, cache.error());
            if cache.outage_since().is_some() || cache.is_loading() {
                self.monitor.set_stale_since(cache.outage_since());
                return false;
            }
            self.monitor.add_earlier_events(cache.take_earlier_events());
            for (namespace, _) in self.statuses.iter().filter(|(_, status)| status.has_expired(now))
            {
                cache.changes.mark(namespace);
            }
            let ClusterCache { changes, store, .. } = &mut *cache;
            store.read_at = Some(now);
            if takes_deferred {
                changes.mark_deferred();
            }
            changes.take(store, self.statuses.keys())
        };
        for namespace in changed {
            self.judge(namespace, &lock(&inputs.cache).store, &lock(&inputs.agents), now);
            // `/healthz` is served from this thread too.
            tokio::task::yield_now().await;
        }

        let gaps = lock(&inputs.cache).store.coverage.gaps();
        let mut gaps: Vec<_> = gaps.iter().map(render::check::gap).collect();
        gaps.extend(self.statuses.values().flat_map(|status| status.gaps.iter().cloned()));
        let unclaimed = self.statuses.values().map(|status| status.unclaimed).sum();
        gaps.extend(render::watch::unclaimed(unclaimed));
        let backends = self.statuses.values().flat_map(NamespaceStatus::backends).collect();
        self.monitor.publish(backends, gaps);
        true
    }

    fn judge(&mut self, namespace: String, store: &Store, agents: &AgentDirectory, now: Timestamp) {
        let options = Options {
            namespace: Some(namespace.clone()),
            asks_pods: self.asks_pods,
            ..Options::default()
        };
        // What to ask follows from the objects alone, or an answer could cancel its own question.
        let mut report = evaluate(store, &AllEvidence::new(), &options);
        self.evidence.plan(&namespace, store, &report, agents);
        let earlier = self.statuses.remove(&namespace).unwrap_or_default();
        let mut gathered = self.evidence.gathered(&namespace, &report);
        earlier.note_changes(&report, &mut gathered.evidence, now);
        if !gathered.evidence.is_empty() {
            report = evaluate(store, &gathered.evidence, &options);
        }
        let status = earlier.updated(&report, &gathered, now);
        if !status.is_empty() {
            self.statuses.insert(namespace, status);
        }
    }
}
