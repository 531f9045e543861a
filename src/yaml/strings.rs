//! Lets equal strings share one allocation.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;

/// Longer strings seldom repeat.
const MAX_SHARED_BYTES: usize = 32;
const SHARED_SLOTS: usize = 1024;

/// Objects repeat their keys and many of their values. A string takes the slot of any other with
/// its hash, which bounds both the memory and the time.
#[derive(Default)]
pub struct RecentStrings(Vec<Option<Arc<str>>>);

impl RecentStrings {
    pub fn share(&mut self, text: &str) -> Arc<str> {
        if text.len() > MAX_SHARED_BYTES {
            return text.into();
        }
        if self.0.is_empty() {
            self.0.resize(SHARED_SLOTS, None);
        }
        let hash = FixedState::default().hash_one(text) as usize;
        match &mut self.0[hash % SHARED_SLOTS] {
            Some(known) if **known == *text => known.clone(),
            slot => slot.insert(text.into()).clone(),
        }
    }
}
