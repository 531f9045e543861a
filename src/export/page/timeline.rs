//! A bar of a pod's recent verdicts.

use jiff::SignedDuration;
use maud::{Markup, html};

use super::table::RowState;
use crate::render::traffic::short_time;
use crate::verdict::Assessment;

const SHOWN: SignedDuration = SignedDuration::from_mins(30);

pub fn render(pod: &Assessment) -> Markup {
    let Some((now, first)) = pod.at.zip(pod.timeline.first()) else { return html! {} };
    let start = now.checked_sub(SHOWN).unwrap_or(now).max(first.since);
    let ends = pod.timeline.iter().skip(1).map(|period| period.since).chain([now]);
    html! {
        div .timeline role="img" aria-label="Recent verdicts" {
            @for (period, end) in pod.timeline.iter().zip(ends).filter(|&(_, end)| end > start) {
                @let state = RowState::of_pod(period.verdict, period.severity);
                @let length = end.duration_since(period.since.max(start)).as_millis();
                span class=(state.class()) style={ "flex-grow:" (length) }
                    title={ (state.label()) " from " (short_time(period.since, pod.at)) } {}
            }
        }
        div .axis .quiet {
            span { (short_time(start, pod.at)) }
            span .legend {
                @for state in RowState::ALL { span class=(state.class()) data-label=(state.label()) {} }
            }
            span { "now, " (short_time(now, pod.at)) }
        }
    }
}
