//! A finding about a backend, with the object and line that it is about.

use super::cause::{Cause, Shared};
use super::fixes::Remedy;
use crate::k8s::{Object, Place};
use crate::model::findings::{Kind, Severity};

#[derive(Debug, Clone)]
pub struct Problem {
    pub cause: Cause,
    pub severity: Severity,
    pub object: Object,
    pub place: Option<Place>,
    pub remedy: Remedy,
}

impl Problem {
    /// Line zero stands for the object as a whole.
    pub fn new(cause: impl Into<Cause>, object: &Object, line: u32) -> Self {
        let cause = cause.into();
        Self {
            severity: cause.kind().severity,
            cause,
            object: object.clone(),
            place: object.place(line),
            remedy: Remedy::default(),
        }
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

    pub fn kind(&self) -> &'static Kind {
        self.cause.kind()
    }

    pub fn is_fault(&self) -> bool {
        self.severity > Severity::Info
    }

    pub fn is_unexplained(&self) -> bool {
        matches!(self.cause, Cause::Shared(Shared::Unexplained { .. }))
    }
}
