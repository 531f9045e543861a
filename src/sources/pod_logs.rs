//! Reads the recent logs of a few pods of each backend, and judges them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::node::pods::PodRecord;
use super::supplied::verdict_config;
use super::survey::CONCURRENCY;
use crate::check::{AllEvidence, BackendReport, Report};
use crate::clients::kubernetes::{ApiClient, ApiError};
use crate::decode::logs::{LineBuffer, LogProfile, LogReader, LogSettings};
use crate::k8s::{Name, Pod, Store};
use crate::lb::Health;
use crate::model::observation::{Observation, PodName};
use crate::verdict::{Assessment, PodFacts, Tracker};

const PODS_PER_BACKEND: usize = 2;
const MAX_PODS: usize = 60;
const MAX_CONTAINERS: usize = 4;

/// A log that was not read.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum LogGap {
    #[error("Could not read the log of {pod}: {error}.")]
    Failed { pod: Name, error: String },
    #[error(
        "RBAC does not let you get pods/log in {namespace}, so the checks that really arrive \
        are unknown."
    )]
    Forbidden { namespace: String },
    #[error("The logs of only {MAX_PODS} pods were read. Name an Ingress to have its pods' read.")]
    TooManyPods,
}

#[derive(Default)]
struct PodLog {
    observations: Vec<Observation>,
    profile: LogProfile,
}

/// Gives traffic to each backend of the report that has none yet, and says what could not be read.
pub async fn gather(
    api: &ApiClient,
    settings: &Arc<LogSettings>,
    store: &Store,
    report: &Report,
    evidence: &mut AllEvidence,
) -> BTreeSet<LogGap> {
    let has_traffic = |backend: &BackendReport| {
        evidence.get(&backend.id).is_some_and(|one| !one.traffic.is_empty())
    };
    let mut backends: Vec<_> =
        report.backends.iter().filter(|backend| !has_traffic(backend)).collect();
    backends.sort_by_key(|backend| match backend.reported.health {
        Some(Health::Unhealthy) => 0,
        Some(Health::Unknown) | None => 1,
        Some(Health::Healthy) => 2,
    });

    let mut gaps = BTreeSet::new();
    let sampled = backends.iter().flat_map(|backend| sample(store, backend));
    let pods = first_distinct(sampled.map(|pod| (&pod.object.name, pod)), &mut gaps);

    let reads =
        stream::iter(pods).map(|(name, pod)| async move { (name, read(api, settings, pod).await) });
    let mut reads = reads.buffered(CONCURRENCY);
    let mut logs = BTreeMap::new();
    while let Some((name, log)) = reads.next().await {
        let gap = match log {
            Ok(log) => {
                logs.insert(name, log);
                continue;
            }
            Err(ApiError::Forbidden(_)) => LogGap::Forbidden { namespace: name.namespace.clone() },
            // One such error stands for the rest, which seldom differ in more than the pod's name.
            Err(_) if gaps.iter().any(|gap| matches!(gap, LogGap::Failed { .. })) => continue,
            Err(error) => LogGap::Failed { pod: name.clone(), error: error.to_string() },
        };
        gaps.insert(gap);
    }

    for backend in backends {
        let judged = sample(store, backend)
            .filter_map(|pod| Some(judge(backend, pod, logs.get(&pod.object.name)?)));
        let mut traffic: Vec<_> = judged.collect();
        traffic.sort_by_key(Assessment::urgency);
        evidence.entry(backend.id.clone()).or_default().traffic =
            traffic.iter().map(Assessment::traffic).collect();
    }
    gaps
}

/// A pod behind several backends counts once against the limit.
fn first_distinct<K: Ord, V>(
    pods: impl Iterator<Item = (K, V)>,
    gaps: &mut BTreeSet<LogGap>,
) -> BTreeMap<K, V> {
    let mut chosen = BTreeMap::new();
    for (name, pod) in pods {
        if chosen.len() == MAX_PODS && !chosen.contains_key(&name) {
            gaps.insert(LogGap::TooManyPods);
            break;
        }
        chosen.insert(name, pod);
    }
    chosen
}

/// The oldest pods, since a young one has too short a log to judge.
fn sample<'a>(store: &'a Store, backend: &'a BackendReport) -> impl Iterator<Item = &'a Pod> {
    let pods = backend.endpoints.iter().filter_map(|name| store.pod(name));
    pods.filter(|pod| pod.is_ready().is_some()).take(PODS_PER_BACKEND)
}

async fn read(api: &ApiClient, settings: &Arc<LogSettings>, pod: &Pod) -> Result<PodLog, ApiError> {
    let Name { namespace, name } = &pod.object.name;
    let mut log = PodLog::default();
    for container in pod.app_containers().take(MAX_CONTAINERS) {
        let bytes = match api.recent_log(namespace, name, &container.name).await {
            // It has not started, or the pod has just gone.
            Err(ApiError::Refused { code: 400, .. } | ApiError::NotFound(_)) => continue,
            other => other?,
        };
        let pod_name = PodName::new(namespace, name);
        let mut reader =
            LogReader::of_container(settings.clone(), &pod_name, container.name.as_str().into());
        let mut buffer = LineBuffer::default();
        let mut sink = |_: Option<&PodName>, seen| log.observations.push(seen);
        reader.feed(&mut buffer, &bytes, &mut sink);
        reader.end_file(&mut buffer, &mut sink);
        reader.flush(&mut sink);
        log.profile += reader.profile();
    }
    log.observations.sort_by_key(|observation| observation.time);
    Ok(log)
}

fn judge(backend: &BackendReport, pod: &Pod, log: &PodLog) -> Assessment {
    let Name { namespace, name } = &pod.object.name;
    let mut tracker =
        Tracker::new(PodName::new(namespace, name), Arc::new(verdict_config(&[backend])));
    tracker.set_source_state(log.profile.into());
    let expects_lb = backend.expects_checks_in_log && pod.is_ready() == Some(true);
    // `check` applies the pod's annotation itself, so that it can count what is accepted.
    tracker.pod = PodFacts {
        expects_lb,
        expected_prober: expects_lb.then_some(backend.controller.prober),
        ignored: Vec::new(),
        ..PodRecord::from(pod).facts
    };
    for observation in &log.observations {
        tracker.observe(observation.clone(), observation.time);
    }
    tracker.conclude(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_named_only_if_a_pod_is_left_out() {
        for (last, is_left_out) in [(0, false), (MAX_PODS, true)] {
            let mut gaps = BTreeSet::new();
            let pods = (0..MAX_PODS).chain([last]).map(|name| (name, ()));
            assert_eq!(first_distinct(pods, &mut gaps).len(), MAX_PODS);
            assert_eq!(gaps.contains(&LogGap::TooManyPods), is_left_out);
        }
    }
}
