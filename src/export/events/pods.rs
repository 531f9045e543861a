//! The Events of `run`, on the pods that it judges.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch::Receiver;

use super::notice::{InvolvedObject, Notice};
use super::publisher::Publisher;
use super::rate_limiter::Topic;
use crate::clients::kubernetes::LazyClient;
use crate::daemon::Monitor;
use crate::k8s::Name;
use crate::k8s::resource::PODS;
use crate::model::observation::PodName;
use crate::model::stages::Severity;
use crate::render::traffic::{check_command, event};
use crate::sources::node::pods::{PodRecord, PodStore};
use crate::verdict::{Assessment, PodFinding, Verdict};

const SHORTEST_WAIT: Duration = Duration::from_secs(1);

/// Runs until it is dropped. Only the pods of `stores` get Events.
pub async fn raise_pod_events(
    client: LazyClient,
    stores: Vec<Receiver<PodStore>>,
    monitor: Arc<Monitor>,
) {
    let mut changes = monitor.subscribe();
    let mut publisher = Publisher::new(client);
    loop {
        tokio::time::sleep(SHORTEST_WAIT).await;
        // A change only wakes this up. What is said is always taken from the present.
        changes.mark_unchanged();
        let notices = notices(&monitor.snapshot().targets, &stores, &mut publisher);
        let wait = publisher.publish(notices, monitor.now()).await;
        let _ = tokio::time::timeout(wait.saturating_sub(SHORTEST_WAIT), changes.changed()).await;
    }
}

fn notices(
    targets: &[Assessment],
    stores: &[Receiver<PodStore>],
    publisher: &mut Publisher,
) -> Vec<Notice> {
    let stores: Vec<_> = stores.iter().map(Receiver::borrow).collect();
    let pods = || stores.iter().flat_map(|store| &store.pods);
    let uids: BTreeSet<_> = pods().map(|(_, record)| record.uid.as_str()).collect();
    publisher.limiter.retain(|uid| uids.contains(uid));

    let mut all = Vec::new();
    for target in targets {
        // The sidecar's own pod may have been named without its namespace.
        let found = pods().find(|(pod, _)| target.name.or_in(pod.namespace()) == **pod);
        if let Some((pod, record)) = found.filter(|(_, record)| !record.facts.is_terminating) {
            all.extend(notices_of_pod(target, pod, record));
        }
    }
    all
}

/// All that could be said of a pod now, the worst first.
fn notices_of_pod(assessment: &Assessment, pod: &PodName, record: &PodRecord) -> Vec<Notice> {
    let notice = |topic, since, reason, message| {
        let name = Name::new(pod.namespace(), pod.pod());
        let subject =
            InvolvedObject { resource: &PODS, name, uid: record.uid.clone(), part: String::new() };
        Notice { subject, topic, since, reason, message, host: record.node.clone() }
    };
    if assessment.verdict == Verdict::Agree {
        let period = assessment.timeline.last().filter(|period| period.verdict == Verdict::Agree);
        return Vec::from_iter(period.map(|period| {
            let reason = event::AGREEMENT_REASON.to_owned();
            notice(Topic::Recovery, period.since, reason, event::of_agreement(assessment))
        }));
    }
    let of_finding = |finding: &PodFinding| {
        let code = finding.rule.code;
        let command = check_command(pod, assessment.workload.as_deref());
        let message = format!("{}. Run: {command}", event::of_finding(finding));
        Some(notice(Topic::Finding(code), finding.since?, event::reason(code), message))
    };
    let serious = assessment.findings.iter().filter(|one| one.severity > Severity::Info);
    serious.filter_map(of_finding).collect()
}
