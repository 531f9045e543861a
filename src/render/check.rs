//! The report of `check`: the answer, then for each Service the evidence and something to paste.

mod facts;
mod json;
mod notes;

use std::cmp::Reverse;

use anstyle::Style;

use super::style::{self, BAD, BOLD, DIM, DOUBTFUL, GOOD, PLAIN};
use crate::lb::gke::fixes::{Kubectl, Plan};
use crate::lb::gke::objects::Event;
use crate::lb::gke::{Diagnosis, Examined, Health, IngressStatus, Origin, Problem, Topology};
use crate::model::findings::{Finding, Fix, Severity};
use crate::model::text::count_of;

pub struct Report<'a> {
    pub topology: &'a Topology<'a>,
    pub diagnosis: &'a Diagnosis<'a>,
    pub kubectl: &'a Kubectl,
    /// Where the objects came from, as in "no Ingress in ...".
    pub source: &'a str,
    /// What could not be read.
    pub notes: Vec<String>,
    pub is_inconclusive: bool,
}

impl Report<'_> {
    pub fn text(&self) -> String {
        let diagnosis = self.diagnosis;
        let services =
            diagnosis.backends.chunk_by(|one, other| one.backend.service == other.backend.service);
        let mut faulty: Vec<_> = services.filter(|ports| ports.iter().any(has_fault)).collect();
        faulty.sort_by_key(|ports| Reverse(ports.iter().map(urgency).max()));
        let of_ingresses =
            diagnosis.problems.chunk_by(|one, other| one.object.name == other.object.name);

        let mut blocks = vec![self.headline()];
        blocks.extend(
            of_ingresses
                .filter(|problems| problems.iter().any(Problem::is_fault))
                .map(|problems| self.ingress(problems)),
        );
        blocks.extend(faulty.into_iter().map(|ports| self.service(ports)));
        blocks.push(self.sound_backends());
        blocks.extend(diagnosis.ingresses.iter().map(statuses));
        blocks.push(diagnosis.events.iter().map(|one| event(one)).collect());
        blocks.push(self.minor_findings());
        blocks.push(
            self.all_notes()
                .iter()
                .map(|note| style::paragraph(DIM, "note:", note, "  "))
                .collect(),
        );
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }

    fn headline(&self) -> String {
        let backends = &self.diagnosis.backends;
        let (faulty, all) = (
            backends.iter().filter(|one| has_fault(one)).count(),
            count_of(backends.len() as u64, "backend"),
        );
        let is_unknown = |one: &&Examined| {
            one.check.as_ref().is_some_and(|check| check.origin == Origin::Unknown)
        };
        let (colour, text) = match (faulty, backends.iter().filter(is_unknown).count()) {
            // The section's own heading is the answer.
            (1, _) if backends.len() == 1 => return String::new(),
            (0, _) if self.diagnosis.faults().next().is_some() => return String::new(),
            (0, _)
                if backends.is_empty()
                    && self.topology.inventory.unread_kinds.contains("Ingress") =>
            {
                (
                    DOUBTFUL,
                    format!("Cannot tell: the Ingresses in {} could not be listed", self.source),
                )
            }
            (0, _) if backends.is_empty() => (
                DOUBTFUL,
                format!(
                    "Nothing to check: no Ingress or Gateway route of GKE's was found in {}",
                    self.source
                ),
            ),
            (0, _) if self.is_inconclusive => (
                DOUBTFUL,
                format!(
                    "No problem found in {all}, but there is too little evidence to rule one out"
                ),
            ),
            (0, 0) => (GOOD, format!("No problem found in {all}")),
            (0, unknown) => (
                DOUBTFUL,
                format!("No problem found in {all}, but the input shows too little of {unknown}"),
            ),
            (1, _) => (BAD, format!("1 of {all} has a problem")),
            (faulty, _) => (BAD, format!("{faulty} of {all} have problems")),
        };
        style::paint(colour.bold(), text) + "\n"
    }

    fn ingress(&self, problems: &[Problem]) -> String {
        let faults: Vec<_> = problems.iter().filter(|problem| problem.is_fault()).collect();
        let name =
            faults.first().map(|first| style::paint(BOLD, &first.object)).unwrap_or_default();
        let heading = format!(
            "{name}: {}\n",
            style::paint(BAD.bold(), "GKE will not build this as it is meant")
        );
        [heading, faults.iter().map(|problem| finding(problem, "")).collect(), self.fix(&faults)]
            .join("\n")
    }

    /// The ports of one Service share one fix, since each would overwrite the other's annotation.
    fn service(&self, ports: &[Examined<'_>]) -> String {
        let mut blocks = Vec::new();
        for examined in ports.iter().filter(|examined| has_fault(examined)) {
            let answer = match (examined.backend.passes(), &examined.check, urgency(examined).1) {
                (Some(false), ..) => "this backend fails Google's health check",
                _ if examined.is_silent() => "Google's health check does not reach this backend",
                (_, None, _) => "GKE will make no health check for this backend",
                (_, _, Some(Severity::Critical)) => {
                    "this backend's health check is not set up as it is meant"
                }
                _ => "this backend is at risk of failing Google's health check",
            };
            blocks.push(format!(
                "{}: {}\n",
                style::paint(BOLD, facts::name(examined)),
                style::paint(BAD.bold(), answer)
            ));
            blocks.push(facts::of(examined));
            blocks.push(examined.problems.iter().map(|problem| finding(problem, "")).collect());
        }
        let faults: Vec<_> = ports
            .iter()
            .flat_map(|examined| &examined.problems)
            .filter(|problem| problem.is_fault())
            .collect();
        blocks.push(self.fix(&faults));
        blocks.join("\n")
    }

    fn fix(&self, faults: &[&Problem]) -> String {
        style::fix(
            &Plan::new(&Vec::from_iter(faults.iter().map(|problem| &problem.remedy)))
                .fix(self.kubectl),
        )
    }

    fn sound_backends(&self) -> String {
        let row = |examined: &Examined| {
            let check = examined.check.as_ref();
            let (colour, seen) = match examined.backend.passes() {
                Some(true) => (GOOD, "passing"),
                Some(false) => (BAD, "failing"),
                None => (PLAIN, ""),
            };
            vec![
                (PLAIN, facts::name(examined)),
                (PLAIN, check.map_or("none".to_owned(), |check| facts::predicted(examined, check))),
                (PLAIN, check.map_or("", |check| facts::origin(check.origin)).to_owned()),
                (colour, seen.to_owned()),
            ]
        };
        let rows: Vec<_> =
            self.diagnosis.backends.iter().filter(|one| !has_fault(one)).map(row).collect();
        let title =
            if self.diagnosis.faults().next().is_some() { "Other backends:\n\n" } else { "" };
        if rows.is_empty() {
            return String::new();
        }
        title.to_owned()
            + &style::table(&["backend", "predicted check", "path from", "seen"], &rows)
    }

    /// The `info` findings that no section shows.
    fn minor_findings(&self) -> String {
        let sound = self.diagnosis.backends.iter().filter(|examined| !has_fault(examined));
        let of_backends = sound.flat_map(|examined| {
            examined.problems.iter().map(|problem| {
                let text = finding(problem, &format!("{}: ", facts::name(examined)));
                // Here the next step is the whole point.
                if problem.is_unexplained() {
                    format!("{text}\n{}\n", self.fix(&[problem]))
                } else {
                    text
                }
            })
        });
        let of_ingresses = self.diagnosis.problems.iter().filter(|problem| !problem.is_fault());
        of_backends.chain(of_ingresses.map(|problem| finding(problem, ""))).collect()
    }
}

