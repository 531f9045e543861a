//! Which Ingresses get an ALB, and what their class decides.

use crate::clouds::aws::keys::ALB;
use crate::clouds::aws::ports::mode_of;
use crate::findings::ignored_ingress;
use crate::k8s::CLASS_ANNOTATION;
use crate::k8s::resource::{INGRESS_CLASSES, NAMESPACES};
use crate::k8s::{Frontend, Object, Resource, Store};
use crate::lb::fixes::Fix;
use crate::lb::{Finding, Spot, TargetMode};
use crate::model::stages::Severity;
use crate::yaml::{Change, Node};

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

pub static AUTO_MODE_PARAMETERS: Resource = Resource::of_cluster(
    PARAMETERS.kind,
    "eks.amazonaws.com/v1",
    PARAMETERS.plural,
    "what they set is unknown",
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

impl TargetType {
    /// The mode where no annotation sets one.
    pub fn mode(self) -> TargetMode {
        match self {
            Self::Fixed(mode) | Self::Default(mode) => mode,
            Self::Unseen => TargetMode::Nodes,
        }
    }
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

/// Whether the IngressClasses show who builds it, although it has the class annotation.
pub fn depends_on_classes(ingress: &Frontend) -> bool {
    ingress.annotated_class().is_some_and(|class| class == USUAL_NAME) && !ingress.has_address()
}

fn is_of_auto_mode(class: &Object) -> bool {
    class.tree["spec"]["controller"].as_str() == Some(AUTO_MODE_CONTROLLER)
}

/// Auto Mode's class, where the Ingress has the annotation that only the other controller reads,
/// and nothing shows that this one is installed.
fn unnamed_auto_mode<'a>(store: &'a Store, ingress: &Frontend) -> Option<&'a Object> {
    if !depends_on_classes(ingress) {
        return None;
    }
    let classes = || {
        store.objects(INGRESS_CLASSES.group(), INGRESS_CLASSES.kind).filter(|it| is_its_class(it))
    };
    classes().next().filter(|_| classes().all(is_of_auto_mode))
}

pub fn is_auto_mode(store: &Store, ingress: &Frontend) -> bool {
    store
        .ingress_class(ingress)
        .or_else(|| unnamed_auto_mode(store, ingress))
        .is_some_and(is_of_auto_mode)
}

/// The kind of the parameters that go with a class.
pub fn kind_of_parameters(class: &Object) -> &'static Resource {
    if is_of_auto_mode(class) { &AUTO_MODE_PARAMETERS } else { &PARAMETERS }
}

/// The IngressClassParams of an Ingress's class.
pub fn parameters<'a>(store: &'a Store, ingress: &Frontend) -> Option<&'a Object> {
    let class = store.ingress_class(ingress)?;
    let name = class.tree["spec"]["parameters"]["name"].as_str()?;
    store.cluster_object(kind_of_parameters(class), name)
}

/// Whether its class, or the parameters that the class names, were not seen.
pub fn is_unseen(store: &Store, ingress: &Frontend) -> bool {
    let lacks_parameters = |class: &Object| {
        !class.tree["spec"]["parameters"].is_null() && parameters(store, ingress).is_none()
    };
    ingress.annotated_class().is_none() && store.ingress_class(ingress).is_none_or(lacks_parameters)
}

pub fn target_type(store: &Store, ingress: &Frontend) -> TargetType {
    let of_class = parameters(store, ingress).map(|it| it.tree["spec"]["targetType"].text());
    match of_class.as_deref().and_then(mode_of) {
        Some(mode) => TargetType::Fixed(mode),
        None if is_auto_mode(store, ingress) => TargetType::Default(TargetMode::Pods),
        None if is_unseen(store, ingress) => TargetType::Unseen,
        None => TargetType::Default(TargetMode::Nodes),
    }
}

/// For an Ingress that is meant for an ALB, and that its class keeps from getting one.
pub fn finding(store: &Store, ingress: &Frontend) -> Option<Finding> {
    match store.ingress_class(ingress) {
        Some(class) => unusable(store, ingress, class),
        None if ingress.annotated_class().is_some() => unread_annotation(store, ingress),
        None => absent(store, ingress),
    }
}

fn unread_annotation(store: &Store, ingress: &Frontend) -> Option<Finding> {
    let (class, object) = (unnamed_auto_mode(store, ingress)?, &ingress.object);
    let message = format!(
        "EKS Auto Mode does not read the annotation {CLASS_ANNOTATION}, so {object} gets no ALB, \
         unless the Load Balancer Controller is installed too"
    );
    let fix = Fix::saying("Name the class in `ingressClassName`.")
        .edit(object, Change::remove(&["metadata", "annotations", CLASS_ANNOTATION]))
        .edit(object, Change::set(&["spec", "ingressClassName"], class.name.name.as_str()));
    let at = Spot::new(object, object.annotations()[CLASS_ANNOTATION].line);
    let is_named_too = ingress.class_name() == Some(&class.name.name);
    let finding = ignored_ingress::RULE.finding(at, message).severity(Severity::Warning);
    (!is_named_too).then(|| finding.fix(fix))
}

/// The controller skips an Ingress whose class it cannot load.
fn unusable(store: &Store, ingress: &Frontend, class: &Object) -> Option<Finding> {
    let (reference, kind) = (&class.tree["spec"]["parameters"], kind_of_parameters(class));
    let namespace = &ingress.object.name.namespace;
    let selector = parameters(store, ingress).map(|it| &it.tree["spec"]["namespaceSelector"]);
    let lacks_label = |(key, value): (&str, &Node)| {
        store.cluster_object(&NAMESPACES, namespace).is_some()
            && store.namespace_label(namespace, key) != value.as_str()
    };
    let (fault, fix) = if reference.is_null() {
        return None;
    } else if reference["apiGroup"].text() != kind.group() || reference["kind"].text() != kind.kind
    {
        let set = |key, value| Change::set(&["spec", "parameters", key], value);
        let changes = [set("apiGroup", kind.group()), set("kind", kind.kind)];
        let fix = Fix::saying("Correct the class's `parameters`.").edit_all(class, changes);
        (format!("does not name its parameters as {} of {}", kind.kind, kind.group()), fix)
    } else if selector.is_none() && store.coverage.is_complete(kind, namespace) {
        let fix = Fix::saying("Create them, or correct their name.");
        (format!("names the {} {}, which do not exist", kind.kind, reference["name"].text()), fix)
    } else if selector?["matchLabels"].entries().any(lacks_label) {
        let fix = Fix::saying("Name a class that this namespace may use.");
        (format!("has a namespaceSelector that leaves out {namespace}"), fix)
    } else {
        return None;
    };
    let object = &ingress.object;
    let message = format!("the IngressClass {} {fault}, so {object} is skipped", class.name.name);
    Some(ignored_ingress::RULE.finding(Spot::new(object, 0), message).fix(fix))
}

fn absent(store: &Store, ingress: &Frontend) -> Option<Finding> {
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
