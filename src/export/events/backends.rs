//! The Events of `watch`, on each backend's Ingress or route and on its Service.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::notice::{InvolvedObject, Notice};
use super::publisher::Publisher;
use super::rate_limiter::{EventRateLimiter, Topic};
use crate::clients::kubernetes::LazyClient;
use crate::daemon::watch::{BackendStatus, BackendVerdict, ClusterMonitor, EarlierEvent};
use crate::findings;
use crate::model::stages::Severity;
use crate::render::traffic::event::reason;
use crate::render::watch::{RECOVERY_REASON, check_command};

/// An Event has 1,024 bytes for its message, and the command at its end must fit.
const MAX_CAUSE_BYTES: usize = 700;

/// However often verdicts are published, they are looked through only this often.
const SHORTEST_WAIT: Duration = Duration::from_secs(5);

/// Runs until it is dropped.
pub async fn raise_backend_events(client: LazyClient, monitor: Arc<ClusterMonitor>) {
    let mut snapshots = monitor.subscribe();
    let mut publisher = Publisher::new(client);
    loop {
        // A stale verdict may no longer hold, and the API server is out of reach anyway.
        let current = snapshots.wait_for(|one| !one.is_loading && one.stale_since.is_none()).await;
        let Ok(backends) = current.map(|snapshot| snapshot.backends.clone()) else { return };

        remember(&mut publisher.limiter, monitor.take_earlier_events());
        let all_subjects = backends.iter().flat_map(|backend| subjects(backend));
        let keys: BTreeSet<_> = all_subjects.map(|subject| subject.key()).collect();
        publisher.limiter.retain(|key| keys.contains(key));
        let notices = backends.iter().flat_map(|backend| notices(backend)).collect();
        let wait = publisher.publish(notices, Timestamp::now()).await;

        tokio::time::sleep(SHORTEST_WAIT).await;
        let _ = tokio::time::timeout(wait.saturating_sub(SHORTEST_WAIT), snapshots.changed()).await;
    }
}

/// Counts the Events of an earlier process as this one's, so that a restart repeats none of them.
fn remember(limiter: &mut EventRateLimiter, mut events: Vec<EarlierEvent>) {
    events.sort_by_key(|event| event.time);
    for event in events {
        let kind = findings::all().find(|kind| reason(kind.code) == event.reason);
        let topic = kind.map_or(Topic::Recovery, |kind| Topic::Finding(kind.code));
        limiter.note(&InvolvedObject::key_of(&event.uid, &event.part), topic, true, event.time);
    }
}

fn subjects(backend: &BackendStatus) -> impl Iterator<Item = InvolvedObject> {
    backend.objects.iter().map(|object| InvolvedObject {
        resource: object.resource,
        name: object.name.clone(),
        uid: object.uid.clone(),
        part: format!("{}:{}", backend.service, backend.port),
    })
}

/// Only the worst finding is raised. The command in its message gives the rest.
fn notices(backend: &BackendStatus) -> Vec<Notice> {
    let BackendStatus { namespace, service, port, .. } = backend;
    let worst = backend.findings.first().filter(|finding| finding.severity > Severity::Info);
    let (topic, reason, message) = match (backend.verdict, worst) {
        (BackendVerdict::Ok, _) => {
            let message = format!("Service {service}, port {port}, has no finding any more.");
            (Topic::Recovery, RECOVERY_REASON.to_owned(), message)
        }
        (BackendVerdict::Failing | BackendVerdict::AtRisk, Some(finding)) => {
            let state =
                if backend.verdict == BackendVerdict::Failing { "failing" } else { "at risk" };
            let cause = finding.message.trim_end_matches('.');
            let cause = &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)];
            let message = format!(
                "Service {service}, port {port}, is {state}: {cause}. \
                 For the fix, run: {}",
                check_command(namespace, service)
            );
            (Topic::Finding(finding.code), reason(finding.code), message)
        }
        _ => return Vec::new(),
    };
    let notice = |subject| Notice {
        subject,
        topic,
        since: backend.since,
        reason: reason.clone(),
        message: message.clone(),
        host: String::new(),
    };
    subjects(backend).map(notice).collect()
}
