//! What a fix is meant to achieve, before any object or cloud is known.
//!
//! `verdict/`, the rules in `lb/` and probing each state an intent. `lb::fixes` is the one place
//! that turns it into edits, and `render/` puts it into words.

use super::observation::RequestPath;
use super::protocol::Protocol;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Intent {
    /// Change what the load balancer's check asks.
    SetCheck(CheckChange),
    /// Let the load balancer's checkers through the firewall.
    AdmitCheckers,
    /// Make the load balancer speak TLS to the checked port, or stop it from doing so.
    SpeakTls(bool),
    /// Aim the check at a port that serves HTTP. Only the user knows which.
    CheckHttpPort,
    /// No setting of the load balancer will help.
    ChangeApp(AppChange),
}

/// The settings that a check should have. What is `None` stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CheckChange {
    pub path: Option<PathChoice>,
    pub protocol: Option<Protocol>,
    pub port: Option<PortChoice>,
    /// The value of the Host header, which only some load balancers can set.
    pub host: Option<String>,
    pub grpc_service: Option<String>,
    pub timing: Option<Timing>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PathChoice {
    Known(RequestPath),
    /// Only the user knows a path that answers, so the fix holds a placeholder.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PortChoice {
    /// Whichever port serves the traffic.
    Serving,
    /// A port of the pod. A controller that checks through nodes translates it.
    Fixed(u16),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timing {
    pub interval_seconds: i64,
    pub timeout_seconds: i64,
}

/// What the app must do differently on the checked path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AppChange {
    /// Answer whatever the Host header is.
    AllowHost,
    /// Do not redirect to HTTPS.
    SkipHttpsRedirect,
    /// Answer the check as it answers the kubelet.
    TreatCheckersAlike,
    /// Answer with a status that the load balancer accepts.
    AnswerWithSuccess,
    /// The app itself is failing.
    Recover,
    /// Pass the readiness probe, without which no check arrives through a node port.
    BecomeReady,
    /// Answer within the check's timeout, every time.
    AnswerFaster,
    /// Allow every address that the checkers come from, and not only some.
    AdmitEveryChecker,
    SkipRateLimit,
    /// Offer HTTP/2 in the TLS handshake.
    OfferHttp2,
    /// Listen on the checked port.
    Listen,
    /// Listen on the pod's address, and not only on loopback.
    ListenEverywhere,
}

impl CheckChange {
    pub fn of_path(path: RequestPath) -> Self {
        Self { path: Some(PathChoice::Known(path)), ..Self::default() }
    }

    pub fn of_unknown_path() -> Self {
        Self { path: Some(PathChoice::Unknown), ..Self::default() }
    }
}

impl PathChoice {
    /// The path to write into a fix.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Known(path) => path.as_str(),
            Self::Unknown => super::findings::PATH_PLACEHOLDER,
        }
    }
}
