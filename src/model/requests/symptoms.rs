//! What a pod's answers show, in the form that the rules read.

use super::{Answer, Failure, Purpose, Transcript, Variation};
use crate::model::observation::{Clue, Outcome, RequestPath};
use crate::model::symptom::{BadAnswer, BetterPath, NotListening, ProbeResult, Sign, Symptom};

impl Transcript {
    /// How the predicted check fails, if it does.
    pub fn symptom(&self) -> Option<Symptom> {
        let check = &self.plan.check;
        if let Some(port) = self.port_on_localhost_only() {
            let sign = Sign::CannotConnect(NotListening::LocalhostOnly);
            return Some(Symptom { port: Some(port), ..self.symptom_of(sign) });
        }
        let failure = self.failure()?;
        let answer = self.of_check()?.answer()?;
        let outcome = answer.outcome;
        let probe = self.probe_result(answer);
        let headers = self.needed_headers(failure);
        // A pod that is Ready answers the kubelet at times, so it is slow and not down.
        let is_only_slow =
            self.pod.is_ready && self.answer(Purpose::Probe).is_some_and(Answer::timed_out);
        let probe_shows_error = probe == ProbeResult::Fails && !is_only_slow;

        // Silence that another port or Host ends is not slowness.
        let is_path_slow = matches!(failure.cause[..], [] | [Variation::Path(_)]);

        let sign = if answer.was_refused() {
            Sign::CannotConnect(NotListening::Refused)
        } else if let Some(spoken) = failure.spoken {
            Sign::OtherProtocol { sent: check.protocol, spoken }
        } else if let Outcome::Protocol(mismatch) = outcome {
            Sign::of_mismatch(mismatch)
        } else if check.accepts(answer) {
            Sign::Late { outcome, took: Some(answer.elapsed) }
        } else if answer.timed_out() && is_path_slow && !probe_shows_error {
            Sign::Late { outcome, took: None }
        } else if !headers.is_empty() {
            Sign::LacksHeaders { outcome, names: headers }
        } else {
            let clue = match failure.cause[..] {
                [Variation::Host(_)] => Some(Clue::HostRefused),
                _ if answer.lacks_expected_text && !check.is_get() => Some(Clue::OtherText),
                _ => failure.proxy_clue.clone().or(answer.clue.clone()),
            };
            Sign::BadAnswer(BadAnswer {
                outcome,
                clue,
                may_be_accepted: false,
                probe,
                better_path: self.better_path(),
            })
        };
        Some(self.symptom_of(sign))
    }

    /// Set if the check asks for another path than the readiness probe, whether or not it passes.
    pub fn path_symptom(&self) -> Option<Symptom> {
        self.probe_path()?;
        Some(self.symptom_of(Sign::OtherPath(self.better_path()?)))
    }

    /// A port that answers through a port-forward, and refuses at the pod's own address.
    fn port_on_localhost_only(&self) -> Option<u16> {
        let is_hidden = |port: &u16| {
            self.is_open(*port) == Some(true) && self.is_open_at_own_address(*port) == Some(false)
        };
        let refused_to_kubelet = match (&self.plan.probe, self.answer(Purpose::Probe)) {
            (Some(probe), Some(answer)) if self.is_kubelet_refused && answer.is_from_loopback => {
                Some(probe.port)
            }
            _ => None,
        };
        self.plan.unproven_ports.iter().copied().find(is_hidden).or(refused_to_kubelet)
    }

    fn symptom_of(&self, sign: Sign) -> Symptom {
        let check = &self.plan.check;
        Symptom {
            criteria: check.criteria(),
            path: check.path(),
            port: Some(check.port),
            readiness_paths: Vec::from_iter(self.probe_path()),
            sign,
        }
    }

    fn probe_path(&self) -> Option<RequestPath> {
        self.plan.probe.as_ref()?.path()
    }

    /// The names of the probe's own headers without which the check fails.
    fn needed_headers(&self, failure: &Failure) -> Vec<String> {
        let Some(probe) = &self.plan.probe else { return Vec::new() };
        let is_probes_own = |change: &&Variation| match change {
            Variation::Header(header) => probe.headers.contains(header),
            Variation::Host(host) => !self.plan.abilities.host && probe.host.as_ref() == Some(host),
            _ => false,
        };
        failure
            .cause
            .iter()
            .filter(is_probes_own)
            .map(|change| change.subject().to_owned())
            .collect()
    }

    fn probe_result(&self, to_check: &Answer) -> ProbeResult {
        let Some(probe) = &self.plan.probe else { return ProbeResult::NotSeen };
        let by_kubelet =
            if self.pod.is_ready { ProbeResult::PassesElsewhere } else { ProbeResult::Fails };
        let Some(answer) = self.answer(Purpose::Probe) else { return by_kubelet };
        if !probe.accepts(answer) {
            return if answer.is_app_fault() { ProbeResult::Fails } else { by_kubelet };
        }
        if probe.path() != self.plan.check.path() {
            ProbeResult::PassesElsewhere
        } else if answer.followed_to.is_some() {
            ProbeResult::FollowsRedirect
        } else if answer.outcome == to_check.outcome {
            ProbeResult::AcceptsSameAnswer
        } else {
            ProbeResult::Gets(answer.outcome)
        }
    }

    /// The readiness path, if the check asks for another. With none known, the check's own is taken
    /// to be wrong unless the app is down.
    fn better_path(&self) -> Option<BetterPath> {
        let check = &self.plan.check;
        let Some(path) = self.probe_path() else {
            let is_down = self.failure().is_some_and(|failure| failure.app_fails);
            return (check.is_get() && !is_down).then(BetterPath::default);
        };
        if Some(&path) == check.path().as_ref() {
            return None;
        }
        // The kubelet follows a redirect that a load balancer does not, so its answer alone is too
        // kind.
        let moved = check.with(&[Variation::Path(path.to_string())]);
        let fails_with = self.answers_to(&moved).find(|it| !check.accepts(it)).map(|it| it.outcome);
        Some(BetterPath { path: Some(path), fails_with, ..BetterPath::default() })
    }
}
