//! Whether each source works. A daemon that cannot see must say so.

use serde::Serialize;

use crate::sources::handle::SourceKind;

#[derive(Debug, Clone, Serialize)]
pub struct SourceStatus {
    pub kind: SourceKind,
    /// As it was given on the command line.
    pub name: String,
    /// The place and the cause. `None` while it works.
    pub error: Option<String>,
}

/// There is one entry for each source that flags name, so traffic cannot grow the list.
#[derive(Debug, Default)]
pub struct SourceStatuses(Vec<SourceStatus>);

impl SourceStatuses {
    /// Notes a source's status, and logs it if it has changed.
    pub fn report(&mut self, kind: SourceKind, name: &str, error: Option<String>) {
        let status = self.entry(kind, name);
        if status.error == error {
            return;
        }
        match &error {
            Some(error) => tracing::warn!("{error}; will keep trying"),
            None => tracing::info!("{name} works now"),
        }
        status.error = error;
    }

    /// Notes that a source's task has ended. This has an entry of its own, which no other task
    /// of the same kind can clear.
    pub fn report_stopped(&mut self, kind: SourceKind, cause: &str) {
        let name = format!("the {} source", <&str>::from(kind));
        let error = format!("{name} has stopped: {cause}. Restart probelens to bring it back");
        self.report_failure(kind, &name, error);
    }

    /// Notes an error after which the source does not try again.
    pub fn report_failure(&mut self, kind: SourceKind, name: &str, error: String) {
        tracing::error!("{error}");
        self.entry(kind, name).error = Some(error);
    }

    pub fn list(&self) -> Vec<SourceStatus> {
        self.0.clone()
    }

    fn entry(&mut self, kind: SourceKind, name: &str) -> &mut SourceStatus {
        let known = self.0.iter().position(|source| source.kind == kind && source.name == name);
        let index = known.unwrap_or_else(|| {
            self.0.push(SourceStatus { kind, name: name.to_owned(), error: None });
            self.0.len() - 1
        });
        &mut self.0[index]
    }
}
