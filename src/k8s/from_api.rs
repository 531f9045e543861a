//! Objects as an API server sends them.

use serde_json::{Map, Value as Json};

use super::{LoadError, Object, Resource};
use crate::yaml::Node;

impl Object {
    /// Reads one object of a get, a list or a watch.
    pub fn from_api(resource: &Resource, json: Json) -> Result<Self, LoadError> {
        // The items of a list do not say what they are.
        let mut fields = Map::new();
        fields.insert("apiVersion".to_owned(), resource.api_version.into());
        fields.insert("kind".to_owned(), resource.kind.into());
        if let Json::Object(received) = json {
            fields.extend(received);
        }
        // This is often larger than all the rest, and nothing here reads it.
        if let Some(Json::Object(metadata)) = fields.get_mut("metadata") {
            metadata.shift_remove("managedFields");
        }
        Self::new(resource.kind, Node::from(Json::Object(fields)), None).map_err(|invalid| {
            LoadError { file: "the cluster".into(), line: None, cause: invalid.cause }
        })
    }
}
