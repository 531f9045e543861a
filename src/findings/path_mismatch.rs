use super::shared::{bad_answer, other_path, seen};
use super::{gateway_default_check, probe_not_adopted, stale_check};
use crate::findings;
use crate::k8s::pod_spec::HttpGet;
use crate::lb::{Description, Facts, Finding, Fix, PodProbe, PodRule, ProbeUse, Rule, Settings};
use crate::model::check::{Origin, PATH_PLACEHOLDER, query_of};
use crate::model::observation::RequestPath;
use crate::model::phrases::{joined, statuses};
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{BetterPath, Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "path-mismatch",
    stage: Stage::HealthCheck,
    severity: Severity::Warning,
    summary: "the load balancer checks a path that the readiness probe does not",
    explanation: "GKE Ingress checks `/` unless a BackendConfig says otherwise, or it copied the \
        probe when it created the check. GKE Gateway, AWS and Azure Load Balancer never read the \
        probe. Even while both pass, a login or a redirect on `/` will take the site down.",
    fix: "Set the path in a BackendConfig. Editing the probe does not update a check.\n\n    \
        apiVersion: cloud.google.com/v1\n    \
        kind: BackendConfig\n    \
        metadata:\n      \
        name: NAME\n    \
        spec:\n      \
        healthCheck:\n        \
        requestPath: /READINESS-PATH\n\n\
        Then annotate the Service, not the Ingress:\n\n    \
        kubectl annotate service SERVICE 'cloud.google.com/backend-config={\"default\":\"NAME\"}'\n\n\
        Behind a Gateway, set `requestPath` in a HealthCheckPolicy instead.\n\n\
        On AWS, set `alb.ingress.kubernetes.io/healthcheck-path` or \
        `service.beta.kubernetes.io/aws-load-balancer-healthcheck-path`. On Azure, set \
        `service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path` or \
        `appgw.ingress.kubernetes.io/health-probe-path`.",
    conditions: &[is_set_by_hand, is_default, at_kube_proxy, in_traffic],
    on_pod: Some(PodRule { severity, describe }),
};

fn is_set_by_hand(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods().filter(|it| it.check.origin == Origin::Settings)?;
    let settings = prediction.settings.as_ref()?;
    let path = prediction.check.path.as_ref().filter(|path| path.as_str() != PATH_PLACEHOLDER)?;
    let port = prediction.checked_port();
    let readiness_probes = prediction.target.probes().filter(PodProbe::is_readiness);
    let on_port = Vec::from_iter(
        readiness_probes.filter(|probe| probe.http().is_some() && probe.port() == port),
    );
    if let Some(probe) = on_port.iter().find(|probe| probe.path().as_ref() == Some(path)) {
        return other_query(facts, settings, &prediction.setter()?, probe.http()?, path);
    }

    let probe = on_port.first().copied().or(prediction.readiness)?;
    let probe_path = probe.path().filter(|probe_path| probe_path != path)?;
    let finding = if on_port.is_empty() {
        let message = format!(
            "the check asks port {} for {path}, and the readiness probe asks port {} for \
             {probe_path}",
            port?,
            probe.port()?
        );
        RULE.finding(settings.at.path.clone(), message)
            .reason("other-port")
            .only_info_if(!facts.is_known_to_fail())
    } else {
        let message = format!(
            "{} makes the load balancer check {path}, and the readiness probe asks for \
             {probe_path}",
            prediction.setter()?
        );
        RULE.finding(settings.at.path.clone(), message)
    };
    Some(other_path::weigh(finding.fix(facts.point_at(probe)), facts, probe))
}

/// Paths compare without their query, yet a query can decide the answer. Neither query is shown.
fn other_query(
    facts: &Facts<'_, '_>,
    settings: &Settings,
    setter: &str,
    probe: &HttpGet,
    path: &RequestPath,
) -> Option<Finding> {
    let query = query_of(&probe.target)?;
    if settings.fields.query == Some(query) || facts.is_known_to_pass() {
        return None;
    }
    let message = format!(
        "both checkers ask for {path}, but the readiness probe has a query that {setter} does not"
    );
    let fix = Fix::saying(format!(
        "If {path} needs that query to answer 200, add it to the check's path, or check a path \
         that needs none."
    ));
    Some(
        RULE.finding(settings.at.path.clone(), message)
            .reason("query")
            .only_info_if(!facts.is_known_to_fail())
            .fix(fix),
    )
}

