//! The timeouts and the request log that a BackendConfig sets.

use super::backend::{Config, IngressBackend};
use crate::clouds::gke::timeouts;
use crate::lb::{Fix, Reported, RequestLog, TargetMode, TimeoutChange, Timeouts};
use crate::yaml::{Change, Node};

impl IngressBackend<'_> {
    pub(super) fn read_timeouts(&self) -> Timeouts {
        let spec = self.config_spec();
        let by_default = if self.prediction.mode == TargetMode::Nodes { 10 } else { 2 };
        let threshold = spec["healthCheck"]["unhealthyThreshold"].as_int();
        let timeouts = Timeouts {
            ends_busy_websockets: self.is_classic,
            unhealthy_threshold: Some(threshold.unwrap_or(by_default)),
            ..timeouts::of(&spec)
        };
        match self.config {
            Config::None | Config::Found(_) => timeouts,
            Config::Missing(_) | Config::Unreadable => {
                Timeouts { request_seconds: None, unhealthy_threshold: None, ..timeouts }
            }
        }
    }

    pub(super) fn write_timeout(&self, change: TimeoutChange) -> Fix {
        let (at, value): (&[&str], _) = match change {
            TimeoutChange::RequestSeconds(seconds) => (&["spec", "timeoutSec"], seconds),
            TimeoutChange::DrainingSeconds(seconds) => {
                (&["spec", "connectionDraining", "drainingTimeoutSec"], seconds)
            }
            TimeoutChange::UnhealthyThreshold(count) => {
                (&["spec", "healthCheck", "unhealthyThreshold"], count)
            }
        };
        self.edit_config(vec![Change::set(at, value)], &at.join("."), false)
    }

    pub(super) fn log_of_requests(&self, reported: &Reported) -> RequestLog {
        let spec = self.config_spec();
        if !spec["logging"].is_null() && !spec["logging"]["enable"].is_true() {
            return RequestLog::Off("Its BackendConfig turns the load balancer's log off.".into());
        }
        timeouts::request_log(self.target(), reported)
    }

    fn config_spec(&self) -> Node {
        let settings = self.prediction.settings.as_ref();
        settings.map(|settings| settings.object.tree["spec"].clone()).unwrap_or_default()
    }
}
