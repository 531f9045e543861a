//! A finding about a backend, with the object and line that it is about.

use super::cause::{Cause, FailureSign, Shared};
use super::fixes::Remedy;
use crate::k8s::{Object, Place};
use crate::model::findings::{Kind, Severity, config, traffic};
use crate::model::intent::Intent;

#[derive(Debug, Clone)]
pub struct Problem {
    pub cause: Cause,
    pub severity: Severity,
    pub object: Object,
    pub place: Option<Place>,
    pub remedy: Remedy,
    /// Whether the pods pass the check that the fix leaves. `None` if they were not asked it.
    pub verified: Option<bool>,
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
            verified: None,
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

    /// Whether its fix has edits that set what the check asks, so that asking can prove it.
    pub fn aims_check(&self) -> bool {
        let sets_check =
            |intent: &Intent| matches!(intent, Intent::SetCheck(_) | Intent::SpeakTls(_));
        let moves_check =
            [&traffic::PROTOCOL_MISMATCH, &config::WRONG_CHECK_PORT].contains(&self.kind());
        !self.remedy.edits.is_empty() && (moves_check || self.remedy.intents.iter().any(sets_check))
    }

    /// Whether it is a sign of failure that is neither explained nor ruled out.
    pub fn is_unsettled(&self) -> bool {
        self.is_unexplained() || matches!(&self.cause, Cause::Asked(cause) if cause.is_unsettled())
    }

    /// Whether it says that a fix has just been made, which the evidence has yet to catch up with.
    pub fn follows_fix(&self) -> bool {
        matches!(
            self.cause,
            Cause::Shared(
                Shared::Moving { .. }
                    | Shared::Unexplained { sign: FailureSign::ReportedBeforeFix, .. }
            )
        )
    }

    pub fn is_unexplained(&self) -> bool {
        matches!(self.cause, Cause::Shared(Shared::Unexplained { .. }))
    }
}