/// The controller reads no probe, and nothing sets a path.
fn is_default(facts: &Facts<'_, '_>) -> Option<Finding> {
    let (model, prediction) = (facts.model?, facts.check_at_pods()?);
    let probe = prediction.unread_probe()?;
    if facts.info.probe_use != ProbeUse::Never || other_path::is_behind_gateway(facts) {
        return None;
    }
    let message = format!(
        "{} reads no probe and nothing sets a path, so {} is checked and must answer {}. The \
         readiness probe {}",
        facts.info.builder,
        prediction.check.path.as_ref()?,
        statuses(&prediction.check.accepted_statuses),
        other_path::what_probe_asks(prediction, probe)
    );
    // A probe that is not HTTP gives no reason to think that the default path fails.
    let may_well_pass = probe.http().is_none() && !facts.is_known_to_fail();
    let finding =
        RULE.finding(probe.spot(), message).reason("default-check").only_info_if(may_well_pass);
    let finding = model.explain_default(facts, probe, finding.fix(facts.point_at_readiness()));
    Some(other_path::weigh(finding, facts, probe))
}

/// On the port of a Service with the Local policy it answers any path, but on its own only two.
fn at_kube_proxy(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.prediction().filter(|it| it.can_be_judged && !it.checks_pods)?;
    let (port, path) = (prediction.check.port?, prediction.check.path.as_ref()?);
    if Some(port) == prediction.target.service.health_check_node_port()
        || matches!(path.as_str(), "/healthz" | "/livez")
    {
        return None;
    }
    let message = format!(
        "the check asks kube-proxy on port {port} for {path}, and it serves only /healthz and \
         /livez. So every node fails"
    );
    let finding = RULE.finding(prediction.spot(|at| &at.port), message).reason("kube-proxy");
    Some(
        finding
            .severity(Severity::Critical)
            .fix(facts.point_at_path(&RequestPath::new("/healthz"))),
    )
}

fn in_traffic(facts: &Facts<'_, '_>) -> Option<Finding> {
    // Where the pods are known to have no HTTP readiness probe, the kubelet's paths are liveness.
    if facts
        .prediction()
        .is_some_and(|it| it.readiness_path().is_none() && !it.target.pods.is_empty())
    {
        return None;
    }
    let mut finding = seen::in_traffic(&RULE, facts)?.follows(seen::FAILURES);
    if facts.prediction().is_some_and(|prediction| !prediction.can_be_judged) {
        finding = finding.follows(findings::of_config());
    }
    Some(finding.follows([
        &stale_check::RULE,
        &probe_not_adopted::RULE,
        &gateway_default_check::RULE,
    ]))
}

fn severity(sign: &Sign) -> Option<Severity> {
    matches!(sign, Sign::OtherPath(_) | Sign::OtherContainer { .. }).then_some(Severity::Warning)
}

fn describe(symptom: &Symptom) -> Description {
    let path = symptom.path_or_port();
    let usual = || {
        format!(
            "the load balancer checks {path}, the readiness probe {}",
            joined(&symptom.readiness_paths, " and ")
        )
    };
    let (message, better) = match &symptom.sign {
        Sign::OtherContainer { container, probed } => (
            format!(
                "the load balancer asks container {container} for {path}, which is another \
                container's readiness path; its own is {probed}"
            ),
            BetterPath { path: Some(probed.clone()), ..BetterPath::default() },
        ),
        Sign::OtherPath(better) => (usual(), better.clone()),
        _ => (usual(), BetterPath::default()),
    };
    let (advice, intent) = bad_answer::move_check(symptom, &better);
    let headline =
        format!("{} and the readiness probe ask for different paths", symptom.checker().title);
    Description { reason: None, headline, message, advice, intent: Some(intent) }
}
