//! The proxy's metrics about itself.

use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry};

use crate::sources::register;

const PORT: &str = "target_port";

pub struct Counters {
    app_is_up: IntGaugeVec,
    connections: IntGaugeVec,
    failures: IntCounterVec,
    lost_track: IntCounterVec,
}

pub struct PortCounters {
    pub app_is_up: IntGauge,
    pub connections: IntGauge,
    pub lost_track: IntCounter,
    pub over_limit: IntCounter,
    pub stalled: IntCounter,
    pub upstream_failed: IntCounter,
    pub out_of_resources: IntCounter,
    pub handshake_failed: IntCounter,
}

impl Counters {
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        let opts = |name, help| Opts::new(format!("probelens_proxy_{name}"), help);
        let gauge = |name, help| register(registry, IntGaugeVec::new(opts(name, help), &[PORT])?);
        let counter =
            |name, help, labels| register(registry, IntCounterVec::new(opts(name, help), labels)?);
        Ok(Self {
            app_is_up: gauge("upstream_up", "Whether the app accepts connections.")?,
            connections: gauge("connections", "Connections that the proxy holds open.")?,
            failures: counter(
                "failures_total",
                "Connections that the proxy could not relay.",
                &[PORT, "reason"],
            )?,
            lost_track: counter(
                "unread_connections_total",
                "HTTP connections that were relayed in full, but could not be read to their end.",
                &[PORT],
            )?,
        })
    }

    pub fn of_port(&self, port: u16) -> PortCounters {
        let port = &*port.to_string();
        let failures = |reason| self.failures.with_label_values(&[port, reason]);
        PortCounters {
            app_is_up: self.app_is_up.with_label_values(&[port]),
            connections: self.connections.with_label_values(&[port]),
            lost_track: self.lost_track.with_label_values(&[port]),
            over_limit: failures("limit"),
            stalled: failures("stalled"),
            upstream_failed: failures("upstream"),
            out_of_resources: failures("resources"),
            handshake_failed: failures("handshake"),
        }
    }
}
