//! What a failing answer suggests trying next.

use super::{Answer, Question};
use crate::model::observation::{Clue, Mismatch, Outcome, Silence};
use crate::model::protocol::Protocol;

/// Where Kubernetes' own components, etcd, Prometheus, Spring Boot and Rails answer.
const USUAL_PATHS: [&str; 7] =
    ["/healthz", "/health", "/ready", "/-/ready", "/actuator/health", "/ping", "/up"];

/// The protocols that the port may speak instead, the likeliest first.
pub fn other_protocols(question: &Question, answer: &Answer) -> &'static [Protocol] {
    let is_garbled = matches!(
        answer.outcome,
        Outcome::Status(400) | Outcome::NoAnswer(Silence::Closed | Silence::NotHttp)
    );
    match (question.protocol, answer.outcome) {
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

/// A redirect's target may be a login page, so a health path is preferred to it, unless the
/// redirect only adds a slash.
pub fn candidate_paths(question: &Question, answer: &Answer) -> Vec<String> {
    let mut paths: Vec<_> = USUAL_PATHS.iter().map(|&path| path.to_owned()).collect();
    if let Some(Clue::Redirect { host: None, path }) = &answer.clue {
        let adds_slash = path.as_str().strip_suffix('/') == Some(&question.target);
        paths.insert(if adds_slash { 0 } else { paths.len() }, path.to_string());
    }
    paths.push("/".to_owned());
    paths.retain(|path| *path != question.target);
    paths
}
