//! How a request ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::RequestPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// The HTTP status that was sent to the checker.
    Status(u16),
    /// The log shows the request but not its answer, so it neither passes nor fails.
    NotLogged,
    NoAnswer(Silence),
    /// The two sides did not speak the same protocol.
    Protocol(Mismatch),
    /// A bare TCP check: the connection opened, and closed with nothing sent.
    Connected,
    /// The answer to `grpc.health.v1.Health/Check`.
    Grpc {
        serving: bool,
    },
    /// Something that may have been a check reached the pod, and could not be read. It is never
    /// counted, and while it recurs no check is called silent.
    Unread(Unread),
}

/// Why traffic could not be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unread {
    Tls,
    LostPackets,
    /// The connection was opened before the capture began.
    OlderConnection,
}

impl Outcome {
    /// Whether it is the failure of an app that is down, and not the answer to a wrong request.
    pub fn is_server_failure(self) -> bool {
        match self {
            // 499 is nginx's own status for a client that hung up.
            Self::Status(status) => status >= 499,
            outcome => outcome != Self::NoAnswer(Silence::NotHttp),
        }
    }
    pub fn status(self) -> Option<u16> {
        match self {
            Self::Status(status) => Some(status),
            Self::Grpc { .. } => Some(200),
            _ => None,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match *self {
            Self::Status(status) => {
                let known = http::StatusCode::from_u16(status).ok();
                return match known.and_then(|code| code.canonical_reason()) {
                    Some(reason) => write!(f, "{status} {reason}"),
                    None => write!(f, "{status}"),
                };
            }
            Self::NotLogged => "status not logged",
            Self::NoAnswer(Silence::Refused) => "connection refused",
            Self::NoAnswer(Silence::Dropped) => "connection not answered",
            Self::NoAnswer(Silence::Closed) => "closed without an answer",
            Self::NoAnswer(Silence::GaveUp) => "no answer in time",
            Self::NoAnswer(Silence::NotHttp) => "an answer that is not HTTP",
            Self::NoAnswer(Silence::RedirectLoop) => "too many redirects",
            Self::Protocol(Mismatch::PlainToTls) => "plain HTTP on a TLS port",
            Self::Protocol(Mismatch::TlsToPlain) => "TLS on a plain HTTP port",
            Self::Protocol(Mismatch::NoHttp2) => "HTTP/2 not negotiated",
            Self::Unread(_) => "could not be read",
            Self::Connected => "TCP connection",
            Self::Grpc { serving: true } => "SERVING",
            Self::Grpc { serving: false } => "NOT_SERVING",
        };
        f.write_str(words)
    }
}

/// Why a checker got no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Silence {
    /// The app did not accept the connection.
    Refused,
    /// The attempt to connect was neither accepted nor refused.
    Dropped,
    /// The app closed the connection first.
    Closed,
    /// The checker closed the connection first.
    GaveUp,
    /// The app answered in some other protocol.
    NotHttp,
    /// The checker follows redirects, and they did not end.
    RedirectLoop,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mismatch {
    PlainToTls,
    TlsToPlain,
    /// The checker speaks only HTTP/2, and the app does not.
    NoHttp2,
}

/// Something beside the status that says why a check failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Clue {
    /// The same path again, over HTTPS.
    RedirectToHttps,
    /// Another path. `host` is set if the redirect leaves the host that was asked.
    Redirect { host: Option<String>, path: RequestPath },
    /// The app rejects the `Host` header that the checker sent.
    HostRefused,
    /// The port is open, but only on a loopback address.
    LocalhostOnly,
    /// The app answers only after a PROXY header.
    WantsProxyHeader,
    /// The app answers only without the check's PROXY header.
    RefusesProxyHeader,
    /// The answer to a TCP check is not the text that it expects.
    OtherText,
    /// The app ends the TLS handshake with an alert.
    TlsAlert,
    /// The app says that the client had left before the answer was sent.
    Aborted,
}
