//! What the evidence shows of each stage, before any finding is laid over it.
//!
//! A stage starts without a pass. It is `unknown` where evidence was needed and could not be had,
//! and `not-checked` where this kind of input cannot give it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::Serialize;

use crate::k8s::resource::{PODS, SERVICES};
use crate::lb::{Conflict, Facts, Health, KeepAlive, RecentFix, TargetMode};
use crate::model::check::Origin;
use crate::model::observation::Outcome;
use crate::model::phrases::{count_of, listed};
use crate::model::requests::{Conclusion, Purpose, Transcript};
use crate::model::stages::{Stage, State};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct StageReport {
    pub stage: Stage,
    pub state: State,
    pub summary: Cow<'static, str>,
}

type Shown = (State, Cow<'static, str>);

const MAX_FRONTENDS_NAMED: usize = 3;

pub fn of(facts: &Facts<'_, '_>, asks_pods: bool) -> Vec<StageReport> {
    let stages = [
        (Stage::Config, config(facts)),
        (Stage::Pods, pods(facts)),
        (Stage::Network, network(facts)),
        (Stage::HealthCheck, health_check(facts, asks_pods)),
        (Stage::Traffic, traffic(facts)),
        (Stage::Connections, connections(facts)),
        (Stage::Rollout, rollout(facts)),
    ];
    stages.map(|(stage, (state, summary))| StageReport { stage, state, summary }).into()
}

fn ok(summary: impl Into<Cow<'static, str>>) -> Shown {
    (State::Ok, summary.into())
}

fn unknown(summary: impl Into<Cow<'static, str>>) -> Shown {
    (State::Unknown, summary.into())
}

fn not_checked(summary: impl Into<Cow<'static, str>>) -> Shown {
    (State::NotChecked, summary.into())
}

fn config(facts: &Facts<'_, '_>) -> Shown {
    let names =
        BTreeSet::from_iter(facts.backend.frontends().map(|frontend| frontend.object.to_string()));
    let frontends = listed(names.iter(), MAX_FRONTENDS_NAMED);
    let Some(prediction) = facts.prediction().filter(|it| it.check.origin != Origin::Unknown)
    else {
        let namespace = &facts.backend.id.service.namespace;
        let mut needed = [&SERVICES].into_iter().chain(facts.info.resources.iter().copied());
        return match needed.find(|resource| facts.store.coverage.is_refused(resource, namespace)) {
            Some(resource) if facts.real_check_passes() != Some(true) => {
                unknown(format!("the {} of {namespace} could not be read", resource.plural))
            }
            _ => not_checked(frontends),
        };
    };
    let summary = match prediction.mode {
        TargetMode::Pods => format!("{frontends}, through a {}", facts.info.pod_group),
        TargetMode::Nodes => format!("{frontends}, through every node"),
        TargetMode::Unknown => frontends,
    };
    if prediction.is_created { ok(summary) } else { not_checked(summary) }
}

fn pods(facts: &Facts<'_, '_>) -> Shown {
    let Some(target) = facts.target() else {
        return not_checked("the Service's port was not seen");
    };
    let running = Vec::from_iter(facts.pods.iter().filter_map(|evidence| evidence.pod));
    if running.is_empty() {
        let is_hidden = facts.store.coverage.is_refused(&PODS, target.namespace());
        return match target.pods.last() {
            Some(pod) => not_checked(format!("{}, with no pod's status", pod.owner)),
            None if target.service.selector.is_empty() => {
                not_checked("the Service has no selector, so its endpoints are set elsewhere")
            }
            None if !is_hidden || facts.real_check_passes() == Some(true) => {
                not_checked("no pod was seen")
            }
            None if facts.store.is_from_cluster => unknown("the pods could not be listed"),
            None => unknown("its workload may be in what was skipped"),
        };
    }

    let ready = running.iter().filter(|pod| pod.is_ready() == Some(true)).count();
    let counts = format!("{ready} of {} Ready", running.len());
    let mut at_own_address =
        facts.transcripts().filter_map(|asked| asked.exchange(Purpose::OwnAddress));
    match (
        facts.unproven_port(),
        at_own_address.find_map(|exchange| exchange.result.as_ref().err()),
    ) {
        _ if ready == 0 => unknown(counts),
        (Some(port), Some(obstacle)) => unknown(format!(
            "{counts}, but the app may listen only on localhost: port {port} answers a \
             port-forward, and for its own address {obstacle}"
        )),
        _ => ok(counts),
    }
}

fn network(facts: &Facts<'_, '_>) -> Shown {
    let info = facts.info;
    if facts.seen_checks().next().is_some() || facts.real_check_passes() == Some(true) {
        ok("the checks arrive")
    } else if facts.prediction().is_none_or(|prediction| !prediction.is_created) {
        not_checked("there is no check to follow")
    } else if let Some(question) = &facts.network.open_question {
        if facts.store.is_from_cluster {
            unknown(question.clone())
        } else {
            not_checked(question.clone())
        }
    } else if facts.evidence.cloud.as_ref().is_some_and(|cloud| !cloud.obstructions.is_empty()) {
        unknown("the firewall cannot be judged")
    } else if facts.evidence.cloud.as_ref().is_some_and(|cloud| cloud.endpoints.is_some()) {
        ok("no policy or firewall rule is in the way")
    } else if facts.real_check_passes() == Some(false) && facts.pods_answer_well() {
        unknown(format!("no check was seen to arrive, and {} may be in the way", info.firewall))
    } else {
        not_checked(format!("no policy is in the way, and {} would not show here", info.firewall))
    }
}

fn health_check(facts: &Facts<'_, '_>, asks_pods: bool) -> Shown {
    let cloud = facts.info.cloud;
    let (passing, failing) =
        (facts.pods_that_pass(true).count(), facts.pods_that_pass(false).count());
    let unanswered = facts
        .counted_pods()
        .filter(|pod| pod.passes().is_none())
        .find_map(|pod| why_no_answer(pod.transcript?));
    let is_reported_healthy = facts.real_check_passes() == Some(true);
    let has_unhealthy_endpoint =
        facts.evidence.cloud.as_ref().is_some_and(|state| state.count(false) > 0);

    if facts.recent_fix.as_ref().is_some_and(RecentFix::outdates_report) {
        unknown("its settings have just changed, and the load balancer has yet to report on that")
    } else if failing > 0 {
        unknown(format!(
            "the health check fails on {failing} of {}",
            count_of((failing + passing) as u64, "pod")
        ))
    } else if facts.conflict.is_some_and(|conflict| conflict != Conflict::SeenToPass) {
        unknown("the pods fail it when probelens asks, and may treat the real one differently")
    } else if facts.real_check_passes() == Some(false) || has_unhealthy_endpoint {
        let unlike = if passing > 0 { "no pod shows" } else { "nothing here explains" };
        unknown(format!("{cloud} reports a failure that {unlike}"))
    } else if passing > 0 {
        let counts = format!(
            "the health check passes on {passing} of {}",
            count_of(facts.counted_pods().count() as u64, "pod")
        );
        match unanswered {
            Some(why)
                if facts.transcripts().any(|asked| asked.conclusion == Conclusion::Passes) =>
            {
                unknown(format!("{counts}, but {why}"))
            }
            _ => ok(counts),
        }
    } else if is_reported_healthy {
        ok(format!("{cloud} reports it HEALTHY, which takes one pod that passes"))
    } else {
        without_evidence(facts, asks_pods, unanswered)
    }
}

fn without_evidence(facts: &Facts<'_, '_>, asks_pods: bool, unanswered: Option<String>) -> Shown {
    match facts.prediction() {
        Some(prediction) if !prediction.checks_pods => {
            not_checked("kube-proxy answers it for each node")
        }
        Some(prediction) if !prediction.is_created => not_checked("the controller makes none"),
        Some(prediction) if prediction.check.origin != Origin::Unknown => match unanswered {
            Some(why) => unknown(why),
            None if facts.store.is_from_cluster
                && facts.reported.health == Some(Health::Unknown) =>
            {
                unknown(format!("{} reports it Unknown, and no pod has answered", facts.info.cloud))
            }
            None if !asks_pods => not_checked("the pods were not asked"),
            None if prediction.can_be_asked => unknown("no pod has been asked"),
            None => not_checked("probelens cannot send this kind of check"),
        },
        _ => not_checked("what it asks is not known"),
    }
}

fn why_no_answer(asked: &Transcript) -> Option<String> {
    let pod = &asked.pod.name;
    Some(match asked.obstacle() {
        _ if asked.conclusion != Conclusion::Unknown => return None,
        Some(obstacle) => format!("pod {pod} could not be asked: {obstacle}"),
        None if asked.answer(Purpose::Check)?.was_refused() => {
            format!(
                "pod {pod} refuses a port-forward and lets the kubelet in, so it may listen \
                only on its own address"
            )
        }
        None if !asked.answer(Purpose::Check)?.timed_out() => {
            format!(
                "the port-forward to pod {pod} is too slow to show whether the app answers in \
                time"
            )
        }
        None => format!(
            "pod {pod} had not answered when probelens stopped waiting, which was \
            before the check would"
        ),
    })
}

fn traffic(facts: &Facts<'_, '_>) -> Shown {
    let results =
        facts.transcripts().filter_map(|asked| Some((asked, asked.plan.traffic.as_ref()?)));
    let results = results.filter(|(asked, request)| !asked.is_bound_to_own_address(request.port));
    let answers = results.filter_map(|(asked, request)| {
        // A port that only takes connections is shown to by the check itself.
        let of_check = if !request.is_get() && request.port == asked.plan.check.port {
            asked.answer(Purpose::Check)
        } else {
            None
        };
        let answer = asked.answer(Purpose::Traffic).or(of_check)?;
        let is_served =
            if request.is_get() { request.accepts(answer) } else { !answer.was_refused() };
        Some((is_served, request, answer))
    });
    let Some((is_served, request, answer)) = answers.min_by_key(|(is_served, ..)| *is_served)
    else {
        return not_checked("no request was sent as a user's");
    };
    let port = request.port;
    let Some(path) = request.path() else {
        return if is_served {
            ok(format!("port {port} accepts connections"))
        } else {
            unknown(format!("port {port} refuses connections"))
        };
    };
    let place = format!("{}{path}", request.host.as_deref().unwrap_or_default());
    let summary = format!("{place} on port {port} gets {}", answer.describe(request.timeout));
    // A 400 is how servers refuse a host or a protocol, and how some APIs answer their root.
    match answer.outcome {
        Outcome::Status(400 | 421) => not_checked(summary),
        _ if is_served => ok(summary),
        _ => unknown(summary),
    }
}

fn connections(facts: &Facts<'_, '_>) -> Shown {
    let Some(reuse_seconds) = facts.reuse_seconds() else {
        return not_checked("there is no time of reuse to compare a keep-alive with");
    };
    let keep_alive = facts.keep_alive();
    let mut summary = keep_alive.describe();
    if !matches!(keep_alive, KeepAlive::Off { .. }) {
        summary += &format!(", and {} reuses a connection for {reuse_seconds} s", facts.info.cloud);
    }
    let is_safe = keep_alive.is_seen() && keep_alive.outlasts(reuse_seconds) == Some(true);
    if is_safe { ok(summary) } else { not_checked(summary) }
}

fn rollout(facts: &Facts<'_, '_>) -> Shown {
    let Some(shutdown) = facts.shutdown() else {
        return not_checked("no pod was seen that the load balancer talks straight to");
    };
    match shutdown.delay_seconds() {
        None => not_checked("a preStop hook or a proxy may or may not wait"),
        Some(0) => not_checked("pods stop without a delay"),
        Some(seconds) if shutdown.is_too_short() => {
            not_checked(format!("pods stop after only {seconds} s"))
        }
        Some(seconds) => ok(format!("pods wait {seconds} s before they stop")),
    }
}
