//! A change to an object in a file, as YAML at its place.

use serde_json::{Map, Value as Json};

use super::difference::FieldChange;
use crate::k8s::Object;
use crate::model::findings::Step;
use crate::yaml::edit::slot;
use crate::yaml::{Node, write};

/// One sentence for each removal, and one piece of YAML for the object and for each list item.
pub fn steps(object: &Object, differences: Vec<FieldChange<'_>>) -> Vec<Step> {
    let (set, removed): (Vec<_>, Vec<_>) =
        differences.into_iter().partition(|one| one.value.is_some());

    let mut steps = Vec::new();
    for one in removed {
        let field = field_name(&object.tree, &one.path);
        steps.push(Step::Say(format!(
            "In {}, remove `{field}` from {object}.",
            place(object, &one.path)
        )));
    }
    for together in set.chunk_by(|one, other| item_of(one) == item_of(other)) {
        let first = &together[0];
        let what = match item_of(first) {
            [] => object.to_string(),
            item => format!("`{}` of {object}", field_name(&object.tree, item)),
        };
        let mut piece = Json::Object(Map::new());
        for one in together {
            *slot(&mut piece, &one.path[one.item_depth..]) = one.value.cloned().unwrap_or_default();
        }
        steps.push(Step::Say(format!("In {}, set this in {what}:", place(object, &first.path))));
        steps.push(Step::Yaml(write::block(&piece, 0)));
    }
    steps
}

fn item_of<'a>(difference: &'a FieldChange<'_>) -> &'a [String] {
    &difference.path[..difference.item_depth]
}

/// The lines of Helm's output are not those of its template, so a template is named without one.
fn place(object: &Object, path: &[String]) -> String {
    if let Some(template) = &object.template {
        return format!("the template {template}");
    }
    let mut node = &object.tree;
    for key in path {
        match child(node, key) {
            Some(inner) => node = inner,
            None => break,
        }
    }
    object.place(node.line).map(|place| place.to_string()).unwrap_or_default()
}

/// Such as `spec.ports[0].name`.
fn field_name(tree: &Node, path: &[String]) -> String {
    let mut name = String::new();
    let mut node = Some(tree);
    for key in path {
        if node.is_some_and(|node| !node.items().is_empty()) {
            name += &format!("[{key}]");
        } else {
            name += &format!("{}{key}", if name.is_empty() { "" } else { "." });
        }
        node = node.and_then(|node| child(node, key));
    }
    name
}

fn child<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    let item = key.parse::<usize>().ok().and_then(|index| node.items().get(index));
    item.or(Some(&node[key]).filter(|child| !child.is_null()))
}
