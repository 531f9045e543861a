//! Raises findings as Events on their pods, so that `kubectl describe` explains the fault.

mod ledger;
mod notice;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch::Receiver;

use crate::clients::kubernetes::LazyClient;
use crate::daemon::Monitor;
use crate::k8s::resource::EVENTS;
use crate::model::text::printable;
use crate::sources::node::pods::PodStore;
use ledger::Ledger;
use notice::{Notice, notices};

const SHORTEST_REST: Duration = Duration::from_secs(1);
/// Agreement can begin, and the API server come back, with no change in the findings.
const LONGEST_REST: Duration = Duration::from_secs(30);

struct Announcer {
    client: LazyClient,
    stores: Vec<Receiver<PodStore>>,
    monitor: Arc<Monitor>,
    ledger: Ledger,
    is_failing: bool,
}

/// Runs until it is dropped. Only the pods of `stores` get Events.
pub async fn raise_events(
    client: LazyClient,
    stores: Vec<Receiver<PodStore>>,
    monitor: Arc<Monitor>,
) {
    let mut changes = monitor.subscribe();
    let ledger = Ledger::default();
    let mut announcer = Announcer { client, stores, monitor, ledger, is_failing: false };
    loop {
        tokio::time::sleep(SHORTEST_REST).await;
        // A change only wakes this up. What is said is always taken from the present.
        changes.mark_unchanged();
        let rest = announcer.announce().await;
        let _ = tokio::time::timeout(rest.saturating_sub(SHORTEST_REST), changes.changed()).await;
    }
}

impl Announcer {
    /// Raises what is due, and says how long it is until more is.
    async fn announce(&mut self) -> Duration {
        let mut notices = self.notices();
        notices.sort_by_key(|notice| !self.ledger.is_news(&notice.uid, notice.topic));
        let mut rest = LONGEST_REST;
        for notice in &notices {
            let now = self.monitor.now();
            match self.ledger.due_at(&notice.uid, notice.topic, notice.since) {
                Some(due) if due > now => rest = rest.min(due.duration_since(now).unsigned_abs()),
                Some(_) if !self.raise(notice, now).await => return LONGEST_REST / 3,
                _ => {}
            }
        }
        rest
    }

    fn notices(&mut self) -> Vec<Notice> {
        let targets = self.monitor.snapshot().targets;
        let stores: Vec<_> = self.stores.iter().map(Receiver::borrow).collect();
        let pods = || stores.iter().flat_map(|store| &store.pods);
        let uids: BTreeSet<_> = pods().map(|(_, record)| record.uid.as_str()).collect();
        self.ledger.retain(|uid| uids.contains(uid));

        let mut all = Vec::new();
        for target in &targets {
            // The sidecar's own pod may have been named without its namespace.
            let found = pods().find(|(pod, _)| target.name.or_in(pod.namespace()) == **pod);
            if let Some((pod, record)) = found.filter(|(_, record)| !record.facts.is_terminating) {
                all.extend(notices(target, pod, record));
            }
        }
        all
    }

    /// False if the API server is out of reach, so that the rest must wait too.
    async fn raise(&mut self, notice: &Notice, now: Timestamp) -> bool {
        self.ledger.spend(now);
        let event = notice.event(Timestamp::now());
        let answer = async {
            self.client.get().await?.create(&EVENTS, notice.pod.namespace(), &event).await
        }
        .await;
        if let (Err(error), false) = (&answer, self.is_failing) {
            let error = printable(&error.to_string()).into_owned();
            tracing::warn!("cannot raise an Event on {}: {error}; will keep trying", notice.pod);
        }
        self.is_failing = answer.is_err();
        if answer.as_ref().is_err_and(|error| error.is_outage()) {
            return false;
        }
        self.ledger.note(&notice.uid, notice.topic, answer.is_ok(), now);
        true
    }
}
