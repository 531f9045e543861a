//! What a failing answer suggests trying next.

use super::{Answer, Request};
use crate::model::observation::{Clue, Mismatch, Outcome, Silence};
use crate::model::protocol::Protocol;

/// Where Kubernetes' own components, etcd, Prometheus, Spring Boot and Rails answer.
const USUAL_PATHS: [&str; 7] =
    ["/healthz", "/health", "/ready", "/-/ready", "/actuator/health", "/ping", "/up"];

/// The protocols that the port may speak instead, the likeliest first.
pub fn other_protocols(request: &Request, answer: &Answer) -> &'static [Protocol] {
    let is_garbled = matches!(
        answer.outcome,
        Outcome::Status(400) | Outcome::NoAnswer(Silence::Closed | Silence::NotHttp)
    );
    match (request.protocol, answer.outcome) {
        _ if answer.clue == Some(Clue::HostRefused) => &[],
        (Protocol::Http2, Outcome::Protocol(Mismatch::NoHttp2)) => &[Protocol::Https],
        (_, Outcome::Protocol(Mismatch::PlainToTls)) => &[Protocol::Https],
        (_, Outcome::Protocol(Mismatch::TlsToPlain)) => &[Protocol::Http, Protocol::Grpc],
        _ if answer.failed_handshake => &[Protocol::Http, Protocol::Http2],
        (Protocol::Http, Outcome::Status(400)) => &[Protocol::Https],
        (Protocol::Http, _) if is_garbled => &[Protocol::Https, Protocol::Http2, Protocol::Grpc],
        (Protocol::Https, Outcome::NoAnswer(_)) if is_garbled => &[Protocol::Http2],
        (Protocol::Grpc, _) if is_garbled => &[Protocol::Http, Protocol::Https],
        _ => &[],
    }
}

/// Whether an app that does not know the `Host` could answer like this.
pub fn may_refuse_host(answer: &Answer) -> bool {
    let leaves_host = matches!(answer.clue, Some(Clue::Redirect { host: Some(_), .. }));
    leaves_host
        || matches!(
            answer.outcome,
            Outcome::Status(400 | 403 | 404 | 421) | Outcome::NoAnswer(Silence::Closed)
        )
}

/// The paths to try, the better first. A page is a worse check than a health path, and may be a
/// login page.
pub fn candidate_paths(request: &Request, answer: &Answer, prefix: Option<&str>) -> Vec<String> {
    let redirect = redirect_on_pod(answer);
    let adds_slash = |path: &&str| path.strip_suffix('/') == Some(&request.target);

    let mut paths = Vec::from_iter(redirect.filter(adds_slash).map(str::to_owned));
    paths.extend(USUAL_PATHS.map(str::to_owned));
    if let Some(prefix) = prefix {
        paths.extend(USUAL_PATHS[..2].iter().map(|path| format!("{prefix}{path}")));
    }
    paths.extend(USUAL_PATHS[..2].iter().map(|path| format!("{path}/")));
    paths.extend(redirect.map(str::to_owned));
    if let Some(prefix) = prefix {
        paths.extend([format!("{prefix}/"), prefix.to_owned()]);
    }
    paths.push("/".to_owned());
    paths.retain(|path| *path != request.target && is_harmless(path));
    paths
}

/// Where a redirect leads, if it stays on the pod.
pub fn redirect_on_pod(answer: &Answer) -> Option<&str> {
    match &answer.clue {
        Some(Clue::Redirect { host: None, path }) => Some(path.as_str()),
        _ => None,
    }
}

/// Whether nothing in a path suggests that a GET of it does something.
pub fn is_harmless(path: &str) -> bool {
    const ACTIONS: [&str; 16] = [
        "logout",
        "logoff",
        "signout",
        "delete",
        "remove",
        "reset",
        "restart",
        "reload",
        "shutdown",
        "quit",
        "drain",
        "kill",
        "stop",
        "purge",
        "flush",
        "unsubscribe",
    ];
    let letters = path.to_ascii_lowercase().replace(['-', '_'], "");
    !ACTIONS.iter().any(|action| letters.contains(action))
}
