//! Reads JSON straight into a tree, for objects that come by the thousand and have no lines.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::RecentStrings;
use super::node::{Node, Value};

/// The source must hold no key twice.
pub struct NodeSeed<'a> {
    pub strings: &'a mut RecentStrings,
    /// The keys that lead to a field which is left out. They pass through lists.
    pub skipped: &'static [&'static str],
}

impl NodeSeed<'_> {
    fn for_child(&mut self, skipped: &'static [&'static str]) -> NodeSeed<'_> {
        NodeSeed { strings: self.strings, skipped }
    }
}

impl<'de> DeserializeSeed<'de> for NodeSeed<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Node, D::Error> {
        source.deserialize_any(self).map(Node::from)
    }
}

impl<'de> Visitor<'de> for NodeSeed<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Bool(value))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Int(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(i64::try_from(number).map_or(Value::Float(number as f64), Value::Int))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Float(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(self.strings.share(text)))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(self.for_child(self.skipped))? {
            items.push(item);
        }
        Ok(Value::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut source: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = source.next_key_seed(self.for_child(&[]))? {
            let Value::Text(key) = key.value else {
                return Err(A::Error::custom("a key must be text"));
            };
            let skipped_below = match self.skipped {
                [last] if *key == **last => {
                    source.next_value::<IgnoredAny>()?;
                    continue;
                }
                [first, rest @ ..] if *key == **first => rest,
                _ => &[],
            };
            entries.push((key, source.next_value_seed(self.for_child(skipped_below))?));
        }
        Ok(Value::Map(entries.into()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_tree_equals_the_json_but_for_the_skipped_field() {
        let kept =
            json!({"a": [1, -2, 0.5, u64::MAX as f64, null, true, "é\n"], "b": {"c": {"skip": 1}}});
        let mut whole = kept.clone();
        whole["b"]["skip"] = json!([{"d": 1}]);
        let text = whole.to_string();
        let seed = NodeSeed { strings: &mut RecentStrings::default(), skipped: &["b", "skip"] };
        let node = seed.deserialize(&mut serde_json::Deserializer::from_str(&text)).unwrap();
        assert_eq!(node.to_json(), kept);
    }
}
