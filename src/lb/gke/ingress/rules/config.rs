//! What is refused in a BackendConfig, beyond the form of its health check.

use serde_json::Value as Json;

use crate::k8s::Object;
use crate::lb::fixes::Remedy;
use crate::lb::gke::Cause;
use crate::lb::gke::ingress::class::Class;
use crate::lb::{Backend, Problem};
use crate::model::findings::Severity;
use crate::yaml::Change;

const AFFINITY_TYPES: [&str; 3] = ["NONE", "CLIENT_IP", "GENERATED_COOKIE"];
pub const MAX_COOKIE_SECONDS: i64 = 86_400;

/// The limits in the published schema of HealthCheckPolicy, which makes the same kind of check.
const CHECK_LIMITS: [(&str, i64); 4] = [
    ("healthyThreshold", 10),
    ("unhealthyThreshold", 10),
    ("checkIntervalSec", 300),
    ("timeoutSec", 300),
];

/// A setting for which the controller stops the whole Ingress.
#[derive(Debug, Clone)]
pub enum ConfigFault {
    AffinityType(String),
    CookieSeconds(i64),
    SampleRate(f64),
    IapWithCdn,
    /// A regional external Ingress cannot have the feature of this key.
    NotRegional(&'static str),
}

pub fn refusals(config: &Object, backend: &Backend<'_>) -> Vec<Problem> {
    let spec = &config.tree["spec"];
    let mut problems = Vec::new();
    let mut refuse = |fault, at: [&str; 3], meant: Option<Json>| {
        let remedy = meant.map(|value| Remedy::of_edit(config, Change::set(&at, value)));
        let problem = Problem::new(Cause::RefusedConfig(fault), config, config.tree.at(&at).line);
        problems.push(problem.fix(remedy.unwrap_or_default()));
    };

    let is_regional =
        backend.frontends().any(|one| Class::of(one) == Some(Class::RegionalExternal));
    let enabled = ["iap", "cdn"].into_iter().filter(|key| spec[key]["enabled"].is_true());
    if is_regional {
        // No edit turns these off, since IAP guards the app and other backends may share either.
        for key in enabled {
            refuse(ConfigFault::NotRegional(key), ["spec", key, "enabled"], None);
        }
    } else if enabled.count() == 2 {
        refuse(ConfigFault::IapWithCdn, ["spec", "cdn", "enabled"], Some(false.into()));
    }

    let affinity = &spec["sessionAffinity"];
    let written = affinity["affinityType"].text();
    if !written.is_empty() && !AFFINITY_TYPES.contains(&written.as_str()) {
        let meant = meant_affinity(&written).map(Json::from);
        refuse(
            ConfigFault::AffinityType(written),
            ["spec", "sessionAffinity", "affinityType"],
            meant,
        );
    }
    if let Some(seconds) = affinity["affinityCookieTtlSec"].as_int()
        && !(0..=MAX_COOKIE_SECONDS).contains(&seconds)
    {
        let at = ["spec", "sessionAffinity", "affinityCookieTtlSec"];
        refuse(
            ConfigFault::CookieSeconds(seconds),
            at,
            Some(seconds.clamp(0, MAX_COOKIE_SECONDS).into()),
        );
    }
    if let Some(rate) = spec["logging"]["sampleRate"].to_json().as_f64()
        && !(0.0..=1.0).contains(&rate)
    {
        // A rate above one was meant as a percentage.
        let meant = (rate / 100.0).clamp(0.0, 1.0);
        refuse(
            ConfigFault::SampleRate(rate),
            ["spec", "logging", "sampleRate"],
            Some(meant.into()),
        );
    }
    problems
}

/// The controller passes these on, and it is Google that has the last word. So they only warn.
pub fn beyond_limits(config: &Object) -> impl Iterator<Item = Problem> {
    CHECK_LIMITS.into_iter().filter_map(|(key, limit)| {
        let at = ["spec", "healthCheck", key];
        let node = config.tree.at(&at);
        let written = node.as_int().filter(|&written| written > limit)?;
        let problem = Problem::new(Cause::BeyondLimit { key, written, limit }, config, node.line);
        Some(
            problem
                .severity(Severity::Warning)
                .fix(Remedy::of_edit(config, Change::set(&at, limit))),
        )
    })
}

fn meant_affinity(written: &str) -> Option<&'static str> {
    let letters = |text: &str| text.to_uppercase().replace(['_', '-', ' '], "");
    let written = letters(written);
    let is_meant = |known: &&str| written.len() > 1 && letters(known).ends_with(&written);
    AFFINITY_TYPES.into_iter().find(is_meant)
}
