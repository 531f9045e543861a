use super::shared::seen;
use super::wrong_check_port;
use crate::lb::{Description, Facts, Finding, Fix, PodProbe, PodRule, Prediction, Rule};
use crate::model::check::Origin;
use crate::model::intent::Intent;
use crate::model::observation::RequestPath;
use crate::model::phrases::{capitalised, joined};
use crate::model::probers::Prober;
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "probe-only-header",
    stage: Stage::HealthCheck,
    severity: Severity::Warning,
    summary: "the probe sends a header that the check does not, such as Host or X-Forwarded-Proto",
    explanation: "The check sends an IP address as its Host, and no X-Forwarded-Proto. So \
        Django's ALLOWED_HOSTS answers 400, and a redirect to HTTPS 301. Setting the path alone \
        does not help.",
    fix: "Exempt the health path from the check of hosts, the redirect and the login. Only a \
        HealthCheckPolicy and Application Gateway can set the check's host.",
    conditions: &[|facts| seen::failure(&RULE, facts), is_not_sent],
    on_pod: Some(PodRule { severity, describe }),
};

/// The headers by which apps commonly refuse or redirect a request.
const DECISIVE: [&str; 8] = [
    "host",
    "x-forwarded-proto",
    "x-forwarded-scheme",
    "x-forwarded-ssl",
    "x-forwarded-host",
    "forwarded",
    "authorization",
    "cookie",
];

fn is_not_sent(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods()?;
    let check = &prediction.check;
    // Asking the pods shows whether the header matters.
    if check.path.is_none() || facts.is_known_to_pass() || facts.searched().is_some() {
        return None;
    }
    // A check on another path is about to be pointed at the readiness probe's.
    let same = prediction
        .target
        .probes()
        .find(|probe| probe.http().is_some() && prediction.asks_same_as(*probe));
    let probe = same.or(prediction.readiness)?;
    let (path, host) = (probe.path()?, probe.http()?.host_header());
    let can_set_host = facts.info.abilities.host;
    let host_after_fix = if same.is_none() && can_set_host { host } else { None };
    let names = probe.headers_beyond(check.host.as_deref().or(host_after_fix));
    if names.is_empty() {
        return host_of_new_check(facts, prediction, probe);
    }

    // A path of its own is how a check gets round such a header.
    if same.is_none() && prediction.is_path_set() && !facts.is_known_to_fail() {
        return None;
    }
    let is_seen_to_fail = facts
        .seen_checks()
        .any(|row| row.path.as_ref() == Some(&path) && row.passing == Some(false));
    let is_decisive = names.iter().any(|name| DECISIVE.contains(&name.to_lowercase().as_str()));
    let severity = match (is_seen_to_fail, is_decisive) {
        (true, _) => Severity::Critical,
        (false, true) => Severity::Warning,
        (false, false) => Severity::Info,
    };
    let mut fix = Fix::saying(capitalised(&advice(path.as_str(), &names)));
    if can_set_host && names.iter().any(|name| name.eq_ignore_ascii_case("host")) {
        fix = facts.point_at(probe);
    }
    let message = format!(
        "the probe of {path} sends {}, and the check does not. If the app needs that to answer, \
         the check fails even on the right path",
        names.join(" and ")
    );
    Some(
        RULE.finding(probe.spot(), message)
            .severity(severity)
            .follows([&wrong_check_port::RULE])
            .fix(fix),
    )
}

/// A path that is set by hand is often the fix for a check that never copied the probe.
fn host_of_new_check(
    facts: &Facts<'_, '_>,
    prediction: &Prediction<'_>,
    probe: PodProbe<'_>,
) -> Option<Finding> {
    let is_copied = prediction.is_probe_copied && probe.http()?.host_header().is_some();
    if !is_copied || prediction.check.origin != Origin::Settings || facts.info.abilities.host {
        return None;
    }
    let path = probe.path()?;
    let message = format!(
        "the probe of {path} sends Host. {} copies that only when it creates a check, so one that \
         is older than the probe does not send it",
        facts.info.builder
    );
    let fix = Fix::saying(capitalised(&advice(path.as_str(), &["Host".to_owned()])));
    Some(RULE.finding(probe.spot(), message).only_info_if(!facts.is_known_to_fail()).fix(fix))
}

fn advice(path: &str, names: &[String]) -> String {
    let cure = |name: &String| match name.to_lowercase().as_str() {
        "host" => Some(
            "let it take an IP address as its Host, or answer it before Django's \
            ALLOWED_HOSTS or the like is applied",
        ),
        "x-forwarded-proto" => Some("exempt it from the redirect to HTTPS"),
        "authorization" | "cookie" => Some("exempt it from the login"),
        _ => None,
    };
    let cures = joined(names.iter().filter_map(cure), "; and ");
    let how = if cures.is_empty() { cures } else { format!(": {cures}") };
    format!(
        "make {path} answer without {}{how}. Then take that off the probe, so that the kubelet \
         tests what the load balancer sees.",
        names.join(" and ")
    )
}

fn severity(sign: &Sign) -> Option<Severity> {
    matches!(sign, Sign::LacksHeaders { .. }).then_some(Severity::Critical)
}

fn describe(symptom: &Symptom) -> Description {
    let Prober { label, title, .. } = symptom.checker();
    let names = match &symptom.sign {
        Sign::LacksHeaders { names, .. } => &names[..],
        _ => &[],
    };
    let got = symptom.sign.outcome().map(|outcome| outcome.to_string()).unwrap_or_default();
    let path = symptom.readiness_paths.first().map_or(symptom.path_or_port(), RequestPath::as_str);
    Description {
        reason: None,
        headline: format!("this pod fails {title}, but passes its readiness probe"),
        message: format!(
            "{label} gets {got}, since it cannot send the probe's {} header",
            names.join(" and ")
        ),
        advice: advice(path, names),
        intent: Some(Intent::ChangeApp),
    }
}
