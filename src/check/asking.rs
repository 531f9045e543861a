//! Chooses the pods to ask.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::{BackendReport, Options, Report};
use crate::k8s::Name;
use crate::lb::{BackendId, Facts};
use crate::model::requests::{AskMode, AskedPod, ExtraHeader, Request, RequestPlan, Transcript};
use crate::model::stages::Stage;

pub const MAX_PODS_PER_BACKEND: usize = 50;
/// Past this total, each backend gets an equal share, and never less than one pod.
pub const MAX_PODS: usize = 2000;
/// Pods that are not ready say little, and are asked only where none is.
const MAX_UNREADY_PODS: usize = 2;

/// Each is named in full, since proxies also pass tokens on, as in `X-Forwarded-Access-Token`.
const PUBLIC_HEADERS: [&str; 12] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "connection",
    "forwarded",
    "user-agent",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-port",
    "x-forwarded-proto",
    "x-forwarded-scheme",
    "x-forwarded-ssl",
];

/// The pods of one backend, each with an empty transcript or with its answers.
#[derive(Debug, Clone, PartialEq)]
pub struct BackendPods {
    pub backend: BackendId,
    pub transcripts: Vec<Transcript>,
}

pub fn plan(report: &Report, mode: AskMode) -> Vec<BackendPods> {
    let total = |limit: usize| {
        report.backends.iter().map(|backend| backend.to_ask.len().min(limit)).sum::<usize>()
    };
    let limit = match mode {
        AskMode::Never => 0,
        AskMode::Auto => {
            (1..=MAX_PODS_PER_BACKEND).rfind(|&limit| total(limit) <= MAX_PODS).unwrap_or(1)
        }
        AskMode::Always => usize::MAX,
    };
    let of_backend = |backend: &BackendReport| {
        let transcripts = backend.to_ask.iter().take(limit).map(|(pod, plan)| Transcript {
            proposals: backend.proposals.clone(),
            ..Transcript::new(pod.clone(), plan.clone())
        });
        BackendPods { backend: backend.id.clone(), transcripts: transcripts.collect() }
    };
    report.backends.iter().map(of_backend).filter(|pods| !pods.transcripts.is_empty()).collect()
}

/// The backends to whose pods an idle connection is held. That takes seconds, so it is left out
/// while the user has something worse to see to.
pub fn to_hold(report: &Report) -> Vec<&BackendId> {
    let is_failing = |backend: &BackendReport| {
        backend.faults().any(|fault| fault.stage < Stage::Connections)
            || backend.passes == Some(false)
    };
    if report.backends.iter().any(is_failing) {
        return Vec::new();
    }
    report.backends.iter().filter(|it| it.needs_idle_connection).map(|it| &it.id).collect()
}

/// Every pod that can be asked, in an order of which any start is a fair sample.
pub(super) fn pods_of(
    facts: &Facts<'_, '_>,
    options: &Options,
) -> Vec<(AskedPod, Arc<RequestPlan>)> {
    let has_ready_pod = facts
        .pods
        .iter()
        .any(|evidence| evidence.pod.is_some_and(|pod| pod.is_ready() == Some(true)));
    // The newest pod comes first, since a fix should suit the pods that stay.
    let running = facts.pods.iter().rev().filter_map(|evidence| Some((evidence, evidence.pod?)));
    let mut pods = Vec::from_iter(running.filter(|(evidence, pod)| {
        evidence.counts()
            || options.names_pod(evidence.name)
            || (!has_ready_pod && pod.status.trouble.is_none())
    }));
    take_turns(&mut pods, |(_, pod)| pod.status.node.as_str());
    take_turns(&mut pods, |(_, pod)| (pod.revision(), facts.store.zone_of(pod)));
    pods.sort_by_key(|(evidence, _)| {
        (!options.names_pod(evidence.name), evidence.passes() != Some(false))
    });
    if !has_ready_pod {
        pods.truncate(MAX_UNREADY_PODS);
    }

    let mut plans: Vec<Arc<RequestPlan>> = Vec::new();
    let to_ask = pods.into_iter().filter_map(|(_, pod)| {
        let Name { namespace, name } = pod.object.name.clone();
        let asked = AskedPod {
            namespace,
            name,
            address: *pod.status.addresses.first()?,
            is_ready: pod.is_ready() == Some(true),
        };
        let mut plan = facts.request_plan(pod)?;
        if options.withholds_secrets {
            plan.probe.take_if(|probe| may_hold_secret(probe, &plan.check));
        }
        if !plans.iter().any(|known| **known == plan) {
            plans.push(Arc::new(plan.clone()));
        }
        Some((asked, plans.iter().find(|known| ***known == plan)?.clone()))
    });
    let mut to_ask = Vec::from_iter(to_ask);
    to_ask.shrink_to_fit();
    to_ask
}

/// Whether a probe has a header or a query that the load balancer would not send there itself.
fn may_hold_secret(probe: &Request, check: &Request) -> bool {
    let is_public = |header: &ExtraHeader| {
        PUBLIC_HEADERS.iter().any(|name| header.name.eq_ignore_ascii_case(name))
    };
    !probe.headers.iter().all(is_public)
        || (probe.target.contains('?') && probe.target != check.target)
}

/// Reorders the items so that each group has its first before any has its second.
pub fn take_turns<T, Group: Eq + Hash>(items: &mut Vec<T>, group_of: impl Fn(&T) -> Group) {
    let mut counts = HashMap::<Group, usize>::default();
    let mut with_turns = Vec::from_iter(items.drain(..).map(|item| {
        let count = counts.entry(group_of(&item)).or_default();
        *count += 1;
        (*count, item)
    }));
    with_turns.sort_by_key(|(turn, _)| *turn);
    items.extend(with_turns.into_iter().map(|(_, item)| item));
}
