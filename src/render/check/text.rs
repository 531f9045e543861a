//! The report for a person: the cause, the stages, and one fix. With several backends, a table of
//! all comes first.

use std::cmp::Reverse;

use anstyle::Style;

use super::groups::Ports;
use super::summary::headline;
use super::{View, checkers, colour_of, groups, name, stages};
use crate::check::{BackendReport, BackendVerdict, FrontendReport, Judgement, is_fix_verified};
use crate::findings::lb_errors;
use crate::k8s::Event;
use crate::lb::{Basis, ControllerInfo, Finding, Health, RequestLog, StatusEntry};
use crate::model::phrases::{joined, listed};
use crate::model::stages::Stage;
use crate::model::text::shell_word;
use crate::render::style::{BAD, DIM, DOUBTFUL, PLAIN};
use crate::render::{fix, style};

/// Of the backends that share a finding, the rest are only counted.
const MAX_NAMED: usize = 8;

impl View<'_> {
    pub fn text(&self) -> String {
        let report = self.report;
        let (colour, summary) = self.summary();
        let mut blocks = vec![title(colour, &summary)];
        match &report.backends[..] {
            [] => {}
            [only] => {
                let judgement = only.judge();
                if summary != headline(only, &judgement) && only.has_fault() {
                    blocks.push(title(colour_of(judgement.verdict), &headline(only, &judgement)));
                }
                blocks.extend(details(only, &judgement));
                blocks.push(self.fix_of_ports(&report.backends));
            }
            several => {
                blocks.push(table(several));
                blocks.extend(groups::of(several).iter().map(|group| self.group(group)));
            }
        }
        blocks.extend(report.lone_faulty_frontends().map(|frontend| self.frontend(frontend)));
        blocks.push(self.minor_findings());
        blocks.push(self.way_to_request_log().unwrap_or_default());
        blocks.extend(report.frontends.iter().map(|frontend| self.statuses(frontend)));
        blocks.push(report.events.iter().map(event).collect());
        blocks.push(
            self.all_notes()
                .iter()
                .map(|note| style::paragraph(DIM, "note:", note, "  "))
                .collect(),
        );
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }

    /// The first Service in full, and the names of the others that have the same faults. The ports
    /// of one Service share one fix, since each would overwrite the other's annotation.
    fn group(&self, group: &[Ports<'_>]) -> String {
        let Some((first, others)) = group.split_first() else { return String::new() };
        let mut blocks = Vec::new();
        for backend in first.iter().filter(|backend| backend.has_fault()) {
            let judgement = backend.judge();
            blocks.push(title(colour_of(judgement.verdict), &headline(backend, &judgement)));
            blocks.extend(details(backend, &judgement));
        }
        blocks.push(self.fix_of_ports(first));
        let names = Vec::from_iter(
            others.iter().copied().flatten().filter(|one| one.has_fault()).map(name),
        );
        if !names.is_empty() {
            let text = format!(
                "The same holds for {}. Name one to see its fix, or print them all with \
                 --print-fix.",
                listed(names.iter(), MAX_NAMED)
            );
            blocks.push(style::paragraph(PLAIN, "", &text, ""));
        }
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }

    fn frontend(&self, frontend: &FrontendReport) -> String {
        let faults = || frontend.findings.iter().filter(|finding| finding.is_fault());
        let findings = String::from_iter(faults().map(|fault| finding(fault, &fault.message)));
        format!("{findings}\n{}", self.fix("Fix:", faults()))
    }

    fn fix_of_ports(&self, ports: Ports<'_>) -> String {
        let label = if is_fix_verified(ports) { "Fix (verified):" } else { "Fix:" };
        self.fix(label, ports.iter().flat_map(BackendReport::faults))
    }

    fn fix<'f>(&self, label: &str, findings: impl IntoIterator<Item = &'f Finding>) -> String {
        let fixes = Vec::from_iter(findings.into_iter().map(|finding| &finding.fix));
        style::fix(label, &fix::text(fixes, self.kubectl))
    }

    /// The `info` findings, those of one cause told once. Mere risks wait until nothing fails.
    fn minor_findings(&self) -> String {
        let report = self.report;
        let is_calm = !report.has_faults();
        let minor = report.backends.iter().flat_map(|backend| {
            let is_needed = move |it: &&Finding| {
                !it.is_fault()
                    && (is_calm
                        || it.stage <= Stage::Pods
                        || (it.stage == Stage::Network && it.basis == Basis::Seen)
                        || (!backend.has_fault() && it.basis != Basis::Objects))
            };
            backend.findings.iter().filter(is_needed).map(move |finding| (backend, finding))
        });

        let mut text = String::new();
        for alike in groups::by_cause(minor) {
            let Some((&(backend, first), others)) = alike.split_first() else { continue };
            let judgement = backend.judge();
            text += &match &report.backends[..] {
                [_] if judgement.summary == first.headline().0 => rest_of(first),
                [_] => finding(first, &first.message),
                _ => finding(first, &format!("{}: {}", name(backend), first.message)),
            };
            if !others.is_empty() {
                let names = listed(others.iter().map(|(other, _)| name(other)), MAX_NAMED);
                text += &format!(
                    "  {}",
                    style::paragraph(PLAIN, "", &format!("The same holds for {names}."), "  ")
                );
            }
            // Where it leaves the verdict open, the next step is the whole point.
            if judgement.verdict == BackendVerdict::Unknown
                && first.stage <= Stage::HealthCheck
                && is_calm
            {
                text += &format!("\n{}\n", self.fix("Fix:", [first]));
            } else if let Some((path, open)) = backend.unproven_default()
                && open.rule == first.rule
                && is_calm
            {
                let lead = format!("If {path} redirects, needs a login or does not exist:");
                text +=
                    &format!("\n{}\n\n{}\n", style::paint(PLAIN, lead), self.fix("Fix:", [first]));
            } else if first.stage == Stage::Connections || first.rule == &lb_errors::RULE {
                // These cost requests already, and their fixes are short.
                text += &format!("\n{}\n", self.fix("Fix:", [first]));
            } else if !first.fix.steps.is_empty() {
                let hint = format!("for its fix, add --warn {}", first.rule.code);
                text += &format!("  {}\n", style::paint(DIM, hint));
            }
        }
        let of_frontends = report.frontends.iter().flat_map(|frontend| &frontend.findings);
        text.extend(of_frontends.filter(|it| !it.is_fault()).map(|it| finding(it, &it.message)));
        text.trim_end_matches('\n').lines().map(|line| format!("{line}\n")).collect()
    }

    /// Where all is well, users' errors can only be told by the load balancer itself.
    fn way_to_request_log(&self) -> Option<String> {
        const LEAD: &str = "If users still get 5xx, the load balancer's own log says why:";
        let report = self.report;
        if report.has_faults() || report.inconclusive().is_some() {
            return None;
        }
        let mut logged = report.backends.iter().filter(|backend| backend.request_log.is_some());
        let backend = logged.next()?;
        if logged.next().is_some() {
            let text = "If users still get 5xx, name a Service, as in svc/NAME, for the command \
                that reads its load balancer's log.";
            return Some(style::paragraph(PLAIN, "", text, ""));
        }

        let mut read = match backend.request_log.as_ref()? {
            RequestLog::Off(why) => return Some(style::paragraph(DIM, "note:", why, "  ")),
            RequestLog::Command(command) => command.clone(),
        };
        // gcloud names a context gke_PROJECT_LOCATION_CLUSTER.
        if let Some(["gke", project, _, _]) =
            self.context.map(|it| Vec::from_iter(it.split('_'))).as_deref()
        {
            read += &format!(" {}", shell_word(&format!("--project={project}")));
        }
        let service = &backend.id.service;
        let target = format!("svc/{}", service.name);
        let arguments = ["-n", &service.namespace, &target, "--logs", "-"];
        let words = self.kubectl.flags.iter().map(String::as_str).chain(arguments).map(shell_word);
        let command = format!("{read} | probelens check {}", joined(words, " "));
        Some(format!("{}\n{}", style::paragraph(PLAIN, "", LEAD, ""), style::code(&command)))
    }

    /// What the controller wrote on a frontend, where that says more than the backends' own lines.
    fn statuses(&self, frontend: &FrontendReport) -> String {
        let ControllerInfo { builder, cloud, .. } = frontend.controller;
        let entries = &frontend.status.entries;
        let is_unseen = |backend: &BackendReport| {
            backend.service.is_none()
                && backend.frontends.iter().any(|it| it.key() == frontend.object.key())
        };
        let has_news = entries.iter().any(StatusEntry::is_unmatched_failure);
        if entries.is_empty() || !(has_news || self.report.backends.iter().any(is_unseen)) {
            return String::new();
        }
        let rows = Vec::from_iter(entries.iter().map(|entry| {
            let backend = match &entry.backend {
                Some(_) if entry.is_default_backend => {
                    format!("{builder}'s default backend, not your app")
                }
                Some((service, port)) => format!("{service}:{port}"),
                None => "no Service port that is known".to_owned(),
            };
            let colour = if entry.health == Health::Unhealthy { BAD } else { PLAIN };
            vec![
                (colour, checkers::health_word(entry.health).to_owned()),
                (PLAIN, backend),
                (DIM, entry.name.clone()),
            ]
        }));
        let table = style::table(&["state", "backend", &format!("{cloud}'s name")], &rows);
        format!(
            "What {cloud} last reported on {}:\n\n{table}",
            style::paint(PLAIN, &frontend.object)
        )
    }
}

