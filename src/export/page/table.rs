//! The table that both pages share, and its filters.

use maud::{Markup, html};

use super::detail::prose;
use crate::model::stages::Severity;
use crate::verdict::Verdict;

/// In the order of the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowState {
    Failing,
    AtRisk,
    Unknown,
    Ok,
}

impl RowState {
    pub const ALL: [Self; 4] = [Self::Failing, Self::AtRisk, Self::Unknown, Self::Ok];

    /// A pod that diverges may still pass every check, so its worst finding decides.
    pub fn of_pod(verdict: Verdict, worst_finding: Option<Severity>) -> Self {
        match (worst_finding, verdict) {
            (Some(Severity::Critical), _) => Self::Failing,
            (Some(Severity::Warning), _) | (_, Verdict::Failing | Verdict::Diverge) => Self::AtRisk,
            (_, Verdict::Unknown) => Self::Unknown,
            (_, Verdict::Agree) => Self::Ok,
        }
    }

    pub fn class(self) -> &'static str {
        match self {
            Self::Failing => "failing",
            Self::AtRisk => "at-risk",
            Self::Unknown => "unknown",
            Self::Ok => "ok",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Failing => "failing",
            Self::AtRisk => "at risk",
            Self::Unknown => "unknown",
            Self::Ok => "OK",
        }
    }

    pub fn count_in(self, rows: &[TableRow]) -> u64 {
        rows.iter().filter(|row| row.state == self).count() as u64
    }

    pub fn badge(self) -> Markup {
        html! { span .badge.(self.class()) { (self.label()) } }
    }
}

pub struct TableRow {
    pub state: RowState,
    /// Empty if it is not known.
    pub namespace: String,
    pub name: String,
    /// Unique on the page, so that a refresh and an address find the row again.
    pub key: String,
    /// What is in front of it, or how many pods it has.
    pub context: String,
    pub summary: String,
    /// Names that the filter finds the row by, though it does not show them.
    pub keywords: Vec<String>,
    /// What the row opens to.
    pub detail: Markup,
}

impl TableRow {
    pub fn full_name(&self) -> String {
        match self.namespace.as_str() {
            "" => self.name.clone(),
            namespace => format!("{namespace}/{}", self.name),
        }
    }
}

pub fn filters(rows: &[TableRow]) -> Markup {
    html! {
        div .filters hidden[rows.len() == 1] {
            @for state in RowState::ALL {
                @let count = state.count_in(rows);
                button .(state.class()) .none[count == 0] type="button" data-state=(state.class()) {
                    b { (count) } " " (state.label())
                }
            }
            input #filter type="search" placeholder="Filter by any word" aria-label="Filter";
        }
    }
}

pub fn head(subject: &str, columns: [&str; 2]) -> Markup {
    html! {
        div .head aria-hidden="true" {
            span { "state" } span { (subject) } @for column in columns { span { (column) } }
        }
    }
}

/// `rows` has the worst first. They come one at a time, since a large cluster's are megabytes that
/// should not be held twice.
pub fn rows(rows: &[TableRow]) -> impl Iterator<Item = Markup> {
    // Opening one of several faults would push the others off the screen.
    let faults = rows.iter().filter(|row| row.state <= RowState::AtRisk).count();
    let opens_first = rows.len() == 1 || faults == 1;
    rows.iter().enumerate().map(move |(index, row)| {
        html! {
            details .(row.state.class()) open[opens_first && index == 0]
                data-key=(row.key) data-keywords=(row.keywords.join(" "))
            {
                summary {
                    (row.state.badge())
                    span .name {
                        @if !row.namespace.is_empty() { span .namespace { (row.namespace) "/" } }
                        (row.name)
                    }
                    span .context { (row.context) }
                    span .cause { (prose(&row.summary)) }
                }
                div .detail { (row.detail) }
            }
        }
    })
}
