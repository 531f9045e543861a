//! Chooses what the check should ask for, and where.

use super::Fix;
use crate::k8s::pod_spec::HttpGet;
use crate::lb::{Facts, PodProbe, Prediction, ProbeUse, Target};
use crate::model::check::{CheckFields, PATH_PLACEHOLDER, PortChoice};
use crate::model::observation::{Outcome, PassCriteria, RequestPath};
use crate::model::phrases::statuses;
use crate::model::probers::KUBE_PROBE;
use crate::model::protocol::Protocol;
use crate::model::requests::{Purpose, Variation};

impl<'a> Facts<'_, 'a> {
    /// Changes the check, with `lead` to say so. A change that was seen to fail is not made.
    pub fn set_check(&self, lead: impl Into<String>, change: CheckFields) -> Fix {
        let Some(model) = self.model else { return Fix::default() };
        if let Some(outcome) = self.failure_with(&change) {
            let what = change.path.as_ref().map_or("the new check", RequestPath::as_str);
            let accepted = statuses(&model.prediction().check.accepted_statuses);
            return Fix::default().caution(format!(
                "First make {what} answer {accepted}: it gives {outcome} now, which would fail \
                 the check. Then run this again, to get the change that moves the check."
            ));
        }
        let made = model.set_live_check(&change, self.evidence.live_check.as_ref());
        if made.is_substitute {
            return made;
        }
        let fix = Fix::saying(lead).and(made);
        if !change.has_placeholder() {
            return fix;
        }
        fix.with_placeholder()
            .caution(format!("Only you know that path: put it in place of {PATH_PLACEHOLDER}."))
    }

    /// Points the check at the probe that says most about the serving container, or else at a
    /// placeholder.
    pub fn point_at_readiness(&self) -> Fix {
        let Some(prediction) = self.prediction() else { return Fix::default() };
        let (target, readiness) = (prediction.target, prediction.readiness);
        let grpc = readiness.filter(|probe| probe.spec.action == "grpc");
        if let Some(probe) = grpc
            && self.info.abilities.grpc
        {
            return self.point_at_grpc(probe);
        }

        let on_serving_port = target.http_probe_on(target.serving_port()).map(|(probe, _)| probe);
        // Another container's readiness would pass while the one that serves is dead.
        let is_apt = |probe: &PodProbe| {
            probe.http().is_some()
                && on_serving_port.is_none_or(|other| other.container.name == probe.container.name)
        };
        if let Some(probe) = readiness.filter(is_apt).or(on_serving_port) {
            return self.point_at(probe);
        }
        let fetched = readiness.and_then(|probe| probe.fetched());
        if let Some(fetched) = fetched.filter(|it| Some(it.port) == prediction.checked_port()) {
            return self.point_at_path(&fetched.path);
        }

        let mut lead = format!(
            "Give the check a path that answers 200 without a login, in a {}.",
            self.info.settings_kind
        );
        if grpc.is_some() {
            lead += " This load balancer makes no gRPC checks here, so a server that speaks only \
                gRPC needs an HTTP port for this.";
        }
        self.set_check(lead, CheckFields::of_unknown_path())
    }

    /// Makes the check ask what an HTTP probe asks, as far as the load balancer can.
    pub fn point_at(&self, probe: PodProbe<'a>) -> Fix {
        let (Some(prediction), Some(http), Some(path)) =
            (self.prediction(), probe.http(), probe.path())
        else {
            return Fix::default();
        };
        let change = self.change_to(prediction, probe, http);
        let port = match probe.port() {
            Some(port) if change.port.is_some() => format!(" on port {port}"),
            _ => String::new(),
        };
        let mut lead =
            format!("Point the check at {path}{port} with a {}.", self.info.settings_kind);
        if !probe.is_readiness() {
            lead += &format!(" That is the path of the {}.", probe.spec.name());
        } else {
            lead += &self.note_on_editing_probe();
        }

        let names =
            probe.headers_beyond(change.host.as_deref().or(prediction.check.host.as_deref()));
        let mut fix = self.set_check(lead, change);
        if !names.is_empty() {
            fix = fix.caution(format!(
                "The check will not send the probe's {}, so {path} must answer without that.",
                names.join(" and ")
            ));
        }
        if http.target.contains('?') {
            fix = fix.caution(query_is_left_out(&path));
        }
        fix
    }

    pub fn point_at_path(&self, path: &RequestPath) -> Fix {
        let lead = format!("Point the check at {path} with a {}.", self.info.settings_kind);
        self.set_check(lead, CheckFields::of_path(path.clone()))
    }

    /// Whether a check that asked what this probe asks was seen to fail.
    pub fn would_fail_like(&self, probe: PodProbe<'a>) -> bool {
        let change =
            self.prediction().zip(probe.http()).map(|(it, http)| self.change_to(it, probe, http));
        change.is_some_and(|change| self.failure_with(&change).is_some())
    }

    pub fn port_choice(&self, pod_port: u16) -> PortChoice {
        if Some(pod_port) == self.target().and_then(Target::serving_port) {
            PortChoice::Serving
        } else {
            PortChoice::Fixed(pod_port)
        }
    }

    /// A sentence, with a space before it, where people try that first and it cannot work.
    pub(super) fn note_on_editing_probe(&self) -> String {
        let is_path_set = self.prediction().is_some_and(Prediction::is_path_set);
        if self.info.probe_use != ProbeUse::CopiedOnce || is_path_set {
            return String::new();
        }
        format!(
            " Editing the probe will not do it: {} reads the probe only when it creates the check.",
            self.info.builder
        )
    }

    fn change_to(
        &self,
        prediction: &Prediction<'a>,
        probe: PodProbe<'a>,
        http: &HttpGet,
    ) -> CheckFields {
        let mut change = CheckFields::of_path(RequestPath::new(&http.target));
        if self.info.abilities.host {
            change.host = http.host_header().map(bare_host);
        }
        // Where the target port looks wrong, a check that passed elsewhere would only hide that.
        if let Some(port) = probe.port()
            && Some(port) != prediction.checked_port()
            && prediction.likely_target_port().is_none()
        {
            change.port = Some(self.port_choice(port));
            if http.is_tls != prediction.check.protocol.is_tls() {
                let follows_traffic = change.port == Some(PortChoice::Serving)
                    && http.is_tls == prediction.traffic_protocol.is_tls();
                let own = Protocol::over(http.is_tls);
                change.protocol =
                    Some(if follows_traffic { prediction.traffic_protocol } else { own });
            }
        }
        change
    }

    fn point_at_grpc(&self, probe: PodProbe<'_>) -> Fix {
        let lead = format!(
            "Make the check a gRPC one, like the probe, with a {}.",
            self.info.settings_kind
        );
        let change = CheckFields {
            port: probe.port().map(|port| self.port_choice(port)),
            grpc_service: probe.spec.grpc_service.clone(),
            ..CheckFields::of_protocol(Protocol::Grpc)
        };
        self.set_check(lead, change)
    }

    /// What the changed check was seen to get, if it failed and was never seen to pass.
    fn failure_with(&self, change: &CheckFields) -> Option<Outcome> {
        let variations = self.variations_of(change);
        let mut failure = None;
        for asked in self.transcripts() {
            let request = asked.plan.check.with(&variations);
            match asked.passes(&request) {
                Some(true) => return None,
                Some(false) if request != asked.plan.check => {
                    failure = asked.answers_to(&request).last().map(|answer| answer.outcome);
                }
                // The probe passes with a status, such as 204, that the check would not take.
                _ if self.is_known_to_pass()
                    && asked.plan.probe.as_ref().is_some_and(|it| it.target == request.target) =>
                {
                    let answer = asked.answer(Purpose::Probe);
                    let refused = answer.filter(|it| !it.is_app_fault() && !request.accepts(it));
                    failure = failure.or(refused.map(|answer| answer.outcome));
                }
                _ => {}
            }
        }
        // The kubelet's answers show what a path gives, unless the fix also widens what passes.
        let accepted = &self.prediction()?.check.accepted_statuses;
        let criteria = PassCriteria::configured(self.info.prober, accepted.clone(), None);
        let rows = self
            .evidence
            .checks_by(&KUBE_PROBE)
            .filter(|row| row.path.is_some() && row.path == change.path);
        let outcomes = Vec::from_iter(rows.map(|row| row.outcome));
        let always_fails = outcomes.iter().all(|&outcome| criteria.passes(outcome) == Some(false));
        if failure.is_none() && always_fails && change.accepted_statuses.is_none() {
            return outcomes.first().copied();
        }
        failure
    }

    fn variations_of(&self, change: &CheckFields) -> Vec<Variation> {
        let port = change.port.and_then(|port| match port {
            PortChoice::Serving => self.target()?.serving_port(),
            PortChoice::Fixed(port) => Some(port),
        });
        let target =
            change.path.as_ref().map(RequestPath::to_string).or(change.grpc_service.clone());
        let statuses = change.accepted_statuses.iter().flatten();
        let variations = [
            change.protocol.map(Variation::Protocol),
            target.map(Variation::Path),
            port.map(Variation::Port),
            change.host.clone().map(Variation::Host),
            change.timing().map(|timing| Variation::Timeout(timing.timeout())),
        ];
        variations
            .into_iter()
            .flatten()
            .chain(statuses.map(|range| Variation::Accept(*range.start())))
            .collect()
    }
}

/// A check's host is a name in lower case, with no port.
pub(super) fn bare_host(header: &str) -> String {
    let authority = header.parse::<http::uri::Authority>();
    authority.as_ref().map_or(header, |it| it.host()).to_ascii_lowercase()
}

pub(super) fn query_is_left_out(path: &RequestPath) -> String {
    format!(
        "The probe's query is left out, since queries can hold secrets: add it to {path} if \
        the app needs it."
    )
}
