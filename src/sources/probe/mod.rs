//! Asks pods as their health checkers would.
//!
//! `model::probing` decides what to ask, and this folder sends it, over a port-forward or straight
//! to an address. It sends only GET and gRPC's health call, each on a connection of its own, and
//! follows no redirect off the pod. Asking never fails as a whole: what stood in a question's way
//! is recorded in its place. Every question carries a mark in its user agent, so that no source
//! takes it for a real check.

mod call;
mod checker;
mod grpc;
mod kubelet_events;
mod route;
mod url;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use http::Uri;

use checker::Checker;
pub use kubelet_events::note_refusals;
pub use route::PodRoute;
pub use url::{Url, UrlError};

use crate::model::probers::Prober;
use crate::model::probing::{Exchange, Inquiry, NextStep, Question, Transcript};
use crate::model::protocol::Protocol;

/// Each pod has at most two connections open, which keeps all of them under the usual limit of
/// 256 files.
const MAX_PODS_AT_ONCE: usize = 100;

/// Asks many pods at once, and gives their transcripts in the order of `inquiries`.
/// `on_progress` gets how many pods are done, and how many there are.
pub async fn ask_pods(
    route: &PodRoute,
    inquiries: Vec<Inquiry>,
    mut on_progress: impl FnMut(usize, usize),
) -> Vec<Transcript> {
    let total = inquiries.len();
    let asking = inquiries.into_iter().enumerate();
    let asking: Vec<_> = asking
        .map(|(index, inquiry)| async move { (index, ask_pod(route, inquiry).await) })
        .collect();
    let mut finished = stream::iter(asking).buffer_unordered(MAX_PODS_AT_ONCE);
    let mut transcripts = Vec::with_capacity(total);
    while let Some(transcript) = finished.next().await {
        transcripts.push(transcript);
        on_progress(transcripts.len(), total);
    }
    transcripts.sort_by_key(|&(index, _)| index);
    transcripts.into_iter().map(|(_, transcript)| transcript).collect()
}

/// Asks one pod until the answers allow a conclusion.
pub async fn ask_pod(route: &PodRoute, inquiry: Inquiry) -> Transcript {
    let mut transcript = Transcript::new(inquiry);
    transcript.is_port_forward = matches!(route, PodRoute::PortForward(_));
    while let NextStep::Ask(attempts) = transcript.next() {
        let checker = Checker { route, inquiry: &transcript.inquiry, is_marked: true };
        let asking = attempts.iter().map(|attempt| checker.ask(&attempt.question, attempt.wait));
        let results = join_all(asking).await;
        let exchanges = attempts.into_iter().zip(results);
        transcript
            .exchanges
            .extend(exchanges.map(|(attempt, result)| Exchange { attempt, result }));
    }
    transcript
}

/// Makes one check with no mark, which sources do count. It is for the demo's own app.
pub async fn ask(prober: &'static Prober, url: &Uri) -> Result<(), UrlError> {
    let url = Url::parse(&url.to_string())?;
    let address = url.resolve().await?;
    let question = Question::new(prober, Protocol::over(url.is_tls), url.port, &url.target);
    let inquiry = Inquiry::new(address, question);
    let checker = Checker { route: &PodRoute::Via(address), inquiry: &inquiry, is_marked: false };
    // Only the app's log is meant to tell what the answer was.
    checker.ask(&inquiry.check, inquiry.check.timeout).await.ok();
    Ok(())
}
