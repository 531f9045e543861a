//! The answer, then for each Service the evidence and something to paste.

use std::cmp::Reverse;

use anstyle::Style;

use super::{View, facts};
use crate::check::{BackendReport, FrontendReport};
use crate::k8s::Event;
use crate::lb::{ControllerInfo, Problem};
use crate::model::findings::{Finding, Fix, Severity};
use crate::model::text::count_of;
use crate::render::style::{self, BAD, BOLD, DIM, DOUBTFUL, GOOD, PLAIN};
use crate::render::{causes, fix};

impl View<'_> {
    pub fn text(&self) -> String {
        let report = self.report;
        let services = report.backends.chunk_by(|one, other| one.id.service == other.id.service);
        let mut faulty: Vec<_> =
            services.filter(|ports| ports.iter().any(BackendReport::has_fault)).collect();
        faulty.sort_by_key(|ports| Reverse(ports.iter().map(urgency).max()));
        let note = |note: &String| style::paragraph(DIM, "note:", note, "  ");

        let mut blocks = vec![self.headline()];
        blocks.extend(report.frontends.iter().map(|frontend| self.frontend(frontend)));
        blocks.extend(faulty.into_iter().map(|ports| self.service(ports)));
        blocks.push(self.other_backends());
        blocks.extend(report.frontends.iter().map(statuses));
        blocks.push(report.events.iter().map(event).collect());
        blocks.push(self.minor_findings());
        blocks.push(self.all_notes().iter().map(note).collect());
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }

    fn headline(&self) -> String {
        let report = self.report;
        let backends = &report.backends;
        let all = count_of(backends.len() as u64, "backend");
        let faulty = backends.iter().filter(|backend| backend.has_fault()).count();
        let unknown = backends.iter().filter(|backend| backend.is_check_unknown()).count();
        let source = self.source;
        let (colour, text) = match faulty {
            // The section's own heading is the answer.
            1 if backends.len() == 1 => return String::new(),
            0 if report.has_faults() => return String::new(),
            0 if backends.is_empty() && report.lacks_ingresses() => {
                (DOUBTFUL, format!("Cannot tell: the Ingresses in {source} could not be listed"))
            }
            0 if backends.is_empty() => (
                DOUBTFUL,
                format!(
                    "Nothing to check: no Ingress or Gateway route of GKE's was found in {source}"
                ),
            ),
            0 if self.is_inconclusive => (
                DOUBTFUL,
                format!(
                    "No problem found in {all}, but there is too little evidence to rule one out"
                ),
            ),
            0 if unknown > 0 => (
                DOUBTFUL,
                format!("No problem found in {all}, but the input shows too little of {unknown}"),
            ),
            0 => (GOOD, format!("No problem found in {all}")),
            1 => (BAD, format!("1 of {all} has a problem")),
            _ => (BAD, format!("{faulty} of {all} have problems")),
        };
        style::paint(colour.bold(), text) + "\n"
    }

    /// Empty unless the frontend as a whole has a fault.
    fn frontend(&self, frontend: &FrontendReport) -> String {
        let info = frontend.controller;
        let faults: Vec<_> = faults_of(&frontend.problems, info).collect();
        if faults.is_empty() {
            return String::new();
        }
        let answer = format!("{} will not build this as it is meant", info.builder);
        let findings = faults.iter().map(|(problem, _)| finding(problem, info, ""));
        [heading(&frontend.object, &answer), findings.collect(), self.fix(&faults)].join("\n")
    }

    /// The ports of one Service share one fix, since each would overwrite the other's annotation.
    fn service(&self, ports: &[BackendReport]) -> String {
        let mut blocks = Vec::new();
        for backend in ports.iter().filter(|backend| backend.has_fault()) {
            blocks.push(heading(&backend.id, &answer(backend)));
            blocks.push(facts::of(backend));
            blocks.push(
                backend.problems.iter().map(|one| finding(one, backend.controller, "")).collect(),
            );
        }
        let faults =
            ports.iter().flat_map(|backend| faults_of(&backend.problems, backend.controller));
        blocks.push(self.fix(&Vec::from_iter(faults)));
        blocks.join("\n")
    }

    fn fix(&self, faults: &[(&Problem, &ControllerInfo)]) -> String {
        style::fix(&fix::of_problems(faults, self.kubectl))
    }

    fn other_backends(&self) -> String {
        let row = |backend: &BackendReport| {
            let check = backend.check.as_ref();
            let (colour, seen) = match backend.passes {
                Some(true) => (GOOD, "passing"),
                Some(false) => (BAD, "failing"),
                None => (PLAIN, ""),
            };
            vec![
                (PLAIN, backend.id.to_string()),
                (PLAIN, check.map_or("none".to_owned(), |check| facts::predicted(backend, check))),
                (
                    PLAIN,
                    check
                        .map(|check| facts::origin(check.origin, backend.controller))
                        .unwrap_or_default(),
                ),
                (colour, seen.to_owned()),
            ]
        };
        let rows: Vec<_> =
            self.report.backends.iter().filter(|one| !one.has_fault()).map(row).collect();
        if rows.is_empty() {
            return String::new();
        }
        let title = if self.report.has_faults() { "Other backends:\n\n" } else { "" };
        title.to_owned()
            + &style::table(&["backend", "predicted check", "path from", "seen"], &rows)
    }

    /// The `info` findings that no section shows.
    fn minor_findings(&self) -> String {
        let mut text = String::new();
        for backend in self.report.backends.iter().filter(|backend| !backend.has_fault()) {
            for problem in &backend.problems {
                text += &finding(problem, backend.controller, &format!("{}: ", backend.id));
                // Here the next step is the whole point.
                if problem.is_unexplained() {
                    text += &format!("\n{}\n", self.fix(&[(problem, backend.controller)]));
                }
            }
        }
        for frontend in &self.report.frontends {
            for problem in frontend.problems.iter().filter(|problem| !problem.is_fault()) {
                text += &finding(problem, frontend.controller, "");
            }
        }
        text
    }
}

