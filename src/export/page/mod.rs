//! The page at `/`, of an agent or of `watch`.
//!
//! `agent` and `cluster` each turn a snapshot into a [`Page`]: one table with the worst row first,
//! in which a row opens to its evidence and its fix. The page reads without scripts; its one script
//! filters, copies, refreshes and keeps the address. Maud escapes every value, so text from traffic stays text.

mod agent;
mod cluster;
mod detail;
mod order;
mod stages;
mod table;
mod timeline;

use maud::{DOCTYPE, PreEscaped, html};

pub use agent::of_agent;
pub use cluster::of_cluster;
use table::{RowState, TableRow};

use crate::model::phrases::count_of;

struct Page {
    /// What the page is about, such as the node.
    scope: String,
    /// What a row stands for, in the singular.
    subject: &'static str,
    /// The headings of the columns after the state and the name.
    columns: [&'static str; 2],
    rows: Vec<TableRow>,
    /// Why the rows may be old or too few. With any, the page does not say that all is well.
    gaps: Vec<String>,
    when_empty: EmptyText,
}

/// What a page with no rows says.
struct EmptyText {
    headline: &'static str,
    explanation: &'static str,
}

impl Page {
    fn render(mut self, nonce: &str) -> String {
        self.rows.sort_by_cached_key(|row| {
            (row.state, order::natural(&row.namespace), order::natural(&row.key))
        });
        let (state, headline) = self.headline();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (headline) " · probelens" }
                    style { (PreEscaped(include_str!("page.css"))) }
                    noscript { style { ".filters, .refresh-note, button { display: none }" } }
                }
                body {
                    p #offline .gap role="alert" {}
                    main {
                        nav {
                            b { "probelens" }
                            span .scope { (self.scope) }
                            a href="status" { "JSON" }
                            a href="metrics" { "Metrics" }
                        }
                        h1 class=(state.class()) { (headline) }
                        div role="status" { @for gap in &self.gaps { p .gap { (detail::prose(gap)) } } }
                        @if self.rows.is_empty() {
                            p .empty { (detail::prose(self.when_empty.explanation)) }
                        } @else {
                            (table::filters(&self.rows))
                            div .table {
                                (table::head(self.subject, self.columns))
                                @for row in table::rows(&self.rows) { (row) }
                                p #no-match .empty data-filtered { "Nothing matches the filter." }
                            }
                        }
                        footer .quiet { "Times are in UTC." span .refresh-note { " This page refreshes itself." } }
                    }
                    script nonce=(nonce) { (PreEscaped(include_str!("page.js"))) }
                }
            }
        };
        page.into_string()
    }

    fn headline(&self) -> (RowState, String) {
        let Some(worst) = self.rows.first().map(|row| row.state) else {
            return (RowState::Unknown, self.when_empty.headline.to_owned());
        };
        let all = count_of(self.rows.len() as u64, self.subject);
        let verb = |count| if count == 1 { "is" } else { "are" };
        let count = worst.count_in(&self.rows);
        let at_risk = RowState::AtRisk.count_in(&self.rows);
        let those = match &self.rows[..] {
            [only] => format!("{} is", only.full_name()),
            _ => format!("{} {}", count_of(count, self.subject), verb(count)),
        };
        let headline = match worst {
            RowState::Failing if at_risk > 0 => {
                format!("{those} failing, and {at_risk} {} at risk", verb(at_risk))
            }
            RowState::Failing => format!("{those} failing"),
            RowState::AtRisk => format!("{those} at risk"),
            RowState::Unknown => format!("Cannot tell for {count} of {all}"),
            RowState::Ok if self.gaps.is_empty() => format!("All is well on {all}"),
            RowState::Ok => {
                return (
                    RowState::Unknown,
                    format!("No fault seen on {all}, but the view is incomplete"),
                );
            }
        };
        (worst, headline)
    }
}
