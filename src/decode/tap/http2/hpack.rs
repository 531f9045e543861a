//! Decodes HTTP/2 header blocks (RFC 7541).
//!
//! This runs for every request of every user. hyper's decoder is private, and loona-hpack
//! rebuilds its Huffman table for each string, which costs more than relaying the request.

use std::collections::VecDeque;

use super::huffman;

const DEFAULT_TABLE_BYTES: usize = 4096;
/// What browsers ask for. A larger table makes the tap stop reading.
const MAX_TABLE_BYTES: usize = 64 * 1024;
/// Two bytes can stand for a whole entry, so a small block could otherwise cost much work.
const MAX_NAME_BYTES: usize = 256;
const MAX_DECODED_BYTES: usize = 128 * 1024;
const ENTRY_OVERHEAD: usize = 32;

#[rustfmt::skip]
const STATIC_TABLE: [(&str, &str); 61] = [
    (":authority", ""), (":method", "GET"), (":method", "POST"), (":path", "/"),
    (":path", "/index.html"), (":scheme", "http"), (":scheme", "https"), (":status", "200"),
    (":status", "204"), (":status", "206"), (":status", "304"), (":status", "400"),
    (":status", "404"), (":status", "500"), ("accept-charset", ""),
    ("accept-encoding", "gzip, deflate"), ("accept-language", ""), ("accept-ranges", ""),
    ("accept", ""), ("access-control-allow-origin", ""), ("age", ""), ("allow", ""),
    ("authorization", ""), ("cache-control", ""), ("content-disposition", ""),
    ("content-encoding", ""), ("content-language", ""), ("content-length", ""),
    ("content-location", ""), ("content-range", ""), ("content-type", ""), ("cookie", ""),
    ("date", ""), ("etag", ""), ("expect", ""), ("expires", ""), ("from", ""), ("host", ""),
    ("if-match", ""), ("if-modified-since", ""), ("if-none-match", ""), ("if-range", ""),
    ("if-unmodified-since", ""), ("last-modified", ""), ("link", ""), ("location", ""),
    ("max-forwards", ""), ("proxy-authenticate", ""), ("proxy-authorization", ""), ("range", ""),
    ("referer", ""), ("refresh", ""), ("retry-after", ""), ("server", ""), ("set-cookie", ""),
    ("strict-transport-security", ""), ("transfer-encoding", ""), ("user-agent", ""), ("vary", ""),
    ("via", ""), ("www-authenticate", ""),
];

#[derive(Debug)]
pub struct HpackDecoder {
    /// Newest first.
    table: VecDeque<Field>,
    used: usize,
    capacity: usize,
}

#[derive(Debug, Default, Clone)]
struct Field {
    /// The name, then the value.
    text: Vec<u8>,
    name_length: usize,
}

impl Field {
    fn parts(&self) -> (&[u8], &[u8]) {
        self.text.split_at(self.name_length)
    }

    fn size(&self) -> usize {
        self.text.len() + ENTRY_OVERHEAD
    }
}

impl Default for HpackDecoder {
    fn default() -> Self {
        Self { table: VecDeque::new(), used: 0, capacity: DEFAULT_TABLE_BYTES }
    }
}

impl HpackDecoder {
    pub fn size(&self) -> usize {
        self.used
    }

    /// Calls `emit` with each name and value. After `None`, the decoder is of no further use.
    pub fn decode(&mut self, mut block: &[u8], mut emit: impl FnMut(&[u8], &[u8])) -> Option<()> {
        let mut literal = Field::default();
        let mut decoded = 0;
        let mut emit = |name: &[u8], value: &[u8]| {
            decoded += name.len() + value.len();
            if name.len() > MAX_NAME_BYTES || decoded > MAX_DECODED_BYTES {
                return None;
            }
            emit(name, value);
            Some(())
        };
        while let Some(&first) = block.first() {
            match first {
                0x80.. => {
                    let (name, value) = self.entry(integer(&mut block, 7)?)?;
                    emit(name, value)?;
                }
                0x20..0x40 => {
                    self.capacity = integer(&mut block, 5).filter(|&it| it <= MAX_TABLE_BYTES)?;
                    self.evict();
                }
                _ => {
                    let is_kept = first >= 0x40;
                    self.read_literal(&mut block, if is_kept { 6 } else { 4 }, &mut literal)?;
                    let (name, value) = literal.parts();
                    emit(name, value)?;
                    if is_kept {
                        self.used += literal.size();
                        self.table.push_front(literal.clone());
                        self.evict();
                    }
                }
            }
        }
        Some(())
    }

