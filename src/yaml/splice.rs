//! Turns one YAML value into another by changing as little of its text as possible.
//!
//! Unusual layouts can defeat it, so the caller reads the result back.

use std::ops::Range;

use serde_json::{Map, Value as Json, json};

use super::node::{Node, Style, Value};
use super::write;

/// Each pair is a document of `source`, and what it should become.
pub fn splice<'a>(
    source: &str,
    documents: impl Iterator<Item = (&'a Node, &'a Json)>,
    newline: &str,
) -> Option<String> {
    let source =
        if source.ends_with('\n') { source.to_owned() } else { [source, newline].concat() };
    let line_starts = [0].into_iter().chain(source.match_indices('\n').map(|(at, _)| at + 1));
    let mut splicer =
        Splicer { source: &source, line_starts: line_starts.collect(), edits: vec![] };
    for (old, new) in documents {
        splicer.change(old, new)?;
    }
    // The sort is stable, so what is added to an inner value stays before what follows it.
    splicer.edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut text = String::new();
    let mut done = 0;
    for (range, replacement) in splicer.edits {
        text += source.get(done..range.start)?;
        text += &replacement.replace('\n', newline);
        done = range.end;
    }
    Some(text + source.get(done..)?)
}

struct Splicer<'a> {
    source: &'a str,
    line_starts: Vec<usize>,
    /// Each is a range of `source`, and the text to put in its place.
    edits: Vec<(Range<usize>, String)>,
}

/// What a value is an entry or an item of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Map,
    List,
}

