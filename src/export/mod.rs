//! What a running daemon exports: metrics, OTLP, JSON, the page and Kubernetes Events.
//!
//! Every export is made afresh from a snapshot, so none keeps a copy of the state or can change
//! it. Making one takes time on a full node, so that is done off the thread that answers
//! `/healthz`. An export that fails is logged and counted, and never ends the process.

pub mod events;
mod metrics;
pub mod otlp;
mod page;
pub mod server;

use prometheus::proto::MetricFamily;

use crate::daemon::Monitor;
use crate::daemon::watch::ClusterMonitor;

/// The state of `run` or of `watch`, as the server and the OTLP export see it.
pub trait Exported: Send + Sync + 'static {
    fn metrics(&self) -> Vec<MetricFamily>;
    /// The JSON of `/status`.
    fn status(&self) -> serde_json::Result<String>;
    /// The HTML of `/`. Its script must carry the nonce.
    fn page(&self, nonce: &str) -> String;
}

impl Exported for Monitor {
    fn metrics(&self) -> Vec<MetricFamily> {
        metrics::of_agent(self)
    }

    fn status(&self) -> serde_json::Result<String> {
        serde_json::to_string_pretty(&self.snapshot())
    }

    fn page(&self, nonce: &str) -> String {
        page::of_agent(&self.snapshot(), nonce)
    }
}

impl Exported for ClusterMonitor {
    fn metrics(&self) -> Vec<MetricFamily> {
        metrics::of_cluster(self)
    }

    fn status(&self) -> serde_json::Result<String> {
        serde_json::to_string_pretty(&self.snapshot())
    }

    fn page(&self, nonce: &str) -> String {
        page::of_cluster(&self.snapshot(), nonce)
    }
}
