//! Words for what a pod was asked, and what it answered. No header's value is ever shown,
//! except a host name that a fix has to state.

mod notes;
pub mod table;

use std::time::Duration;

pub use notes::probe_notes;

use super::causes::cloud;
use crate::check::Report;
use crate::model::observation::RequestPath;
use crate::model::phrases::count_of;
use crate::model::probing::{Answer, Question, Variation};

/// Further pods that could not be asked are only counted.
const MAX_PODS_NAMED: usize = 3;
/// The status of a gRPC call to a server that has no health service.
const GRPC_UNIMPLEMENTED: u8 = 12;

/// What a report's pods and endpoints leave open.
pub fn notes_on(report: &Report) -> Vec<String> {
    let mut notes = Vec::new();
    for note in report.backends.iter().flat_map(|it| &it.observed.probes).filter_map(table::note) {
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    if let Some(more @ 1..) = notes.len().checked_sub(MAX_PODS_NAMED) {
        notes.truncate(MAX_PODS_NAMED);
        notes.push(format!("The report leaves out {}.", count_of(more as u64, "more such note")));
    }
    for backend in &report.backends {
        let service = backend.observed.cloud.as_ref().map(|cloud| &cloud.service);
        notes.extend(service.and_then(|service| cloud::partly_healthy(&backend.id, service)));
    }
    notes
}

/// "HTTP /ready on port 8080, with Host and X-Key".
pub fn request(question: &Question) -> String {
    let path = question.path().map(|path| format!(" {path}")).unwrap_or_default();
    let host = question.host.iter().map(|_| "Host");
    let headers: Vec<_> = host.chain(question.headers.iter().map(|it| it.name.as_str())).collect();
    let with = if headers.is_empty() { "" } else { ", with " };
    format!("{}{path} on port {}{with}{}", question.protocol, question.port, headers.join(" and "))
}

/// "404 Not Found", or "200 OK after 2.1 s, past its timeout of 1 s".
pub fn answer(answer: &Answer, timeout: Duration) -> String {
    let mut text = match answer.grpc_error {
        _ if answer.timed_out() => return format!("no answer in {} s", answer.elapsed.as_secs()),
        Some(GRPC_UNIMPLEMENTED) => "no gRPC health service".to_owned(),
        Some(status) => format!("gRPC status {status}"),
        None => answer.outcome.to_string(),
    };
    if answer.followed_to.is_some() {
        text += ", after a redirect";
    }
    if answer.lacks_expected_text {
        text += ", without the expected text";
    }
    if answer.is_later_than(timeout) {
        text += &format!(
            " after {}, past its timeout of {}",
            seconds(answer.elapsed),
            seconds(timeout)
        );
    }
    text
}

/// "path /ready and port 9000".
pub fn changes(changes: &[Variation]) -> String {
    let words = |change: &Variation| match change {
        Variation::Path(target) if target.starts_with('/') => {
            format!("path {}", RequestPath::new(target))
        }
        Variation::Path(service) => format!("gRPC service {service:?}"),
        Variation::Port(port) => format!("port {port}"),
        Variation::Protocol(protocol) => protocol.to_string(),
        Variation::Host(host) => format!("Host {host}"),
        Variation::Timeout(timeout) => format!("a timeout of {}", seconds(*timeout)),
        Variation::Header(header) if header.is_user_agent() => "the probe's user agent".to_owned(),
        Variation::Header(header) => format!("the header {}", header.name),
    };
    changes.iter().map(words).collect::<Vec<_>>().join(" and ")
}

/// "15 s", "2.1 s" or "12 ms".
pub fn seconds(duration: Duration) -> String {
    match duration.as_millis() {
        millis @ ..1000 => format!("{millis} ms"),
        millis if millis % 1000 == 0 => format!("{} s", duration.as_secs()),
        _ => format!("{:.1} s", duration.as_secs_f64()),
    }
}
