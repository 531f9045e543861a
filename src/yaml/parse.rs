//! Text to documents, read as kubectl reads them, within fixed limits.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle};
use serde::de::IgnoredAny;

use super::node::{Invalid, Node, Value};
use super::{RecentStrings, diagnose};

const MAX_DEPTH: usize = 200;
const MAX_VALUES_IN_DOCUMENT: usize = 5_000_000;
/// What all the aliases of one input may stand for, counting bytes of text and one for each value.
const MAX_ALIASED_SIZE: usize = 4_000_000;
/// After this many broken documents, the input is not YAML at all.
const MAX_ERRORS: usize = 5;
/// Up to this many keys, comparing each with each is quicker than hashing them.
const FEW_KEYS: usize = 16;

/// Every document in `text`. An error in one does not keep the others from being read.
pub fn parse(text: &str) -> Vec<Result<Node, Invalid>> {
    let mut documents = Vec::new();
    let mut errors = 0;
    let mut line = 1;
    let mut builder = Builder::default();
    for range in document_ranges(text) {
        let source = &text[range.clone()];
        builder = builder.for_next(range.start as u32, line);
        if let Err(invalid) = builder.read(source) {
            let invalid = if builder.is_over_limit {
                errors = MAX_ERRORS;
                invalid
            } else {
                diagnose::explain(source, line, invalid)
            };
            documents.push(Err(invalid));
            errors += 1;
        } else {
            documents.extend(builder.documents.drain(..).map(Ok));
        }
        if errors >= MAX_ERRORS {
            break;
        }

        line += count_line_breaks(source);
    }
    documents
}

/// One YAML value, such as an annotation that was meant to be JSON.
pub fn parse_value(text: &str) -> Option<Node> {
    parse(text).into_iter().next()?.ok()
}

/// Whether the text is a stream of JSON values.
pub fn is_json(text: &str) -> bool {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.all(|value| value.is_ok())
}

fn count_line_breaks(text: &str) -> u32 {
    let bytes = text.as_bytes();
    let ends_line = |&at: &usize| bytes[at] == b'\n' || bytes.get(at + 1) != Some(&b'\n');
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(ends_line).count() as u32
}