impl Splicer<'_> {
    /// `None`, with no edit made, if the value must be written anew with its key or dash.
    fn change(&mut self, old: &Node, new: &Json) -> Option<()> {
        if old.to_json() == *new {
            return Some(());
        }
        let edits_before = self.edits.len();
        let is_nested = new.is_object() || new.is_array();
        let has_content = !old.items().is_empty() || old.entries().next().is_some();
        let changed = match (old.span.style, &old.value, new) {
            (Style::Block, Value::Map(_), Json::Object(new)) => self.change_map(old, new),
            (Style::Block, Value::List(_), Json::Array(new)) => self.change_list(old, new),
            (Style::Flow, ..) if has_content => self.replace(old, new),
            (Style::Atom, ..) if !old.is_null() && !is_nested => self.replace(old, new),
            _ => None,
        };
        if changed.is_none() {
            self.edits.truncate(edits_before);
        }
        changed
    }

    fn replace(&mut self, old: &Node, new: &Json) -> Option<()> {
        let range = old.span.start as usize..old.span.end as usize;
        let is_block_scalar = self.source.get(range.clone())?.ends_with('\n');
        if is_block_scalar {
            return None;
        }
        self.edits.push((range, write::flow(&new.into())));
        Some(())
    }

    fn change_map(&mut self, old: &Node, new: &Map<String, Json>) -> Option<()> {
        // What `<<` brought in is written elsewhere, and can only be overridden here.
        let is_own = |node: &Node| node.span.start >= old.span.start;
        let (_, last) = old.entries().filter(|(_, node)| is_own(node)).last()?;
        let indent = self.key_start(last)? - self.line_start(last)?;
        if new.is_empty() {
            return None;
        }
        for (key, node) in old.entries().filter(|(_, node)| is_own(node)) {
            let line_start = self.line_start(node)?;
            let key_start = self.key_start(node)?;
            let end = self.end_of(node, key_start, indent, Holder::Map)?;
            match new.get(key) {
                Some(value) if self.change(node, value).is_some() => {}
                Some(value) => {
                    let entry = write::block(&json!({key: value}).into(), indent);
                    self.edits.push((key_start..end, entry[indent..].to_owned()));
                }
                // The first key of a list's item shares its line with the dash, which must stay.
                None if self.source[line_start..key_start].contains('-') => return None,
                None => self.edits.push((line_start..end, String::new())),
            }
        }
        let is_added = |key: &str, value: &Json| match old.entries().find(|(old, _)| *old == key) {
            Some((_, node)) => !is_own(node) && node.to_json() != *value,
            None => true,
        };
        let added = new.iter().filter(|(key, value)| is_added(key, value));
        let added: String =
            added.map(|(key, value)| write::block(&json!({key: value}).into(), indent)).collect();
        let end = self.end_of(last, self.key_start(last)?, indent, Holder::Map)?;
        self.edits.push((end..end, added));
        Some(())
    }

    fn change_list(&mut self, old: &Node, new: &[Json]) -> Option<()> {
        if new.is_empty() {
            return None;
        }
        // Both end up as those of the last item, after which new items go.
        let mut end = 0;
        let mut indent = 0;
        for (index, item) in old.items().iter().enumerate() {
            let dash = self.dash_before(item)?;
            let line_start = self.source[..dash].rfind('\n').map_or(0, |at| at + 1);
            indent = dash - line_start;
            end = self.end_of(item, dash, indent, Holder::List)?;
            match new.get(index) {
                Some(value) if self.change(item, value).is_some() => {}
                Some(value) => {
                    self.edits.push((line_start..end, write::block(&json!([value]).into(), indent)))
                }
                None => self.edits.push((line_start..end, String::new())),
            }
        }
        let added = new.iter().skip(old.items().len());
        self.edits.push((
            end..end,
            added.map(|item| write::block(&json!([item]).into(), indent)).collect(),
        ));
        Some(())
    }

    fn line_start(&self, node: &Node) -> Option<usize> {
        self.line_starts.get((node.line as usize).checked_sub(1)?).copied()
    }

    fn key_start(&self, node: &Node) -> Option<usize> {
        let mut rest = self.source[self.line_start(node)?..].trim_start_matches(' ');
        while let Some(item) = rest.strip_prefix("- ") {
            rest = item.trim_start_matches(' ');
        }
        Some(self.source.len() - rest.len())
    }

    /// An anchor or a comment can stand between an item and its dash.
    fn dash_before(&self, item: &Node) -> Option<usize> {
        let through = self.line_starts.partition_point(|&start| start <= item.span.start as usize);
        self.line_starts[..through].iter().rev().find_map(|&start| {
            let rest = self.source[start..].trim_start_matches(' ');
            let dash = self.source.len() - rest.len();
            let is_dash = rest.strip_prefix('-')?.starts_with(char::is_whitespace);
            (is_dash && dash < item.span.start as usize).then_some(dash)
        })
    }

    /// The start of the line after an entry or item that begins at `start`, in the column `indent`.
    /// Comments after it are left to what follows.
    fn end_of(&self, node: &Node, start: usize, indent: usize, holder: Holder) -> Option<usize> {
        // A span leaves out nulls at its end, and a null has no span of its own.
        let last_byte =
            if node.is_null() { start } else { (node.span.end as usize).saturating_sub(1) };
        let next = self.line_starts.partition_point(|&line| line <= last_byte.max(start));
        let mut end = *self.line_starts.get(next)?;
        // A block scalar's span takes in the next line's indentation.
        let own_line = self.line_starts[next - 1];
        if self.source.get(own_line..=last_byte).is_some_and(|part| part.bytes().all(|b| b == b' '))
        {
            end = own_line;
        }
        let mut at = end;
        for line in self.source[end..].split_inclusive('\n') {
            at += line.len();
            let content = line.trim_start_matches(' ');
            let column = line.len() - content.len();
            if content.trim().is_empty() || content.starts_with('#') {
                continue;
            }
            // A list may stand in the same column as its key.
            let is_own_item =
                holder == Holder::Map && column == indent && content.starts_with("- ");
            if column <= indent && !is_own_item {
                break;
            }
            end = at;
        }
        Some(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::parse_value;

    fn spliced(source: &str, new: &str) -> String {
        let (old, new) = (parse_value(source).unwrap(), parse_value(new).unwrap().to_json());
        let text = splice(source, [(&old, &new)].into_iter(), "\n").unwrap();
        assert_eq!(parse_value(&text).unwrap().to_json(), new, "{text}");
        text
    }

    #[test]
    fn only_what_differs_is_touched() {
        for (source, new, want) in [
            (
                "a: 1 # one\n# two\nb: '2'",
                "{a: 3, b: '2', c: 4}",
                "a: 3 # one\n# two\nb: '2'\nc: 4\n",
            ),
            ("a:\n  b: 1\n  c:\n", "{a: {b: 1, c: ~}, d: 2}", "a:\n  b: 1\n  c:\nd: 2\n"),
            (
                "a:\n- b: 1\n\nc: 2\n",
                "{a: [{b: 1, d: 3}, 4], c: 2}",
                "a:\n- b: 1\n  d: 3\n- 4\n\nc: 2\n",
            ),
            ("a:\nb: []\n", "{a: {c: 1}, b: [2]}", "a:\n  c: 1\nb:\n  - 2\n"),
            ("a: [1] # list\n", "{a: [1, 2]}", "a: [1, 2] # list\n"),
            ("a:\n  - 1\n  - 2\nb: 1\nc: 2\n", "{a: [1], c: 2}", "a:\n  - 1\nc: 2\n"),
            ("- a: 1\n  b: 2\n", "[{b: 2}]", "- b: 2\n"),
            ("-\n  # a - b\n  a: 1\n", "[{a: 1}, 2]", "-\n  # a - b\n  a: 1\n- 2\n"),
            ("a: &a [1]\nb: *a\n", "{a: [1], b: [1, 2]}", "a: &a [1]\nb:\n  - 1\n  - 2\n"),
            (
                "a: &a\n  x: 1\nb:\n  <<: *a\n  z: 2\n",
                "{a: {x: 1}, b: {x: 3, z: 2}}",
                "a: &a\n  x: 1\nb:\n  <<: *a\n  z: 2\n  x: 3\n",
            ),
            (
                "a:\n  b:\n    c: |\n      é\n      # text\n  d: 1\n",
                r#"{a: {b: {c: "é\n# text\n", e: 2}, d: 1}}"#,
                "a:\n  b:\n    c: |\n      é\n      # text\n    e: 2\n  d: 1\n",
            ),
        ] {
            assert_eq!(spliced(source, new), want);
        }
    }

    proptest::proptest! {
        #[test]
        fn no_layout_causes_a_panic(text in r#"(a: |b:|- |\n|\n  |\r|[ #|é?\[\]{}]|&a |\*a|<<: ){0,24}"#) {
            for new in [json!({"a": [{"b": 1}, 2], "c": {}}), json!([{"a": {"b": 1}}])] {
                if let Some(old) = parse_value(&text) {
                    splice(&text, [(&old, &new)].into_iter(), "\n");
                }
            }
        }
    }
}
