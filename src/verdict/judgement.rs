//! What judging a pod comes to.

use serde::Serialize;

use super::evidence::Series;
use super::findings::Rule;
use crate::catalog::findings::{Kind, Severity};
use crate::catalog::probers::Prober;
use crate::observation::RequestPath;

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
pub enum Doubt {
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

impl From<Doubt> for &'static str {
    fn from(doubt: Doubt) -> Self {
        match doubt {
            Doubt::SourceStalled => "source-stalled",
            Doubt::NoChecks => "no-checks",
            Doubt::NoUserAgent => "no-user-agent",
            Doubt::Stale => "stale",
            Doubt::NoLoadBalancer => "no-load-balancer",
            Doubt::NoReadinessPath => "no-readiness-path",
            Doubt::NoStatus => "no-status",
            Doubt::TcpOnly => "tcp-only",
            Doubt::Starting => "starting",
            Doubt::Terminating => "terminating",
            Doubt::Unready => "unready",
            Doubt::Ignored => "ignored",
            Doubt::MixedPods => "mixed-pods",
            Doubt::TlsUnread => "tls-unread",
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
    pub doubt: Option<Doubt>,
    /// The worst first.
    pub faults: Vec<Fault<'a>>,
    /// Faults that the user has accepted.
    pub ignored: Vec<Fault<'a>>,
}
