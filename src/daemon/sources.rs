//! Whether each source of evidence works. A blind monitor must say so.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&'static str")]
pub enum SourceKind {
    Log,
    Proxy,
    PodLogs,
    FollowPod,
    ApiServer,
}

impl From<SourceKind> for &'static str {
    fn from(kind: SourceKind) -> Self {
        match kind {
            SourceKind::Log => "log",
            SourceKind::Proxy => "proxy",
            SourceKind::PodLogs => "pod-logs",
            SourceKind::FollowPod => "follow-pod",
            SourceKind::ApiServer => "api-server",
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct SourceStatus {
    pub kind: SourceKind,
    /// As it was given on the command line.
    pub name: String,
    /// The place and the cause. `None` while it works.
    pub error: Option<String>,
}

/// One entry for each source that flags name, so traffic cannot grow it.
#[derive(Debug, Default)]
pub struct Sources(Vec<SourceStatus>);

impl Sources {
    pub fn report(&mut self, kind: SourceKind, name: &str, error: Option<String>) {
        let known = self.0.iter().position(|source| source.kind == kind && source.name == name);
        let index = known.unwrap_or_else(|| {
            self.0.push(SourceStatus { kind, name: name.to_owned(), error: None });
            self.0.len() - 1
        });
        if self.0[index].error == error {
            return;
        }
        match &error {
            Some(error) => tracing::warn!("{error}; will keep trying"),
            None => tracing::info!("{name} works now"),
        }
        self.0[index].error = error;
    }

    pub fn list(&self) -> Vec<SourceStatus> {
        self.0.clone()
    }
}
