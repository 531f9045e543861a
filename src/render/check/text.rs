//! The answer, then for each Service the evidence and something to paste.

use std::cmp::Reverse;

use anstyle::Style;

use super::groups::{self, Ports, Urgency};
use super::{View, facts};
use crate::check::{BackendReport, FrontendReport};
use crate::k8s::Event;
use crate::lb::{ControllerInfo, Problem};
use crate::model::findings::{Finding, Fix, Severity};
use crate::model::phrases::{count_of, listed};
use crate::render::style::{self, BAD, BOLD, DIM, DOUBTFUL, GOOD, PLAIN};
use crate::render::{causes, fix, probing};

/// Of the backends that share an `info` finding, the rest are only counted.
const MAX_NAMED: usize = 8;

impl View<'_> {
    pub fn text(&self) -> String {
        let report = self.report;
        let note = |note: &String| style::paragraph(DIM, "note:", note, "  ");
        let faulty_frontends = report.frontends.iter().filter(|frontend| frontend.has_fault());
        let mut sections: Vec<_> =
            faulty_frontends.map(|frontend| self.frontend(frontend)).collect();
        sections.extend(groups::of(&report.backends).iter().map(|group| self.group(group)));
        sections.sort_by_key(|(urgency, _)| Reverse(*urgency));

        let mut blocks = Vec::new();
        // A lone section's own heading is the answer.
        let has_faulty_backend = report.backends.iter().any(BackendReport::has_fault);
        if sections.is_empty() || (has_faulty_backend && report.backends.len() > 1) {
            let (colour, headline) = self.headline();
            blocks.push(style::paint(colour.bold(), headline) + "\n");
        }
        blocks.extend(sections.into_iter().map(|(_, text)| text));
        blocks.push(self.other_backends());
        blocks.extend(report.frontends.iter().map(statuses));
        blocks.push(report.events.iter().map(event).collect());
        blocks.push(self.minor_findings());
        blocks.push(self.all_notes().iter().map(note).collect());
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }

    fn frontend(&self, frontend: &FrontendReport) -> (Urgency, String) {
        let info = frontend.controller;
        let faults: Vec<_> = faults_of(&frontend.problems, info).collect();
        let subject = format!("{}{}", frontend.object, within(frontend.folder.as_deref()));
        let answer = format!("{} will not build this as it is meant", info.builder);
        let findings = faults.iter().map(|(problem, _)| finding(problem, info, ""));
        let text = [heading(subject, &answer), findings.collect(), self.fix(&faults)].join("\n");
        ((false, faults.first().map(|(problem, _)| problem.severity)), text)
    }

    /// The first Service in full, and a line for each other that has the same cause.
    fn group(&self, group: &[Ports<'_>]) -> (Urgency, String) {
        let Some((first, others)) = group.split_first() else { return Default::default() };
        let mut text = self.service(first);
        if !others.is_empty() {
            let row = |backend: &BackendReport| {
                let place = backend.problems.first().and_then(|problem| problem.place.as_ref());
                vec![
                    (PLAIN, name(backend)),
                    (
                        PLAIN,
                        backend
                            .check
                            .as_ref()
                            .map(|check| facts::predicted(backend, check))
                            .unwrap_or_default(),
                    ),
                    (PLAIN, facts::readiness_probe(backend).unwrap_or_default()),
                    (DIM, place.map(ToString::to_string).unwrap_or_default()),
                ]
            };
            let rows: Vec<_> =
                others.iter().copied().flatten().filter(|one| one.has_fault()).map(row).collect();
            let title = format!(
                "The same holds for {}. Name one to see its fix, or print them all with --print-fix:",
                count_of(rows.len() as u64, "more backend")
            );
            let table =
                style::table(&["backend", "predicted check", "readiness probe", "at"], &rows);
            text += &format!("\n{}\n\n{table}", style::paint(BOLD, title));
        }
        (groups::urgency(first), text)
    }

    /// The ports of one Service share one fix, since each would overwrite the other's annotation.
    fn service(&self, ports: &[BackendReport]) -> String {
        let mut blocks = Vec::new();
        for backend in ports.iter().filter(|backend| backend.has_fault()) {
            blocks.push(heading(name(backend), &answer(backend)));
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
                (PLAIN, name(backend)),
                (PLAIN, check.map_or("none".to_owned(), |check| facts::predicted(backend, check))),
                (
                    PLAIN,
                    check
                        .map(|check| facts::origin(check.origin, backend.controller))
                        .unwrap_or_default(),
                ),
                (colour, seen.to_owned()),
                (PLAIN, probing::table::summary(&backend.observed.probes)),
            ]
        };
        let rows: Vec<_> =
            self.report.backends.iter().filter(|one| !one.has_fault()).map(row).collect();
        if rows.is_empty() {
            return String::new();
        }
        let title = if self.report.has_faults() { "Other backends:\n\n" } else { "" };
        title.to_owned()
            + &style::table(&["backend", "predicted check", "path from", "seen", "asked"], &rows)
    }

    /// The `info` findings that no section shows. Those of one cause are told once.
    fn minor_findings(&self) -> String {
        let mut text = String::new();
        let backends = self.report.backends.iter().filter(|backend| !backend.has_fault());
        let minor = backends
            .flat_map(|backend| backend.problems.iter().map(move |problem| (backend, problem)));
        for alike in groups::by_cause(minor) {
            let Some((&(backend, problem), others)) = alike.split_first() else { continue };
            text += &finding(problem, backend.controller, &format!("{}: ", name(backend)));
            if !others.is_empty() {
                let names = listed(others.iter().map(|(other, _)| name(other)), MAX_NAMED);
                text += &style::paragraph(PLAIN, "", &format!("The same holds for {names}."), "  ");
            }
            // Here the next step is the whole point.
            let fix = || self.fix(&[(problem, backend.controller)]);
            if problem.is_unsettled() {
                text +=
                    &format!("{}\n{}\n", probing::table::tables(&backend.observed.probes), fix());
            } else if backend.open_question().is_some_and(|open| std::ptr::eq(open, problem)) {
                text += &format!(
                    "\nIf that path does not pass, as when it redirects or needs a login:\n\n{}\n",
                    fix()
                );
            } else if !problem.remedy.advice.is_empty() {
                let next_step = format!("more: probelens explain {}", problem.kind().code);
                text += &format!("  {}\n", style::paint(DIM, next_step));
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

fn name(backend: &BackendReport) -> String {
    format!("{}{}", backend.id, within(backend.folder.as_deref()))
}

fn within(folder: Option<&str>) -> String {
    folder.map(|folder| format!(" in {folder}")).unwrap_or_default()
}

fn faults_of<'a>(
    problems: &'a [Problem],
    info: &'a ControllerInfo,
) -> impl Iterator<Item = (&'a Problem, &'a ControllerInfo)> {
    problems.iter().filter(|problem| problem.is_fault()).map(move |problem| (problem, info))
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
