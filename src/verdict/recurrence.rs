//! Notices that a key has come before, in fixed memory.

const SLOTS: usize = 1024;

/// Each key overwrites whichever had its slot. So it may forget a key, but it almost never
/// remembers one that it has not seen. It takes no memory until it is first used.
#[derive(Debug, Default)]
pub struct RecurrenceFilter(Vec<u32>);

impl RecurrenceFilter {
    /// Remembers a hash, and says whether it was remembered already.
    #[inline]
    pub fn insert(&mut self, hash: u64) -> bool {
        if self.0.is_empty() {
            self.0 = vec![0; SLOTS];
        }
        let mark = (hash >> 32) as u32;
        std::mem::replace(&mut self.0[hash as usize % SLOTS], mark) == mark
    }
}
