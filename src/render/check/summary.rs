//! The answer, in one line.

use anstyle::Style;

use super::{View, colour_of, name};
use crate::check::{BackendReport, BackendVerdict, Inconclusive, Judgement};
use crate::model::phrases::count_of;
use crate::render::style::{BAD, DOUBTFUL, GOOD};

impl View<'_> {
    pub fn summary(&self) -> (Style, String) {
        let report = self.report;
        let lone_frontends = Vec::from_iter(report.lone_faulty_frontends());
        if let ([backend], []) = (&report.backends[..], &lone_frontends[..]) {
            let judgement = backend.judge();
            let is_qualified = report.inconclusive().is_some() || report.in_baseline > 0;
            if judgement.verdict != BackendVerdict::Ok || !is_qualified {
                return (colour_of(judgement.verdict), headline(backend, &judgement));
            }
        }

        let verdicts =
            Vec::from_iter(report.backends.iter().map(|backend| backend.judge().verdict));
        let count = |wanted| verdicts.iter().filter(|&&verdict| verdict == wanted).count();
        let all = count_of(verdicts.len() as u64, "backend");
        let (failing, at_risk) = (count(BackendVerdict::Failing), count(BackendVerdict::AtRisk));
        let (fail, are) =
            (if failing == 1 { "fails" } else { "fail" }, if at_risk == 1 { "is" } else { "are" });
        match (failing, at_risk, &lone_frontends[..]) {
            (0, 0, []) => self.without_faults(count(BackendVerdict::Unknown), &all),
            (0, 0, [only]) => (BAD, format!("{} will not be built as it is meant", only.object)),
            (0, 0, several) => (
                BAD,
                format!("{} load balancers will not be built as they are meant", several.len()),
            ),
            (0, ..) => (DOUBTFUL, format!("{at_risk} of {all} {are} at risk")),
            (_, 0, _) => (BAD, format!("{failing} of {all} {fail}")),
            _ => (BAD, format!("{failing} of {all} {fail}, and {at_risk} {are} at risk")),
        }
    }

    fn without_faults(&self, unknown: usize, all: &str) -> (Style, String) {
        let (report, source) = (self.report, self.source);
        let why = match report.inconclusive() {
            None => return self.all_clear(unknown, all),
            Some(Inconclusive::Frontend) => {
                "there is a sign of failure, and no finding accounts for it".to_owned()
            }
            Some(_) if report.backends.is_empty() && report.lacks_ingresses() => {
                format!("the Ingresses in {source} could not be listed")
            }
            Some(_) if report.backends.is_empty() => {
                return (
                    DOUBTFUL,
                    format!(
                        "Nothing to check: no load balancer that probelens knows was found in \
                         {source}"
                    ),
                );
            }
            Some(Inconclusive::Backend) => {
                format!("there is too little evidence on {unknown} of {all}")
            }
            Some(Inconclusive::NothingJudged) => {
                format!("{source} shows too little of {all} to judge")
            }
            Some(Inconclusive::Unread(resource)) => {
                format!("the {} in {source} could not be read", resource.plural)
            }
            Some(Inconclusive::BlankLog) => "a log that was given shows too little".to_owned(),
        };
        (DOUBTFUL, format!("Cannot tell: {why}"))
    }

    /// It says what was shown, and no more.
    fn all_clear(&self, unknown: usize, all: &str) -> (Style, String) {
        let report = self.report;
        let total = report.backends.len();
        let passing = report.backends.iter().filter(|backend| backend.passes == Some(true)).count();
        let some =
            if unknown == 0 { all.to_owned() } else { format!("{} of {all}", total - unknown) };
        let mut text = if report.in_baseline > 0 {
            format!("Nothing new in {some}")
        } else if passing == total {
            format!("The health check passes on all {all}")
        } else if passing > 0 {
            format!("No mistake in the objects of {some}, and the health check passes on {passing}")
        } else {
            format!(
                "No mistake in the {} of {some}",
                if self.context.is_some() { "objects" } else { "manifests" }
            )
        };
        let unproven = report.backends.iter().filter(|it| it.unproven_default().is_some()).count();
        if unproven > 0 {
            text += &format!(", but on {unproven} nothing shows whether the default path passes");
        }
        if unknown > 0 {
            text += &format!(", and {unknown} could not be judged");
        }
        if report.in_baseline > 0 {
            text +=
                &format!(". The baseline has {}", count_of(report.in_baseline as u64, "finding"));
        }
        (if unknown + unproven + report.in_baseline == 0 { GOOD } else { DOUBTFUL }, text)
    }
}

/// "shop/web:80 fails: ...", which names the cause.
pub fn headline(backend: &BackendReport, judgement: &Judgement) -> String {
    let verdict = match judgement.verdict {
        BackendVerdict::Ok => ":",
        BackendVerdict::Unknown => " cannot be judged:",
        BackendVerdict::AtRisk => " is at risk:",
        BackendVerdict::Failing => " fails:",
    };
    format!("{}{verdict} {}", name(backend), judgement.summary)
}
