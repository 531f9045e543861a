//! Words for a check that arrives and gets an answer that fails it.

use crate::lb::Description;
use crate::model::check::{CheckFields, PATH_PLACEHOLDER};
use crate::model::intent::Intent;
use crate::model::observation::{Clue, Outcome, RequestPath, Silence};
use crate::model::phrases::statuses;
use crate::model::probers::{Prober, Provider};
use crate::model::stages::Severity;
use crate::model::symptom::{BadAnswer, BetterPath, ProbeResult, Sign, Symptom};
use crate::model::text::printable;

pub const LOOK_AT_APP: &str = "the app itself is failing, and no setting of the check will help. Start with its events and \
     its log:";

pub fn describe(symptom: &Symptom, headline: String) -> Description {
    let (message, (advice, intent)) = match &symptom.sign {
        Sign::BadAnswer(bad) => {
            (what_it_gets(symptom, bad) + &probe_clause(bad.probe), cure(symptom, bad))
        }
        _ => (String::new(), (String::new(), Intent::ChangeApp)),
    };
    Description { reason: None, headline, message, advice, intent: Some(intent) }
}

pub fn severity(bad: &BadAnswer) -> Severity {
    if bad.may_be_accepted { Severity::Warning } else { Severity::Critical }
}

/// What the answer means, as a sentence that follows one which has given its status.
pub fn meaning(symptom: &Symptom, bad: &BadAnswer) -> Option<String> {
    let accepted = statuses(&symptom.criteria.accepted);
    let what = match (&bad.clue, bad.outcome) {
        (Some(Clue::HostRefused), _) => {
            return Some("The app refuses the check's Host header".to_owned());
        }
        (Some(Clue::WantsProxyHeader), _) => {
            return Some(
                "The port answers only after a PROXY header, which the check does not send"
                    .to_owned(),
            );
        }
        (Some(Clue::RefusesProxyHeader), _) => {
            return Some("The port cannot read the PROXY header that the check sends".to_owned());
        }
        (Some(Clue::OtherText), _) => {
            return Some("The answer is not the text that the check expects".to_owned());
        }
        (Some(Clue::TlsAlert), _) => {
            return Some("The app ends the TLS handshake with an alert".to_owned());
        }
        (Some(Clue::RedirectToHttps), _) => "a redirect to HTTPS".to_owned(),
        (Some(Clue::Redirect { host: None, path }), _) => format!("a redirect to {path}"),
        (Some(Clue::Redirect { .. }), _) => "a redirect to another host".to_owned(),
        (_, Outcome::Status(429)) => "a rate limit".to_owned(),
        (_, Outcome::Status(..400)) => return Some(format!("Only {accepted} passes")),
        _ if bad.probe == ProbeResult::Fails => {
            return Some("The readiness probe fails too".to_owned());
        }
        _ => return None,
    };
    Some(format!("That is {what}, and only {accepted} passes"))
}

fn what_it_gets(symptom: &Symptom, bad: &BadAnswer) -> String {
    let (lb, path, outcome) = (symptom.checker().label, symptom.path_or_port(), bad.outcome);
    let status = match outcome {
        Outcome::Status(status) => status,
        Outcome::NoAnswer(Silence::Refused) => return format!("the app refuses {lb}'s connection"),
        Outcome::NoAnswer(Silence::GaveUp) => return format!("{lb} gives up waiting for {path}"),
        Outcome::NoAnswer(Silence::Closed) => {
            return format!("the app closes {lb}'s connection to {path} without an answer");
        }
        _ => return format!("{lb} gets {outcome} from {path}"),
    };
    let what = match (&bad.clue, status) {
        (Some(Clue::RedirectToHttps), _) => format!("redirects to HTTPS ({status})"),
        (Some(Clue::Redirect { host, path }), _) => {
            let host = printable(host.as_deref().unwrap_or_default());
            format!("redirects to {host}{path} ({status})")
        }
        (Some(Clue::HostRefused), _) => format!("refuses its Host header ({status})"),
        (_, 300..=399) => format!("redirects ({status})"),
        (_, 401 | 403) => format!("denies it access ({status})"),
        (_, 404) => "does not exist (404)".to_owned(),
        // This is nginx's own status for a client that hung up.
        (_, 499) => return format!("{lb} gives up waiting for {path} (499)"),
        _ => format!("answers {outcome}"),
    };
    let accepts = if bad.may_be_accepted { "may accept" } else { "accepts" };
    format!("{lb} {accepts} only {}, and {path} {what}", statuses(&symptom.criteria.accepted))
}

fn probe_clause(probe: ProbeResult) -> String {
    match probe {
        ProbeResult::NotSeen => "; no readiness probe is visible".to_owned(),
        ProbeResult::Fails => "; readiness fails too".to_owned(),
        ProbeResult::PassesElsewhere => String::new(),
        ProbeResult::AcceptsSameAnswer => "; the kubelet accepts that answer".to_owned(),
        ProbeResult::FollowsRedirect => "; the kubelet follows the redirect".to_owned(),
        ProbeResult::Gets(outcome) => format!("; the kubelet gets {outcome} there"),
    }
}

