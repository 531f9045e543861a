//! What is refused in a BackendConfig, beyond the form of its health check.

use serde_json::Value as Json;

use crate::clouds::gke::ingress::INFO;
use crate::clouds::gke::ingress::class::Class;
use crate::findings::invalid_health_check;
use crate::k8s::Object;
use crate::lb::fixes::Fix;
use crate::lb::{Backend, Finding, Spot};
use crate::model::phrases::one_of;
use crate::model::stages::Severity;
use crate::yaml::Change;

const AFFINITY_TYPES: [&str; 3] = ["NONE", "CLIENT_IP", "GENERATED_COOKIE"];
const MAX_COOKIE_SECONDS: i64 = 86_400;

/// The limits in the published schema of HealthCheckPolicy, which makes the same kind of check.
const CHECK_LIMITS: [(&str, i64); 4] = [
    ("healthyThreshold", 10),
    ("unhealthyThreshold", 10),
    ("checkIntervalSec", 300),
    ("timeoutSec", 300),
];

/// The settings for which the controller stops the whole Ingress.
pub fn refusals(config: &Object, backend: &Backend<'_>) -> Vec<Finding> {
    let spec = &config.tree["spec"];
    let mut findings = Vec::new();
    let mut refuse = |at: [&str; 3], fault: String, advice: &str, meant: Option<Json>| {
        let fix = Fix::saying(advice).edit_all(config, meant.map(|value| Change::set(&at, value)));
        let spot = Spot::new(config, config.tree.at(&at).line);
        findings.push(
            invalid_health_check::RULE
                .finding(spot, format!("in {config}, {fault}"))
                .stops(&INFO)
                .fix(fix),
        );
    };

    let is_regional =
        backend.frontends().any(|one| Class::of(one) == Some(Class::RegionalExternal));
    let enabled = ["iap", "cdn"].into_iter().filter(|key| spec[key]["enabled"].is_true());
    if is_regional {
        // No edit turns these off, since IAP guards the app and other backends may share either.
        for key in enabled {
            let fault =
                format!("`spec.{key}` is on, which a regional external Ingress cannot have");
            refuse(
                ["spec", key, "enabled"],
                fault,
                &format!("Use the class gce, or else do without `{key}`."),
                None,
            );
        }
    } else if enabled.count() == 2 {
        let fault = "IAP and CDN are both on, which GKE does not allow".to_owned();
        refuse(
            ["spec", "cdn", "enabled"],
            fault,
            "Turn CDN off, so that the app stays behind IAP.",
            Some(false.into()),
        );
    }

    let affinity = &spec["sessionAffinity"];
    let written = affinity["affinityType"].text();
    if !written.is_empty() && !AFFINITY_TYPES.contains(&written.as_str()) {
        let meant = meant_affinity(&written).map(Json::from);
        let fault = format!(
            "`spec.sessionAffinity.affinityType` must be {}, and is {written}",
            one_of(&AFFINITY_TYPES)
        );
        refuse(
            ["spec", "sessionAffinity", "affinityType"],
            fault,
            "Set `affinityType` to one of those.",
            meant,
        );
    }
    if let Some(seconds) = affinity["affinityCookieTtlSec"].as_int()
        && !(0..=MAX_COOKIE_SECONDS).contains(&seconds)
    {
        let at = ["spec", "sessionAffinity", "affinityCookieTtlSec"];
        let fault =
            format!("`{}` must be from 0 to {MAX_COOKIE_SECONDS}, and is {seconds}", at.join("."));
        refuse(
            at,
            fault,
            "Set `affinityCookieTtlSec` to a day or less.",
            Some(seconds.clamp(0, MAX_COOKIE_SECONDS).into()),
        );
    }
    if let Some(rate) = spec["logging"]["sampleRate"].to_json().as_f64()
        && !(0.0..=1.0).contains(&rate)
    {
        // A rate above one was meant as a percentage.
        let meant = (rate / 100.0).clamp(0.0, 1.0);
        let fault = format!("`spec.logging.sampleRate` must be from 0 to 1, and is {rate}");
        refuse(
            ["spec", "logging", "sampleRate"],
            fault,
            "Set `sampleRate` to a fraction.",
            Some(meant.into()),
        );
    }
    findings
}

/// The controller passes these on, and it is Google that has the last word. So they only warn.
pub fn beyond_limits(config: &Object) -> impl Iterator<Item = Finding> {
    CHECK_LIMITS.into_iter().filter_map(move |(key, limit)| {
        let at = ["spec", "healthCheck", key];
        let node = config.tree.at(&at);
        let written = node.as_int().filter(|&written| written > limit)?;
        let message = format!(
            "in {config}, `spec.healthCheck.{key}` is {written}. The limit that Google \
                publishes for a Gateway's checks is {limit}, so this one is likely to be refused \
                too"
        );
        let fix =
            Fix::saying(format!("Set `{key}` to {limit}.")).edit(config, Change::set(&at, limit));
        let finding = invalid_health_check::RULE.finding(Spot::new(config, node.line), message);
        Some(finding.severity(Severity::Warning).fix(fix))
    })
}

fn meant_affinity(written: &str) -> Option<&'static str> {
    let letters = |text: &str| text.to_uppercase().replace(['_', '-', ' '], "");
    let written = letters(written);
    let is_meant = |known: &&str| written.len() > 1 && letters(known).ends_with(&written);
    AFFINITY_TYPES.into_iter().find(is_meant)
}
