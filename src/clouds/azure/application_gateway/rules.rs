//! What keeps an Ingress from Application Gateway, and what makes the gateway refuse its update.

use std::ops::RangeInclusive;

use super::{CLASS_NAME, CONTROLLER, PREFIX, is_its_class};
use crate::clouds::common::{Annotations, Constraint, Form};
use crate::findings::ignored_ingress;
use crate::k8s::resource::INGRESS_CLASSES;
use crate::k8s::{CLASS_ANNOTATION, Frontend, Store};
use crate::lb::{Finding, Fix, Spot};
use crate::yaml::Change;

/// The controller sends the settings of all of its Ingresses in one request.
pub const WHOLE_UPDATE: &str =
    "Application Gateway then refuses its whole update, so no Ingress gets new pods or settings";

pub const SECONDS: RangeInclusive<i64> = 1..=86400;

/// The controller ignores what it cannot read of these.
const SWITCHES: &[Constraint] = &[
    ("connection-draining", Form::Boolean),
    ("cookie-based-affinity", Form::Boolean),
    ("ssl-redirect", Form::Boolean),
    ("use-private-ip", Form::Boolean),
];

/// The controller passes on any number from `least`, and ignores the rest.
pub fn number(
    annotations: &mut Annotations<'_>,
    key: &str,
    least: i64,
    allowed: RangeInclusive<i64>,
) -> Option<i64> {
    let is_passed_on = annotations.text(key)?.parse::<i64>().is_ok_and(|number| number >= least);
    if is_passed_on {
        annotations.number(key, allowed)
    } else {
        annotations.leniently(|it| it.number(key, allowed))
    }
}

pub fn findings(store: &Store, ingress: &Frontend) -> Vec<Finding> {
    let mut annotations = Annotations::new(PREFIX, &ingress.object).ending_in(WHOLE_UPDATE);
    annotations.leniently(|it| it.hold_to(SWITCHES));
    number(&mut annotations, "request-timeout", i64::MIN, SECONDS);
    if annotations.is_on("connection-draining") {
        number(&mut annotations, "connection-draining-timeout", i64::MIN, 1..=3600);
    }
    let ignored =
        wrong_class(store, ingress).or_else(|| redirect_without_tls(ingress, &annotations));
    annotations.findings.into_iter().chain(ignored).collect()
}

/// Whether it is meant for this controller, and has a class by which no controller takes it.
pub fn has_wrong_class(store: &Store, ingress: &Frontend) -> bool {
    let object = &ingress.object;
    match (ingress.annotated_class(), ingress.class_name()) {
        (Some(class), _) => class == CLASS_NAME,
        (None, Some(name)) => name == CONTROLLER,
        (None, None) => {
            store.coverage.is_complete(&INGRESS_CLASSES, &object.name.namespace)
                && store.ingress_class(ingress).is_none()
                && object.annotations().entries().any(|(key, _)| key.starts_with(PREFIX))
        }
    }
}

/// An address shows that the controller was set up to take it all the same.
fn wrong_class(store: &Store, ingress: &Frontend) -> Option<Finding> {
    if !has_wrong_class(store, ingress) || ingress.has_address() {
        return None;
    }
    let object = &ingress.object;
    let (fault, fix) = if ingress.annotated_class().is_some() {
        let change = Change::set(&["metadata", "annotations", CLASS_ANNOTATION], CONTROLLER);
        let fix = Fix::saying(format!("In the annotation, the class is {CONTROLLER}."));
        ("has the IngressClass's name in its class annotation", fix.edit(object, change))
    } else {
        let mut classes = store.objects(INGRESS_CLASSES.group(), INGRESS_CLASSES.kind);
        let name = classes.find(|it| is_its_class(it)).map_or(CLASS_NAME, |it| &it.name.name);
        let fix = Fix::saying(format!("Set `ingressClassName` to {name}."));
        let change = Change::set(&["spec", "ingressClassName"], name);
        ("names no IngressClass that exists", fix.edit(object, change))
    };
    let message = format!("{object} {fault}, so Application Gateway's controller skips it");
    Some(ignored_ingress::RULE.finding(Spot::new(object, 0), message).fix(fix))
}

fn redirect_without_tls(ingress: &Frontend, annotations: &Annotations<'_>) -> Option<Finding> {
    let object = &ingress.object;
    let has_tls = !object.tree["spec"]["tls"].items().is_empty()
        || annotations.text("appgw-ssl-certificate").is_some_and(|name| !name.is_empty());
    let at = annotations.spot("ssl-redirect")?;
    let message = format!(
        "{object} redirects to HTTPS and has no certificate, so Application Gateway's controller \
         skips it"
    );
    let fix = Fix::saying(format!("Add `spec.tls`, or {PREFIX}appgw-ssl-certificate."));
    (annotations.is_on("ssl-redirect") && !has_tls)
        .then(|| ignored_ingress::RULE.finding(at, message).fix(fix))
}
