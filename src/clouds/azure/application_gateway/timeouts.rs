//! The timeouts that an Ingress's annotations set. How long Application Gateway reuses a connection
//! is not published.

use super::THRESHOLD;
use super::backend::ApplicationGatewayBackend;
use crate::lb::{Fix, RolloutRule, TimeoutChange, Timeouts};

const REQUEST_TIMEOUT: &str = "request-timeout";
const DRAINING: &str = "connection-draining";
const DRAINING_TIMEOUT: &str = "connection-draining-timeout";

/// Azure's own figures for a rollout without errors.
const DELAY_SECONDS: i64 = 90;
const DRAINING_SECONDS: i64 = 30;

impl ApplicationGatewayBackend<'_> {
    pub(super) fn read_timeouts(&self) -> Timeouts {
        let number = |key| self.annotations.text(key)?.parse::<i64>().ok();
        let is_draining = self.annotations.is_on(DRAINING);
        let copied = self.adopted.map(|probe| probe.spec.failure_threshold.min(20));
        Timeouts {
            idle_seconds: None,
            request_seconds: Some(number(REQUEST_TIMEOUT).unwrap_or(30)),
            ends_busy_websockets: true,
            unhealthy_threshold: Some(number(THRESHOLD).or(copied).unwrap_or(3)),
            rollout: RolloutRule {
                least_delay_seconds: DELAY_SECONDS,
                delay_seconds: DELAY_SECONDS,
                draining_seconds: (!is_draining).then_some(DRAINING_SECONDS),
                ..RolloutRule::default()
            },
        }
    }

    /// These reach the Ingress's other backends too, which a longer wait does not break.
    pub(super) fn write_timeout(&self, change: TimeoutChange) -> Fix {
        let annotations = &self.annotations;
        match change {
            TimeoutChange::RequestSeconds(seconds) => annotations.set(REQUEST_TIMEOUT, seconds),
            TimeoutChange::UnhealthyThreshold(count) => annotations.set(THRESHOLD, count.min(20)),
            TimeoutChange::DrainingSeconds(seconds) => {
                annotations.set(DRAINING, true).and(annotations.set(DRAINING_TIMEOUT, seconds))
            }
        }
    }
}
