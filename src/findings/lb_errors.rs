use std::net::IpAddr;

use super::{
    lb_flapping, no_drain_delay, pods_failing, short_keep_alive, short_timeout, strict_check,
};
use crate::lb::{Basis, Facts, Finding, Fix, Rule};
use crate::model::lb_log::{
    ALB_IDLE_SECONDS, BackendLog, Cause, ErrorGroup, GOOGLE_IDLE_SECONDS, Kind, Tally,
};
use crate::model::phrases::{count_of, joined, listed};
use crate::model::probers::Provider;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "lb-errors",
    stage: Stage::Traffic,
    severity: Severity::Warning,
    summary: "the load balancer's own log has errors",
    explanation: "The `reason` is `nothing-healthy`, `bad-pod`, `rollout`, `keep-alive`, \
        `closed`, `unreachable`, `timeout`, `bad-answer`, `check-fails` or `check-flaps`. The \
        `app`'s own 5xx are only `info`, as are `other` faults in under 1% of requests.",
    fix: "`probelens check --logs` prints each cause's fix, with the real names.",
    conditions: &[],
    on_pod: None,
};

const MAX_NAMED: usize = 3;

const REPLACE_POD: &str =
    "Look at that pod's restarts, its node and its log. Then delete it, so that it is replaced.";

/// One cause in a log, in words.
pub struct Described {
    pub severity: Severity,
    /// Its first sentence names the cause.
    pub message: String,
    /// What to do where no object is known.
    pub advice: String,
}

/// `name_of` gives a pod's name, or else its address.
pub fn describe(
    log: &BackendLog,
    group: &ErrorGroup,
    name_of: impl Fn(IpAddr) -> String,
) -> Described {
    let pods = listed(group.pods.iter().map(|(address, _)| name_of(*address)), MAX_NAMED);
    let mut message = format!("{}. {}", headline(group, &pods), evidence(group));
    let names_pods = group.cause == Cause::BadPod || group.cause.is_of_checks();
    if !names_pods && !group.pods.is_empty() {
        message += &format!(", on {pods}");
    }
    Described { severity: severity(log, group), message, advice: advice(group.cause, log.provider) }
}

fn headline(group: &ErrorGroup, pods: &str) -> String {
    let requests = count_of(group.errors.count, "request");
    let how = match group.cause {
        Cause::App => return format!("the app itself answered {requests} with 5xx"),
        Cause::CheckFails => {
            return format!("the last health check that is logged of {pods} failed");
        }
        Cause::CheckFlaps => {
            return format!("the health check of {pods} keeps changing between pass and fail");
        }
        Cause::NothingHealthy => "because no pod was healthy",
        Cause::BadPod => &format!("on {pods}, far more than on any other pod"),
        Cause::Rollout => "in short bursts on pods that stopped or started, as in a rollout",
        Cause::KeepAlive => {
            "on connections that the app had just closed, as with too short a keep-alive"
        }
        Cause::Closed => "because the app closed the connection without a whole answer",
        Cause::Unreachable => "because the load balancer could not connect",
        Cause::Timeout => "because the load balancer's timeout ran out",
        Cause::BadAnswer => "because the load balancer could not use the app's answer",
        Cause::Other => "in the load balancer, for a reason that names no pod's fault",
    };
    format!("{requests} failed {how}")
}

fn advice(cause: Cause, provider: Provider) -> String {
    let reuse = if provider == Provider::Aws { ALB_IDLE_SECONDS } else { GOOGLE_IDLE_SECONDS };
    let advice = match cause {
        Cause::NothingHealthy => {
            "Find out why the health check fails, with `probelens check`. If it passes now, see \
            what changed at that time."
        }
        Cause::BadPod => REPLACE_POD,
        Cause::Rollout => {
            "Give the pods a preStop delay and a readiness gate: see `probelens explain \
            no-drain-delay`. If no rollout or scaling ran at those times, look for crashes and \
            lost nodes."
        }
        Cause::KeepAlive => &format!(
            "The load balancer reuses a connection for {reuse} s by default. {} `probelens check` \
            measures the keep-alive, and knows more servers.",
            short_keep_alive::setting(None, reuse)
        ),
        Cause::Closed => {
            "Look for crashes, for containers that ran out of memory, and for a worker timeout of \
            the app's own. An app that expects TLS closes plain connections too."
        }
        Cause::Unreachable => {
            "Look for pods that restart or are overloaded. `probelens check` tries the serving \
            port, and reads the policies that may be in the way."
        }
        Cause::Timeout => {
            "If those requests are meant to last, raise that timeout: see `probelens explain \
            short-timeout`. Otherwise the app is overloaded, or waits for something."
        }
        Cause::BadAnswer => {
            "Look for very large headers, and see that both sides speak the same protocol."
        }
        Cause::App => "The load balancer only passed these on, so look in the app's log.",
        Cause::Other => "Such errors are mostly brief. If they go on, read those entries.",
        Cause::CheckFails => {
            "Find out why with `probelens check`. A pod that has been stopped can show this too."
        }
        Cause::CheckFlaps => {
            "Look for overload and restarts, and see `probelens explain strict-check`."
        }
    };
    advice.to_owned()
}

/// A log that was filtered for errors cannot show that most requests fail.
fn severity(log: &BackendLog, group: &ErrorGroup) -> Severity {
    let is_apps = group.reasons.iter().all(|(reason, _)| reason.kind == Kind::App);
    match group.cause {
        Cause::App => Severity::Info,
        Cause::Other if group.errors.count * 100 < log.requests().count => Severity::Info,
        cause if cause.is_of_checks() || is_apps => Severity::Warning,
        _ if log.served().count > 0 && group.errors.count * 2 > log.requests().count => {
            Severity::Critical
        }
        _ => Severity::Warning,
    }
}

