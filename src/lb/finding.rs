//! A rule, and what it finds.

use super::{ControllerInfo, Facts, Fix};
use crate::k8s::{Object, Place};
use crate::model::intent::Intent;
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Sign, Symptom};

/// One kind of finding. Each is a file in `findings/`, and `explain` and the runbook are made from
/// them.
#[derive(Debug)]
pub struct Rule {
    pub code: &'static str,
    pub stage: Stage,
    /// The usual severity. The explanation says when it differs.
    pub severity: Severity,
    /// One line, in lower case, with no full stop.
    pub summary: &'static str,
    /// When it holds and why it matters. Markdown paragraphs, each on one line.
    pub explanation: &'static str,
    /// What to do about it on each cloud, in the same form. Code is indented by four spaces.
    pub fix: &'static str,
    /// The ways in which a backend can have it. Of those that hold, the first of the worst is
    /// reported. A controller's own validation can raise it too.
    pub conditions: &'static [fn(&Facts<'_, '_>) -> Option<Finding>],
    /// Set if one pod's traffic can show it, with no object at hand.
    pub on_pod: Option<PodRule>,
}

/// The two halves are apart because a long log is judged thousands of times, and described once.
#[derive(Debug)]
pub struct PodRule {
    /// `None` if the sign is not this rule's.
    pub severity: fn(&Sign) -> Option<Severity>,
    pub describe: fn(&Symptom) -> Description,
}

/// A symptom in words. Each part starts in lower case.
#[derive(Debug, Default)]
pub struct Description {
    pub reason: Option<&'static str>,
    /// What it means for the pod, with no full stop.
    pub headline: String,
    /// What was seen, with no full stop.
    pub message: String,
    /// What to do, in whole sentences.
    pub advice: String,
    /// `None` where nothing needs to change.
    pub intent: Option<Intent>,
}

/// One thing that is wrong with a backend or a frontend.
#[derive(Debug, Clone)]
pub struct Finding {
    pub rule: &'static Rule,
    /// Tells the findings of one rule apart.
    pub reason: Option<&'static str>,
    pub stage: Stage,
    pub severity: Severity,
    /// It starts in lower case, and has no last full stop. Its first sentence can be a headline.
    pub message: String,
    pub at: Spot,
    pub fix: Fix,
    pub basis: Basis,
    /// The rules whose findings would make this one a mere consequence.
    pub follows: Vec<&'static Rule>,
    /// Those of them whose failure, once it is seen, this one's message gives the reason for.
    pub says_why: Vec<&'static Rule>,
    /// A controller that stops on errors does so for this one, where it is critical.
    pub stops_sync: bool,
    /// Whether the fix is shown to end the outage. `None` if the pods were not asked the fixed
    /// check.
    pub verified: Option<bool>,
}

/// What a finding rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// The objects alone, so that it can be judged again once they are fixed.
    Objects,
    /// What was seen to happen.
    Seen,
    /// A failure was seen, and this is only its likeliest cause.
    Guess,
    /// A failure was seen, and this says no more than that.
    Unexplained,
}

/// A line of an object. Line zero stands for the object as a whole.
#[derive(Debug, Clone)]
pub struct Spot {
    pub object: Object,
    pub line: u32,
}

impl Rule {
    /// A finding at the rule's usual stage and severity, with no fix yet.
    pub fn finding(&'static self, at: Spot, message: impl Into<String>) -> Finding {
        Finding {
            rule: self,
            reason: None,
            stage: self.stage,
            severity: self.severity,
            message: message.into(),
            at,
            fix: Fix::default(),
            basis: Basis::Objects,
            follows: Vec::new(),
            says_why: Vec::new(),
            stops_sync: false,
            verified: None,
        }
    }

    /// How severe a sign is, if it is this rule's.
    pub fn severity_of(&self, sign: &Sign) -> Option<Severity> {
        (self.on_pod.as_ref()?.severity)(sign)
    }

    /// `None` for a rule that traffic cannot show.
    pub fn describe(&self, symptom: &Symptom) -> Option<Description> {
        Some((self.on_pod.as_ref()?.describe)(symptom))
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Rule {}

impl Finding {
    pub fn reason(self, reason: &'static str) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub fn stage(self, stage: Stage) -> Self {
        Self { stage, ..self }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn only_info_if(self, is_harmless_or_unsure: bool) -> Self {
        if is_harmless_or_unsure { self.severity(Severity::Info) } else { self }
    }

    pub fn basis(self, basis: Basis) -> Self {
        Self { basis, ..self }
    }

    pub fn fix(self, fix: Fix) -> Self {
        Self { fix, ..self }
    }

    pub fn follows(mut self, rules: impl IntoIterator<Item = &'static Rule>) -> Self {
        self.follows.extend(rules);
        self
    }

    pub fn says_why(self, failures: impl IntoIterator<Item = &'static Rule>) -> Self {
        let says_why = Vec::from_iter(failures);
        Self { says_why: says_why.clone(), ..self }.follows(says_why)
    }

    /// Marks an error that the controller cannot get past, and says so where that stops more than
    /// this backend.
    pub fn stops(mut self, info: &ControllerInfo) -> Self {
        self.stops_sync = true;
        if info.stops_on_error && self.severity == Severity::Critical {
            self.message += &format!(". {} then stops syncing the whole Ingress", info.builder);
        }
        self
    }

    /// Whether it is above `info`, and so counts towards the verdict.
    pub fn is_fault(&self) -> bool {
        self.severity > Severity::Info
    }

    /// The first sentence of the message, and the rest.
    pub fn headline(&self) -> (&str, &str) {
        self.message.split_once(". ").unwrap_or((&self.message, ""))
    }
}

impl Spot {
    pub fn new(object: &Object, line: u32) -> Self {
        Self { object: object.clone(), line }
    }

    /// `None` for what came from no file.
    pub fn place(&self) -> Option<Place> {
        self.object.place(self.line)
    }
}
