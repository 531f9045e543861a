//! Which Ingresses get an ALB, and what their class decides.

use crate::clouds::aws::keys::ALB;
use crate::clouds::aws::target_group::mode_of;
use crate::findings::ignored_ingress;
use crate::k8s::resource::INGRESS_CLASSES;
use crate::k8s::{Frontend, Object, Resource, Store};
use crate::lb::fixes::Fix;
use crate::lb::{Finding, Spot, TargetMode};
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

/// The IngressClassParams of an Ingress's class.
pub fn parameters<'a>(store: &'a Store, ingress: &Frontend) -> Option<&'a Object> {
    let name = store.ingress_class(ingress)?.tree["spec"]["parameters"]["name"].as_str()?;
    store.cluster_object(&PARAMETERS, name)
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
pub fn finding(store: &Store, ingress: &Frontend) -> Option<Finding> {
    if ingress.annotated_class().is_some() || store.ingress_class(ingress).is_some() {
        return None;
    }
    let object = &ingress.object;
    let is_sure = store.coverage.is_complete(&INGRESS_CLASSES, &object.name.namespace);
    let existing = store
        .objects(INGRESS_CLASSES.group(), INGRESS_CLASSES.kind)
        .find(|class| is_its_class(class));
    let name_class =
        |name: &str| Fix::of_edit(object, Change::set(&["spec", "ingressClassName"], name));
    let fix = match existing {
        Some(class) => name_class(&class.name.name),
        None if is_sure => Fix::default().kubectl(object, &["get", "ingressclass"]),
        None => name_class(USUAL_NAME),
    };
    let message = match ingress.class_name() {
        Some(name) if is_sure => {
            format!(
                "{object} names the IngressClass {name}, which does not exist, so it gets no \
                ALB"
            )
        }
        Some(_) => return None,
        None if is_sure => {
            format!("{object} has an ALB's annotations and no class, so it gets no ALB")
        }
        None => format!(
            "{object} has an ALB's annotations and no class, so it gets no ALB, \
            unless the cluster's default class is an ALB's"
        ),
    };
    let fix = Fix::saying("Name the controller's class in `ingressClassName`.").and(fix);
    Some(
        ignored_ingress::RULE
            .finding(Spot::new(object, 0), message)
            .only_info_if(!is_sure)
            .fix(fix),
    )
}
