//! Objects as an API server sends them, and how much memory they go on to take.

use super::{LoadError, Object, Resource};
use crate::yaml::node::{Node, Value};

/// Nothing that is read of a pod is longer. An annotation or a variable can hold a whole file.
const MAX_POD_TEXT_BYTES: usize = 8 * 1024;

impl Object {
    /// Reads one object of a get, a list or a watch.
    pub fn from_api(resource: &Resource, received: impl Into<Node>) -> Result<Self, LoadError> {
        let mut received = received.into();
        if resource.kind == "Pod" && has_long_text(&received) {
            received = with_texts_cut(&received);
        }
        // The items of a list do not say what they are.
        let implied = [("apiVersion", resource.api_version), ("kind", resource.kind)];
        let lacking = implied.into_iter().filter(|(key, _)| received[key].is_null());
        let mut fields: Vec<_> =
            lacking.map(|(key, text)| (key.into(), Value::Text(text.into()).into())).collect();
        fields.extend_from_slice(received.fields());
        Self::new(resource.kind, Value::Map(fields.into()).into(), None).map_err(|invalid| {
            LoadError { file: "the cluster".into(), line: None, cause: invalid.cause }
        })
    }

    /// About how many bytes a store keeps of it. Of a pod, that is only some fields.
    pub fn kept_bytes(&self) -> usize {
        const OF_CONTAINER: [&str; 5] =
            ["image", "ports", "readinessProbe", "livenessProbe", "startupProbe"];
        if self.kind != "Pod" {
            return bytes_of(&self.tree);
        }
        let (metadata, spec) = (&self.tree["metadata"], &self.tree["spec"]);
        let containers = spec["containers"].items().iter().chain(spec["initContainers"].items());
        let of_containers = containers.flat_map(|one| OF_CONTAINER.map(|key| &one[key]));
        let of_pod = [&metadata["labels"], &metadata["annotations"], &spec["readinessGates"]];
        of_containers.chain(of_pod).map(bytes_of).sum()
    }
}

fn bytes_of(node: &Node) -> usize {
    let of_items: usize = node.items().iter().map(bytes_of).sum();
    let of_fields: usize = node.entries().map(|(key, value)| key.len() + bytes_of(value)).sum();
    size_of::<Node>() + node.as_str().map_or(0, str::len) + of_items + of_fields
}

fn has_long_text(node: &Node) -> bool {
    node.as_str().is_some_and(|text| text.len() > MAX_POD_TEXT_BYTES)
        || node.items().iter().any(has_long_text)
        || node.entries().any(|(_, value)| has_long_text(value))
}

fn with_texts_cut(node: &Node) -> Node {
    let value = match &node.value {
        Value::Text(text) => {
            Value::Text(text[..text.floor_char_boundary(MAX_POD_TEXT_BYTES)].into())
        }
        Value::List(items) => Value::List(items.iter().map(with_texts_cut).collect()),
        Value::Map(fields) => Value::Map(
            fields.iter().map(|(key, value)| (key.clone(), with_texts_cut(value))).collect(),
        ),
        other => other.clone(),
    };
    value.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::Pod;
    use crate::k8s::resource::PODS;

    #[test]
    fn a_pod_that_holds_a_file_is_kept_without_it() {
        let file = "é".repeat(100_000);
        let json = json!({
            "metadata": {"name": "web", "uid": "1", "annotations": {"copy": file, "team": "shop"}},
            "spec": {"containers": [{"name": "app", "env": [{"name": "FILE", "value": file}]}]},
        });
        let object = Object::from_api(&PODS, json).unwrap();
        assert!(object.kept_bytes() < 2 * MAX_POD_TEXT_BYTES);
        let annotations = &Pod::read(object).unwrap().spec.annotations;
        assert_eq!(
            (annotations["copy"].len(), &*annotations["team"]),
            (MAX_POD_TEXT_BYTES, "shop")
        );
    }
}