fn cure(symptom: &Symptom, bad: &BadAnswer) -> (String, Intent) {
    let lb = symptom.checker().label;
    let better = bad.better_path.as_ref();
    let path =
        better.and_then(|it| it.path.as_ref()).map_or(symptom.path_or_port(), RequestPath::as_str);
    let is_treated_apart = matches!(bad.probe, ProbeResult::Gets(outcome) if symptom.criteria.passes(outcome) == Some(true));
    let refuses_host = bad.clue == Some(Clue::HostRefused)
        || (is_treated_apart && matches!(bad.outcome, Outcome::Status(400 | 421)));
    let may_move = better.filter(|better| better.fails_with != Some(bad.outcome));
    let is_down =
        bad.outcome.is_server_failure() && (bad.probe == ProbeResult::Fails || better.is_none());

    let advice = if bad.clue == Some(Clue::RefusesProxyHeader) {
        "make the app accept the PROXY protocol on this port, or turn it off at the load balancer."
            .to_owned()
    } else if bad.clue == Some(Clue::OtherText) {
        "make the check's `request` and `response` what the app takes and gives.".to_owned()
    } else if is_down || bad.outcome == Outcome::NoAnswer(Silence::Refused) {
        return (LOOK_AT_APP.to_owned(), Intent::LookAtPod);
    } else if bad.outcome == Outcome::NoAnswer(Silence::NotHttp) {
        check_http_port(symptom.checker())
    } else if bad.clue == Some(Clue::WantsProxyHeader) {
        "turn the PROXY protocol off on this port, unless the load balancer is set to send that \
         header. Then check a port that does not expect it."
            .to_owned()
    } else if bad.clue == Some(Clue::TlsAlert) {
        "give the server a default certificate, since a check may send no server name (SNI). If \
         it demands a client certificate instead, check a port that does not."
            .to_owned()
    } else if refuses_host {
        format!(
            "let the app answer {path} whatever the Host header is. {lb} sends an IP address \
            as Host, and the app's list of allowed hosts is the likely cause. A container can get \
            its own address from `status.podIP`."
        )
    } else if let Some(better) = may_move {
        return move_check(symptom, better);
    } else if bad.clue == Some(Clue::RedirectToHttps) {
        format!(
            "exempt {path} from the redirect to HTTPS. {lb} follows no redirect, and sends no \
            X-Forwarded-Proto header."
        )
    } else if bad.outcome == Outcome::Status(429) {
        format!("exempt {path} from the rate limit.")
    } else if let Some(better) = better {
        return move_check(symptom, better);
    } else if is_treated_apart {
        format!(
            "the path is right, but the app answers {lb} differently from the kubelet. Look \
            for a rule on the client's address, the Host header or the user agent, and exempt \
            {path} from it."
        )
    } else {
        format!(
            "make {path} answer {}, with no login and no redirect. The check asks for the \
             readiness path already, so setting that path again would change nothing.",
            statuses(&symptom.criteria.accepted)
        )
    };
    (advice, Intent::ChangeApp)
}

pub fn check_http_port(checker: &Prober) -> String {
    let mut advice =
        "point the check at a port that serves HTTP. This one speaks something else, such as gRPC \
         without TLS, or wants a PROXY header."
            .to_owned();
    if checker.provider == Some(Provider::Gke) {
        advice += " In a BackendConfig that is healthCheck.port; behind a Gateway, a \
            HealthCheckPolicy can also make the check one of type GRPC or TCP.";
    }
    advice
}

/// Points the check at a better path, and says what would keep it from passing there.
pub fn move_check(symptom: &Symptom, better: &BetterPath) -> (String, Intent) {
    let accepted = statuses(&symptom.criteria.accepted);
    let change =
        better.path.clone().map_or_else(CheckFields::of_unknown_path, CheckFields::of_path);
    let path = change.path.as_ref().map_or(PATH_PLACEHOLDER, RequestPath::as_str);
    let mut advice = match (&better.path, better.fails_with) {
        (None, _) => {
            format!(
                "give the check a path that answers {accepted} without a login. Only you know \
                which: put it in place of {path}."
            )
        }
        (_, Some(answer)) => {
            format!(
                "first make {path} answer {accepted}: it answers {answer} now, which would \
                fail the check. Only then point the check at it."
            )
        }
        (_, None) => format!("point the check at {path}."),
    };
    if better.path.is_some() && symptom.checker().provider == Some(Provider::Gke) {
        advice += " Editing the probe will not do it: GKE reads the probe only once.";
    }
    if better.may_refuse_host {
        advice += &format!(
            " That may not be enough: {} sends an IP address as Host, and this is how an app \
             refuses a Host that it does not allow. If so, exempt {path} from its list of allowed \
             hosts too.",
            symptom.checker().label
        );
    }
    if let Some((probed, checked)) = better.other_port.zip(symptom.port) {
        advice += &format!(
            " The probe uses port {probed} and the check {checked}: if only {probed} \
                serves {path}, set the check's port too."
        );
    }
    (advice, Intent::SetCheck(change))
}
