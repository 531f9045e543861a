use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Monitor, Supervisor};
use crate::model::observation::{Arrival, Observation, Outcome, PodName, Vantage};
use crate::sources::handle::{SourceHandle, SourceKind};
use crate::verdict::{MAX_PODS, PodFacts, SourceState, UnknownReason, VerdictConfig};

fn monitor() -> Arc<Monitor> {
    let own_pod = PodName::new("shop", "own");
    Arc::new(Monitor::new(VerdictConfig::default(), own_pod, None).unwrap())
}

fn is_stalled(monitor: &Monitor) -> bool {
    monitor.snapshot().targets[0].reason == Some(UnknownReason::SourceStalled)
}

#[test]
fn a_working_source_does_not_hide_a_stalled_one() {
    let monitor = monitor();
    let follower = SourceHandle::new(SourceKind::FollowPod, monitor.clone());
    let files = SourceHandle::new(SourceKind::Log, monitor.clone());
    follower.set_state(None, SourceState { is_stalled: true, ..SourceState::default() });
    files.set_state(None, SourceState::default());
    assert!(is_stalled(&monitor));
    follower.set_state(None, SourceState::default());
    assert!(!is_stalled(&monitor));
}

#[test]
fn a_pod_stays_until_its_last_source_leaves() {
    let monitor = monitor();
    let pod = PodName::new("shop", "web");
    let sources = [SourceKind::PodLogs, SourceKind::Capture]
        .map(|kind| SourceHandle::new(kind, monitor.clone()));
    for source in &sources {
        source.set_facts(Some(&pod), PodFacts { expects_lb: true, ..PodFacts::default() });
        source.set_state(Some(&pod), SourceState::default());
    }
    sources[0].remove_pod(&pod);
    assert_eq!(monitor.snapshot().targets.len(), 1);
    sources[1].remove_pod(&pod);
    assert!(monitor.snapshot().targets.is_empty());
}

#[test]
fn past_the_limit_on_pods_only_requests_count_as_dropped() {
    let monitor = monitor();
    let source = SourceHandle::new(SourceKind::PodLogs, monitor.clone());
    let pod = |number: usize| PodName::new("shop", &format!("web-{number}"));
    for number in 0..=MAX_PODS {
        source.set_state(Some(&pod(number)), SourceState::default());
    }
    let request = Observation::new(Vantage::Log, Outcome::Status(200));
    source.observe(Some(&pod(MAX_PODS)), request, Arrival::Now);

    let families = monitor.counters.registry.gather();
    let dropped = families.iter().find(|it| it.name() == "probelens_observations_dropped_total");
    assert_eq!(dropped.unwrap().get_metric()[0].get_counter().get_value(), 1.0);
}

#[tokio::test]
async fn a_source_that_dies_shows_as_down_and_one_that_is_stopped_does_not() {
    let monitor = monitor();
    let stop = CancellationToken::new();
    let supervisor = Supervisor::new(stop.clone(), {
        let monitor = monitor.clone();
        move |source, cause| monitor.source_stopped(source, cause)
    });
    SourceHandle::new(SourceKind::Log, monitor.clone()).set_state(None, SourceState::default());
    supervisor.spawn(SourceKind::Log, async { panic!("a bug") });
    supervisor.spawn(SourceKind::Proxy, async {});
    supervisor.spawn(SourceKind::ApiServer, std::future::pending());
    while monitor.snapshot().sources.len() < 2 {
        tokio::task::yield_now().await;
    }
    stop.cancel();
    supervisor.wait().await;

    let sources = monitor.snapshot().sources;
    let down: Vec<_> = sources.iter().filter(|s| s.error.is_some()).map(|s| s.kind).collect();
    assert_eq!(down, [SourceKind::Log, SourceKind::Proxy]);
    assert!(is_stalled(&monitor));
}
