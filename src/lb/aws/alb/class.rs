//! Which Ingresses get an ALB, and what their class decides.

use crate::k8s::resource::INGRESS_CLASSES;
use crate::k8s::{Frontend, Object, Resource, Store};
use crate::lb::aws::Cause;
use crate::lb::aws::keys::ALB;
use crate::lb::aws::target_group::mode_of;
use crate::lb::fixes::{Advice, Remedy};
use crate::lb::{Problem, TargetMode};
use crate::yaml::Change;

/// The name that the controller's chart gives its class.
const USUAL_NAME: &str = "alb";
const CONTROLLER: &str = "ingress.k8s.aws/alb";
const AUTO_MODE_CONTROLLER: &str = "eks.amazonaws.com/alb";

pub static PARAMETERS: Resource = Resource::of_cluster(
    "IngressClassParams",
    "elbv2.k8s.aws/v1beta1",
    "ingressclassparams",
    "a target type that they set is unknown",
);

/// What an Ingress's class says of the target type.
#[derive(Debug, Clone, Copy)]
pub enum TargetType {
    /// The class's parameters set it, so the annotation has no effect.
    Fixed(TargetMode),
    Default(TargetMode),
    /// The class or its parameters were not seen.
    Unseen,
}

pub fn is_its_class(class: &Object) -> bool {
    matches!(class.tree["spec"]["controller"].as_str(), Some(CONTROLLER | AUTO_MODE_CONTROLLER))
}

pub fn claims(store: &Store, ingress: &Frontend) -> bool {
    if !ingress.is_ingress() {
        return false;
    }
    if let Some(class) = ingress.annotated_class() {
        return class == USUAL_NAME;
    }
    if let Some(class) = store.ingress_class(ingress) {
        return is_its_class(class);
    }
    let is_annotated =
        ingress.object.annotations().entries().any(|(key, _)| key.starts_with(ALB.prefix));
    match ingress.class_name() {
        Some(name) => name == USUAL_NAME || (is_annotated && name.contains(USUAL_NAME)),
        None => is_annotated,
    }
}

pub fn target_type(store: &Store, ingress: &Frontend) -> TargetType {
    if ingress.annotated_class().is_some() {
        return TargetType::Default(TargetMode::Nodes);
    }
    let Some(class) = store.ingress_class(ingress) else { return TargetType::Unseen };
    let spec = &class.tree["spec"];
    if spec["controller"].as_str() == Some(AUTO_MODE_CONTROLLER) {
        return TargetType::Default(TargetMode::Pods);
    }
    let Some(name) = spec["parameters"]["name"].as_str() else {
        return TargetType::Default(TargetMode::Nodes);
    };
    let Some(parameters) = store.cluster_object(&PARAMETERS, name) else {
        return TargetType::Unseen;
    };
    mode_of(&parameters.tree["spec"]["targetType"].text())
        .map_or(TargetType::Default(TargetMode::Nodes), TargetType::Fixed)
}

/// For an Ingress that is meant for an ALB, and whose class does not say so.
pub fn problem(store: &Store, ingress: &Frontend) -> Option<Problem> {
    if ingress.annotated_class().is_some() || store.ingress_class(ingress).is_some() {
        return None;
    }
    let object = &ingress.object;
    let is_sure = store.coverage.is_complete(&INGRESS_CLASSES, &object.name.namespace);
    let existing = store
        .objects(INGRESS_CLASSES.group(), INGRESS_CLASSES.kind)
        .find(|class| is_its_class(class));
    let name_class =
        |name: &str| Remedy::of_edit(object, Change::set(&["spec", "ingressClassName"], name));
    let remedy = match existing {
        Some(class) => name_class(&class.name.name),
        None if is_sure => Remedy::of(Advice::kubectl(object, &["get", "ingressclass"])),
        None => name_class(USUAL_NAME),
    };
    let cause = match ingress.class_name() {
        Some(name) if is_sure => Cause::MissingClass { name: name.to_owned() },
        Some(_) => return None,
        None => Cause::NoClass { is_sure },
    };
    Some(Problem::new(cause, object, 0).only_info_if(!is_sure).fix(remedy))
}
