//! Admits a number of events in each second.

use std::time::Instant;

#[derive(Debug)]
pub struct RateLimit {
    limit: u32,
    second_began: Option<Instant>,
    admitted: u32,
}

impl RateLimit {
    pub fn per_second(limit: u32) -> Self {
        Self { limit, second_began: None, admitted: 0 }
    }

    pub fn admit(&mut self, now: Instant) -> bool {
        if self.second_began.is_none_or(|began| now.duration_since(began).as_secs() > 0) {
            self.second_began = Some(now);
            self.admitted = 0;
        }
        if self.admitted == self.limit {
            return false;
        }
        self.admitted += 1;
        true
    }
}
