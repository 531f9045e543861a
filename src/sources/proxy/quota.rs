//! Bounds how many connections may be in a costly state, by resetting the oldest.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::sources::lock;

/// A newcomer always gets a place. So connections that stay for long cannot lock the others out.
#[derive(Debug)]
pub struct Quota {
    capacity: usize,
    holders: Mutex<Holders>,
}

#[derive(Debug, Default)]
struct Holders {
    next_number: u64,
    /// The token that resets each holder's connection, oldest first.
    resets: BTreeMap<u64, CancellationToken>,
}

/// A place in a quota, which is given back when it is dropped.
#[derive(Debug)]
pub struct Permit {
    quota: Arc<Quota>,
    number: u64,
}

impl Quota {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, holders: Mutex::default() })
    }

    /// `reset` is cancelled if the place is later needed for a newer holder.
    pub fn take(self: &Arc<Self>, reset: &CancellationToken) -> Permit {
        let mut holders = lock(&self.holders);
        let number = holders.next_number;
        holders.next_number += 1;
        holders.resets.insert(number, reset.clone());
        if holders.resets.len() > self.capacity
            && let Some((_, oldest)) = holders.resets.pop_first()
        {
            oldest.cancel();
        }
        Permit { quota: self.clone(), number }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        lock(&self.quota.holders).resets.remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_full_quota_resets_and_only_its_oldest_holder() {
        let quota = Quota::new(2);
        let resets: [_; 4] = std::array::from_fn(|_| CancellationToken::new());
        let _first = quota.take(&resets[0]);
        drop(quota.take(&resets[1]));
        let _third = quota.take(&resets[2]);
        assert!(!resets[0].is_cancelled());
        let _fourth = quota.take(&resets[3]);
        assert_eq!(resets.each_ref().map(|it| it.is_cancelled()), [true, false, false, false]);
    }
}
