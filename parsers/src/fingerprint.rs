//! A cheap hash that is the same in every run.

use std::hash::Hasher;

/// Odd numbers with no pattern in their bits.
const PI_BITS: u64 = 0x243f_6a88_85a3_08d3;
const GOLDEN_RATIO_BITS: u128 = 0x9e37_79b9_7f4a_7c15;

/// Stands for a text that is only ever compared.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    #[inline]
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::default().and(bytes)
    }

    /// Adds a further text. Where one text ends and the next begins makes a difference.
    #[inline]
    pub fn and(self, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        let start = Self(self.0 ^ (bytes.len() as u64).wrapping_mul(PI_BITS));
        let Some(last) = bytes.last_chunk() else {
            return start.and_word(bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        };
        // The last word overlaps the one before it, unless the length is a multiple of eight.
        let (words, _) = bytes[..bytes.len() - 1].as_chunks();
        let hash = words.iter().fold(start, |hash, word| hash.and_word(u64::from_le_bytes(*word)));
        hash.and_word(u64::from_le_bytes(*last))
    }

    /// Adds a number. The two halves of a wide product together depend on every bit of the word.
    #[inline]
    pub fn and_word(self, word: u64) -> Self {
        let product = u128::from((self.0 ^ word).wrapping_add(PI_BITS)) * GOLDEN_RATIO_BITS;
        Self(product as u64 ^ (product >> 64) as u64)
    }
}

impl Hasher for Fingerprint {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        *self = self.and(bytes);
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        *self = self.and_word(word);
    }

    #[inline]
    fn write_usize(&mut self, number: usize) {
        self.write_u64(number as u64);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

impl From<Fingerprint> for u64 {
    #[inline]
    fn from(fingerprint: Fingerprint) -> Self {
        fingerprint.0
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_byte_and_the_length_count() {
        let mut texts = BTreeSet::new();
        for length in 0..40 {
            for (place, byte) in (0..length).flat_map(|place| (0..=255).map(move |b| (place, b))) {
                let mut text = vec![0; length];
                text[place] = byte;
                texts.insert(text);
            }
        }
        let fingerprints: BTreeSet<_> = texts.iter().map(Fingerprint::of).collect();
        assert_eq!(fingerprints.len(), texts.len());
    }

    #[test]
    fn the_place_of_a_cut_counts() {
        assert_ne!(Fingerprint::of("web").and("app"), Fingerprint::of("weba").and("pp"));
    }
}
