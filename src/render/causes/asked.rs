//! Words for what asking the pods has shown, and for what to do about it.

use super::Words;
use crate::lb::ControllerInfo;
use crate::lb::asked::{Advice, Cause, Doubt, FailedCheck};
use crate::model::findings::Step;
use crate::model::intent::AppChange;
use crate::model::observation::{CheckRule, Clue};
use crate::model::phrases::{capitalised, statuses};
use crate::model::probing::{Question, Variation};
use crate::render::probing::{answer, changes, request, seconds};
use crate::render::traffic;

pub fn words(cause: &Cause, info: &ControllerInfo) -> Words {
    Words::of(match cause {
        Cause::Fails(failed) => failure(failed, info),
        Cause::LikelyStale { path, root } => format!(
            "the pods pass the predicted check on {path}, but / gives {}. Most likely the live \
             check is older than the probe, and still asks for /. `--cloud` can confirm that",
            root.outcome
        ),
        Cause::LiveCheckFails { answer: got, timeout } => format!(
            "the pods pass the predicted check, but the live check has another Host, timeout or \
             expected text, and gets {}",
            answer(got, *timeout)
        ),
        Cause::LocalhostOnly { pod, port } => format!(
            "pod {pod} answers on port {port} through a port-forward, and refuses the kubelet. So \
             it listens only on localhost"
        ),
    })
}

fn failure(failed: &FailedCheck, info: &ControllerInfo) -> String {
    let FailedCheck { pod, question, failure, .. } = failed;
    let lb = info.prober.label;
    let port = question.port;
    let mut text = if failed.answer.was_refused() && failed.is_port_forward {
        format!("nothing in pod {pod} accepts a port-forward to port {port}")
    } else if failed.answer.was_refused() {
        format!(
            "pod {pod} refuses connections to port {port}: nothing listens there, or only on \
             localhost"
        )
    } else if let Some(spoken) = failure.spoken {
        format!("{lb} speaks {}, and port {port} of pod {pod} speaks {spoken}", question.protocol)
    } else {
        let got = answer(&failed.answer, question.timeout);
        let place = question.path().map_or(request(question), |path| path.to_string());
        if failed.answer.outcome.status().is_some() {
            format!("asked as {lb}, pod {pod} answers {place} with {got}{}", clue(failed))
        } else {
            format!("asked as {lb}, pod {pod} fails on {place}: {got}")
        }
    };
    if !failure.cause.is_empty()
        && !matches!(failure.cause[..], [Variation::Protocol(_) | Variation::Timeout(_)])
    {
        text += &format!(". It passes with {}", changes(&failure.cause));
        let is_unsendable = |change: &Variation| match change {
            Variation::Header(_) => true,
            Variation::Host(_) => !info.can_set_host,
            _ => false,
        };
        if failure.cause.iter().any(is_unsendable) {
            text += &format!(", but no {} can make the check send that", info.settings_kind);
        }
    }
    if failed.passes_elsewhere {
        text += ". Another pod of this backend passes";
    }
    if let Some(reason) = failed.doubt {
        text += &format!(". {}", doubt(reason, info));
    }
    text
}

fn doubt(doubt: Doubt, info: &ControllerInfo) -> String {
    let cloud = info.cloud;
    match doubt {
        Doubt::SeenToPass => {
            "The real check passes, so it asks something else, or the app tells it from probelens"
                .to_owned()
        }
        Doubt::ReportedHealthy => format!(
            "{cloud} last reported HEALTHY, so either that is out of date, or the real check is \
             treated differently. Run this again in ten minutes"
        ),
        Doubt::PassedGate => "Its readiness gate shows that it once passed the real check, so the \
                              app may know the checker by its exact user agent or its address. \
                              `--cloud` shows what the real check gets now"
            .to_owned(),
        Doubt::MayFilterCallers => {
            "The real check may still pass, if the app knows it by its address".to_owned()
        }
        Doubt::MayBeStarting => "The pod may only be starting".to_owned(),
    }
}

