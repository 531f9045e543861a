//! What judging a pod comes to.

use serde::Serialize;

use super::evidence::Series;
use crate::findings;
use crate::findings::{
    path_mismatch, probe_only_header, protocol_mismatch, status_mismatch, unready_but_lb_healthy,
};
use crate::lb::Rule;
use crate::model::observation::RequestPath;
use crate::model::probers::Prober;
use crate::model::stages::Severity;
use crate::model::symptom::Sign;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&'static str")]
pub enum Verdict {
    Agree,
    Unknown,
    Failing,
    Diverge,
}

impl Verdict {
    /// What a pod's findings come to. `None` if they are all `info`.
    pub(super) fn of(findings: impl Iterator<Item = (&'static Rule, Severity)>) -> Option<Self> {
        let faults = findings.filter(|&(_, severity)| severity > Severity::Info);
        faults
            .map(
                |(rule, _)| {
                    if Divergence::of(rule).is_some() { Self::Diverge } else { Self::Failing }
                },
            )
            .max()
    }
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

    /// Set for the rules whose findings make the verdict `diverge`.
    pub fn of(rule: &Rule) -> Option<Self> {
        if *rule == path_mismatch::RULE {
            Some(Self::Path)
        } else if [&status_mismatch::RULE, &unready_but_lb_healthy::RULE, &probe_only_header::RULE]
            .contains(&rule)
        {
            Some(Self::Status)
        } else if *rule == protocol_mismatch::RULE {
            Some(Self::Protocol)
        } else {
            None
        }
    }
}

/// What makes two findings the same one: its kind, its checker and its check's path.
pub type Identity<'a> = (&'static Rule, &'static Prober, Option<&'a RequestPath>);

/// A finding that still borrows the series that it is about.
#[derive(Debug, Clone)]
pub struct Fault<'a> {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub prober: &'static Prober,
    /// `None` where the fault is that no check arrives.
    pub check: Option<&'a Series>,
    pub sign: Sign,
}

impl<'a> Fault<'a> {
    /// `None` if no rule takes the sign up.
    pub fn new(prober: &'static Prober, check: Option<&'a Series>, sign: Sign) -> Option<Self> {
        let (rule, severity) = findings::of_sign(&sign)?;
        Some(Self { rule, severity, prober, check, sign })
    }

    pub fn identity(&self) -> Identity<'a> {
        (self.rule, self.prober, self.lb_path())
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
