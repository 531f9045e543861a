//! Judges the namespaces that have changed, and publishes their verdicts.
//!
//! The work is done on another thread, so that it delays neither `/healthz` nor the timing of a
//! pod's answer. A namespace that takes long is left to finish by itself, while the others go on.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::judge::{Input, Output, View};
use super::status::NamespaceStatus;
use super::{ClusterMonitor, Knowledge};
use crate::render;
use crate::sources::lock;

/// After a round, it rests this many times as long as the round took. So changes that never stop
/// are judged in batches, at about one percent of a core.
const REST_FACTOR: u32 = 100;
const SHORTEST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_millis(2500);
/// Lets the objects of one `kubectl apply` arrive together.
const SETTLING: Duration = Duration::from_millis(250);

/// The same for namespaces in which only spare replicas have come and gone. Their rest may be
/// longer, since such a change seldom alters more than a count of pods.
const DEFERRED_REST_FACTOR: u32 = 300;
const SHORTEST_DEFERRED_REST: Duration = Duration::from_secs(2);
const LONGEST_DEFERRED_REST: Duration = Duration::from_secs(60);

/// The other namespaces wait this long for one. If it takes longer it is slow, and then gets a
/// tenth of the time at most.
const PATIENCE: Duration = Duration::from_secs(1);
const SLOW_REST_FACTOR: u32 = 9;
const MAX_THREADS: usize = 3;
/// A change that has waited this long for its verdict is a gap.
const LATE: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Namespace {
    /// `None` until it has been judged.
    status: Option<Arc<NamespaceStatus>>,
    /// Since when it has had a change that no judgement has taken in.
    changed_at: Option<Instant>,
    /// While it is being judged, the time of that change.
    judged_for: Option<Instant>,
    /// Set if it was slow last time.
    rests_until: Option<Instant>,
    has_panicked: bool,
}

struct Finished {
    namespace: String,
    /// `None` after a panic.
    output: Option<(Output, Duration)>,
}

pub struct Judging<'a> {
    knowledge: &'a Mutex<Knowledge>,
    monitor: &'a ClusterMonitor,
    asks_pods: bool,
    judge: fn(Input) -> Output,
    namespaces: BTreeMap<String, Namespace>,
    running: FuturesUnordered<BoxFuture<'static, Finished>>,
}

impl<'a> Judging<'a> {
    pub fn new(
        knowledge: &'a Mutex<Knowledge>,
        monitor: &'a ClusterMonitor,
        asks_pods: bool,
        judge: fn(Input) -> Output,
    ) -> Self {
        let (namespaces, running) = Default::default();
        Self { knowledge, monitor, asks_pods, judge, namespaces, running }
    }

    /// Runs until it is dropped.
    pub async fn run(mut self) {
        let mut deferred_due_at = Instant::now();
        loop {
            if lock(self.knowledge).cache.changes.has_marked() {
                sleep(SETTLING).await;
            }
            let began = Instant::now();
            let takes_deferred = began >= deferred_due_at;
            self.round(takes_deferred).await;
            let took = began.elapsed();
            if takes_deferred {
                let rest = took * DEFERRED_REST_FACTOR;
                deferred_due_at = began + rest.clamp(SHORTEST_DEFERRED_REST, LONGEST_DEFERRED_REST);
            }
            sleep((took * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST)).await;
        }
    }

    async fn round(&mut self, takes_deferred: bool) {
        while let Some(finished) = self.running.next().now_or_never().flatten() {
            self.accept(finished);
        }
        if !lock(self.knowledge).cache.is_current() {
            return;
        }
        self.take_changes(takes_deferred);
        let now = Instant::now();
        let due = self.namespaces.iter().filter(|(_, namespace)| namespace.is_due(now));
        let due = Vec::from_iter(due.map(|(name, it)| (name.clone(), it.rests_until.is_some())));
        if !due.is_empty() {
            let view = Arc::new(lock(self.knowledge).view(Timestamp::now()));
            for (name, is_slow) in due {
                // Those that are known to be slow share one thread.
                if !is_slow || self.running.is_empty() {
                    self.start(&name, &view);
                    self.wait_for(&name).await;
                }
            }
        }
        self.publish();
    }

    fn take_changes(&mut self, takes_deferred: bool) {
        let cache = &mut lock(self.knowledge).cache;
        self.monitor.add_earlier_events(cache.take_earlier_events());
        let now = Timestamp::now();
        for (name, namespace) in &self.namespaces {
            let is_idle = namespace.judged_for.is_none();
            if is_idle && namespace.status.as_ref().is_some_and(|it| it.has_expired(now)) {
                cache.changes.mark(name);
            }
        }
        if takes_deferred {
            cache.changes.mark_deferred();
        }
        for name in cache.changes.take(&cache.store, self.namespaces.keys()) {
            self.namespaces.entry(name).or_default().changed_at.get_or_insert_with(Instant::now);
        }
    }