fn clue(failed: &FailedCheck) -> String {
    match &failed.answer.clue {
        Some(Clue::RedirectToHttps) => ", a redirect to HTTPS".to_owned(),
        Some(Clue::Redirect { host: None, path }) => format!(", a redirect to {path}"),
        Some(Clue::Redirect { host: Some(_), .. }) => ", a redirect to another host".to_owned(),
        Some(Clue::HostRefused) => ", which refuses its Host header".to_owned(),
        _ => String::new(),
    }
}

pub fn advice(advice: &Advice) -> Vec<Step> {
    vec![Step::Say(sentences(advice))]
}

fn sentences(advice: &Advice) -> String {
    match advice {
        Advice::Proof(is_verified) => proof(*is_verified).to_owned(),
        Advice::ChangeCheck { changes: made, is_guess, answers_any_path } => {
            let mut text = format!("Make the check use {}.", changes(made));
            if *answers_any_path {
                text += " That path was found by trying, and one that cannot exist passes too, so \
                         it shows only that the server is up.";
            } else if *is_guess {
                text += " That path was found by trying, so see that it suits a health check.";
            }
            text
        }
        Advice::ChangeApp { change, question, is_alternative } => {
            let words = app_change(change, question);
            match (is_alternative, change) {
                (true, _) => format!("Or else change the app: {words}"),
                (false, AppChange::Recover | AppChange::Listen | AppChange::AnswerFaster) => {
                    capitalised(&words)
                }
                (false, _) => format!("The app must change: {words}"),
            }
        }
        Advice::OtherPortAnswers(port) => {
            format!(
                "Port {port} does answer. If it serves the app, make it the Service's targetPort."
            )
        }
        Advice::SuspectNetwork { is_port_forward, has_read_cloud, can_read_cloud } => {
            let unseen = if *is_port_forward {
                "a firewall, a NetworkPolicy, a service mesh, or an app that listens only on \
                 localhost. A port-forward passes by all of those"
            } else {
                "a firewall, or a NetworkPolicy that admits probelens and not the checkers"
            };
            let next = if *can_read_cloud && !has_read_cloud {
                " Run `probelens check --cloud` to read the live check and the firewall."
            } else {
                ""
            };
            format!(
                "The pods pass the predicted check. If it was fixed just now, give it some \
                 minutes. Otherwise suspect {unseen}.{next}"
            )
        }
        Advice::AskThePods => {
            "The pods were not asked. Against the cluster, `probelens check` asks them as each \
             checker would, and shows what they answer."
                .to_owned()
        }
        Advice::RuleOutStaleCheck => {
            "A check that is older than the probe still asks for /. Ruling that out does no harm."
                .to_owned()
        }
    }
}

/// What the pods said to the check as the fix would leave it.
fn proof(is_verified: bool) -> &'static str {
    if is_verified {
        "Verified: asked as the fixed check would ask, the pods pass."
    } else {
        "The manifests alone are not enough: asked as the fixed check would ask, the pods still \
         fail."
    }
}

fn app_change(change: &AppChange, question: &Question) -> String {
    let path = question.path().map_or("the check".to_owned(), |path| path.to_string());
    match change {
        AppChange::AnswerWithSuccess if !question.is_get() => {
            format!("make port {} answer a {} check.", question.port, question.protocol)
        }
        AppChange::AnswerWithSuccess => {
            format!(
                "make {path} answer {}, with no login and no redirect.",
                statuses(&question.accepted)
            )
        }
        AppChange::AllowHost => format!(
            "add the pod's own IP address to its allowed hosts, or answer {path} before the Host \
             header is checked. A container can get that address from `status.podIP`."
        ),
        AppChange::TreatCheckersAlike => format!("let {path} answer without that header."),
        AppChange::AnswerFaster => format!(
            "make {path} answer within {}. Keep it from waiting for a database or another service, \
             and look for CPU throttling.",
            seconds(question.timeout)
        ),
        AppChange::Listen => format!(
            "see that the app is running and listens on 0.0.0.0:{}, or point the Service's \
             targetPort at the port that it does listen on.",
            question.port
        ),
        other => {
            let rule = CheckRule::configured(
                question.prober,
                question.accepted.clone(),
                Some(question.timeout),
            );
            traffic::app_change(other, &path, &rule)
        }
    }
}
