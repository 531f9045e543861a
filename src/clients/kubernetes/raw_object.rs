//! An object of any kind, in the form that kube's list and watch need.

use std::borrow::Cow;
use std::cell::RefCell;

use kube::core::{DynamicResourceScope, ObjectMeta};
use serde::de::{Deserialize, DeserializeSeed, Deserializer};

use crate::k8s::{LoadError, Name, Object, Resource};
use crate::yaml::{Node, NodeSeed, RecentStrings};

thread_local! {
    /// kube does the decoding, and has no way to pass this in.
    static STRINGS: RefCell<RecentStrings> = RefCell::default();
}

#[derive(Debug, Clone)]
pub struct RawObject {
    /// Only the name, the namespace and the resource version are filled in.
    metadata: ObjectMeta,
    tree: Node,
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        // These are often larger than all the rest, and nothing here reads them.
        let skipped = &["metadata", "managedFields", "fieldsV1"];
        let tree =
            STRINGS.with_borrow_mut(|strings| NodeSeed { strings, skipped }.deserialize(source))?;
        let field = |key: &str| tree["metadata"][key].as_str().map(str::to_owned);
        let metadata = ObjectMeta {
            name: field("name"),
            namespace: field("namespace"),
            resource_version: field("resourceVersion"),
            ..ObjectMeta::default()
        };
        Ok(Self { metadata, tree })
    }
}

impl RawObject {
    /// As [`Object`] has it, which puts an object with no namespace in `default`.
    pub fn name(&self) -> Name {
        let namespace = self.metadata.namespace.as_deref().unwrap_or("default");
        Name::new(namespace, self.metadata.name.as_deref().unwrap_or_default())
    }

    pub fn version(&self) -> &str {
        self.metadata.resource_version.as_deref().unwrap_or_default()
    }

    pub fn into_object(self, resource: &Resource) -> Result<Object, LoadError> {
        Object::from_api(resource, self.tree)
    }
}

impl kube::Resource for RawObject {
    type DynamicType = &'static Resource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &Self::DynamicType) -> Cow<'_, str> {
        resource.kind.into()
    }

    fn group(resource: &Self::DynamicType) -> Cow<'_, str> {
        resource.group().into()
    }

    fn version(resource: &Self::DynamicType) -> Cow<'_, str> {
        resource.api_version.rsplit('/').next().unwrap_or_default().into()
    }

    fn plural(resource: &Self::DynamicType) -> Cow<'_, str> {
        resource.plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::resource::SERVICES;

    #[test]
    fn an_object_keeps_the_time_of_its_last_edit_and_not_of_its_status() {
        let json = json!({"metadata": {
            "name": "web",
            "creationTimestamp": "2026-01-01T00:00:00Z",
            "managedFields": [
                {"manager": "helm", "time": "2026-02-01T00:00:00Z", "fieldsV1": {"f:spec": {}}},
                {"manager": "kubectl", "time": "2026-03-01T00:00:00Z"},
                {"manager": "controller", "time": "2026-04-01T00:00:00Z", "subresource": "status"},
            ],
        }});
        let raw: RawObject = serde_json::from_value(json).unwrap();
        let object = raw.into_object(&SERVICES).unwrap();
        assert_eq!(object.last_written(), "2026-03-01T00:00:00Z".parse().ok());
        assert!(!object.tree.text().contains("f:spec"));
    }
}