    fn read_literal(&self, block: &mut &[u8], index_bits: u32, field: &mut Field) -> Option<()> {
        field.text.clear();
        match integer(block, index_bits)? {
            0 => string(block, &mut field.text)?,
            index => field.text.extend_from_slice(self.entry(index)?.0),
        }
        field.name_length = field.text.len();
        string(block, &mut field.text)
    }

    fn entry(&self, index: usize) -> Option<(&[u8], &[u8])> {
        let index = index.checked_sub(1)?;
        match STATIC_TABLE.get(index) {
            Some((name, value)) => Some((name.as_bytes(), value.as_bytes())),
            None => self.table.get(index - STATIC_TABLE.len()).map(Field::parts),
        }
    }

    fn evict(&mut self) {
        while self.used > self.capacity
            && let Some(oldest) = self.table.pop_back()
        {
            self.used -= oldest.size();
        }
    }
}

fn integer(block: &mut &[u8], prefix_bits: u32) -> Option<usize> {
    let full = (1 << prefix_bits) - 1;
    let mut value = usize::from(*block.split_off_first()?) & full;
    if value < full {
        return Some(value);
    }
    for shift in [0, 7, 14, 21] {
        let byte = *block.split_off_first()?;
        value += usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn string(block: &mut &[u8], text: &mut Vec<u8>) -> Option<()> {
    let is_huffman = *block.first()? >= 0x80;
    let length = integer(block, 7)?;
    let bytes = block.split_off(..length)?;
    if is_huffman {
        return huffman::decode(bytes, text);
    }
    text.extend_from_slice(bytes);
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    type Fields = Vec<(Vec<u8>, Vec<u8>)>;

    fn decode(decoder: &mut HpackDecoder, block: &[u8]) -> Option<Fields> {
        let mut fields = Vec::new();
        decoder.decode(block, |name, value| fields.push((name.to_vec(), value.to_vec())))?;
        Some(fields)
    }

    #[test]
    fn the_static_table_is_that_of_another_implementation() {
        for index in 0x80..=0xbe {
            let want = loona_hpack::Decoder::new().decode(&[index]).ok();
            assert_eq!(decode(&mut HpackDecoder::default(), &[index]), want, "{index}");
        }
    }

    #[test]
    fn a_table_past_the_limit_is_refused() {
        assert_eq!(decode(&mut HpackDecoder::default(), &[0x3f, 0xe1, 0xff, 0x03]), Some(vec![]));
        assert_eq!(decode(&mut HpackDecoder::default(), &[0x3f, 0xe2, 0xff, 0x03]), None);
    }

    #[test]
    fn a_block_that_stands_for_too_much_is_refused() {
        let read = |name: usize, repeats: usize| {
            let (name, value) = (vec![b'n'; name], [b'v'; 2000]);
            let fields = std::iter::repeat_n((&name[..], &value[..]), repeats);
            decode(&mut HpackDecoder::default(), &loona_hpack::Encoder::new().encode(fields))
                .is_some()
        };
        assert_eq!([read(256, 50), read(257, 1), read(1, 70)], [true, false, false]);
    }

    proptest! {
        #[test]
        fn blocks_survive_a_table_that_fills_and_evicts(
            blocks in prop::collection::vec(prop::collection::vec(("[a-f]{1,2}", "x{0,3}|y{200,900}"), 0..12), 1..20),
        ) {
            let (mut encoder, mut decoder) = (loona_hpack::Encoder::new(), HpackDecoder::default());
            for block in blocks {
                let fields: Fields = block.into_iter().map(|(a, b)| (a.into(), b.into())).collect();
                let encoded = encoder.encode(fields.iter().map(|(a, b)| (&a[..], &b[..])));
                prop_assert_eq!(decode(&mut decoder, &encoded), Some(fields));
                prop_assert!(decoder.used <= DEFAULT_TABLE_BYTES);
            }
        }
    }
}
