//! The answer, in one line.

use anstyle::Style;

use super::View;
use crate::check::{BackendReport, Inconclusive};
use crate::model::phrases::count_of;
use crate::render::style::{BAD, DOUBTFUL, GOOD};

impl View<'_> {
    pub fn headline(&self) -> (Style, String) {
        let report = self.report;
        let all = count_of(report.backends.len() as u64, "backend");
        if report.has_faults() {
            let text = match self.count(BackendReport::has_fault) {
                0 => self.faulty_frontends(),
                1 => format!("1 of {all} has a problem"),
                faulty => format!("{faulty} of {all} have problems"),
            };
            return (BAD, text);
        }
        if let Some(why) = self.why_no_all_clear(&all) {
            return (DOUBTFUL, why);
        }

        let judged = self.count(BackendReport::is_judged);
        let (nothing, caveat) = match report.in_baseline {
            0 => ("No problem found", String::new()),
            known => {
                ("Nothing new", format!(". The baseline has {}", count_of(known as u64, "finding")))
            }
        };
        match report.backends.len() - judged {
            0 if report.in_baseline == 0 => (GOOD, format!("{nothing} in {all}")),
            0 => (DOUBTFUL, format!("{nothing} in {all}{caveat}")),
            rest => (
                DOUBTFUL,
                format!("{nothing} in {judged} of {all}, and {rest} could not be judged{caveat}"),
            ),
        }
    }

    fn faulty_frontends(&self) -> String {
        let faulty = self.report.frontends.iter().filter(|frontend| frontend.has_fault());
        match Vec::from_iter(faulty)[..] {
            [only] => format!("{} has a problem", only.object),
            ref several => format!("{} load balancers have problems", several.len()),
        }
    }

    fn why_no_all_clear(&self, all: &str) -> Option<String> {
        let report = self.report;
        let source = self.source;
        Some(match report.inconclusive() {
            Some(Inconclusive::SignOfFailure) => {
                "Cannot tell why: there is a sign of failure, and no finding accounts for it"
                    .to_owned()
            }
            Some(Inconclusive::JustFixed) => {
                "Too soon to tell: the check's settings have just changed".to_owned()
            }
            Some(_) if report.backends.is_empty() && report.lacks_ingresses() => {
                format!("Cannot tell: the Ingresses in {source} could not be listed")
            }
            Some(_) if report.backends.is_empty() => {
                format!(
                    "Nothing to check: no load balancer that probelens knows was found in {source}"
                )
            }
            Some(Inconclusive::NothingJudged) => {
                format!("Cannot tell: {source} shows too little of {all} to judge")
            }
            Some(Inconclusive::Refused) => {
                format!("Cannot tell: part of {source} could not be read")
            }
            None if self.is_inconclusive => {
                format!("Cannot tell: there is too little evidence on {all}")
            }
            None => match self.count(|backend| backend.open_question().is_some()) {
                0 => return None,
                open => format!(
                    "Nothing is set up wrongly, but {source} cannot show whether the checked path passes on {}",
                    count_of(open as u64, "backend")
                ),
            },
        })
    }

    fn count(&self, is_counted: impl Fn(&BackendReport) -> bool) -> usize {
        self.report.backends.iter().filter(|backend| is_counted(backend)).count()
    }
}
