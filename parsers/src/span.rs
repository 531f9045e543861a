//! Measures a short run of bytes with no branch for each byte.

const CHUNK_BYTES: usize = 16;

/// The number of bytes before the first for which `is_end` is true. `is_end` must have no branches,
/// so that the loop can use SIMD.
#[inline(always)]
pub fn length_before(bytes: &[u8], is_end: impl Fn(u8) -> bool) -> usize {
    let Some(last_start) = bytes.len().checked_sub(CHUNK_BYTES) else {
        return bytes.iter().take_while(|&&byte| !is_end(byte)).count();
    };
    let mut start = 0;
    loop {
        // The compiler makes a few SIMD instructions of this loop.
        let mut ends = [0; CHUNK_BYTES];
        for (end, &byte) in ends.iter_mut().zip(&bytes[start..start + CHUNK_BYTES]) {
            *end = if is_end(byte) { u8::MAX } else { 0 };
        }
        let ends = u128::from_le_bytes(ends);
        if ends != 0 {
            return start + ends.trailing_zeros() as usize / 8;
        }
        if start == last_start {
            return bytes.len();
        }
        start = last_start.min(start + CHUNK_BYTES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_end_is_found_wherever_it_is() {
        for length in 0..70 {
            for first in 0..=length {
                let text = "a".repeat(first) + &" ".repeat(length - first);
                assert_eq!(length_before(text.as_bytes(), |byte| byte == b' '), first);
            }
        }
    }
}
