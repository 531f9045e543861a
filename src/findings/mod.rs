//! Everything that can be wrong with a backend, with one file for each code.
//!
//! A file holds a [`Rule`]: its code, stage and explanation, the conditions under which it holds,
//! its message and its fix. A condition reads [`Facts`], and never what another rule has found.
//! [`cause`] alone decides which findings only follow from others.

pub mod cause;
pub mod shared;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use crate::lb::{Facts, Finding, Rule};
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::Sign;

macro_rules! register {
    ($($file:ident,)*) => {
        $(pub mod $file;)*

        static RULES: &[&Rule] = &[$(&$file::RULE),*];
    };
}

// In the order of their stages, which is the order in which `explain` lists them.
register! {
    ignored_ingress,
    invalid_ingress,
    missing_service,
    missing_backend_config,
    missing_frontend_config,
    invalid_annotation,
    invalid_health_check,
    timeout_exceeds_interval,
    wrong_service_type,
    no_pods,
    no_ready_pods,
    shared_selector,
    wrong_target_port,
    not_listening,
    network_policy_blocks,
    mesh_blocks,
    firewall_blocks,
    local_traffic_policy,
    lb_silent,
    stale_check,
    wrong_check_port,
    protocol_mismatch,
    status_mismatch,
    lb_failing,
    pods_failing,
    slow_check,
    probe_only_header,
    lb_flapping,
    unready_but_lb_healthy,
    path_mismatch,
    probe_not_adopted,
    gateway_default_check,
    no_readiness_probe,
    strict_check,
    host_refused,
    untrusted_certificate,
    lb_errors,
    short_keep_alive,
    short_timeout,
    no_drain_delay,
    no_health_check,
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    RULES.iter().copied()
}

/// The rules about what a controller refuses, any of which can keep it from applying a check.
fn of_config() -> impl Iterator<Item = &'static Rule> {
    all().filter(|rule| rule.stage == Stage::Config)
}

/// Looks a code up. The error names the nearest code, so it suits a flag's `value_parser`.
pub fn by_code(code: &str) -> Result<&'static Rule, String> {
    all().find(|rule| rule.code == code).ok_or_else(|| {
        let hint = all()
            .min_by_key(|rule| strsim::levenshtein(rule.code, code))
            .filter(|rule| strsim::normalized_levenshtein(rule.code, code) > 0.5)
            .map_or_else(String::new, |rule| format!("did you mean `{}`? ", rule.code));
        format!("no such finding; {hint}`probelens explain` lists them")
    })
}

/// All that holds of a backend, consequences included.
pub fn of_backend(facts: &Facts<'_, '_>) -> Vec<Finding> {
    let mut findings = facts.model.map(|model| model.validate(facts)).unwrap_or_default();
    // One log can show several causes at once, and each is a finding.
    findings.extend(lb_errors::findings(facts));
    for rule in all() {
        let found = rule.conditions.iter().filter_map(|condition| condition(facts));
        findings.extend(found.min_by_key(|finding| Reverse(finding.severity)));
    }
    findings
}

/// The rule that names a sign in one pod's traffic, and how severe it finds it.
pub fn of_sign(sign: &Sign) -> Option<(&'static Rule, Severity)> {
    all().find_map(|rule| Some((rule, rule.severity_of(sign)?)))
}
