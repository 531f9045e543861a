//! A YAML or JSON value that knows where it was written.

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value as Json;

/// Cheap to clone, so an alias costs no more than its name.
#[derive(Debug, Clone)]
pub struct Node {
    pub value: Value,
    /// The line of its key, if it has one. Zero for what came from no file.
    pub line: u32,
    /// The byte of the source at which it starts. Zero for what came from no file.
    pub offset: u32,
}

#[derive(Debug, Clone)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Arc<str>),
    List(Arc<[Node]>),
    /// In the order written. No key occurs twice.
    Map(Arc<[(Arc<str>, Node)]>),
}

/// A value that Kubernetes would refuse.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invalid {
    pub line: u32,
    pub cause: String,
}

/// A port, by number or by name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
pub enum Port {
    Number(u16),
    Name(String),
}

pub(super) const ABSENT: &Node = &Node { value: Value::Null, line: 0, offset: 0 };

impl Default for Node {
    fn default() -> Self {
        Value::Null.into()
    }
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    /// Whether this is a mapping or a list, and not an empty one.
    pub fn has_children(&self) -> bool {
        !self.fields().is_empty() || !self.items().is_empty()
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Value::Int(number) = self.value { Some(number) } else { None }
    }

    pub fn is_true(&self) -> bool {
        matches!(self.value, Value::Bool(true))
    }

    /// A string as it is, nothing for null, and any other value as JSON.
    pub fn text(&self) -> String {
        match &self.value {
            Value::Null => String::new(),
            Value::Text(text) => text.to_string(),
            _ => self.to_json().to_string(),
        }
    }

    /// Empty unless this is a list.
    pub fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    /// Empty unless this is a mapping.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.fields().iter().map(|(key, node)| (&**key, node))
    }

    /// The same, for a caller that keeps the keys.
    pub fn fields(&self) -> &[(Arc<str>, Node)] {
        if let Value::Map(fields) = &self.value { fields } else { &[] }
    }

    /// Where the field `key` is among [`Self::fields`].
    pub(super) fn place_of(&self, key: &str) -> Option<usize> {
        self.fields().iter().position(|(name, _)| **name == *key)
    }

    /// The field `key`, which must be a mapping if it is there.
    pub fn map(&self, key: &str) -> Result<&Node, Invalid> {
        let node = &self[key];
        if node.is_map() || node.is_null() { Ok(node) } else { Err(node.must_be(key, "a mapping")) }
    }

    /// The field `key`, which must be a list of mappings if it is there.
    pub fn list(&self, key: &str) -> Result<&[Node], Invalid> {
        let node = &self[key];
        if !matches!(node.value, Value::List(_) | Value::Null) {
            return Err(node.must_be(key, "a list"));
        }
        match node.items().iter().find(|item| !item.is_map()) {
            Some(item) => Err(item.must_be(key, "a list of mappings")),
            None => Ok(node.items()),
        }
    }

    /// The field `key`, which must be a port number if it is there. Zero means unset.
    pub fn port_number(&self, key: &str) -> Result<Option<u16>, Invalid> {
        let node = &self[key];
        match node.as_int().map(u16::try_from) {
            Some(Ok(number)) => Ok(Some(number).filter(|&number| number != 0)),
            None if node.is_null() => Ok(None),
            _ => Err(node.must_be(key, "a number from 1 to 65535")),
        }
    }

    /// The field `key`, which must be a port's number or name if it is there.
    pub fn port(&self, key: &str) -> Result<Option<Port>, Invalid> {
        let is_name = |name: &str| {
            name.contains(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        match self[key].as_str() {
            Some("") => Ok(None),
            Some(name) if is_name(name) => Ok(Some(Port::Name(name.to_owned()))),
            Some(_) => Err(self[key].must_be(key, "a port's number or name")),
            None => Ok(self.port_number(key)?.map(Port::Number)),
        }
    }

    pub fn lacks(&self, key: &str) -> Invalid {
        Invalid { line: self.line, cause: format!("`{key}` is missing") }
    }

    pub fn must_be(&self, key: &str, what: &str) -> Invalid {
        let hint = match self.as_str() {
            Some(text) if text.contains("{{") || text.contains('$') => {
                ". This looks like a template: render it first"
            }
            Some(text) if text.parse::<u16>().is_ok() => ". Take the quotes off",
            _ => "",
        };
        Invalid { line: self.line, cause: format!("`{key}` must be {what}{hint}") }
    }

    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Null => Json::Null,
            Value::Bool(value) => (*value).into(),
            Value::Int(value) => (*value).into(),
            Value::Float(value) => (*value).into(),
            Value::Text(text) => (**text).into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(_) => self.entries().map(|(key, node)| (key, node.to_json())).collect(),
        }
    }
}

/// What is absent reads as null, so lookups can be chained.
impl Index<&str> for Node {
    type Output = Node;

    fn index(&self, key: &str) -> &Node {
        self.place_of(key).map_or(ABSENT, |place| &self.fields()[place].1)
    }
}

/// Compares what two trees say. Their lines, and the order of their keys, do not count.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Value::Null, Value::Null) => true,
            (Value::Bool(one), Value::Bool(other)) => one == other,
            (Value::Int(one), Value::Int(other)) => one == other,
            (Value::Float(one), Value::Float(other)) => one == other,
            (Value::Text(one), Value::Text(other)) => one == other,
            (Value::List(one), Value::List(other)) => Arc::ptr_eq(one, other) || one == other,
            (Value::Map(one), Value::Map(two)) if Arc::ptr_eq(one, two) => true,
            (Value::Map(one), Value::Map(two)) if one.len() == two.len() => {
                let is_in_order = one.iter().zip(&**two).all(|((one, _), (two, _))| one == two);
                let is_same = |(_, one, two): &(&str, Option<&Node>, Option<&Node>)| one == two;
                if is_in_order { one == two } else { self.paired_with(other).iter().all(is_same) }
            }
            _ => false,
        }
    }
}

impl From<&Json> for Node {
    fn from(json: &Json) -> Self {
        let value = match json {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(*value),
            Json::Number(number) => match number.as_i64() {
                Some(number) => Value::Int(number),
                None => number.as_f64().map_or(Value::Null, Value::Float),
            },
            Json::String(text) => Value::Text(text.as_str().into()),
            Json::Array(items) => Value::List(items.iter().map(Self::from).collect()),
            Json::Object(map) => Value::Map(
                map.iter().map(|(key, json)| (key.as_str().into(), json.into())).collect(),
            ),
        };
        value.into()
    }
}

impl From<Json> for Node {
    fn from(json: Json) -> Self {
        Self::from(&json)
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { value, line: 0, offset: 0 }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}
