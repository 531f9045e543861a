//! Says how a check fails.

use super::{accepted_statuses, path_of};
use crate::model::observation::{Clue, Outcome, Silence};
use crate::model::text::printable;
use crate::verdict::evidence::Series;

pub fn failure(check: &Series) -> String {
    let (lb, path) = (check.prober.label, path_of(check));
    let status = match check.outcome {
        Outcome::Status(status) => status,
        Outcome::NoAnswer(Silence::Refused) => return format!("the app refuses {lb}'s connection"),
        Outcome::NoAnswer(Silence::GaveUp) => return format!("{lb} gives up waiting for {path}"),
        Outcome::NoAnswer(Silence::Closed) => {
            return format!("the app closes {lb}'s connection to {path} without an answer");
        }
        outcome => return format!("{lb} gets {outcome} from {path}"),
    };
    let what = match (&check.clue, status) {
        (Some(Clue::RedirectToHttps), _) => "redirects to HTTPS".to_owned(),
        (Some(Clue::Redirect { host, path }), _) => {
            format!("redirects to {}{path}", printable(host.as_deref().unwrap_or_default()))
        }
        (Some(Clue::HostRefused), _) => "refuses its Host header".to_owned(),
        (Some(Clue::LocalhostOnly | Clue::Aborted), _) => return answers(check),
        (None, 300..=399) => "redirects".to_owned(),
        (None, 401 | 403) => "denies it access".to_owned(),
        (None, 404) => "does not exist".to_owned(),
        // nginx's own status for a client that hung up.
        (None, 499) => return format!("{lb} gives up waiting for {path} (499)"),
        (None, _) => return answers(check),
    };
    let accepted = accepted_statuses(check.prober);
    format!("{lb} accepts only {accepted}, and {path} {what} ({status})")
}

fn answers(check: &Series) -> String {
    let (lb, accepted) = (check.prober.label, accepted_statuses(check.prober));
    format!("{lb} accepts only {accepted}, and {} answers {}", path_of(check), check.outcome)
}
