//! Reads a log's entries as lines, from its start or from its end, in bounded memory.

use std::io::{self, Cursor, Read, Seek, SeekFrom};

use super::entries::Cut;

/// Small enough for a block and its lines to stay in the processor's cache.
const BLOCK_BYTES: usize = 64 * 1024;
/// Four times the largest entry that Cloud Logging takes.
const MAX_ENTRY_BYTES: usize = 1024 * 1024;
/// A longer log from a pipe or an archive waits in a temporary file.
const MAX_IN_MEMORY: usize = 1024 * 1024;

pub fn in_order(text: impl Read + 'static, cut: Cut) -> impl Read + 'static {
    let mut blocks = Blocks::new(text, cut);
    Lines::from(move |lines: &mut Vec<u8>| {
        let block = blocks.next()?;
        cut.entries(block).for_each(|entry| cut.write_line(entry, lines));
        Ok(!block.is_empty())
    })
}

/// Reads `text` twice from where it stands: once to see where blocks of whole entries start, and
/// then those blocks, the last first.
pub fn last_first(mut text: impl Read + Seek + 'static, cut: Cut) -> io::Result<impl Read> {
    let mut end = text.stream_position()?;
    let mut starts = vec![end];
    let mut blocks = Blocks::new(&mut text, cut);
    while let length @ 1.. = blocks.next()?.len() {
        end += length as u64;
        starts.push(end);
    }
    let mut block = Vec::new();
    Ok(Lines::from(move |lines: &mut Vec<u8>| {
        let Some(start) = starts.pop() else { return Ok(false) };
        block.resize((std::mem::replace(&mut end, start) - start) as usize, 0);
        text.seek(SeekFrom::Start(start))?;
        text.read_exact(&mut block)?;
        let entries = Vec::from_iter(cut.entries(&block));
        entries.iter().rev().for_each(|entry| cut.write_line(entry, lines));
        Ok(true)
    }))
}

/// A copy of what can be read only once. Logs hold secrets, so its file has no name.
pub fn spooled(mut text: impl Read) -> io::Result<impl Read + Seek> {
    let mut copy = tempfile::spooled_tempfile(MAX_IN_MEMORY);
    let mut block = vec![0; BLOCK_BYTES];
    loop {
        match text.read(&mut block) {
            Ok(0) => return copy.rewind().map(|()| copy),
            Ok(length) => io::Write::write_all(&mut copy, &block[..length]).map_err(|error| {
                io::Error::other(format!(
                    "it is newest first, and no temporary file could be made: {error}"
                ))
            })?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

struct Blocks<R> {
    text: R,
    cut: Cut,
    buffer: Vec<u8>,
    filled: usize,
    /// How much of the buffer was the last block.
    given: usize,
}

impl<R: Read> Blocks<R> {
    fn new(text: R, cut: Cut) -> Self {
        Self { text, cut, buffer: vec![0; MAX_ENTRY_BYTES + BLOCK_BYTES], filled: 0, given: 0 }
    }

    /// Some whole entries, or whatever is left at the end. After that it is empty.
    fn next(&mut self) -> io::Result<&[u8]> {
        self.buffer.copy_within(self.given..self.filled, 0);
        self.filled -= std::mem::take(&mut self.given);
        while self.given == 0 {
            let length = self.text.read(&mut self.buffer[self.filled..][..BLOCK_BYTES])?;
            self.filled += length;
            if length == 0 {
                self.given = self.filled;
                break;
            }
            self.given = match self.cut.ends(&self.buffer[..self.filled]).last() {
                Some(end) => end,
                None if self.filled <= MAX_ENTRY_BYTES => 0,
                // Its reader will skip it as too long.
                None if self.cut == Cut::Lines => self.filled,
                None => {
                    self.filled = 0;
                    let cause = "an entry is over 1 MiB long: is a quote left open?";
                    return Err(io::Error::other(cause));
                }
            };
        }
        Ok(&self.buffer[..self.given])
    }
}

/// The lines that a function writes, a block at a time, until it gives `false`.
struct Lines<F> {
    write_block: F,
    ready: Cursor<Vec<u8>>,
}

impl<F> From<F> for Lines<F> {
    fn from(write_block: F) -> Self {
        Self { write_block, ready: Cursor::default() }
    }
}

impl<F: FnMut(&mut Vec<u8>) -> io::Result<bool>> Read for Lines<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.position() == self.ready.get_ref().len() as u64 {
            self.ready.set_position(0);
            self.ready.get_mut().clear();
            if !(self.write_block)(self.ready.get_mut())? {
                break;
            }
        }
        self.ready.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::decode::logs::Table;

    /// Texts that look like the end of an entry, and enough of them to fill several blocks.
    fn texts() -> impl Strategy<Value = Vec<String>> {
        let text = r#"x(["{},\\ \t]|\n|\n\}|x{300}){0,12}x"#;
        (prop::collection::vec(text, 1..20), 1..30_usize)
            .prop_map(|(texts, times)| vec![texts; times].concat())
    }

    /// The same lines must come from either end.
    fn lines_of(bytes: Vec<u8>, cut: Cut) -> Vec<u8> {
        let forwards = io::read_to_string(in_order(Cursor::new(bytes.clone()), cut)).unwrap();
        let backwards = io::read_to_string(last_first(Cursor::new(bytes), cut).unwrap()).unwrap();
        assert!(forwards.lines().eq(backwards.lines().rev()));
        forwards.into_bytes()
    }

    fn objects_in(lines: &[u8]) -> Vec<Value> {
        str::from_utf8(lines).unwrap().lines().map(|line| line.parse().unwrap()).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]

        #[test]
        fn each_object_of_a_list_becomes_a_line(texts in texts()) {
            let entry = |text: &String| json!({"a": {"b": text, "c": {}}, "d": [{"e": text}]});
            let entries = Vec::from_iter(texts.iter().map(entry));
            let list = Value::from(entries.clone());
            let indented = format!("{list:#}");
            let on_windows = indented.replace('\n', "\r\n");
            let unindented = Vec::from_iter(indented.lines().map(str::trim)).join("\n");
            for saved in [list.to_string(), indented, on_windows, unindented] {
                prop_assert_eq!(&objects_in(&lines_of(saved.into(), Cut::Objects)), &entries);
            }
        }

        #[test]
        fn each_row_becomes_the_entry_that_was_written(texts in texts()) {
            let mut rows = csv::Writer::from_writer(Vec::new());
            texts.iter().for_each(|text| rows.write_record([text, "", text]).unwrap());
            let lines = lines_of(rows.into_inner().unwrap(), Cut::Rows { delimiter: b',' });
            let table = Table::of_header(b"a,b,textPayload\n").unwrap();
            let entries = texts.iter().map(|text| json!({"a": text, "textPayload": text}));
            prop_assert_eq!(objects_in(&table.entries(&lines)), Vec::from_iter(entries));
        }
    }

    #[test]
    fn a_quote_inside_a_bare_cell_opens_nothing() {
        let rows = b"a\t5\" disk\nb\tc\n";
        assert_eq!(lines_of(rows.into(), Cut::Rows { delimiter: b'\t' }), rows);
    }

    #[test]
    fn a_quote_that_never_closes_is_an_error() {
        let rows = format!("a,\"{}", "b\n".repeat(MAX_ENTRY_BYTES));
        let read = io::read_to_string(in_order(Cursor::new(rows), Cut::Rows { delimiter: b',' }));
        assert!(read.unwrap_err().to_string().contains("quote left open"));
    }
}
