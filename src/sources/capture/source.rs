//! Runs a capture as a source of `run`.

use std::sync::Arc;
use std::time::Duration;

use prometheus::{IntCounter, Registry};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{Capture, CaptureScope};
use crate::decode::packets::PacketCounts;
use crate::model::observation::Arrival;
use crate::model::probers::Probers;
use crate::sources::handle::SourceHandle;
use crate::sources::node::NodePods;
use crate::sources::register;
use crate::verdict::SourceState;

const NAME: &str = "--capture";
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

/// Reads on a thread of its own until `stop`: the checks of `node`'s pods, or else of its own.
///
/// A capture that cannot be opened is reported as down, so that the other sources go on. As with
/// [`Capture::open`], no other thread may have been started yet.
pub fn start(
    probers: Arc<Probers>,
    handle: SourceHandle,
    node: Option<NodePods>,
    registry: &Registry,
    stop: CancellationToken,
) -> prometheus::Result<Option<JoinHandle<()>>> {
    let counters = CaptureCounters::register(registry)?;
    let scope = if node.is_some() { CaptureScope::Node } else { CaptureScope::Pod };
    let capture = match Capture::open(probers, scope) {
        Ok(capture) => capture,
        Err(error) => {
            handle.report_failure(NAME, error.to_string());
            return Ok(None);
        }
    };
    handle.report(NAME, None);
    let state = SourceState { has_capture: true, ..SourceState::default() };
    match &node {
        Some(pods) => pods.set_state(state),
        None => handle.set_state(None, state),
    }
    let read = move || read_until(&stop, capture, node.as_ref(), &handle, &counters);
    Ok(Some(tokio::task::spawn_blocking(read)))
}

fn read_until(
    stop: &CancellationToken,
    mut capture: Capture,
    node: Option<&NodePods>,
    handle: &SourceHandle,
    counters: &CaptureCounters,
) {
    let mut is_failing = false;
    while !stop.is_cancelled() {
        let result = capture.poll(&mut |server, observation| match node {
            Some(pods) => pods.observe_at(server, observation),
            None => handle.observe(None, observation, Arrival::Now),
        });
        counters.update(capture.counts());
        match &result {
            Ok(()) if is_failing => handle.report(NAME, None),
            Ok(()) => {}
            Err(error) => {
                handle.report(NAME, Some(error.to_string()));
                std::thread::sleep(PAUSE_AFTER_ERROR);
            }
        }
        is_failing = result.is_err();
    }
}

struct CaptureCounters {
    segments: IntCounter,
    dropped: IntCounter,
    unread: IntCounter,
}

impl CaptureCounters {
    fn register(registry: &Registry) -> prometheus::Result<Self> {
        let counter = |name, help| register(registry, IntCounter::new(name, help)?);
        Ok(Self {
            segments: counter(
                "probelens_capture_packets_total",
                "Packets that the kernel's filter handed over.",
            )?,
            dropped: counter(
                "probelens_capture_dropped_packets_total",
                "Packets that the kernel dropped because they were not read in time.",
            )?,
            unread: counter(
                "probelens_capture_unread_connections_total",
                "Connections on which a possible check could not be read.",
            )?,
        })
    }

    fn update(&self, counts: PacketCounts) {
        self.segments.inc_by(counts.segments - self.segments.get());
        self.dropped.inc_by(counts.dropped - self.dropped.get());
        self.unread.inc_by(counts.unread - self.unread.get());
    }
}
