//! The requests and their answers as JSON.

use std::sync::Arc;

use serde::Serialize;

use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;
use crate::model::requests::{Purpose, Transcript, Variation};

/// One entry of `backends[].probes[]`.
#[derive(Serialize)]
pub struct RequestJson<'a> {
    pod: &'a str,
    prober: &'static str,
    purpose: Purpose,
    protocol: Protocol,
    port: u16,
    path: Option<RequestPath>,
    /// What differs from the predicted check, without any value.
    changed: Vec<&'a str>,
    status: Option<u16>,
    answer: String,
    passing: Option<bool>,
}

pub fn json(transcripts: &[Arc<Transcript>]) -> Vec<RequestJson<'_>> {
    let mut entries = Vec::new();
    for asked in transcripts {
        for exchange in asked.exchanges.iter() {
            let request = &exchange.attempt.request;
            entries.push(RequestJson {
                pod: &asked.pod.name,
                prober: request.prober.name,
                purpose: exchange.attempt.purpose,
                protocol: request.protocol,
                port: request.port,
                path: request.path(),
                changed: exchange.attempt.changes.iter().map(Variation::subject).collect(),
                status: exchange.answer().and_then(|answer| answer.outcome.status()),
                answer: exchange.describe(),
                passing: exchange.passes(),
            });
        }
    }
    entries
}
