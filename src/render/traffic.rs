//! The report on traffic: the answer, the evidence, then something to paste.

use anstyle::Style;
use jiff::Timestamp;
use serde::Serialize;

use super::style::{self, BAD, BOLD, DIM, DOUBTFUL, GOOD, PLAIN};
use crate::model::findings::Fix;
use crate::model::text::count_of;
use crate::verdict::{Assessment, CheckRow, Resolved, Verdict};

/// Checks that the verdict does not rest on are only a sample.
const MAX_PAST_ROWS: usize = 4;
const MAX_NAMED_TWINS: usize = 5;

/// The JSON form of the report.
#[derive(Debug, Serialize)]
pub struct Json<'a> {
    pub targets: &'a [Assessment],
}

pub fn text(assessments: &[Assessment]) -> String {
    let reports = stories(assessments).into_iter().map(|pods| report(pods[0], &pods[1..]));
    reports.collect::<Vec<_>>().join("\n\n")
}

/// Groups the replicas that have the same story, so that it is told once. No group is empty.
pub fn stories(assessments: &[Assessment]) -> Vec<Vec<&Assessment>> {
    let mut groups: Vec<Vec<&Assessment>> = Vec::new();
    for assessment in assessments {
        match groups.iter_mut().find(|group| has_same_story(group[0], assessment)) {
            Some(group) => group.push(assessment),
            None => groups.push(vec![assessment]),
        }
    }
    groups
}

fn has_same_story(one: &Assessment, other: &Assessment) -> bool {
    let findings =
        |a: &Assessment| a.findings.iter().map(|d| d.finding.clone()).collect::<Vec<_>>();
    (one.name.namespace(), &one.summary) == (other.name.namespace(), &other.summary)
        && one.workload == other.workload
        && one.resolved.len() == other.resolved.len()
        && findings(one) == findings(other)
}

fn report(assessment: &Assessment, twins: &[&Assessment]) -> String {
    let note = |note: &String| style::paragraph(DIM, "note:", note, "  ");
    let blocks = [
        headline(assessment) + &also(twins),
        checks(assessment),
        assessment.findings.iter().map(|diagnosis| style::finding(&diagnosis.finding)).collect(),
        assessment.resolved.iter().map(|earlier| resolved(earlier, assessment.at)).collect(),
        fixes(assessment).into_iter().map(style::fix).collect::<Vec<_>>().join("\n"),
        assessment.notes.iter().map(note).collect(),
    ];
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Findings often share a fix, which is shown once.
pub fn fixes(assessment: &Assessment) -> Vec<&Fix> {
    let mut fixes = Vec::new();
    for fix in assessment.findings.iter().map(|diagnosis| &diagnosis.finding.fix) {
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
    format!("{name}: {}\n", style::paint(colour.bold(), &assessment.summary))
}

fn also(twins: &[&Assessment]) -> String {
    if twins.is_empty() {
        return String::new();
    }
    let mut names: Vec<_> =
        twins.iter().take(MAX_NAMED_TWINS).map(|twin| twin.name.pod()).collect();
    if twins.len() > MAX_NAMED_TWINS {
        names.push("...");
    }
    let pods = count_of(twins.len() as u64, "more pod");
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
    let finding = &resolved.diagnosis.finding;
    let (label, when) = match (resolved.resolved_at, resolved.last_seen) {
        (Some(at), _) => ("resolved", format!("at {}", clock(at, now))),
        (None, Some(last)) => ("earlier", format!("last seen {}", clock(last, now))),
        (None, None) => ("resolved", "further down the log".to_owned()),
    };
    (format!("{label}[{}]:", finding.kind.code), format!("{when}. It was: {}", finding.message))
}

/// The time of day in UTC, with the date unless it is the day of `now`.
pub fn clock(time: Timestamp, now: Option<Timestamp>) -> String {
    let day = |time: Timestamp| time.as_second().div_euclid(86_400);
    let is_today = now.is_some_and(|now| day(now) == day(time));
    time.strftime(if is_today { "%H:%M:%S" } else { "%Y-%m-%d %H:%M:%S" }).to_string()
}
