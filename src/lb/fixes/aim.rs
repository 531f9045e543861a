//! Chooses what the check should ask for, and where.

use super::{Advice, Caution, Remedy};
use crate::lb::{Case, Probed};
use crate::model::intent::{CheckChange, Intent, PortChoice};
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;

impl<'a> Case<'_, 'a> {
    /// Points the check at the probe that says most about the serving container, or else at a
    /// placeholder.
    pub fn aim_at_readiness(&self) -> Remedy {
        let readiness = self.prediction.readiness;
        let grpc = readiness.filter(|probed| probed.probe.action == "grpc");
        if let Some(probed) = grpc.filter(|_| self.info.can_check_grpc) {
            return self.aim_at_grpc(probed);
        }

        let on_serving_port = self.target.http_probe_on(self.target.serving_port());
        let on_serving_port = on_serving_port.map(|(probed, _)| probed);
        // Another container's readiness would pass while the one that serves is dead.
        let is_apt = |probed: &Probed| {
            probed.http().is_some()
                && on_serving_port.is_none_or(|other| other.container.name == probed.container.name)
        };
        if let Some(probed) = readiness.filter(is_apt).or(on_serving_port) {
            return self.aim_at(probed);
        }

        let fetched = readiness.and_then(|probed| probed.fetched());
        if let Some(fetched) = fetched.filter(|it| Some(it.port) == self.prediction.checked_port())
        {
            return self.aim_at_path(&fetched.path);
        }

        let mut remedy = Remedy::of(Advice::ChoosePath);
        if grpc.is_some() {
            remedy = remedy.then(Advice::NoGrpcChecks);
        }
        remedy.and(self.set_check(CheckChange::of_unknown_path())).caution(Caution::FillInPath)
    }

    /// Makes the check ask what an HTTP probe asks, as far as the load balancer can.
    pub fn aim_at(&self, probed: Probed<'a>) -> Remedy {
        let (Some(http), Some(path)) = (probed.http(), probed.path()) else {
            return Remedy::default();
        };
        let prediction = self.prediction;
        let host = http.host_header().filter(|_| self.info.can_set_host);
        let mut change =
            CheckChange { host: host.map(str::to_owned), ..CheckChange::of_path(path.clone()) };

        // Where the target port looks wrong, a check that passed elsewhere would only hide that.
        let other_port = probed.port().filter(|&port| {
            prediction.likely_target_port().is_none() && Some(port) != prediction.checked_port()
        });
        if let Some(port) = other_port {
            change.port = Some(self.port_choice(port));
            if http.is_tls != prediction.check.protocol.is_tls() {
                let follows_traffic = change.port == Some(PortChoice::Serving)
                    && http.is_tls == prediction.traffic_protocol.is_tls();
                let protocol = if follows_traffic {
                    prediction.traffic_protocol
                } else {
                    Protocol::over(http.is_tls)
                };
                change.protocol = Some(protocol);
            }
        }

        let mut remedy = Remedy::of(Advice::PointCheckAt { path: path.clone(), port: other_port });
        if !probed.is_readiness() {
            remedy = remedy.then(Advice::PathIsOf { probe_name: probed.probe.name() });
        } else if self.info.copies_probe
            && prediction.overrides().is_none_or(|set| set.path.is_none())
        {
            remedy = remedy.then(Advice::ProbeIsReadOnce);
        }
        remedy = remedy.and(self.set_check(change));

        let names = probed.headers_beyond(host.or(prediction.check.host.as_deref()));
        if !names.is_empty() {
            remedy = remedy.caution(Caution::HeadersAreLost { path: path.clone(), names });
        }
        if http.target.contains('?') {
            remedy = remedy.caution(Caution::QueryIsLeftOut { path });
        }
        remedy
    }

    pub fn aim_at_path(&self, path: &RequestPath) -> Remedy {
        Remedy::of(Advice::PointCheckAt { path: path.clone(), port: None })
            .and(self.set_check(CheckChange::of_path(path.clone())))
    }

    pub fn set_check(&self, change: CheckChange) -> Remedy {
        self.remedy(Intent::SetCheck(change))
    }

    pub fn port_choice(&self, pod_port: u16) -> PortChoice {
        if Some(pod_port) == self.target.serving_port() {
            PortChoice::Serving
        } else {
            PortChoice::Fixed(pod_port)
        }
    }

    fn aim_at_grpc(&self, probed: Probed<'_>) -> Remedy {
        Remedy::of(Advice::CheckOverGrpc).and(self.set_check(CheckChange {
            protocol: Some(Protocol::Grpc),
            port: probed.port().map(|port| self.port_choice(port)),
            grpc_service: probed.probe.grpc_service.clone(),
            ..CheckChange::default()
        }))
    }
}
