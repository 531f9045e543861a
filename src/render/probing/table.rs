//! The questions and their answers, side by side and as JSON.

use serde::Serialize;

use super::{answer, changes, request};
use crate::model::observation::RequestPath;
use crate::model::phrases::count_of;
use crate::model::probing::{Conclusion, Exchange, Obstacle, Purpose, Transcript, Variation};
use crate::model::protocol::Protocol;
use crate::render::style::{self, BAD, DIM, DOUBTFUL, GOOD, PLAIN};

/// With more variations that fail than this, they are only counted.
const MAX_FAILED_ROWS: usize = 3;

/// A table for each pod that answered. Pods that answered alike share one.
pub fn tables(transcripts: &[Transcript]) -> String {
    let reached: Vec<_> = transcripts.iter().filter(|asked| asked.obstacle().is_none()).collect();
    let results = |asked: &Transcript| {
        let exchanges = asked.exchanges.iter();
        exchanges
            .map(|it| (it.answer().map(|answer| answer.outcome), it.passes()))
            .collect::<Vec<_>>()
    };
    let groups = reached.chunk_by(|one, other| results(one) == results(other));
    groups.map(table).collect::<Vec<_>>().join("\n")
}

fn table(alike: &[&Transcript]) -> String {
    let Some(asked) = alike.first() else { return String::new() };
    let is_failed_variation =
        |it: &&Exchange| it.attempt.purpose == Purpose::Variation && it.passes() != Some(true);
    let failed_variations = asked.exchanges.iter().filter(is_failed_variation).count();
    let is_shown =
        |it: &&Exchange| failed_variations <= MAX_FAILED_ROWS || !is_failed_variation(it);
    let rows: Vec<_> = asked.exchanges.iter().filter(is_shown).map(row).collect();

    let pods: Vec<_> = alike.iter().map(|it| it.inquiry.pod.as_str()).collect();
    let way = if asked.is_port_forward { "through a port-forward" } else { "directly" };
    let title = style::paint(DIM, format!("Asked {} {way}:", pods.join(" and ")));
    let mut text = format!("  {title}\n{}", style::table(&["as", "asks", "gets", "result"], &rows));
    if failed_variations > MAX_FAILED_ROWS {
        let tried = format!("{} did not help.", count_of(failed_variations as u64, "other change"));
        text += &format!("  {}\n", style::paint(DIM, tried));
    }
    text
}

fn row(exchange: &Exchange) -> Vec<(anstyle::Style, String)> {
    let attempt = &exchange.attempt;
    let question = &attempt.question;
    let asks = match attempt.purpose {
        Purpose::Check | Purpose::Probe => request(question),
        Purpose::Root => "/, as an older check would".to_owned(),
        Purpose::Live => format!("{}, as the live check does", request(question)),
        Purpose::Variation if attempt.changes.is_empty() => {
            "the check as it would be fixed".to_owned()
        }
        Purpose::Variation => format!("with {}", changes(&attempt.changes)),
        Purpose::Control => "a path that cannot exist".to_owned(),
    };
    let (colour, result) = match exchange.passes() {
        Some(true) => (GOOD, "passes"),
        Some(false) if attempt.purpose == Purpose::Control => (PLAIN, "fails, as it should"),
        Some(false) => (BAD, "fails"),
        None => (DOUBTFUL, "unknown"),
    };
    vec![
        (PLAIN, question.prober.label.to_owned()),
        (PLAIN, asks),
        (PLAIN, result_of(exchange)),
        (colour, result.to_owned()),
    ]
}

fn result_of(exchange: &Exchange) -> String {
    match &exchange.result {
        Ok(got) => answer(got, exchange.attempt.question.timeout),
        Err(obstacle) => format!("not asked: {obstacle}"),
    }
}

/// What the predicted check got, in a few words, for a backend that has no section of its own.
pub fn summary(transcripts: &[Transcript]) -> String {
    let judged = transcripts.iter().filter(|asked| asked.conclusion() != Conclusion::Unknown);
    let worst = judged.min_by_key(|asked| asked.failure().is_none());
    worst.and_then(Transcript::observation).map(|seen| seen.outcome.to_string()).unwrap_or_default()
}

/// Why a pod could not be asked, or why its answers were set aside.
pub fn note(asked: &Transcript) -> Option<String> {
    let inquiry = &asked.inquiry;
    let namespace = &inquiry.namespace;
    Some(match asked.obstacle() {
        Some(Obstacle::Forbidden) => format!(
            "No right to use pods/portforward in {namespace}, so the pods were not asked, and no \
             fix is verified."
        ),
        Some(obstacle) => format!("Could not ask pod {namespace}/{}: {obstacle}.", inquiry.pod),
        None if asked.conclusion() != Conclusion::Unknown => return None,
        None if asked.answer(Purpose::Check)?.timed_out() => format!(
            "Pod {namespace}/{} had not answered when probelens stopped waiting, which was before \
             the check would.",
            inquiry.pod
        ),
        None => format!(
            "Pod {namespace}/{} lets the kubelet in and turns probelens away, so its answers show \
             nothing. It may listen only on its own address, or filter its callers.",
            inquiry.pod
        ),
    })
}

/// One entry of `backends[].probes[]`.
#[derive(Serialize)]
pub struct ProbeJson<'a> {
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

pub fn json(transcripts: &[Transcript]) -> Vec<ProbeJson<'_>> {
    let mut entries = Vec::new();
    for asked in transcripts {
        for exchange in &asked.exchanges {
            let question = &exchange.attempt.question;
            entries.push(ProbeJson {
                pod: &asked.inquiry.pod,
                prober: question.prober.name,
                purpose: exchange.attempt.purpose,
                protocol: question.protocol,
                port: question.port,
                path: question.path(),
                changed: exchange.attempt.changes.iter().map(Variation::subject).collect(),
                status: exchange.answer().and_then(|answer| answer.outcome.status()),
                answer: result_of(exchange),
                passing: exchange.passes(),
            });
        }
    }
    entries
}
