//! A port that the Service lacks. GKE's own rules for hosts and paths raise this too.

use serde_json::{Value as Json, json};

use super::shared::references::correct;
use crate::k8s::{Object, ServicePort};
use crate::lb::{ControllerInfo, Facts, Finding, Fix, Rule, Spot};
use crate::model::phrases::joined;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "invalid-ingress",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "the load balancer will not route as the Ingress or route means it to",
    explanation: "The `reason` `no-such-port` is a port that the Service lacks, often its \
        targetPort. One error stops the whole Ingress, so its other backends are `stopped`.\n\n\
        GKE keeps only the last `duplicate-host` or `duplicate-path`. It refuses a \
        `wildcard-path`, a `resource-backend`, an `internal-frontend-config`, and an Ingress with \
        `no-backend`. A `rule-without-http` needs a default backend.\n\n\
        On AWS, a `group` disagrees, no `listener` fits, a `binding` is refused, or there is \
        `no-such-action` or `no-grant`.",
    fix: "Name the Service's own port, and give each host one rule with all of its paths.",
    conditions: &[no_such_port],
    on_pod: None,
};

fn no_such_port(facts: &Facts<'_, '_>) -> Option<Finding> {
    if facts.target().is_some() {
        return None;
    }
    let service = facts.store.services().get(&facts.backend.id.service)?;
    let first = facts.backend.uses.first()?;
    let (frontend, port) = (&first.frontend.object, &first.reference.port);
    let by_target = service.ports.iter().find(|known| known.target == *port);
    let (fault, meant) = match (by_target, &service.ports[..]) {
        (Some(meant), _) => ("but that is its targetPort".to_owned(), Some(meant)),
        (None, []) => ("which has no ports".to_owned(), None),
        (None, [only]) => (format!("which has only {}", only.number), Some(only)),
        (None, ports) => {
            (format!("which has only {}", joined(ports.iter().map(|it| it.number), " and ")), None)
        }
    };
    let fix = match meant {
        Some(&ServicePort { number, .. }) => {
            let corrections =
                facts.backend.uses.iter().map(|one| correct(one, |it| set_port(it, number)));
            corrections
                .fold(Fix::saying(format!("Name the Service's own port, {number}.")), Fix::and)
        }
        None => Fix::saying(format!("Name one of the Service's ports in {frontend}.")),
    };
    let message = format!("{frontend} names port {port} of the Service, {fault}");
    Some(RULE.finding(first.spot(), message).reason("no-such-port").stops(facts.info).fix(fix))
}

/// A reference has one shape in an Ingress, another in an old Ingress, and a third in a route.
fn set_port(reference: &mut Json, number: u16) {
    if reference["service"].is_object() {
        reference["service"]["port"] = json!({"number": number});
    } else if reference["serviceName"].is_null() {
        reference["port"] = Json::from(number);
    } else {
        reference["servicePort"] = Json::from(number);
    }
}

/// For a backend whose frontend the controller has stopped applying, because of an `error`
/// elsewhere.
pub fn stopped(info: &ControllerInfo, frontend: &Object, error: &Finding) -> Finding {
    let message = format!(
        "one error stops a whole Ingress, so {} neither creates nor updates this backend's check \
         for {frontend}",
        info.builder
    );
    let fix = Fix::saying(format!(
        "First fix what `{}` reports for {}.",
        error.rule.code, error.at.object
    ));
    RULE.finding(Spot::new(frontend, 0), message)
        .reason("stopped")
        .severity(Severity::Info)
        .fix(fix)
}
