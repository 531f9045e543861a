//! What the `probe` command learnt beyond its two checks.

use std::net::SocketAddr;

use crate::model::observation::{Outcome, Silence};
use crate::model::phrases::joined;
use crate::model::requests::{Exchange, Failure, Purpose, Transcript, Variation};

/// `probe` is what the kubelet's probe got, and `address` is where the requests went.
pub fn probe_notes(
    asked: &Transcript,
    probe: Option<&Exchange>,
    address: SocketAddr,
) -> Vec<String> {
    let mut notes = Vec::new();
    notes.extend(nothing_there(asked, address));
    if let Some(failure) = asked.failure() {
        notes.extend(other_protocol(asked, failure));
        notes.extend(failing_readiness_path(asked));
        notes.extend(cause(asked, failure, address));
    }
    if let Some(url) = probe.and_then(Exchange::answer).and_then(|it| it.followed_to.as_ref()) {
        notes.push(format!("The kubelet's probe followed a redirect to {url}"));
    }
    notes
}

fn nothing_there(asked: &Transcript, address: SocketAddr) -> Option<String> {
    let mut answers = asked.exchanges.iter().filter_map(Exchange::answer);
    if asked.answer(Purpose::Check)?.was_refused() {
        Some(format!(
            "Nothing listens on {address}. If it is a port-forward, see that it is running."
        ))
    } else if answers.all(|answer| {
        matches!(answer.outcome, Outcome::NoAnswer(Silence::Closed | Silence::Refused))
    }) {
        Some(
            "Every connection was closed without an answer. A port-forward does that when nothing \
             listens on that port of the pod."
                .to_owned(),
        )
    } else {
        None
    }
}

fn with_changes<'a>(asked: &'a Transcript, changes: &[Variation]) -> Option<&'a Exchange> {
    asked.exchanges.iter().find(|exchange| {
        exchange.attempt.purpose == Purpose::Variation && exchange.attempt.changes == changes
    })
}

fn other_protocol(asked: &Transcript, failure: &Failure) -> Option<String> {
    let spoken = failure.spoken?;
    let is_spoken = |exchange: &&Exchange| exchange.attempt.request.protocol == spoken;
    let outcome = asked.exchanges.iter().filter(is_spoken).find_map(Exchange::answer)?.outcome;
    let wrong = asked.plan.check.protocol.name().to_lowercase();
    let right = spoken.name().to_lowercase();
    Some(format!(
        "This port does not speak {wrong}. Tried {right} instead, where the load balancer's check \
         gets: {outcome}."
    ))
}

/// The fix points the check at the readiness path, so it matters if it would fail there too.
fn failing_readiness_path(asked: &Transcript) -> Option<String> {
    let probe = asked.plan.probe.as_ref()?;
    let moved = with_changes(asked, &[Variation::Path(probe.target.clone())])?;
    if moved.passes() != Some(false) {
        return None;
    }
    let outcome = moved.answer()?.outcome;
    Some(format!(
        "Moving the check is not enough: asked as the load balancer, {} gives {outcome}. Make it \
         answer 200 to that checker first.",
        probe.path()?
    ))
}

fn cause(asked: &Transcript, failure: &Failure, address: SocketAddr) -> Vec<String> {
    let mut notes = Vec::new();
    let solution = failure.solution.as_ref();
    match &failure.cause[..] {
        [] | [Variation::Protocol(_)] => {}
        [Variation::Host(host)] => {
            let mut note = format!(
                "The app rejects an address as Host. With `Host: {host}` the same check gets 200 \
                 OK."
            );
            if address.ip() != asked.pod.address {
                note += &format!(
                    " {} stood for the pod's address. If the app allows its own, give that as \
                     --host.",
                    asked.pod.address
                );
            }
            notes.push(note);
        }
        cause if cause.iter().any(|change| matches!(change, Variation::Header(_))) => {
            notes.push(format!(
                "The check passes with {}, but a load balancer cannot be made to send that.",
                joined(cause, " and ")
            ));
        }
        cause if solution.is_none() => {
            notes.push(format!("The check passes with {}.", joined(cause, " and ")))
        }
        _ => {}
    }
    if let Some(solution) =
        solution.filter(|solution| !matches!(solution.changes[..], [Variation::Protocol(_)]))
    {
        let doubt = if solution.answers_any_path {
            " So does a path that cannot exist, so that shows only that the server is up."
        } else {
            ""
        };
        notes.push(format!("The check passes with {}.{doubt}", joined(&solution.changes, " and ")));
    }
    notes
}
