//! The JSON annotations that belong to a backend's name: its action, conditions and transforms.
//!
//! An action is a redirect, a fixed response, or a forward to several Services.

use std::collections::BTreeSet;

use crate::clouds::aws::keys::ALB;
use crate::clouds::common::Annotations;
use crate::findings::invalid_ingress;
use crate::k8s::{BackendRef, Frontend, Object};
use crate::lb::{Fix, Spot};
use crate::yaml::{Node, Port};

const USE_ANNOTATION: &str = "use-annotation";

/// Each kind of condition, and the key of its settings.
const CONDITIONS: [(&str, &str); 6] = [
    ("host-header", "hostHeaderConfig"),
    ("path-pattern", "pathPatternConfig"),
    ("http-header", "httpHeaderConfig"),
    ("http-request-method", "httpRequestMethodConfig"),
    ("query-string", "queryStringConfig"),
    ("source-ip", "sourceIPConfig"),
];

const TRANSFORMS: [(&str, &str); 2] =
    [("url-rewrite", "urlRewriteConfig"), ("host-header-rewrite", "hostHeaderRewriteConfig")];

/// What is wrong with an annotation, as it follows the key in a sentence.
type Fault = String;

pub fn is_action(reference: &BackendRef) -> bool {
    matches!(&reference.port, Port::Name(name) if name == USE_ANNOTATION)
}

/// The Services that an Ingress's actions forward to. An action that no backend names is not read.
pub fn backends(ingress: &Object) -> Vec<BackendRef> {
    let start = ALB.full("actions.");
    let has_actions = || ingress.annotations().entries().any(|(key, _)| key.starts_with(&start));
    if ingress.kind != "Ingress" || !has_actions() {
        return Vec::new();
    }
    let Ok(frontend) = Frontend::read_ingress(ingress.clone()) else { return Vec::new() };
    let mut backends = Vec::new();
    for reference in frontend.backends.iter().filter(|one| is_action(one)) {
        let annotation = &ingress.annotations()[&format!("{start}{}", reference.service.name)];
        let Ok(action) = parse(&annotation.text()) else { continue };
        for group in field(field(&action, "forwardConfig"), "targetGroups").items() {
            let Some(service) = field(group, "serviceName").as_str() else { continue };
            let port = field(group, "servicePort").text();
            if port.is_empty() {
                continue;
            }
            let port = port.parse().map_or(Port::Name(port), Port::Number);
            backends.push(BackendRef {
                host: reference.host.clone(),
                paths: reference.paths.clone(),
                ..BackendRef::new(ingress.name.sibling(service), port, annotation)
            });
        }
    }
    backends
}

/// Whether a backend redirects, which is the older way to keep requests off an HTTP listener.
pub fn has_redirect(ingress: &Frontend) -> bool {
    let annotations = Annotations::new(ALB.prefix, &ingress.object);
    let actions = ingress.backends.iter().filter(|one| is_action(one));
    actions
        .filter_map(|one| parse(&annotations.text(&format!("actions.{}", one.service.name))?).ok())
        .any(|action| field(&action, "type").as_str() == Some("redirect"))
}

/// Notes what the controller refuses in the annotations that the Ingress's backends name.
pub fn hold(annotations: &mut Annotations<'_>, ingress: &Frontend) {
    let mut seen = BTreeSet::new();
    // What an action forwards to has no mapping of its own.
    for reference in ingress.backends.iter().filter(|one| one.written.is_map()) {
        let name = &reference.service.name;
        if !seen.insert((name, is_action(reference))) {
            continue;
        }
        hold_json(annotations, &format!("conditions.{name}"), conditions);
        hold_json(annotations, &format!("transforms.{name}"), transforms);
        if !is_action(reference) {
            continue;
        }
        let key = format!("actions.{name}");
        hold_json(annotations, &key, action);
        if annotations.get(&key).is_none() {
            let message = format!(
                "{} names the action {name} and has no annotation {}, so the ALB answers that \
                 path with 503",
                ingress.object,
                ALB.full(&key)
            );
            let at = Spot::new(&ingress.object, reference.line);
            let finding = invalid_ingress::RULE.finding(at, message).reason("no-such-action");
            let fix = Fix::saying("Add that annotation, or correct the backend's name.");
            annotations.findings.push(finding.fix(fix));
        }
    }
}

