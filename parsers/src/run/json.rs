//! Lines of JSON that differ from an earlier one only in their values.

use super::PlainRequest;
use crate::fields::{self, Fields};
use crate::json::{self, Raw};
use crate::keys::{Meaning, Role};
use crate::time::{self, LogTime};
use crate::{Entry, Fingerprint, Parser, length_before, value, wrapper};

/// The layout of a longer line is not kept.
const MAX_LINE_BYTES: usize = 4096;

/// The roles whose most trusted values are read here. [`Fields`] reads all the other values.
const MAIN_ROLES: [Role; 5] = [Role::Method, Role::Target, Role::Status, Role::Source, Role::Time];

#[derive(Debug)]
pub struct Layout {
    pub shape: Fingerprint,
    slots: Vec<Slot>,
    /// What follows the last value.
    end: String,
    last_time: (String, Option<LogTime>),
}

/// The place of one value.
#[derive(Debug)]
struct Slot {
    /// All that stands between the value before and this one.
    before: String,
    is_quoted: bool,
    parents: Vec<String>,
    key: String,
    meaning: Option<Meaning>,
    main_role: Option<Role>,
}

impl Layout {
    /// `None` unless the layout reads its own line just as the parser does.
    pub fn of(parser: &Parser, line: &str) -> Option<Self> {
        let is_plain = line.len() <= MAX_LINE_BYTES && !line.contains(char::is_control);
        if !(is_plain && line.starts_with("{\"")) || wrapper::may_be_envelope(line) {
            return None;
        }
        let Some(Entry::Request(want)) = parser.read(line) else { return None };
        let (mut slots, end) = slots_of(parser, line);
        for role in MAIN_ROLES {
            let of_role =
                slots.iter_mut().filter(|slot| slot.meaning.is_some_and(|it| it.0 == role));
            match of_role.min_by_key(|slot| slot.meaning.map(|(_, rank)| rank)) {
                Some(slot) => slot.main_role = Some(role),
                None if matches!(role, Role::Source | Role::Time) => {}
                None => return None,
            }
        }
        let mut layout =
            Self { shape: want.shape, slots, end: end.to_owned(), last_time: Default::default() };
        let (got, _) = layout.read(parser, line)?;
        let is_same = want.method == Some(if got.is_head { "HEAD" } else { "GET" })
            && (want.target.as_deref(), want.status) == (Some(got.target), Some(got.status))
            && (want.source, want.time) == (got.source, got.time)
            && (want.duration, want.id) == (got.duration, got.id)
            && want.is_plain();
        is_same.then_some(layout)
    }

    /// The request that `text` starts with, and what follows its object.
    #[inline(always)]
    pub fn read<'a>(
        &mut self,
        parser: &Parser,
        text: &'a str,
    ) -> Option<(PlainRequest<'a>, &'a str)> {
        let mut request = PlainRequest::default();
        let mut others = None;
        let mut rest = text;
        for slot in &self.slots {
            let value;
            (value, rest) = slot.take(rest)?;
            match slot.main_role {
                Some(Role::Method) if value == "GET" => {}
                Some(Role::Method) => request.is_head = (value == "HEAD").then_some(true)?,
                Some(Role::Target) => {
                    request.target = value::is_plain_path(value).then_some(value)?
                }
                Some(Role::Status) => request.status = value::status(value)?,
                // A list of addresses says that the request was relayed.
                Some(Role::Source) if value.bytes().any(|byte| byte == b',') => return None,
                Some(Role::Source) => request.source = Some(fields::source(&slot.key, value)?),
                Some(Role::Time) => {
                    let (written, time) = &mut self.last_time;
                    if written != value {
                        value.clone_into(written);
                        *time = time::of_field(value);
                    }
                    request.time = Some((*time)?);
                }
                _ => {
                    let fields = others.get_or_insert_with(|| Fields::new(parser));
                    fields.offer_as(slot.meaning, &slot.parents, &slot.key, Raw(value));
                }
            }
        }
        if let Some(others) = &others {
            (request.duration, request.id) = others.plain_additions()?;
        }
        Some((request, rest.strip_prefix(&self.end)?))
    }
}

impl Slot {
    /// Its value, up to anything that is not plain, and what follows.
    #[inline(always)]
    fn take<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        let text = text.strip_prefix(&self.before)?;
        let length = if self.is_quoted {
            length_before(text.as_bytes(), |byte| (byte < b' ') | (byte == b'"') | (byte == b'\\'))
        } else {
            let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-');
            Some(text.bytes().take_while(is_part).count()).filter(|&length| length > 0)?
        };
        text.split_at_checked(length)
    }
}

/// A message that holds no request gets no slot, so it must stay the same.
fn slots_of<'a>(parser: &Parser, line: &'a str) -> (Vec<Slot>, &'a str) {
    let (mut slots, mut done) = (Vec::new(), 0);
    json::scan(line, &mut |parents, key, Raw(value)| {
        let meaning = parser.keys.meaning(parents, key);
        if matches!(meaning, Some((Role::Message, _)))
            && fields::read_message(parser, Raw(value), 0).is_none()
        {
            return;
        }
        let start = value.as_ptr().addr() - line.as_ptr().addr();
        slots.push(Slot {
            before: line[done..start].to_owned(),
            is_quoted: line[..start].ends_with('"'),
            parents: parents.iter().map(|&parent| parent.to_owned()).collect(),
            key: key.to_owned(),
            meaning,
            main_role: None,
        });
        done = start + value.len();
    });
    (slots, &line[done..])
}
