//! What judging a pod comes to.

use serde::Serialize;

use super::evidence::Series;
use super::findings::Rule;
use crate::model::findings::{Kind, Severity};
use crate::model::observation::RequestPath;
use crate::model::probers::Prober;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&'static str")]
pub enum Verdict {
    Agree,
    Unknown,
    Failing,
    Diverge,
}

impl From<Verdict> for &'static str {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Agree => "agree",
            Verdict::Unknown => "unknown",
            Verdict::Failing => "failing",
            Verdict::Diverge => "diverge",
        }
    }
}

/// Why a verdict is `unknown`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&'static str")]
pub enum UnknownReason {
    SourceStalled,
    NoChecks,
    NoUserAgent,
    Stale,
    NoLoadBalancer,
    NoReadinessPath,
    NoStatus,
    TcpOnly,
    Starting,
    Terminating,
    Unready,
    Ignored,
    MixedPods,
    TlsUnread,
}

impl From<UnknownReason> for &'static str {
    fn from(doubt: UnknownReason) -> Self {
        match doubt {
            UnknownReason::SourceStalled => "source-stalled",
            UnknownReason::NoChecks => "no-checks",
            UnknownReason::NoUserAgent => "no-user-agent",
            UnknownReason::Stale => "stale",
            UnknownReason::NoLoadBalancer => "no-load-balancer",
            UnknownReason::NoReadinessPath => "no-readiness-path",
            UnknownReason::NoStatus => "no-status",
            UnknownReason::TcpOnly => "tcp-only",
            UnknownReason::Starting => "starting",
            UnknownReason::Terminating => "terminating",
            UnknownReason::Unready => "unready",
            UnknownReason::Ignored => "ignored",
            UnknownReason::MixedPods => "mixed-pods",
            UnknownReason::TlsUnread => "tls-unread",
        }
    }
}

/// In what the two checkers differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Divergence {
    Path,
    Status,
    Protocol,
}

impl Divergence {
    pub const ALL: [(Self, &'static str); 3] =
        [(Self::Path, "path"), (Self::Status, "status"), (Self::Protocol, "protocol")];
}

/// A finding before it is put into words.
#[derive(Debug, Clone, Copy)]
pub struct Fault<'a> {
    pub kind: &'static Kind,
    pub severity: Severity,
    pub prober: &'static Prober,
    /// The rule, and the check that breaks it. Only `lb-silent` has none.
    pub breach: Option<(&'static Rule, &'a Series)>,
}

impl<'a> Fault<'a> {
    pub fn check(&self) -> Option<&'a Series> {
        self.breach.map(|(_, check)| check)
    }

    pub fn lb_path(&self) -> Option<&RequestPath> {
        self.check()?.path.as_ref()
    }
}

#[derive(Debug)]
pub struct Judgement<'a> {
    pub verdict: Verdict,
    pub doubt: Option<UnknownReason>,
    /// The worst first.
    pub faults: Vec<Fault<'a>>,
    /// Faults that the user has accepted.
    pub ignored: Vec<Fault<'a>>,
}
