//! A change to an object in a file, as YAML at its place.

use std::borrow::Cow;

use super::difference::FieldChange;
use crate::k8s::Object;
use crate::render::Block;
use crate::yaml::node::Value;
use crate::yaml::{Node, write};

/// One sentence for each removal, and one piece of YAML for the object and for each list item.
pub fn steps(object: &Object, differences: Vec<FieldChange<'_>>) -> Vec<Block> {
    let (set, removed): (Vec<_>, Vec<_>) =
        differences.into_iter().partition(|one| one.value.is_some());

    let mut steps = Vec::new();
    for one in removed {
        let field = field_name(&object.tree, &one.path);
        steps.push(Block::Say(format!(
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
        let mut piece = Node::from(Value::Null);
        for one in together {
            piece
                .set(&one.path[one.item_depth..], one.value.cloned().unwrap_or(Value::Null.into()));
        }
        steps.push(Block::Say(format!("In {}, set this in {what}:", place(object, &first.path))));
        steps.push(Block::Yaml(write::block(&piece, 0)));
    }
    steps
}

fn item_of<'a>(difference: &'a FieldChange<'_>) -> &'a [Cow<'a, str>] {
    &difference.path[..difference.item_depth]
}

/// The lines of Helm's output are not those of its template, so a template is named without one.
fn place(object: &Object, path: &[Cow<'_, str>]) -> String {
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
fn field_name(tree: &Node, path: &[Cow<'_, str>]) -> String {
    let mut name = String::new();
    let mut node = Some(tree);
    for key in path {
        if node.is_some_and(|node| !node.items().is_empty()) {
            name.extend(["[", key, "]"]);
        } else {
            name.extend([if name.is_empty() { "" } else { "." }, key]);
        }
        node = node.and_then(|node| child(node, key));
    }
    name
}

fn child<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    node.child(key).filter(|child| !child.is_null())
}
