//! Asks pods as their health checkers would.
//!
//! `model::requests` decides what to ask, and this folder sends it, through the API server or
//! straight to an address. It sends only GET, HEAD and gRPC's health call, each on a connection of
//! its own, and follows no redirect off the pod. Asking never fails as a whole: what stood in a
//! request's way is recorded in its place. No source takes these requests for real checks.

mod call;
mod grpc;
mod kubelet_events;
mod requester;
mod reuse;
mod route;
mod tls;
mod url;

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use http::Uri;
use jiff::Timestamp;
use tokio::sync::Semaphore;

use crate::check::asking::BackendPods;
use crate::model::probers::Prober;
use crate::model::protocol::Protocol;
use crate::model::requests::{AskedPod, Exchange, Purpose, Request, Transcript};
use requester::Requester;

pub use kubelet_events::note_refusals;
pub use route::PodRoute;
pub use url::{Url, UrlError};

/// Each pod has at most two connections open, which keeps all of them under the usual limit of 256
/// files.
const MAX_PODS_AT_ONCE: usize = 100;
/// A failure is tried again after this long, so that one hiccup does not fail both tries.
const PAUSE_BEFORE_RETRY: Duration = Duration::from_millis(300);

/// Fills in the transcripts of many backends at once. `on_pod` is called as each pod has given its
/// first answers.
pub async fn ask_backends(route: &PodRoute, backends: &mut [BackendPods], on_pod: impl Fn()) {
    let places = Semaphore::new(MAX_PODS_AT_ONCE);
    join_all(
        backends
            .iter_mut()
            .map(|backend| ask_backend(route, &places, &mut backend.transcripts, &on_pod)),
    )
    .await;
}

/// Every pod gets the routine. One that fails is searched for a fix, which the others then try.
async fn ask_backend(
    route: &PodRoute,
    places: &Semaphore,
    pods: &mut [Transcript],
    on_pod: &impl Fn(),
) {
    let ask = async |asked: &mut Transcript| {
        let _place = places.acquire().await;
        Box::pin(ask_pod(route, asked)).await;
    };
    if let Some(first) = pods.first_mut() {
        first.is_searched = true;
        first.tries_own_address = true;
    }
    join_all(pods.iter_mut().map(|asked| ask(asked).map(|()| on_pod()))).await;

    let Some(failing) = pods.iter_mut().find(|asked| asked.failure().is_some()) else { return };
    failing.is_searched = true;
    ask(failing).await;
    let Some(solved) = failing.solved_check() else { return };
    for other in pods.iter_mut().filter(|asked| asked.solved_check().is_none()) {
        other.proposals = vec![solved.clone()];
    }
    join_all(pods.iter_mut().map(ask)).await;
}

/// Asks one pod until its answers allow a conclusion.
pub async fn ask_pod(route: &PodRoute, transcript: &mut Transcript) {
    loop {
        let attempts = transcript.advance();
        if attempts.is_empty() {
            return;
        }
        if attempts.iter().any(|attempt| attempt.purpose == Purpose::Again) {
            tokio::time::sleep(PAUSE_BEFORE_RETRY).await;
        }
        let requester = Requester { route, pod: &transcript.pod, is_marked: true };
        let results = join_all(attempts.iter().map(|attempt| requester.attempt(attempt))).await;
        let exchanges = attempts.into_iter().zip(results);
        transcript.add(exchanges.map(|(attempt, result)| Exchange { attempt, result }));
        transcript.at = Some(Timestamp::now());
    }
}

/// Leaves one connection to each of these pods idle, all at once, and notes which of them close.
/// That must not make a run much longer, so a pod that is slow to answer is left unmeasured.
pub async fn hold_connections(route: &PodRoute, pods: Vec<&mut Transcript>) {
    const MAX_WAIT: Duration = Duration::from_millis(6900);
    let hold = async |asked: &mut Transcript| {
        let Some(request) = asked.request_to_hold() else { return };
        let requester = Requester { route, pod: &asked.pod, is_marked: true };
        asked.idle = requester.hold(request, MAX_WAIT).await;
    };
    let holds = join_all(pods.into_iter().take(MAX_PODS_AT_ONCE).map(hold));
    tokio::time::timeout(MAX_WAIT, holds).await.ok();
}

/// Makes one check with no mark, which sources do count. It is for the demo's own app.
pub async fn ask(prober: &'static Prober, url: &Uri) -> Result<(), UrlError> {
    let url = Url::parse(&url.to_string())?;
    let address = url.resolve().await?;
    let request = Request::new(prober, Protocol::over(url.is_tls), url.port, &url.target);
    let requester =
        Requester { route: &PodRoute::Via(address), pod: &AskedPod::at(address), is_marked: false };
    // Only the app's log is meant to tell what the answer was.
    requester.ask(&request, request.timeout).await.ok();
    Ok(())
}
