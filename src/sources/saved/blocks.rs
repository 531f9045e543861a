//! Reads a log's entries as lines, from its start or from its end, in bounded memory.

use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};

use tempfile::{SpooledTempFile, spooled_tempfile};

use super::entries::Cut;

/// Small enough for a block and its lines to stay in the processor's cache.
const BLOCK_BYTES: usize = 120 * 1024;
/// Four times the largest entry that Cloud Logging takes.
const MAX_ENTRY_BYTES: usize = 1024 * 1024;
/// More than this waits in a temporary file. Logs hold secrets, so that has no name.
const MAX_IN_MEMORY: usize = 1024 * 1024;

/// The length of an entry, as it is kept in a file.
type Length = [u8; 4];

pub fn in_order(text: impl Read + 'static, cut: Cut) -> impl Read + 'static {
    let mut blocks = Blocks::new(text, cut);
    Lines::from(move |lines: &mut Vec<u8>| {
        let (mut block, lengths) = blocks.next()?;
        for &length in lengths {
            let entry = block.split_off(..u32::from_ne_bytes(length) as usize);
            cut.write_line(entry.unwrap_or_default(), lines);
        }
        Ok(!lengths.is_empty())
    })
}

/// Reads `text` twice from where it stands: once to measure its entries, and then backwards.
pub fn last_first(mut text: impl Read + Seek + 'static, cut: Cut) -> io::Result<impl Read> {
    let mut all_lengths = spooled_tempfile(MAX_IN_MEMORY);
    // The bytes of each block, and those of its lengths.
    let mut sizes = Vec::new();
    let mut blocks = Blocks::new(&mut text, cut);
    while let (block, lengths @ [_, ..]) = blocks.next()? {
        sizes.push((block.len(), size_of_val(lengths)));
        keep(lengths.as_flattened(), &mut all_lengths)?;
    }
    let (mut block, mut lengths) = (Vec::new(), Vec::new());
    Ok(Lines::from(move |lines: &mut Vec<u8>| {
        let Some((block_bytes, length_bytes)) = sizes.pop() else { return Ok(false) };
        let mut block = step_back(&mut text, block_bytes, &mut block)?;
        let (lengths, _) = step_back(&mut all_lengths, length_bytes, &mut lengths)?.as_chunks();
        for &length in lengths.iter().rev() {
            let entry;
            (block, entry) = block.split_at(block.len() - u32::from_ne_bytes(length) as usize);
            cut.write_line(entry, lines);
        }
        Ok(true)
    }))
}

/// A copy of what can be read only once.
pub fn spooled(mut text: impl Read) -> io::Result<impl Read + Seek> {
    let mut copy = spooled_tempfile(MAX_IN_MEMORY);
    let mut block = vec![0; BLOCK_BYTES];
    while let length @ 1.. = read_some(&mut text, &mut block)? {
        keep(&block[..length], &mut copy)?;
    }
    copy.rewind()?;
    Ok(copy)
}

fn keep(bytes: &[u8], file: &mut SpooledTempFile) -> io::Result<()> {
    file.write_all(bytes).map_err(|error| {
        io::Error::other(format!(
            "it is newest first, and no temporary file could be made: {error}"
        ))
    })
}

/// Reads the bytes before the file's position, and moves that to their start.
fn step_back<'a>(
    file: &mut (impl Read + Seek),
    bytes: usize,
    buffer: &'a mut Vec<u8>,
) -> io::Result<&'a [u8]> {
    buffer.resize(bytes, 0);
    let start = file.seek(SeekFrom::Current(-(bytes as i64)))?;
    file.read_exact(buffer)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(buffer)
}

fn read_some(text: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match text.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

struct Blocks<R> {
    text: R,
    cut: Cut,
    buffer: Vec<u8>,
    filled: usize,
    /// How much of the buffer is whole entries, and the length of each.
    whole: usize,
    lengths: Vec<Length>,
}

impl<R: Read> Blocks<R> {
    fn new(text: R, cut: Cut) -> Self {
        let buffer = vec![0; MAX_ENTRY_BYTES + BLOCK_BYTES];
        Self { text, cut, buffer, filled: 0, whole: 0, lengths: Vec::new() }
    }

    /// Some entries and their lengths, or none at the end. The very last may have been cut short.
    fn next(&mut self) -> io::Result<(&[u8], &[Length])> {
        self.buffer.copy_within(self.whole..self.filled, 0);
        self.filled -= std::mem::take(&mut self.whole);
        self.lengths.clear();
        while self.whole == 0 {
            if self.filled > MAX_ENTRY_BYTES {
                if self.cut != Cut::Lines {
                    self.filled = 0;
                    return Err(io::Error::other("an entry is over 1 MiB: is a quote left open?"));
                }
                // Its reader will skip it as too long.
                self.take(self.filled);
                break;
            }
            match read_some(&mut self.text, &mut self.buffer[self.filled..][..BLOCK_BYTES])? {
                0 if self.filled == 0 => break,
                0 => self.take(self.filled),
                length => self.filled += length,
            }
            while let Some(length) = self.cut.length_of_first(&self.buffer[self.whole..self.filled])
            {
                self.take(length);
            }
        }
        Ok((&self.buffer[..self.whole], &self.lengths))
    }

    fn take(&mut self, length: usize) {
        self.whole += length;
        self.lengths.push((length as u32).to_ne_bytes());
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
