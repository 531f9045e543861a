//! A backend's stages, a line for each.

use super::checkers;
use super::checkers::CheckerView;
use crate::check::{BackendReport, BackendVerdict, Judgement, StageReport};
use crate::model::phrases::joined;
use crate::model::probers::KUBE_PROBE;
use crate::model::stages::{Stage, State};
use crate::render::style;
use crate::render::style::{BAD, DIM, DOUBTFUL, GOOD, PLAIN};

/// The width of a line's state and stage, after which its summary starts.
const MARGIN: usize = 23;

pub fn lines(backend: &BackendReport, judgement: &Judgement) -> String {
    let mut text = String::new();
    for StageReport { stage, state, summary } in &judgement.stages {
        let is_faulty = matches!(state, State::Failing | State::AtRisk);
        // What comes after the check is worth a line only if there is something to say of it.
        let is_minor = *stage > Stage::Traffic
            || (*stage == Stage::Traffic && backend.evidence.answers.is_empty());
        if is_minor
            && !is_faulty
            && (*state != State::Ok || judgement.verdict != BackendVerdict::Ok)
        {
            continue;
        }
        let (colour, word) = match state {
            State::Ok => (GOOD, "ok"),
            State::AtRisk => (DOUBTFUL.bold(), "RISK"),
            State::Failing => (BAD.bold(), "FAILS"),
            State::Unknown => (DOUBTFUL.bold(), "?"),
            State::NotChecked => (DIM, "-"),
        };
        // A fault's own words are in the headline or below, and are not said twice.
        let shown = backend.shown(*stage).map_or("", |shown| &shown.summary);
        let faults = backend.faults().filter(|it| it.stage == *stage);
        let codes = joined(faults.map(|it| it.rule.code), ", ");
        let detail = match stage {
            Stage::HealthCheck => checkers(backend),
            Stage::Config if is_faulty => style::paint(PLAIN, shown),
            Stage::Pods if is_faulty && backend.running_pods() > 0 => {
                format!("{} of {} Ready; {codes}", backend.ready_pods(), backend.running_pods())
            }
            _ if is_faulty => codes,
            // Beside a fault, why this stage is open matters less than that it is.
            _ if *state == State::Unknown && backend.has_fault() => {
                style::paint(PLAIN, summary.split(": ").next().unwrap_or_default())
            }
            _ if *summary == judgement.summary => "as above".to_owned(),
            _ => style::paint(PLAIN, summary),
        };
        let detail = detail.trim_end().replace('\n', &format!("\n{:MARGIN$}", ""));
        text += &format!(
            "  {}{:14}{detail}\n",
            style::paint(colour, format!("{word:7}")),
            stage.label()
        );
    }
    text
}

fn checkers(backend: &BackendReport) -> String {
    let row = |label: &str, view: CheckerView| {
        let colour = view.passing.map_or(PLAIN, |passes| if passes { GOOD } else { BAD });
        vec![
            (PLAIN, label.to_owned()),
            (PLAIN, view.request.unwrap_or_default()),
            (colour, view.answer.unwrap_or_default()),
            (DIM, view.basis),
        ]
    };
    let label = backend.controller.prober.label;
    let of_load_balancer =
        checkers::load_balancer(backend).into_iter().chain(checkers::reported(backend));
    let mut rows = Vec::from_iter(of_load_balancer.map(|view| row(label, view)));
    rows.extend(checkers::kubelet(backend).map(|view| row(KUBE_PROBE.label, view)));
    textwrap::dedent(&style::table(&[""; 4], &rows))
}