    fn start(&mut self, name: &str, view: &Arc<View>) {
        let namespace = self.namespaces.entry(name.to_owned()).or_default();
        namespace.judged_for = namespace.changed_at.take();
        let knowledge = lock(self.knowledge);
        let input = Input {
            namespace: name.to_owned(),
            view: view.clone(),
            asks_pods: self.asks_pods,
            of_pods: knowledge.of_pods.of(name),
            of_agents: knowledge.of_agents.of(name),
            earlier: namespace.status.clone().unwrap_or_default(),
        };
        let judge = self.judge;
        let work = tokio::task::spawn_blocking(move || {
            let began = Instant::now();
            (judge(input), began.elapsed())
        });
        let namespace = name.to_owned();
        self.running.push(work.map(|done| Finished { namespace, output: done.ok() }).boxed());
    }

    /// Returns when the namespace is judged, or when it is slow and a thread is free for the next.
    async fn wait_for(&mut self, name: &str) {
        while self.namespaces.get(name).is_some_and(|it| it.judged_for.is_some()) {
            match timeout(PATIENCE, self.running.next()).await {
                Ok(Some(finished)) => self.accept(finished),
                Err(_) if self.running.len() >= MAX_THREADS => self.publish(),
                Ok(None) | Err(_) => return,
            }
        }
    }

    fn accept(&mut self, Finished { namespace: name, output }: Finished) {
        let now = Instant::now();
        let namespace = self.namespaces.entry(name.clone()).or_default();
        namespace.judged_for = None;
        namespace.has_panicked = output.is_none();
        let (Output { status, pods, agents }, took) = output.unwrap_or_default();
        namespace.rests_until = (took > PATIENCE).then(|| now + took * SLOW_REST_FACTOR);
        let is_worth_keeping =
            !status.is_empty() || namespace.has_panicked || namespace.changed_at.is_some();
        namespace.status = Some(Arc::new(status));
        if !is_worth_keeping {
            self.namespaces.remove(&name);
        }
        let mut knowledge = lock(self.knowledge);
        knowledge.of_pods.set_pods(&name, pods, now);
        knowledge.of_agents.set_agents(&name, &agents);
    }

    fn publish(&self) {
        let cache = &lock(self.knowledge).cache;
        if !cache.is_current() {
            return;
        }
        let statuses = || self.namespaces.values().filter_map(|it| it.status.as_deref());
        let mut gaps = Vec::from_iter(cache.store.coverage.gaps().iter().map(render::check::gap));
        gaps.extend(self.namespaces.iter().filter_map(|(name, namespace)| namespace.gap(name)));
        gaps.extend(statuses().flat_map(|status| status.gaps.iter().cloned()));
        gaps.extend(render::watch::unclaimed(statuses().map(|status| status.unclaimed).sum()));
        self.monitor.publish(statuses().flat_map(NamespaceStatus::backends).collect(), gaps);
    }
}

impl Namespace {
    fn is_due(&self, now: Instant) -> bool {
        self.changed_at.is_some() && self.judged_for.is_none() && self.rests_until <= Some(now)
    }

    fn gap(&self, name: &str) -> Option<String> {
        if self.has_panicked {
            return Some(render::watch::not_judged(name));
        }
        let waited = self.judged_for.or(self.changed_at)?.elapsed();
        (self.status.is_none() || waited >= LATE).then(|| render::watch::judged_late(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::watch::cache::ClusterCache;
    use crate::sources::node::Namespaces;

    /// The namespace `huge` is judged once the test lets go of this.
    static GATE: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

    fn judge(input: Input) -> Output {
        assert_ne!(input.namespace, "odd");
        if input.namespace == "huge" {
            drop(GATE.blocking_lock());
        }
        let mut output = Output::default();
        output.status.gaps.push(format!("{} is judged", input.namespace));
        output
    }

    #[tokio::test]
    async fn a_namespace_that_takes_long_or_panics_is_named_and_holds_up_no_other() {
        let knowledge = Mutex::new(Knowledge::new(ClusterCache::new(&[], Namespaces::default())));
        ["huge", "odd", "shop"].iter().for_each(|name| lock(&knowledge).cache.changes.mark(name));
        let monitor = ClusterMonitor::new().unwrap();
        let gate = GATE.lock().await;
        let wait_for = async |gaps: [&str; 3]| {
            while monitor.snapshot().gaps != gaps {
                sleep(Duration::from_millis(10)).await;
            }
        };
        let test = async {
            let odd = render::watch::not_judged("odd");
            wait_for([&render::watch::judged_late("huge"), &odd, "shop is judged"]).await;
            drop(gate);
            wait_for([&odd, "huge is judged", "shop is judged"]).await;
        };
        tokio::select! {
            () = Judging::new(&knowledge, &monitor, false, judge).run() => unreachable!(),
            done = timeout(Duration::from_secs(180), test) => done.unwrap(),
        }
    }
}