/// It is never wrapped, so that the first line is the whole answer.
fn title(colour: Style, text: &str) -> String {
    style::paint(colour.bold(), text) + "\n"
}

/// The stages, and what the headline has not said of the faults.
fn details(backend: &BackendReport, judgement: &Judgement) -> [String; 2] {
    let mut faults = backend.faults();
    let cause = faults.next().map(rest_of).unwrap_or_default();
    [
        stages::lines(backend, judgement),
        cause + &String::from_iter(faults.map(|fault| finding(fault, &fault.message))),
    ]
}

fn table(backends: &[BackendReport]) -> String {
    let has_several_checkers = backends
        .windows(2)
        .any(|pair| pair[0].controller.prober.label != pair[1].controller.prober.label);
    let mut backends = Vec::from_iter(backends);
    backends.sort_by_cached_key(|backend| Reverse(groups::urgency(backend)));
    let row = |backend: &BackendReport| {
        let Judgement { verdict, reason, summary, .. } = backend.judge();
        let judged = backend.pods.iter().filter_map(|pod| pod.passing);
        let passing = format!(
            "{} of {} pass",
            judged.clone().filter(|&passes| passes).count(),
            judged.clone().count()
        );
        let checker = if has_several_checkers {
            format!(" ({})", backend.controller.prober.label)
        } else {
            String::new()
        };
        vec![
            (colour_of(verdict), <&str>::from(verdict).to_owned()),
            (PLAIN, name(backend) + &checker),
            (
                PLAIN,
                backend
                    .check
                    .as_ref()
                    .map_or("none".to_owned(), |check| checkers::predicted(backend, check)),
            ),
            (
                PLAIN,
                if judged.count() > 0 {
                    passing
                } else {
                    backend.reported.health.map_or("", checkers::health_word).to_owned()
                },
            ),
            (PLAIN, if verdict == BackendVerdict::Unknown { summary } else { reason.to_owned() }),
        ]
    };
    style::table(
        &["verdict", "backend", "check", "pods", "cause"],
        &Vec::from_iter(backends.into_iter().map(row)),
    )
}

/// A finding whose first sentence is the headline.
fn rest_of(cause: &Finding) -> String {
    match cause.headline() {
        (_, "") => finding(cause, &format!("see `probelens explain {}`", cause.rule.code)),
        (_, rest) => finding(cause, rest),
    }
}

fn finding(finding: &Finding, message: &str) -> String {
    let mut text = style::finding(finding.severity, finding.rule.code, message);
    if let Some(place) = finding.at.place() {
        text +=
            &format!("  {}\n", style::paint(DIM, format!("at {place} ({})", finding.at.object)));
    }
    text
}

fn event(event: &Event) -> String {
    let when = event.time.map(|time| format!(", {}", time.strftime("%Y-%m-%d %H:%M:%S UTC")));
    let text =
        format!("{} {}{}: {}", event.kind, event.name, when.unwrap_or_default(), event.message);
    style::paragraph(DOUBTFUL, &format!("event[{}]:", event.reason), &text, "  ")
}
