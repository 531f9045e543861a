//! Turns the changes that made a check pass, when a pod was asked, into a fix.

use super::Fix;
use super::check::{bare_host, query_is_left_out};
use crate::lb::{Facts, Prediction};
use crate::model::check::CheckFields;
use crate::model::observation::RequestPath;
use crate::model::phrases::joined;
use crate::model::protocol::Protocol;
use crate::model::requests::{Request, Solution, Transcript, Variation};

impl Facts<'_, '_> {
    pub fn apply_solution(&self, asked: &Transcript, solution: &Solution) -> Fix {
        let (Some(model), false) = (self.model, solution.changes.is_empty()) else {
            return Fix::default();
        };
        let prediction = model.prediction();
        let after = asked.plan.check.with(&solution.changes);
        let mut change = self.fields_of(prediction, &solution.changes, &after);
        let lead = self.describe_solution(asked, solution);

        // Users' requests go to the serving port too, so they need the same protocol.
        let mut of_traffic = Fix::default();
        if after.is_get()
            && Some(after.port) == prediction.target.serving_port()
            && change.protocol.is_some()
            && prediction.traffic_protocol != after.protocol
        {
            of_traffic = model.set_traffic_protocol(after.protocol);
            if self.info.check_follows_traffic && !prediction.is_protocol_set() {
                change.protocol = None;
            }
        }
        let lost_query = change
            .path
            .as_ref()
            .filter(|path| after.target != path.as_str())
            .map(query_is_left_out);
        let mut fix = Fix::saying(lead).and(of_traffic);
        if change != CheckFields::default() {
            fix = fix.and(model.set_live_check(&change, self.evidence.live_check.as_ref()));
        }
        fix.cautions.extend(lost_query);
        fix.cautions.extend(solution.changes.iter().find_map(what_is_given_up));
        fix
    }

    fn describe_solution(&self, asked: &Transcript, solution: &Solution) -> String {
        let kind = self.info.settings_kind;
        let mut text = match &solution.changes[..] {
            [Variation::Path(path)] if path.starts_with('/') => {
                format!("Point the check at {} with a {kind}.", RequestPath::new(path))
            }
            changes => format!("Make the check use {}.", joined(changes, " and ")),
        };
        let is_path = |change: &Variation| matches!(change, Variation::Path(_));
        if solution.answers_any_path {
            text += " That path was found by trying, and one that cannot exist passes too, so it \
                shows only that the server is up.";
        } else if solution.is_guess {
            text += " That path was found by trying, so see that it suits a health check.";
        } else if asked.plan.probe.is_some() && solution.changes.iter().any(is_path) {
            text += &self.note_on_editing_probe();
        }
        text
    }

    /// `after` is the check once it has been changed.
    fn fields_of(
        &self,
        prediction: &Prediction<'_>,
        variations: &[Variation],
        after: &Request,
    ) -> CheckFields {
        let mut change = CheckFields::default();
        for variation in variations {
            match variation {
                Variation::Path(service) if after.protocol == Protocol::Grpc => {
                    change.grpc_service = Some(service.clone());
                }
                Variation::Path(target) => change.path = Some(RequestPath::new(target)),
                Variation::Port(port) => change.port = Some(self.port_choice(*port)),
                Variation::Protocol(protocol) => change.protocol = Some(*protocol),
                Variation::Host(host) => change.host = Some(bare_host(host)),
                Variation::Timeout(timeout) => {
                    let seconds = i64::try_from(timeout.as_secs()).unwrap_or(i64::MAX);
                    change.timeout_seconds = Some(seconds);
                    change.interval_seconds =
                        Some(prediction.check.timing.interval_seconds.max(seconds));
                }
                Variation::Accept(_) => change.accepted_statuses = Some(after.accepted.clone()),
                Variation::Header(_) => {}
            }
        }
        change
    }
}

fn what_is_given_up(change: &Variation) -> Option<String> {
    match change {
        Variation::Accept(status) => Some(format!(
            "The check then passes whenever the app answers {status}, which it may \
                also do while it cannot serve."
        )),
        Variation::Protocol(Protocol::Tcp) => Some(
            "A TCP check passes whenever the port is open, so it will not notice an app that \
             answers with errors."
                .to_owned(),
        ),
        Variation::Timeout(_) => {
            Some("With a longer timeout, a pod that hangs is taken out later.".to_owned())
        }
        _ => None,
    }
}
