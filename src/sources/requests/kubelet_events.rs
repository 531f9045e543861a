//! Looks up what the kubelet met, where a pod passes its probe for probelens and yet is not ready.

use futures_util::future::join_all;

use crate::clients::kubernetes::ApiClient;
use crate::k8s::Event;
use crate::k8s::resource::EVENTS;
use crate::model::requests::{Exchange, Purpose, Transcript};

/// Sets [`Transcript::is_kubelet_refused`]. Without RBAC to list Events it stays false.
pub async fn note_refusals(api: &ApiClient, transcripts: impl Iterator<Item = &mut Transcript>) {
    let passes_but_is_unready = |asked: &&mut Transcript| {
        let probe_passes = asked.exchange(Purpose::Probe).and_then(Exchange::passes);
        !asked.pod.is_ready && probe_passes == Some(true)
    };
    join_all(transcripts.filter(passes_but_is_unready).map(|asked| note_refusal(api, asked))).await;
}

async fn note_refusal(api: &ApiClient, asked: &mut Transcript) {
    let Some(probe) = &asked.plan.probe else { return };
    let selector = format!("involvedObject.kind=Pod,involvedObject.name={}", asked.pod.name);
    let mut events = Vec::new();
    let listing = api.list(&EVENTS, Some(&asked.pod.namespace), &selector, |object| {
        events.extend(object.ok().as_ref().and_then(Event::read));
    });
    listing.await.ok();
    // Any app refuses its first probes while it starts, so only the latest failure counts.
    events.retain(|event| event.message.starts_with("Readiness probe failed"));
    let latest = events.iter().max_by_key(|event| event.time);
    let refusal = format!(":{}: connect: connection refused", probe.port);
    asked.is_kubelet_refused = latest.is_some_and(|event| event.message.contains(&refusal));
}
