//! Writes values as YAML that kubectl reads back unchanged.

use std::borrow::Cow;

use super::node::{Node, Value};
use crate::model::text::{printable, yaml_string};

/// Most pieces of a fix fit in this.
const USUAL_BYTES: usize = 128;

/// Documents in block style, with `---` between them.
pub fn documents<'a>(objects: impl IntoIterator<Item = &'a Node>) -> String {
    objects.into_iter().map(|object| block(object, 0)).collect::<Vec<_>>().join("---\n")
}

/// Whole lines, each indented by at least `indent` spaces.
pub fn block(value: &Node, indent: usize) -> String {
    let mut text = String::with_capacity(USUAL_BYTES);
    push_margin(&mut text, indent);
    push_block(&mut text, value, indent);
    text
}

/// The caller has written the first line's margin, since in a list's item that holds the dash.
fn push_block(text: &mut String, value: &Node, indent: usize) {
    match &value.value {
        Value::Map(fields) if !fields.is_empty() => {
            for (place, (key, value)) in fields.iter().enumerate() {
                push_margin(text, if place == 0 { 0 } else { indent });
                text.push_str(&string(key));
                text.push(':');
                push_after_key(text, value, indent);
            }
        }
        Value::List(items) if !items.is_empty() => {
            for (place, item) in items.iter().enumerate() {
                push_margin(text, if place == 0 { 0 } else { indent });
                text.push_str("- ");
                push_block(text, item, indent + 2);
            }
        }
        _ => {
            text.push_str(&flow(value));
            text.push('\n');
        }
    }
}

/// What follows the colon of a key that is indented by `indent`.
fn push_after_key(text: &mut String, value: &Node, indent: usize) {
    if value.has_children() {
        text.push('\n');
        push_margin(text, indent + 2);
    } else {
        text.push(' ');
    }
    push_block(text, value, indent + 2);
}

fn push_margin(text: &mut String, indent: usize) {
    text.extend(std::iter::repeat_n(' ', indent));
}

/// A value on one line.
pub fn flow(value: &Node) -> String {
    match &value.value {
        Value::Text(text) => string(text).into_owned(),
        Value::List(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Value::Map(_) => {
            let entry = |(key, value)| format!("{}: {}", string(key), flow(value));
            format!("{{{}}}", value.entries().map(entry).collect::<Vec<_>>().join(", "))
        }
        Value::Int(number) => number.to_string(),
        _ => value.to_json().to_string(),
    }
}

pub(super) fn double_quoted(text: &str) -> String {
    match yaml_string(text) {
        Cow::Borrowed(plain) => format!("\"{plain}\""),
        Cow::Owned(quoted) => quoted,
    }
}

/// JSON in an annotation reads best in single quotes.
fn string(text: &str) -> Cow<'_, str> {
    if text.contains('"') && !text.contains('\'') && printable(text) == text {
        Cow::Owned(format!("'{text}'"))
    } else {
        yaml_string(text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::yaml::parse_value;

    proptest! {
        #[test]
        fn any_text_is_read_back_unchanged(key in "[^<]{0,8}", text in r#"[ -~é\n\t\u{85}\u{2028}]{0,20}"#) {
            let value = json!({"a": [{key: text, "b": [[1], {}]}, text], "c": {"d": null}});
            prop_assert_eq!(&parse_value(&block(&Node::from(&value), 0)).unwrap().to_json(), &value);
            prop_assert_eq!(&parse_value(&flow(&Node::from(&value))).unwrap().to_json(), &value);
        }
    }
}