/// Cuts before each `---`, or between the values of a JSON stream.
pub fn document_ranges(text: &str) -> Vec<Range<usize>> {
    let mut cuts = vec![0];
    if text.trim_start().starts_with(['{', '[']) {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        while let Some(Ok(_)) = values.next() {
            let end = values.byte_offset();
            if !text[end..].trim_start().starts_with(['{', '[']) {
                break;
            }
            cuts.push(end);
        }
    }
    let (bytes, json_end) = (text.as_bytes(), cuts[cuts.len() - 1]);
    let is_directive = |line: &str| line.starts_with('%');
    cuts.extend(memchr::memmem::find_iter(bytes, "---").filter(|&at| {
        at > json_end
            && matches!(bytes[at - 1], b'\n' | b'\r')
            && bytes.get(at + 3).is_none_or(u8::is_ascii_whitespace)
            && !text[..at].lines().next_back().is_some_and(is_directive)
    }));
    cuts.push(text.len());
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// A finished value, with what it would amount to if its aliases were written out.
#[derive(Clone)]
struct Built {
    node: Node,
    size: usize,
    depth: usize,
}

/// A list or mapping that has not ended yet.
struct Open {
    head: Built,
    anchor: usize,
    /// Where its children start in [`Builder::children`].
    first_child: usize,
}

#[derive(Default)]
struct Builder {
    first_byte: u32,
    first_line: u32,
    aliased_size: usize,
    values: usize,
    is_over_limit: bool,
    open: Vec<Open>,
    /// Those of every open value, the innermost last. A mapping's keys and values alternate.
    children: Vec<Node>,
    /// Room in which a mapping is put together.
    fields: Vec<(Arc<str>, Node)>,
    strings: RecentStrings,
    anchors: HashMap<usize, Built>,
    documents: Vec<Node>,
}

impl Builder {
    /// The limit on aliases holds for the whole input, and the other limits for each document.
    fn for_next(mut self, first_byte: u32, first_line: u32) -> Self {
        self.open.clear();
        self.children.clear();
        let Self { aliased_size, open, children, fields, strings, .. } = self;
        Self {
            first_byte,
            first_line,
            aliased_size,
            open,
            children,
            fields,
            strings,
            ..Self::default()
        }
    }

    fn read(&mut self, source: &str) -> Result<(), Invalid> {
        for event in Parser::new_from_str(source) {
            let (event, place) = event.map_err(|error| {
                let line = self.line_of(error.marker().line());
                match error.kind() {
                    ErrorKind::RecursionLimitExceeded => self.too_deep(line),
                    _ => Invalid { line, cause: format!("not valid YAML: {}", error.info()) },
                }
            })?;
            let offset = self.first_byte + place.byte_range().unwrap_or_default().start as u32;
            self.take(event, self.line_of(place.start.line()), offset)?;
        }
        Ok(())
    }

    fn line_of(&self, line_in_document: usize) -> u32 {
        self.first_line + (line_in_document as u32).saturating_sub(1)
    }

    fn take(&mut self, event: Event<'_>, line: u32, offset: u32) -> Result<(), Invalid> {
        let leaf = |value, size| Built { node: Node { value, line, offset }, size, depth: 0 };
        match event {
            Event::Scalar { value: text, style, anchor_id: anchor, tag, .. } => {
                let is = |name| tag.as_ref().is_some_and(|tag| tag.is_yaml_core_schema_tag(name));
                let has_type = ["int", "float", "bool", "null"].into_iter().any(is);
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let is_text = (!is_plain && !has_type) || is("str") || self.awaits_key();
                let typed = if is_text { None } else { typed_scalar(&text) };
                let value = typed.unwrap_or_else(|| Value::Text(self.strings.share(&text)));
                self.finish(leaf(value, text.len() + 1), anchor)
            }
            Event::Alias { anchor_id: anchor, .. } => {
                let cause = "an alias refers to the value that contains it".to_owned();
                let target = self.anchors.get(&anchor).ok_or(Invalid { line, cause })?.clone();
                self.aliased_size += target.size;
                if self.aliased_size > MAX_ALIASED_SIZE {
                    return Err(self.over_limit(line, "aliases expand to more than 4 MB"));
                }
                self.finish(
                    Built { depth: target.depth, ..leaf(target.node.value, target.size) },
                    0,
                )
            }
            Event::SequenceStart { anchor_id: anchor, .. } => {
                self.start(leaf(Value::List(Arc::default()), 1), anchor)
            }
            Event::MappingStart { anchor_id: anchor, .. } => {
                self.start(leaf(Value::Map(Arc::default()), 1), anchor)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            _ => Ok(()),
        }
    }

    fn start(&mut self, head: Built, anchor: usize) -> Result<(), Invalid> {
        if self.open.len() >= MAX_DEPTH {
            return Err(self.too_deep(head.node.line));
        }
        self.open.push(Open { head, anchor, first_child: self.children.len() });
        Ok(())
    }

    fn end(&mut self) -> Result<(), Invalid> {
        let Some(Open { mut head, anchor, first_child }) = self.open.pop() else { return Ok(()) };
        let children = self.children.drain(first_child..);
        head.node.value = if head.node.is_map() {
            mapping(children, &mut self.fields)?
        } else {
            Value::List(children.collect())
        };
        self.finish(head, anchor)
    }

    fn finish(&mut self, built: Built, anchor: usize) -> Result<(), Invalid> {
        self.values += 1;
        if self.values > MAX_VALUES_IN_DOCUMENT {
            return Err(
                self.over_limit(built.node.line, "a document holds more than 5 million values")
            );
        }
        if built.depth + self.open.len() > MAX_DEPTH {
            return Err(self.too_deep(built.node.line));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, built.clone());
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.head.size += built.size;
                parent.head.depth = parent.head.depth.max(built.depth + 1);
                self.children.push(built.node);
            }
            None => self.documents.push(built.node),
        }
        Ok(())
    }

    fn awaits_key(&self) -> bool {
        self.open.last().is_some_and(|open| {
            open.head.node.is_map() && (self.children.len() - open.first_child).is_multiple_of(2)
        })
    }

    fn too_deep(&mut self, line: u32) -> Invalid {
        self.over_limit(line, &format!("values are nested more than {MAX_DEPTH} deep"))
    }

    fn over_limit(&mut self, line: u32, what: &str) -> Invalid {
        self.is_over_limit = true;
        Invalid { line, cause: format!("{what}, which is the limit") }
    }
}

