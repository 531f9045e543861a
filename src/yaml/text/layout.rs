//! Where each key, dash, comma and value of a document is written.
//!
//! A [`Node`](crate::yaml::Node) has what a document means. This has what an edit of its text
//! needs, and is read only for a document that is edited.

use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use crate::yaml::parse::document_ranges;

#[derive(Debug)]
pub struct Written {
    pub form: Form,
    /// Where its anchor or tag starts, or else the value itself.
    pub start: usize,
    /// The value without its anchor and tag. It ends with its last character that is no comment.
    pub body: Range<usize>,
    pub children: Vec<Child>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A null that is not written at all.
    Omitted,
    /// A scalar with no quotes, an alias, or a pair that stands in a flow list without braces.
    Plain,
    SingleQuoted,
    DoubleQuoted,
    /// A scalar that starts with `|` or `>`.
    BlockScalar,
    Block,
    Flow,
}

/// An entry of a mapping, or an item of a list.
#[derive(Debug)]
pub struct Child {
    /// Where its key or its dash starts. In a flow list, it is where the item starts.
    pub start: usize,
    pub key: Option<Key>,
    /// Just past its colon or its dash.
    pub after_indicator: usize,
    pub value: Written,
    pub comma: Option<usize>,
}

#[derive(Debug)]
pub struct Key {
    pub text: String,
    pub range: Range<usize>,
}

/// Each document of `source`. That must have been parsed with no error, which bounds the nesting.
pub fn documents(source: &str) -> Option<Vec<Written>> {
    let mut documents = Vec::new();
    for range in document_ranges(source) {
        let mut events = Vec::new();
        for event in Parser::new_from_str(&source[range.clone()]) {
            let (event, place) = event.ok()?;
            let bytes = place.byte_range().unwrap_or_default();
            events.push((event, range.start + bytes.start..range.start + bytes.end));
        }
        events.reverse();
        let mut reader = Reader { source, events, at: range.start };
        while let Some((event, bytes)) = reader.events.pop() {
            if let Event::DocumentStart { explicit, .. } = event {
                reader.at = if explicit { bytes.end } else { reader.at };
                documents.push(reader.value()?);
            } else if let Event::DocumentEnd { .. } = event {
                reader.take("...");
            }
        }
    }
    Some(documents)
}

/// The parser tells where values are, and this finds the punctuation between them.
struct Reader<'a> {
    source: &'a str,
    /// Those that are still to come, the next one last.
    events: Vec<(Event<'a>, Range<usize>)>,
    /// Just past the last thing that was read.
    at: usize,
}

impl Reader<'_> {
    fn value(&mut self) -> Option<Written> {
        let (event, bytes) = self.events.pop()?;
        let before = self.at;
        let start = self.next_token();
        self.skip_anchor_and_tag(&event);
        let body_start = self.next_token();

        let mut children = Vec::new();
        let form = match event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                let is_map = matches!(event, Event::MappingStart { .. });
                let is_flow = style == StructureStyle::Flow;
                let [open, close] = if is_map { ["{", "}"] } else { ["[", "]"] };
                let has_brackets = is_flow && self.take(open).is_some();
                children = self.children(is_map, has_brackets, is_flow)?;
                if has_brackets {
                    self.take(close)?;
                    Form::Flow
                } else if is_flow {
                    Form::Plain
                } else {
                    Form::Block
                }
            }
            Event::Scalar { style: ScalarStyle::Plain { implicit: true, .. }, .. } => {
                let start = if self.at == before { before } else { start };
                let body = self.at..self.at;
                return Some(Written { form: Form::Omitted, start, body, children });
            }
            Event::Scalar { style, .. } => {
                self.end_scalar(body_start, bytes.end)?;
                scalar_form(style)
            }
            Event::Alias { .. } => {
                self.at = bytes.end;
                Form::Plain
            }
            _ => return None,
        };
        Some(Written { form, start, body: body_start..self.at, children })
    }

    /// The parser's end of a block scalar takes in the white space after it.
    fn end_scalar(&mut self, start: usize, end: usize) -> Option<()> {
        let text = self.source.get(start..end)?;
        self.at = start + text.trim_end_matches([' ', '\t', '\r', '\n']).len();
        Some(())
    }

    fn children(&mut self, is_map: bool, has_commas: bool, is_flow: bool) -> Option<Vec<Child>> {
        let mut children = Vec::new();
        while !matches!(self.events.last()?.0, Event::MappingEnd { .. } | Event::SequenceEnd { .. })
        {
            let start = self.next_token();
            let key = if is_map { Some(self.key()?) } else { None };
            if is_map {
                self.take(":");
            } else if !is_flow {
                self.take("-")?;
            }
            let after_indicator = self.at;
            let value = self.value()?;
            let comma = if has_commas { self.take(",") } else { None };
            children.push(Child { start, key, after_indicator, value, comma });
        }
        self.events.pop();
        Some(children)
    }

    fn key(&mut self) -> Option<Key> {
        let text = match &self.events.last()?.0 {
            Event::Scalar { value, .. } => value.to_string(),
            _ => return None,
        };
        if self.source[self.next_token()..].starts_with("? ") {
            self.take("?");
        }
        Some(Key { text, range: self.value()?.body })
    }

    fn skip_anchor_and_tag(&mut self, event: &Event<'_>) {
        let (Event::Scalar { anchor_id, tag, .. }
        | Event::MappingStart { anchor_id, tag, .. }
        | Event::SequenceStart { anchor_id, tag, .. }) = event
        else {
            return;
        };
        for _ in 0..usize::from(*anchor_id != 0) + usize::from(tag.is_some()) {
            let start = self.next_token();
            let rest = &self.source[start..];
            let ends_word = |c: char| c.is_ascii_whitespace() || ",[]{}".contains(c);
            self.at = start + rest.find(ends_word).unwrap_or(rest.len());
        }
    }

    /// Reads `token` if it comes next, and gives its place.
    fn take(&mut self, token: &str) -> Option<usize> {
        let start = self.next_token();
        if !self.source[start..].starts_with(token) {
            return None;
        }
        self.at = start + token.len();
        Some(start)
    }

    /// The place of the next character that is neither white space nor in a comment.
    fn next_token(&self) -> usize {
        let mut rest = self.source.get(self.at..).unwrap_or_default();
        loop {
            rest = rest.trim_start_matches([' ', '\t', '\r', '\n']);
            if !rest.starts_with('#') {
                return self.source.len() - rest.len();
            }
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r');
        }
    }
}

fn scalar_form(style: ScalarStyle) -> Form {
    match style {
        ScalarStyle::SingleQuoted { .. } => Form::SingleQuoted,
        ScalarStyle::DoubleQuoted { .. } => Form::DoubleQuoted,
        ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. } => Form::BlockScalar,
        _ => Form::Plain,
    }
}