fn has_fault(examined: &Examined<'_>) -> bool {
    examined.problems.iter().any(Problem::is_fault)
}

fn urgency(examined: &Examined<'_>) -> (bool, Option<Severity>) {
    (
        examined.backend.passes() == Some(false),
        examined.problems.first().map(|problem| problem.severity),
    )
}

fn finding(problem: &Problem, subject: &str) -> String {
    let Problem { kind, reason, severity, .. } = *problem;
    let message = format!("{subject}{}", problem.message);
    let place = problem.place.as_ref().map(|place| {
        format!("  {}\n", style::paint(DIM, format!("at {place} ({})", problem.object)))
    });
    style::finding(&Finding { kind, reason, severity, message, fix: Fix::default() })
        + &place.unwrap_or_default()
}

fn health(health: Health) -> (Style, String) {
    let (colour, word) = match health {
        Health::Healthy => (GOOD, "HEALTHY"),
        Health::Unhealthy => (BAD, "UNHEALTHY"),
        Health::Unknown => (DOUBTFUL, "Unknown"),
    };
    (colour, word.to_owned())
}

fn statuses(ingress: &IngressStatus) -> String {
    let rows = ingress.backends.iter().map(|entry| {
        let service = match entry.service.as_ref().zip(entry.port.as_ref()) {
            Some(_) if entry.is_default_backend() => {
                "GKE's default backend, not your app".to_owned()
            }
            Some((service, port)) => format!("{service}:{port}"),
            None => "no Service port that is known".to_owned(),
        };
        vec![health(entry.health), (PLAIN, service), (DIM, entry.name.clone())]
    });
    let table = style::table(&["state", "backend", "Google's name"], &Vec::from_iter(rows));
    format!(
        "What Google last reported on Ingress {}:\n\n{table}",
        style::paint(PLAIN, &ingress.name)
    )
}

fn event(event: &Event) -> String {
    let when = event
        .time
        .map(|time| format!(", {}", time.strftime("%Y-%m-%d %H:%M:%S UTC")))
        .unwrap_or_default();
    let text = format!("{} {}{when}: {}", event.kind, event.name, event.message);
    style::paragraph(DOUBTFUL, &format!("event[{}]:", event.reason), &text, "  ")
}
