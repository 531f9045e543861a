//! What `explain` prints, and the runbook that alerts link to.
//!
//! Whatever name a user meets leads to a page: a finding's code, an alert's name, an Event's
//! reason, or the reason for an `unknown` verdict.

mod alerts;
mod backends;
mod reasons;

use super::style::{self, BOLD, PLAIN};
use super::traffic::event::AGREEMENT_REASON;
use crate::findings;
use crate::lb::Rule;
use crate::verdict::UnknownReason;

/// One entry. Its texts have the same form as those of a [`Rule`].
#[derive(Debug, Clone, Copy)]
pub struct RunbookEntry {
    /// A finding's severity, or what else the name is.
    label: &'static str,
    name: &'static str,
    summary: &'static str,
    explanation: &'static str,
    fix: &'static str,
}

const AGREEMENT: RunbookEntry = RunbookEntry {
    label: "event",
    name: AGREEMENT_REASON,
    summary: "an earlier finding is over",
    explanation: "The load balancer's check now asks for the readiness path, and passes.",
    fix: "Nothing. If the backend is still UNHEALTHY, run `probelens check`.",
};

impl RunbookEntry {
    fn of_finding(rule: &Rule) -> Self {
        let Rule { code, severity, summary, explanation, fix, .. } = *rule;
        Self { label: severity.name(), name: code, summary, explanation, fix }
    }
}

fn pages() -> impl Iterator<Item = RunbookEntry> {
    let reasons = UnknownReason::ALL.into_iter().map(reasons::page);
    let others = alerts::OTHERS.into_iter().chain([AGREEMENT]).chain(reasons).chain(backends::ALL);
    findings::all().map(RunbookEntry::of_finding).chain(others)
}

/// Looks a name up. The error names the nearest one, so it suits a flag's `value_parser`.
pub fn find(name: &str) -> Result<RunbookEntry, String> {
    // An Event's reason is a finding's code, with capitals in place of its dashes.
    let plain = |name: &str| name.trim().replace(['-', '_'], "").to_ascii_lowercase();
    let of_alerts = alerts::OF_FINDINGS.into_iter().filter_map(|(alert, code)| {
        Some((alert, RunbookEntry::of_finding(findings::by_code(code).ok()?)))
    });
    let named: Vec<_> = pages().map(|page| (page.name, page)).chain(of_alerts).collect();
    let wanted = plain(name);
    let likeness = |known: &str| strsim::normalized_levenshtein(&plain(known), &wanted);
    let nearest = named.iter().max_by(|(a, _), (b, _)| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        Some((known, page)) if plain(known) == wanted => Ok(*page),
        _ if ["unhealthy", "502"].contains(&wanted.as_str()) => {
            Err("that is a symptom. `probelens check -n NAMESPACE` finds its cause".to_owned())
        }
        Some((known, _)) if likeness(known) > 0.5 => {
            Err(format!("no such name; did you mean `{known}`? `probelens explain` lists them"))
        }
        _ => Err("no such name; `probelens explain` lists them".to_owned()),
    }
}

pub fn index() -> String {
    let row = |page: RunbookEntry| {
        vec![
            (BOLD, page.name.to_owned()),
            (PLAIN, page.label.to_owned()),
            (PLAIN, page.summary.to_owned()),
        ]
    };
    let findings: Vec<_> = findings::all().map(RunbookEntry::of_finding).map(row).collect();
    let reasons = pages().filter(|page| page.label == "unknown").map(|page| page.name);
    let reasons = Vec::from_iter(reasons).join(", ");
    let more = format!(
        "`probelens explain CODE` says more. It also takes an alert's name, an Event's reason, and \
         these reasons for `unknown`: {reasons}."
    );
    let table = style::table(&["code", "severity", "means"], &findings);
    format!("{table}\n{}", style::paragraph(PLAIN, "", &more, ""))
}

pub fn entry(page: RunbookEntry) -> String {
    let label = format!("{}[{}]:", page.label, page.name);
    let title = style::paragraph(BOLD, &label, page.summary, "  ");
    let fix = style::paint(BOLD, "What to do");
    format!("{title}\n{}\n{fix}\n\n{}", prose(page.explanation), prose(page.fix))
}

fn prose(markdown: &str) -> String {
    let block = |block: &str| {
        if block.starts_with("    ") {
            style::code(&textwrap::dedent(block))
        } else {
            block.lines().map(|line| style::paragraph(PLAIN, "", line, "")).collect()
        }
    };
    markdown.split("\n\n").map(block).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    /// The page's own text ends here, and the rest comes from the catalogue.
    const MARKER: &str =
        "<!-- Generated from here on. UPDATE=1 cargo test runbook rewrites it. -->\n";

    #[test]
    fn every_page_is_found_by_its_own_name() {
        for page in pages() {
            assert_eq!(find(page.name).unwrap().summary, page.summary, "{}", page.name);
        }
    }

    #[test]
    fn the_runbook_is_up_to_date() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/runbook.md");
        let page = std::fs::read_to_string(path).unwrap();
        let mut want = page.split_once(MARKER).unwrap().0.to_owned() + MARKER;
        for RunbookEntry { label, name, summary, explanation, fix } in pages() {
            let meaning = format!("**{label}:** {summary}. {explanation}");
            write!(want, "\n## {name}\n\n{meaning}\n\n**Fix:** {fix}\n").unwrap();
        }
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(path, &want).unwrap();
        } else {
            assert!(page == want, "docs/runbook.md is stale: run UPDATE=1 cargo test runbook");
        }
    }
}
