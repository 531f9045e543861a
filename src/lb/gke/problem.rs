//! A finding, with the object and line that it is about.

use super::fixes::{Kubectl, Plan, Remedy};
use crate::k8s::{Object, Place};
use crate::model::findings::{Finding, Kind, Severity};

/// The reason of a failure whose cause was not found.
pub const UNEXPLAINED: &str = "unexplained";

#[derive(Debug, Clone)]
pub struct Problem {
    pub kind: &'static Kind,
    pub reason: Option<&'static str>,
    pub severity: Severity,
    pub message: String,
    pub object: Object,
    pub place: Option<Place>,
    pub remedy: Remedy,
}

impl Problem {
    /// Line zero stands for the object as a whole.
    pub fn new(
        kind: &'static Kind,
        object: &Object,
        line: u32,
        message: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            reason: None,
            severity: kind.severity,
            message: message.into(),
            place: object.place(line),
            object: object.clone(),
            remedy: Remedy::default(),
        }
    }

    pub fn reason(self, reason: &'static str) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn only_info_if(self, is_harmless_or_unsure: bool) -> Self {
        if is_harmless_or_unsure { self.severity(Severity::Info) } else { self }
    }

    pub fn fix(self, remedy: Remedy) -> Self {
        Self { remedy, ..self }
    }

    pub fn is_fault(&self) -> bool {
        self.severity > Severity::Info
    }

    pub fn is_unexplained(&self) -> bool {
        self.reason == Some(UNEXPLAINED)
    }

    pub fn finding(&self, kubectl: &Kubectl) -> Finding {
        Finding {
            kind: self.kind,
            reason: self.reason,
            severity: self.severity,
            message: self.message.clone(),
            fix: Plan::new(&[&self.remedy]).fix(kubectl),
        }
    }
}
