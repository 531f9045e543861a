//! The catalogue of findings, for `explain` and as the runbook that alerts link to.

use super::style::{self, BOLD, PLAIN};
use crate::model::findings::{self, Kind};

pub fn index() -> String {
    let row = |kind: &Kind| {
        let severity = kind.severity.to_string();
        vec![(BOLD, kind.code.to_owned()), (PLAIN, severity), (PLAIN, kind.summary.to_owned())]
    };
    let rows: Vec<_> = findings::all().map(row).collect();
    style::table(&["code", "severity", "means"], &rows) + "\n`probelens explain CODE` says more.\n"
}

pub fn entry(kind: &Kind) -> String {
    let label = format!("{}[{}]:", kind.severity, kind.code);
    let title = style::paragraph(BOLD, &label, kind.summary, "  ");
    let fix = style::paint(BOLD, "What to do");
    format!("{title}\n{}\n{fix}\n\n{}", prose(kind.explanation), prose(kind.remedy))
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
    fn the_runbook_is_up_to_date() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/runbook.md");
        let page = std::fs::read_to_string(path).unwrap();
        let mut want = page.split_once(MARKER).unwrap().0.to_owned() + MARKER;
        for Kind { code, severity, summary, explanation, remedy } in findings::all() {
            write!(
                want,
                "\n## {code}\n\n**{severity}:** {summary}.\n\n{explanation}\n\n\
                 **What to do**\n\n{remedy}\n"
            )
            .unwrap();
        }
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(path, &want).unwrap();
        } else {
            assert!(page == want, "docs/runbook.md is stale: run UPDATE=1 cargo test runbook");
        }
    }
}
