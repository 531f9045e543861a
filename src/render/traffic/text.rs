//! The report on traffic: the answer, the evidence, then something to paste.

use anstyle::Style;
use jiff::Timestamp;

use super::{finding, message, notes, summary};
use crate::model::findings::{Finding, Fix};
use crate::model::text::count_of;
use crate::render::style::{self, BAD, BOLD, DIM, DOUBTFUL, GOOD, PLAIN};
use crate::verdict::{Assessment, CheckRow, Resolved, Verdict};

/// Checks that the verdict does not rest on are only a sample.
const MAX_PAST_ROWS: usize = 4;
const MAX_NAMED_REPLICAS: usize = 5;

pub fn text(assessments: &[Assessment]) -> String {
    let reports = stories(assessments).into_iter().map(|pods| report(pods[0], &pods[1..]));
    reports.collect::<Vec<_>>().join("\n\n")
}

/// Groups the replicas whose reports would read the same, so that it is shown once. No group is empty.
pub fn stories(assessments: &[Assessment]) -> Vec<Vec<&Assessment>> {
    let mut groups: Vec<(Story<'_>, Vec<&Assessment>)> = Vec::new();
    for pod in assessments {
        let story = Story::of(pod);
        match groups.iter_mut().find(|(known, _)| *known == story) {
            Some((_, replicas)) => replicas.push(pod),
            None => groups.push((story, vec![pod])),
        }
    }
    groups.into_iter().map(|(_, replicas)| replicas).collect()
}

/// The parts of a report that replicas must have in common to share it.
#[derive(PartialEq)]
struct Story<'a> {
    namespace: &'a str,
    workload: Option<&'a str>,
    summary: String,
    findings: Vec<Finding>,
    resolved: usize,
}

impl<'a> Story<'a> {
    fn of(pod: &'a Assessment) -> Self {
        Self {
            namespace: pod.name.namespace(),
            workload: pod.workload.as_deref(),
            summary: summary(pod),
            findings: pod.findings.iter().map(|diagnosis| finding(pod, diagnosis)).collect(),
            resolved: pod.resolved.len(),
        }
    }
}

fn report(pod: &Assessment, replicas: &[&Assessment]) -> String {
    let note = |note: &String| style::paragraph(DIM, "note:", note, "  ");
    let blocks = [
        headline(pod) + &also(replicas),
        checks(pod),
        pod.findings.iter().map(|diagnosis| style::finding(&finding(pod, diagnosis))).collect(),
        pod.resolved.iter().map(|earlier| resolved(earlier, pod.at)).collect(),
        fixes(pod).iter().map(style::fix).collect::<Vec<_>>().join("\n"),
        notes(pod).iter().map(note).collect(),
    ];
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Findings often share a fix, which is shown once.
fn fixes(pod: &Assessment) -> Vec<Fix> {
    let mut fixes = Vec::new();
    for diagnosis in &pod.findings {
        let fix = finding(pod, diagnosis).fix;
        if !fixes.contains(&fix) {
            fixes.push(fix);
        }
    }
    fixes
}

fn headline(assessment: &Assessment) -> String {
    let colour = match assessment.verdict {
        Verdict::Agree => GOOD,
        Verdict::Unknown => DOUBTFUL,
        Verdict::Failing | Verdict::Diverge => BAD,
    };
    let name = style::paint(BOLD, &assessment.name);
    format!("{name}: {}\n", style::paint(colour.bold(), summary(assessment)))
}

fn also(replicas: &[&Assessment]) -> String {
    if replicas.is_empty() {
        return String::new();
    }
    let mut names: Vec<_> =
        replicas.iter().take(MAX_NAMED_REPLICAS).map(|replica| replica.name.pod()).collect();
    if replicas.len() > MAX_NAMED_REPLICAS {
        names.push("...");
    }
    let pods = count_of(replicas.len() as u64, "more pod");
    style::paragraph(PLAIN, "", &format!("The same holds for {pods}: {}", names.join(", ")), "  ")
}

fn checks(assessment: &Assessment) -> String {
    let (current, mut past): (Vec<_>, Vec<_>) = assessment.checks.iter().partition(|c| c.current);
    past.sort_by_key(|check| std::cmp::Reverse(check.count));
    let hidden = past.split_off(past.len().min(MAX_PAST_ROWS));
    let rows: Vec<_> = current.iter().chain(&past).map(|check| row(check, assessment.at)).collect();
    if rows.is_empty() {
        return String::new();
    }
    let mut table = style::table(&["checker", "asks for", "at", "gets", "verdict", "seen"], &rows);
    if !hidden.is_empty() {
        table += &format!("  {}\n", style::paint(DIM, "... and other paths, which do not count"));
    }
    table
}

fn row(check: &CheckRow, now: Option<Timestamp>) -> Vec<(Style, String)> {
    let (colour, verdict) = match check.passing {
        _ if !check.current => (DIM, "not counted"),
        Some(true) => (GOOD, "passing"),
        Some(false) => (BAD, "failing"),
        None => (DOUBTFUL, "unknown"),
    };
    let plain = if check.current { PLAIN } else { DIM };
    vec![
        (plain, check.prober.label.to_owned()),
        (plain, request(check)),
        (plain, endpoint(check)),
        (plain, check.outcome.to_string()),
        (colour, verdict.to_owned()),
        (plain, seen(check, now)),
    ]
}

/// "12 times, last 08:17:52".
pub fn seen(check: &CheckRow, now: Option<Timestamp>) -> String {
    let mut seen = if check.count == 1 { "once".to_owned() } else { count_of(check.count, "time") };
    if let Some(time) = check.last_seen {
        seen += &format!(", {} {}", if check.count == 1 { "at" } else { "last" }, clock(time, now));
    }
    seen
}

/// "GET /ready".
pub fn request(check: &CheckRow) -> String {
    match (&check.method, &check.path) {
        (Some(method), Some(path)) => format!("{method} {path}"),
        (None, Some(path)) => path.to_string(),
        (_, None) => "-".to_owned(),
    }
}

/// "web:8080", or whichever part is known.
pub fn endpoint(check: &CheckRow) -> String {
    let port = check.port.map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{port}", check.container.as_deref().unwrap_or_default())
}

fn resolved(resolved: &Resolved, now: Option<Timestamp>) -> String {
    let (label, text) = history_line(resolved, now);
    style::paragraph(GOOD, &label, &text, "  ")
}

/// A label such as `resolved[path-mismatch]:`, and when and what it was.
pub fn history_line(resolved: &Resolved, now: Option<Timestamp>) -> (String, String) {
    let diagnosis = &resolved.diagnosis;
    let (label, when) = match (resolved.resolved_at, resolved.last_seen) {
        (Some(at), _) => ("resolved", format!("at {}", clock(at, now))),
        (None, Some(last)) => ("earlier", format!("last seen {}", clock(last, now))),
        (None, None) => ("resolved", "further down the log".to_owned()),
    };
    (
        format!("{label}[{}]:", diagnosis.kind.code),
        format!("{when}. It was: {}", message(diagnosis)),
    )
}

/// The time of day in UTC, with the date unless it is the day of `now`.
pub fn clock(time: Timestamp, now: Option<Timestamp>) -> String {
    let day = |time: Timestamp| time.as_second().div_euclid(86_400);
    let is_today = now.is_some_and(|now| day(now) == day(time));
    time.strftime(if is_today { "%H:%M:%S" } else { "%Y-%m-%d %H:%M:%S" }).to_string()
}
