//! Objects as an API server sends them.

use super::{LoadError, Object, Resource};
use crate::yaml::node::{Node, Value};

impl Object {
    /// Reads one object of a get, a list or a watch.
    pub fn from_api(resource: &Resource, received: impl Into<Node>) -> Result<Self, LoadError> {
        let received = received.into();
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
}
