//! A bar of a pod's recent verdicts.

use jiff::SignedDuration;
use maud::{Markup, html};

use super::table::State;
use crate::model::findings::Severity;
use crate::render::traffic::clock;
use crate::verdict::{Assessment, Verdict};

const SHOWN: SignedDuration = SignedDuration::from_mins(30);

/// A pod that diverges may still pass every check, so its worst finding decides.
pub fn state(verdict: Verdict, worst_finding: Option<Severity>) -> State {
    match (worst_finding, verdict) {
        (Some(Severity::Critical), _) => State::Failing,
        (Some(Severity::Warning), _) | (_, Verdict::Failing | Verdict::Diverge) => State::AtRisk,
        (_, Verdict::Unknown) => State::Unknown,
        (_, Verdict::Agree) => State::Ok,
    }
}

pub fn render(pod: &Assessment) -> Markup {
    let Some((now, first)) = pod.at.zip(pod.timeline.first()) else { return html! {} };
    let start = now.checked_sub(SHOWN).unwrap_or(now).max(first.since);
    let ends = pod.timeline.iter().skip(1).map(|period| period.since).chain([now]);
    html! {
        div .timeline role="img" aria-label="Recent verdicts" {
            @for (period, end) in pod.timeline.iter().zip(ends).filter(|&(_, end)| end > start) {
                @let state = state(period.verdict, period.severity);
                @let length = end.duration_since(period.since.max(start)).as_millis();
                span class=(state.class()) style={ "flex-grow:" (length) }
                    title={ (state.label()) " from " (clock(period.since, pod.at)) } {}
            }
        }
        div .axis .quiet { span { (clock(start, pod.at)) } span { "now, " (clock(now, pod.at)) } }
    }
}
