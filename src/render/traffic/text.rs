//! The report on traffic: the answer, the evidence, then something to paste.

use anstyle::Style;
use jiff::Timestamp;

use super::{endpoint, finding_text, group_replicas, history_line, notes, request, seen, summary};
use crate::model::phrases::count_of;
use crate::render::FixText;
use crate::render::style::{self, BAD, BOLD, DIM, DOUBTFUL, GOOD, PLAIN};
use crate::verdict::{Assessment, CheckRow, Resolved, Verdict};

/// Checks that the verdict does not rest on are only a sample.
const MAX_PAST_ROWS: usize = 4;
const MAX_NAMED_REPLICAS: usize = 5;

pub fn text(assessments: &[Assessment]) -> String {
    let reports = group_replicas(assessments).into_iter().map(|pods| report(pods[0], &pods[1..]));
    reports.collect::<Vec<_>>().join("\n\n")
}

fn report(pod: &Assessment, replicas: &[&Assessment]) -> String {
    let note = |note: &String| style::paragraph(DIM, "note:", note, "  ");
    let blocks = [
        headline(pod) + &same_for(replicas),
        checks(pod),
        pod.findings
            .iter()
            .map(|finding| {
                style::finding(finding.severity, finding.rule.code, &finding.describe().message)
            })
            .collect(),
        pod.resolved.iter().map(|earlier| resolved(earlier, pod.at)).collect(),
        fixes(pod).iter().map(|fix| style::fix("Fix:", fix)).collect::<Vec<_>>().join("\n"),
        notes(pod).iter().map(note).collect(),
    ];
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Findings often share a fix, which is shown once.
fn fixes(pod: &Assessment) -> Vec<FixText> {
    let mut fixes = Vec::new();
    for finding in &pod.findings {
        let fix = finding_text(pod, finding).fix;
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

fn same_for(replicas: &[&Assessment]) -> String {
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
    let (current, mut past): (Vec<_>, Vec<_>) =
        assessment.checks.iter().partition(|check| check.current);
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

fn resolved(resolved: &Resolved, now: Option<Timestamp>) -> String {
    let (label, text) = history_line(resolved, now);
    style::paragraph(GOOD, &label, &text, "  ")
}
