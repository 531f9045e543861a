//! The findings from traffic, a file each: when it holds, what it says, and its fix.

mod failing;
mod flapping;
mod path;
mod protocol;
mod silence;
mod status;
mod unready;

use super::Diagnosis;
use super::evidence::Series;
use super::judge::Situation;
use super::judgement::{Divergence, Fault};
use super::words::{Advisor, readiness_paths};
use crate::model::findings::{Finding, Fix, Kind, Step};
use crate::model::observation::PodName;

/// Each is asked of every present check. `silence` stands apart, since it is about having none.
static RULES: &[&Rule] =
    &[&failing::RULE, &flapping::RULE, &path::RULE, &protocol::RULE, &status::RULE, &unready::RULE];

#[derive(Debug)]
pub struct Rule {
    kind: &'static Kind,
    /// Set if it makes the verdict `diverge`.
    divergence: Option<Divergence>,
    holds: fn(&Series, &Situation<'_>) -> bool,
    /// The pod's verdict in a sentence, given what to call the check.
    headline: fn(&str) -> String,
    message: fn(&Series, &Situation<'_>) -> String,
    fix: fn(&Series, &Advisor<'_>) -> Vec<Step>,
}

pub fn faults<'a>(situation: &Situation<'a>) -> Vec<Fault<'a>> {
    let faults_of = |&check: &&'a Series| {
        RULES.iter().filter(move |rule| (rule.holds)(check, situation)).map(move |&rule| Fault {
            kind: rule.kind,
            severity: rule.kind.severity,
            prober: check.prober,
            breach: Some((rule, check)),
        })
    };
    situation.lb.iter().flat_map(faults_of).chain(silence::fault(situation)).collect()
}

impl Fault<'_> {
    pub fn divergence(&self) -> Option<Divergence> {
        self.breach.and_then(|(rule, _)| rule.divergence)
    }

    pub fn headline(&self) -> String {
        let headline = self.breach.map_or(silence::headline as _, |(rule, _)| rule.headline);
        headline(self.prober.title)
    }

    pub fn diagnose(&self, situation: &Situation<'_>, pod: &PodName) -> Diagnosis {
        let Self { kind, severity, prober, breach } = *self;
        let advisor = Advisor { situation, pod, prober };
        let (message, steps) = match breach {
            Some((rule, check)) => ((rule.message)(check, situation), (rule.fix)(check, &advisor)),
            None => (silence::message(self, situation), silence::fix(severity, &advisor)),
        };
        Diagnosis {
            finding: Finding { kind, reason: None, severity, message, fix: Fix(steps) },
            divergence: self.divergence(),
            prober,
            lb_path: self.lb_path().cloned(),
            probe_path: Some(readiness_paths(situation, ",")).filter(|paths| !paths.is_empty()),
            since: None,
        }
    }
}
