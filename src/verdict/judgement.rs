//! What judging a pod comes to.

use serde::Serialize;

use super::evidence::Series;
use crate::model::cause::{TrafficCause, TrafficCaution};
use crate::model::findings::traffic::{
    PATH_MISMATCH, PROTOCOL_MISMATCH, STATUS_MISMATCH, UNREADY_BUT_LB_HEALTHY,
};
use crate::model::findings::{Kind, Severity};
use crate::model::intent::Intent;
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
    PacketsLost,
    OlderConnection,
    RecentFailure,
    OverLimit,
}

impl UnknownReason {
    pub const ALL: [Self; 18] = [
        Self::NoChecks,
        Self::NoUserAgent,
        Self::NoLoadBalancer,
        Self::NoReadinessPath,
        Self::NoStatus,
        Self::TcpOnly,
        Self::Stale,
        Self::SourceStalled,
        Self::Starting,
        Self::Terminating,
        Self::Unready,
        Self::RecentFailure,
        Self::Ignored,
        Self::MixedPods,
        Self::OverLimit,
        Self::TlsUnread,
        Self::PacketsLost,
        Self::OlderConnection,
    ];
}

impl From<UnknownReason> for &'static str {
    fn from(reason: UnknownReason) -> Self {
        match reason {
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
            UnknownReason::PacketsLost => "packets-lost",
            UnknownReason::OlderConnection => "older-connection",
            UnknownReason::RecentFailure => "recent-failure",
            UnknownReason::OverLimit => "over-limit",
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

    /// Set for the kinds of finding that make the verdict `diverge`.
    pub fn of(kind: &Kind) -> Option<Self> {
        if *kind == PATH_MISMATCH {
            Some(Self::Path)
        } else if *kind == STATUS_MISMATCH || *kind == UNREADY_BUT_LB_HEALTHY {
            Some(Self::Status)
        } else if *kind == PROTOCOL_MISMATCH {
            Some(Self::Protocol)
        } else {
            None
        }
    }
}

/// What makes two findings the same one: its kind, its checker and its check's path.
pub type Identity<'a> = (&'static Kind, &'static Prober, Option<&'a RequestPath>);

/// A finding that still borrows the series that it is about.
#[derive(Debug, Clone)]
pub struct Fault<'a> {
    pub kind: &'static Kind,
    pub severity: Severity,
    pub prober: &'static Prober,
    /// `None` where the fault is that no check arrives.
    pub check: Option<&'a Series>,
    pub cause: TrafficCause,
    pub intent: Option<Intent>,
    pub cautions: Vec<TrafficCaution>,
}

impl<'a> Fault<'a> {
    /// A fault of one check, at its kind's usual severity.
    pub fn new(
        kind: &'static Kind,
        check: &'a Series,
        cause: TrafficCause,
        intent: Intent,
    ) -> Self {
        Self {
            kind,
            severity: kind.severity,
            prober: check.prober,
            check: Some(check),
            cause,
            intent: Some(intent),
            cautions: Vec::new(),
        }
    }

    pub fn identity(&self) -> Identity<'a> {
        (self.kind, self.prober, self.lb_path())
    }

    pub fn lb_path(&self) -> Option<&'a RequestPath> {
        self.check?.path.as_ref()
    }
}

#[derive(Debug)]
pub struct Judgement<'a> {
    pub verdict: Verdict,
    pub reason: Option<UnknownReason>,
    /// The worst first.
    pub faults: Vec<Fault<'a>>,
    /// Faults that the user has accepted.
    pub ignored: Vec<Fault<'a>>,
}