fn faults_of<'a>(
    problems: &'a [Problem],
    info: &'a ControllerInfo,
) -> impl Iterator<Item = (&'a Problem, &'a ControllerInfo)> {
    problems.iter().filter(|problem| problem.is_fault()).map(move |problem| (problem, info))
}

fn urgency(backend: &BackendReport) -> (bool, Option<Severity>) {
    (backend.passes == Some(false), backend.problems.first().map(|problem| problem.severity))
}

fn heading(subject: impl std::fmt::Display, answer: &str) -> String {
    format!("{}: {}\n", style::paint(BOLD, subject), style::paint(BAD.bold(), answer))
}

fn answer(backend: &BackendReport) -> String {
    let check = backend.controller.prober.title;
    if backend.passes == Some(false) {
        format!("this backend fails {check}")
    } else if backend.is_silent() {
        format!("{check} does not reach this backend")
    } else if backend.check.is_none() {
        format!("{} will make no health check for this backend", backend.controller.builder)
    } else if backend.problems.iter().any(|problem| problem.severity == Severity::Critical) {
        "this backend's health check is not set up as it is meant".to_owned()
    } else {
        format!("this backend is at risk of failing {check}")
    }
}

/// `subject` leads the message where no heading says what it is about.
fn finding(problem: &Problem, info: &ControllerInfo, subject: &str) -> String {
    let mut text = style::finding(&Finding {
        kind: problem.kind(),
        reason: problem.cause.reason(),
        severity: problem.severity,
        message: format!("{subject}{}", causes::words(problem, info).message),
        fix: Fix::default(),
    });
    if let Some(place) = &problem.place {
        text += &format!("  {}\n", style::paint(DIM, format!("at {place} ({})", problem.object)));
    }
    text
}

/// Empty unless the controller has written its backends' health on the frontend.
fn statuses(frontend: &FrontendReport) -> String {
    let ControllerInfo { builder, cloud, .. } = frontend.controller;
    let rows = frontend.status.entries.iter().map(|entry| {
        let backend = match &entry.backend {
            Some(_) if entry.is_default_backend => {
                format!("{builder}'s default backend, not your app")
            }
            Some((service, port)) => format!("{service}:{port}"),
            None => "no Service port that is known".to_owned(),
        };
        vec![facts::health(entry.health), (PLAIN, backend), (DIM, entry.name.clone())]
    });
    let rows: Vec<Vec<(Style, String)>> = rows.collect();
    if rows.is_empty() {
        return String::new();
    }
    let table = style::table(&["state", "backend", &format!("{cloud}'s name")], &rows);
    format!("What {cloud} last reported on {}:\n\n{table}", style::paint(PLAIN, &frontend.object))
}

fn event(event: &Event) -> String {
    let when = event.time.map(|time| format!(", {}", time.strftime("%Y-%m-%d %H:%M:%S UTC")));
    let text =
        format!("{} {}{}: {}", event.kind, event.name, when.unwrap_or_default(), event.message);
    style::paragraph(DOUBTFUL, &format!("event[{}]:", event.reason), &text, "  ")
}