/// "The load balancer's log has 12 of backend_timeout from ... to ...".
fn evidence(group: &ErrorGroup) -> String {
    let mut counts: Vec<(&str, u64)> = Vec::new();
    for (reason, count) in &group.reasons {
        match counts.iter_mut().find(|(name, _)| *name == reason.name) {
            Some((_, sum)) => *sum += count,
            None => counts.push((reason.name, *count)),
        }
    }
    let reasons =
        joined(counts.iter().map(|(name, count)| format!("\"{name}\" {}", times(*count))), ", ");
    format!("The load balancer's log says {reasons}{}", period(group.errors))
}

fn times(count: u64) -> String {
    if count == 1 { "once".to_owned() } else { format!("{count} times") }
}

/// The end of a sentence. It is empty where the log has no times.
fn period(tally: Tally) -> String {
    const FORMAT: &str = "%Y-%m-%d %H:%M:%S";
    let Some((first, last)) = tally.first.zip(tally.last) else { return String::new() };
    let (first, last) = (first.strftime(FORMAT).to_string(), last.strftime(FORMAT).to_string());
    match (first.split_once(' '), last.split_once(' ')) {
        _ if first == last => format!(", at {first} UTC"),
        (Some((day, _)), Some((last_day, time))) if day == last_day => {
            format!(", from {first} to {time} UTC")
        }
        _ => format!(", from {first} to {last} UTC"),
    }
}

/// Makes a warning of a risk whose errors the log shows.
pub fn confirm(facts: &Facts<'_, '_>, cause: Cause, mut finding: Finding) -> Finding {
    let Some(group) = facts.logged(cause) else { return finding };
    finding.message += &format!(". {}", evidence(group));
    finding.severity(Severity::Warning)
}

pub fn findings(facts: &Facts<'_, '_>) -> Vec<Finding> {
    let Some(log) = &facts.evidence.lb_log else { return Vec::new() };
    let name_of = |address| match facts.pod_at(address) {
        Some(pod) => pod.object.name.name.clone(),
        None => address.to_string(),
    };
    let finding = |group: &ErrorGroup| {
        let Described { severity, message, advice } = describe(log, group, name_of);
        let (stage, causes): (_, &[&'static Rule]) = match group.cause {
            Cause::NothingHealthy | Cause::CheckFails => (Stage::HealthCheck, &[]),
            Cause::CheckFlaps => (Stage::HealthCheck, &[&strict_check::RULE, &lb_flapping::RULE]),
            Cause::Unreachable => (Stage::Network, &[]),
            Cause::BadPod => (Stage::Traffic, &[&pods_failing::RULE]),
            Cause::KeepAlive => (Stage::Connections, &[&short_keep_alive::RULE]),
            Cause::Timeout => (Stage::Connections, &[&short_timeout::RULE]),
            Cause::Rollout => (Stage::Rollout, &[&no_drain_delay::RULE]),
            Cause::Closed | Cause::BadAnswer | Cause::App | Cause::Other => (Stage::Traffic, &[]),
        };
        // A failing check or a closed port has a cause of its own, if that is still there.
        let basis = if stage <= Stage::HealthCheck { Basis::Unexplained } else { Basis::Seen };
        RULE.finding(facts.at_port(), message)
            .reason(group.cause.name())
            .stage(stage)
            .severity(severity)
            .basis(basis)
            .follows(causes.iter().copied())
            .fix(fix(facts, group).unwrap_or_else(|| Fix::saying(advice)))
    };
    facts.logged_errors.iter().map(finding).collect()
}

/// What the objects and the pods' answers add to the advice.
fn fix(facts: &Facts<'_, '_>, group: &ErrorGroup) -> Option<Fix> {
    Some(match group.cause {
        Cause::NothingHealthy | Cause::CheckFails if facts.is_known_to_pass() => {
            Fix::saying("The pods pass the check now. See what was deployed or restarted then.")
        }
        Cause::BadPod => {
            let (address, _) = group.pods.first()?;
            let Some(pod) = facts.pod_at(*address) else {
                let is_gone = facts.logs_pods();
                return is_gone.then(|| Fix::saying("That pod is gone. See what happened to it."));
            };
            let name = pod.object.name.name.as_str();
            Fix::saying(REPLACE_POD)
                .kubectl(&pod.object, &["describe", "pod", name])
                .kubectl(&pod.object, &["logs", name, "--all-containers", "--tail=100"])
        }
        Cause::KeepAlive => {
            let (reuse_seconds, keep_alive) = (facts.reuse_seconds()?, facts.keep_alive());
            Fix::saying(match keep_alive.outlasts(reuse_seconds) {
                Some(true) if keep_alive.is_seen() => format!(
                    "Now {}. Unless that is new, look for crashes, and for workers that are \
                    restarted.",
                    keep_alive.describe()
                ),
                _ => short_keep_alive::setting(facts.web_server(), reuse_seconds),
            })
        }
        Cause::Rollout => {
            let delay = facts.shutdown().filter(|it| !it.is_too_short())?.delay_seconds()?;
            Fix::saying(format!(
                "The pods now wait {delay} s before they stop. Unless that is new, look for \
                crashes, evictions and lost nodes at those times."
            ))
        }
        // The log does not show whether those requests were meant to last, so this is no edit.
        Cause::Timeout => Fix::saying(format!(
            "If the app is overloaded or waits for something, fix that. If those requests are \
            meant to last more than {} s, raise the timeout: see `probelens explain \
            short-timeout`.",
            facts.timeouts.request_seconds?
        )),
        _ => return None,
    })
}
