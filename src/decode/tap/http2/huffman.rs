//! The Huffman code of HPACK.

/// The symbols of each code length, from RFC 7541, appendix B. The code is canonical: each symbol's
/// code is the previous one plus one, so the lengths alone define it.
#[rustfmt::skip]
const SYMBOLS_BY_LENGTH: &[(u32, &[u8])] = &[
    (5, b"012aceiost"),
    (6, b" %-./3456789=A_bdfghlmnpru"),
    (7, b":BCDEFGHIJKLMNOPQRSTUVWYjkqvwxyz"),
    (8, b"&*,;XZ"),
    (10, b"!\"()?"),
    (11, b"'+|"),
    (12, b"#>"),
    (13, b"\x00$@[]~"),
    (14, b"^}"),
    (15, b"<`{"),
    (19, b"\\\xc3\xd0"),
    (20, b"\x80\x82\x83\xa2\xb8\xc2\xe0\xe2"),
    (21, b"\x99\xa1\xa7\xac\xb0\xb1\xb3\xd1\xd8\xd9\xe3\xe5\xe6"),
    (22, b"\x81\x84\x85\x86\x88\x92\x9a\x9c\xa0\xa3\xa4\xa9\xaa\xad\xb2\xb5\
        \xb9\xba\xbb\xbd\xbe\xc4\xc6\xe4\xe8\xe9"),
    (23, b"\x01\x87\x89\x8a\x8b\x8c\x8d\x8f\x93\x95\x96\x97\x98\x9b\x9d\x9e\
        \xa5\xa6\xa8\xae\xaf\xb4\xb6\xb7\xbc\xbf\xc5\xe7\xef"),
    (24, b"\x09\x8e\x90\x91\x94\x9f\xab\xce\xd7\xe1\xec\xed"),
    (25, b"\xc7\xcf\xea\xeb"),
    (26, b"\xc0\xc1\xc8\xc9\xca\xcd\xd2\xd5\xda\xdb\xee\xf0\xf2\xf3\xff"),
    (27, b"\xcb\xcc\xd3\xd4\xd6\xdd\xde\xdf\xf1\xf4\xf5\xf6\xf7\xf8\xfa\xfb\xfc\xfd\xfe"),
    (28, b"\x02\x03\x04\x05\x06\x07\x08\x0b\x0c\x0e\x0f\x10\x11\x12\x13\x14\
        \x15\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f\x7f\xdc\xf9"),
    (30, b"\x0a\x0d\x16"),
];

/// Appends the decoded text. `None` if the input is not a valid code.
pub fn decode(input: &[u8], text: &mut Vec<u8>) -> Option<()> {
    let mut input = input.iter();
    // The unread bits, starting from the highest.
    let mut window = 0u64;
    let mut bits = 0;
    loop {
        while bits <= 56
            && let Some(&byte) = input.next()
        {
            window |= u64::from(byte) << (56 - bits);
            bits += 8;
        }
        let Some((symbol, length)) = first_symbol(window).filter(|&(_, length)| length <= bits)
        else {
            let is_padding = bits < 8 && window.leading_ones() == bits;
            return if is_padding { Some(()) } else { None };
        };
        text.push(symbol);
        window <<= length;
        bits -= length;
    }
}

fn first_symbol(window: u64) -> Option<(u8, u32)> {
    let mut first_code = 0;
    let mut previous_length = 0;
    for &(length, symbols) in SYMBOLS_BY_LENGTH {
        first_code <<= length - previous_length;
        let code = (window >> (64 - length)) as usize;
        if let Some(&symbol) = symbols.get(code - first_code) {
            return Some((symbol, length));
        }
        first_code += symbols.len();
        previous_length = length;
    }
    None
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use loona_hpack::huffman::HuffmanDecoder;

    use super::*;

    /// Long codes start with a run of ones, so this tries every such run with every ending.
    #[test]
    fn every_symbol_decodes_as_in_another_implementation() {
        let mut oracle = HuffmanDecoder::new();
        let mut symbols = BTreeSet::new();
        for ones in 0..30 {
            for ending in 0..256u64 {
                let code = !((!ending & 0xff) << (56 - ones));
                for length in 1..=5 {
                    let (input, mut text) = (&code.to_be_bytes()[..length], Vec::new());
                    let got = decode(input, &mut text).map(|()| text);
                    assert_eq!(got, oracle.decode(input).ok(), "{input:x?}");
                    symbols.extend(got.into_iter().flatten());
                }
            }
        }
        assert_eq!(symbols.len(), 256);
    }
}