/// As in kubectl, the last of two equal keys wins, and `<<` supplies only what is missing.
fn mapping(
    mut children: impl Iterator<Item = Node>,
    entries: &mut Vec<(Arc<str>, Node)>,
) -> Result<Value, Invalid> {
    entries.clear();
    let mut merged = Vec::new();
    while let (Some(key), Some(node)) = (children.next(), children.next()) {
        let Value::Text(name) = key.value else {
            return Err(Invalid { line: key.line, cause: "a key must be text".to_owned() });
        };
        if &*name == "<<" {
            let sources = if node.is_map() { std::slice::from_ref(&node) } else { node.items() };
            let inherited = sources.iter().rev().flat_map(Node::entries);
            merged.extend(inherited.map(|(key, node)| (Arc::from(key), node.clone())));
        } else {
            entries.push((name, Node { line: key.line, ..node }));
        }
    }
    if let Some((_, second)) = entries.iter().filter(|(key, _)| &**key == "kind").nth(1) {
        let cause = "`kind` appears twice. Is a `---` missing between two objects?".to_owned();
        return Err(Invalid { line: second.line, cause });
    }
    if !merged.is_empty() {
        entries.splice(..0, merged);
    }
    if may_repeat_a_key(entries) {
        let mut later_keys = HashSet::new();
        entries.reverse();
        entries.retain(|(key, _)| later_keys.insert(key.clone()));
        entries.reverse();
    }
    Ok(Value::Map(entries.drain(..).collect()))
}

fn may_repeat_a_key(entries: &[(Arc<str>, Node)]) -> bool {
    let repeats = |place: usize| entries[..place].iter().any(|(key, _)| *key == entries[place].0);
    entries.len() > FEW_KEYS || (1..entries.len()).any(repeats)
}

/// kubectl reads YAML 1.1, where `yes` is true and `0644` is octal.
fn typed_scalar(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => return Some(Value::Null),
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => {
            return Some(Value::Bool(true));
        }
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => {
            return Some(Value::Bool(false));
        }
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => return None,
        _ => {}
    }
    let digits = text.replace('_', "");
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)]
        .into_iter()
        .filter_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix, prefix)))
        .filter(|(rest, _, prefix)| prefix.is_empty() || !rest.starts_with(['+', '-']))
        .find_map(|(rest, radix, _)| i64::from_str_radix(rest, radix).ok());
    let float = || digits.parse().ok().filter(|number: &f64| number.is_finite());
    prefixed.map(Value::Int).or_else(|| float().map(Value::Float))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        let node = parse_value("[0644, 0x1f, 80, '80', yes, 1.5, 1.2.3, ~, !!str 7, 0-1]").unwrap();
        assert_eq!(
            node.to_json(),
            json!([420, 31, 80, "80", true, 1.5, "1.2.3", null, "7", "0-1"])
        );
        let tagged = parse_value("[!!int '80', !!bool \"true\", !!null '']").unwrap();
        assert_eq!(tagged.to_json(), json!([80, true, null]));
    }

    #[test]
    fn merged_keys_yield_to_written_ones() {
        let node = parse_value("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}");
        assert_eq!(node.unwrap()["c"].to_json(), json!({"x": 3, "y": 1, "z": 2}));
    }

    #[test]
    fn the_last_of_equal_keys_wins_in_a_mapping_of_any_size() {
        for others in [1, FEW_KEYS * 2] {
            let between = String::from_iter((0..others).map(|n| format!("k{n}: {n}\n")));
            let node = parse_value(&format!("a: 1\n{between}a: 2")).unwrap();
            assert_eq!(node["a"].as_int(), Some(2));
            assert_eq!(node.entries().count(), others + 1);
        }
    }

    #[test]
    fn lines_are_counted_across_documents_and_errors() {
        let documents = parse("a: 1\r\n---\r\nb: [\r\n---\r\n# note\r\nc:\r\n  - d: 1\r\n");
        assert!(documents[1].is_err());
        assert_eq!(documents[2].as_ref().unwrap()["c"].items()[0]["d"].line, 7);
    }

    #[test]
    fn a_syntax_error_has_its_reason() {
        let invalid = parse("image: a: b").remove(0).unwrap_err();
        assert!(invalid.cause.contains("mapping values are not allowed"), "{invalid:?}");
    }

    #[test]
    fn a_json_stream_is_several_documents() {
        let documents = parse("{\"a\": 1}\n{\n\t\"a\": 2\n}\n");
        let lines: Vec<_> = documents.into_iter().map(|node| node.unwrap()["a"].line).collect();
        assert_eq!(lines, [1, 3]);
    }

    proptest::proptest! {
        #[test]
        fn no_text_causes_a_panic(text in r#"([-a: \n\r\t#&*!|>%'"{}\[\],é?]|---|<<|&a |\*a|kind: ){0,40}"#) {
            parse(&text);
        }
    }
}
