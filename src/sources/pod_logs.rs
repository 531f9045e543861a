//! Reads the recent logs of a few pods of each backend, and judges them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::survey::CONCURRENCY;
use crate::clients::kubernetes::{Api, ApiError, escape};
use crate::decode::logs::{LineBuffer, LogProfile, LogReader, LogSettings};
use crate::k8s::Name;
use crate::k8s::conventions::OWN_CONTAINER;
use crate::lb::gke::objects::Workload;
use crate::lb::gke::{Backend, Health};
use crate::model::observation::{Observation, PodName};
use crate::verdict::{Assessment, PodFacts, Readiness, Tracker, VerdictConfig};

const PODS_PER_BACKEND: usize = 2;
const MAX_PODS: usize = 60;
const MAX_CONTAINERS: usize = 4;
/// Ten minutes hold several of even the slowest default checks.
const RECENT: [(&str, &str); 4] = [
    ("timestamps", "true"),
    ("sinceSeconds", "600"),
    ("tailLines", "10000"),
    ("limitBytes", "8388608"),
];

#[derive(Default)]
struct PodLog {
    observations: Vec<Observation>,
    profile: LogProfile,
}

/// Gives traffic to each backend that has none yet, and says what could not be read.
pub async fn attach(
    api: &Api,
    settings: &Arc<LogSettings>,
    backends: &mut [Backend<'_>],
) -> Vec<String> {
    let mut backends: Vec<_> =
        backends.iter_mut().filter(|backend| backend.traffic.is_empty()).collect();
    backends.sort_by_key(|backend| {
        (backend.health() != Some(Health::Unhealthy), backend.health() == Some(Health::Healthy))
    });
    let (mut pods, mut gaps) = (BTreeMap::<&Name, &Workload>::new(), BTreeSet::new());
    for pod in backends.iter().flat_map(|backend| sample(backend)) {
        if pods.len() == MAX_PODS {
            gaps.insert(format!("The logs of only {MAX_PODS} pods were read. Name an Ingress to have its pods' read."));
            break;
        }
        pods.insert(&pod.object.name, pod);
    }

    let reads =
        stream::iter(pods).map(|(name, pod)| async move { (name, read(api, settings, pod).await) });
    let (mut reads, mut logs) = (reads.buffered(CONCURRENCY), BTreeMap::new());
    while let Some((name, log)) = reads.next().await {
        match log {
            Ok(log) => drop(logs.insert(name, log)),
            Err(ApiError::Forbidden(_)) => {
                gaps.insert(format!(
                    "No right to get pods/log in {}, so the checks that really arrive are unknown.",
                    name.namespace
                ));
            }
            Err(error) => drop(gaps.insert(format!("Could not read the log of {name}: {error}."))),
        }
    }
    for backend in backends {
        let expects_checks = backend.expects_checks_in_log();
        let judged = sample(backend)
            .filter_map(|pod| Some(judge(pod, logs.get(&pod.object.name)?, expects_checks)));
        backend.traffic = judged.collect();
        backend.traffic.sort_by_key(Assessment::urgency);
    }
    gaps.into_iter().collect()
}

/// The oldest pods, since a young one has too short a log to judge.
fn sample<'a>(backend: &Backend<'a>) -> impl Iterator<Item = &'a Workload> {
    let pods = backend.resolved.iter().flat_map(|resolved| resolved.endpoints());
    pods.filter(|pod| pod.is_ready.is_some()).take(PODS_PER_BACKEND)
}

async fn read(api: &Api, settings: &Arc<LogSettings>, pod: &Workload) -> Result<PodLog, ApiError> {
    let Name { namespace, name } = &pod.object.name;
    let path = format!("/api/v1/namespaces/{}/pods/{}/log", escape(namespace), escape(name));
    let mut log = PodLog::default();
    for container in
        pod.spec.containers.iter().filter(|one| one.name != OWN_CONTAINER).take(MAX_CONTAINERS)
    {
        let bytes = match api
            .get_bytes(&path, &[&RECENT[..], &[("container", &container.name)]].concat())
            .await
        {
            // It has not started, or the pod has just gone.
            Err(ApiError::Refused { code: 400, .. } | ApiError::NotFound(_)) => continue,
            other => other?,
        };
        let mut reader = LogReader::of_container(
            settings.clone(),
            &PodName::new(namespace, name),
            container.name.as_str().into(),
        );
        let (mut buffer, mut sink) =
            (LineBuffer::default(), |_: Option<&PodName>, seen| log.observations.push(seen));
        reader.feed(&mut buffer, &bytes, &mut sink);
        reader.end_file(&mut buffer, &mut sink);
        reader.flush(&mut sink);
        log.profile += reader.profile();
    }
    log.observations.sort_by_key(|observation| observation.time);
    Ok(log)
}

fn judge(pod: &Workload, log: &PodLog, expects_checks: bool) -> Assessment {
    let Name { namespace, name } = &pod.object.name;
    let mut tracker =
        Tracker::new(PodName::new(namespace, name), Arc::new(VerdictConfig::default()));
    tracker.set_log_state(log.profile.into());
    let expects_lb = expects_checks && pod.is_ready == Some(true);
    tracker.pod = PodFacts {
        readiness_paths: Some(pod.readiness_paths().collect()),
        readiness: pod
            .is_ready
            .zip(pod.readiness_changed)
            .map(|(is_ready, since)| Readiness { is_ready, since }),
        started: pod.created,
        expects_lb,
        expects_google: expects_lb,
        ..PodFacts::default()
    };
    for observation in &log.observations {
        tracker.observe(observation.clone(), observation.time);
    }
    tracker.conclude(None)
}