fn hold_json(annotations: &mut Annotations<'_>, key: &str, check: fn(&Node) -> Result<(), Fault>) {
    let Some(annotation) = annotations.get(key) else { return };
    if let Err(fault) = parse(&annotation.text).and_then(|tree| check(&tree)) {
        annotations.note(&annotation, &fault, Fix::saying("Correct the annotation."));
    }
}

fn parse(text: &str) -> Result<Node, Fault> {
    let json = serde_json::from_str::<serde_json::Value>(text);
    json.map(Node::from).map_err(|_| "is not JSON".to_owned())
}

fn require(holds: bool, fault: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}

fn action(action: &Node) -> Result<(), Fault> {
    let has_status = |key| {
        let status = field(field(action, key), "statusCode").as_str();
        let fault = format!("needs `{key}` with a `statusCode` in quotes");
        require(status.is_some_and(|status| !status.is_empty()), &fault)
    };
    match field(action, "type").as_str() {
        Some("fixed-response") => has_status("fixedResponseConfig"),
        Some("redirect") => has_status("redirectConfig"),
        Some("forward") => forward(action),
        _ => Err("needs the `type` forward, redirect or fixed-response".to_owned()),
    }
}

fn forward(action: &Node) -> Result<(), Fault> {
    let has = |node: &Node, key| !field(node, key).is_null();
    let names_group = |node: &Node| has(node, "targetGroupARN") || has(node, "targetGroupName");
    let fault = "needs either `forwardConfig` or `targetGroupARN`";
    require(names_group(action) != has(action, "forwardConfig"), fault)?;
    let groups = field(field(action, "forwardConfig"), "targetGroups").items();
    for group in groups {
        let fault = "needs either `serviceName` or `targetGroupARN` in each target group";
        require(names_group(group) != has(group, "serviceName"), fault)?;
        require(names_group(group) || has(group, "servicePort"), "lacks a `servicePort`")?;
        let has_weight = field(group, "weight").as_int().is_some();
        let needs_none = groups.len() == 1 && !has(group, "weight");
        require(has_weight || needs_none, "needs a number as the `weight` of each target group")?;
    }
    Ok(())
}

fn conditions(list: &Node) -> Result<(), Fault> {
    for settings in settings_of_each(list, "field", &CONDITIONS)? {
        let has = |key| !field(settings, key).items().is_empty();
        let fault = "needs either `values` or `regexValues` in each condition";
        require(has("values") != has("regexValues"), fault)?;
    }
    Ok(())
}

fn transforms(list: &Node) -> Result<(), Fault> {
    let all = settings_of_each(list, "type", &TRANSFORMS)?;
    let has_rewrites = |settings: &&Node| !field(settings, "rewrites").items().is_empty();
    require(all.iter().all(has_rewrites), "needs `rewrites` in each transform")
}

/// Each item of such a list has a kind, and its settings under a key that goes with that kind.
fn settings_of_each<'a>(
    list: &'a Node,
    kind_key: &str,
    kinds: &[(&str, &str)],
) -> Result<Vec<&'a Node>, Fault> {
    require(list.is_null() || list.to_json().is_array(), "must be a list")?;
    let settings = |item: &'a Node| {
        let kind = field(item, kind_key).text();
        let Some((_, key)) = kinds.iter().find(|(known, _)| *known == kind) else {
            return Err(format!("has an item whose `{kind_key}` is not known"));
        };
        Some(field(item, key)).filter(|it| it.is_map()).ok_or(format!("lacks `{key}`"))
    };
    list.items().iter().map(settings).collect()
}

/// The controller reads JSON keys in any case, and older guides write them with capitals.
fn field<'a>(node: &'a Node, name: &str) -> &'a Node {
    let found = node.entries().find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&node[name], |(_, value)| value)
}
