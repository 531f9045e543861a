//! An object of any kind, in the form that kube's list and watch need.

use std::borrow::Cow;

use kube::core::{DynamicResourceScope, ObjectMeta};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::k8s::{LoadError, Name, Object, Resource};

/// kube holds a whole page of these. As text, an object takes a tenth of the room of its tree.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Json")]
pub struct RawObject {
    /// Only the name, the namespace and the resource version are filled in.
    metadata: ObjectMeta,
    json: String,
}

impl From<Json> for RawObject {
    fn from(mut json: Json) -> Self {
        if let Some(fields) = json.pointer_mut("/metadata/managedFields") {
            *fields = Json::Null;
        }
        let field = |key: &str| json["metadata"][key].as_str().map(str::to_owned);
        let metadata = ObjectMeta {
            name: field("name"),
            namespace: field("namespace"),
            resource_version: field("resourceVersion"),
            ..ObjectMeta::default()
        };
        Self { metadata, json: json.to_string() }
    }
}

impl RawObject {
    /// As [`Object`] has it, which puts an object with no namespace in `default`.
    pub fn name(&self) -> Name {
        let namespace = self.metadata.namespace.as_deref().unwrap_or("default");
        Name::new(namespace, self.metadata.name.as_deref().unwrap_or_default())
    }

    pub fn into_object(self, resource: &Resource) -> Result<Object, LoadError> {
        Object::from_api(resource, serde_json::from_str(&self.json).unwrap_or_default())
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
