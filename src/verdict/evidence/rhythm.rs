//! How often a check comes, and so how long its silence is normal.

use jiff::SignedDuration;

/// No silence shorter than this ends a path, unless the window is shorter still.
const SHORTEST_LIFETIME: SignedDuration = SignedDuration::from_secs(90);

/// Google checks from several machines at once, so a quick burst says nothing of the interval.
/// After this long, a 120 s interval can hide no gap above [`SHORTEST_LIFETIME`].
const SHORTEST_TELLING_SPAN: SignedDuration = SignedDuration::from_secs(30);

/// How long a gap stays recent. A longer gap is a break, not a rhythm.
pub const RECENT: SignedDuration = SignedDuration::from_mins(10);

/// The longest gaps of this and the previous stretch of [`RECENT`].
#[derive(Debug, Clone, Copy, Default)]
pub struct Rhythm {
    span: SignedDuration,
    stretch: SignedDuration,
    longest: SignedDuration,
    longest_before: SignedDuration,
    /// The span when a gap last outlasted the path's lifetime.
    span_at_pause: Option<SignedDuration>,
}

impl Rhythm {
    pub fn add_gap(&mut self, gap: SignedDuration, window: SignedDuration) {
        if gap > RECENT {
            *self = Self::default();
            return;
        }
        // One long pause is a restart. A second, soon after, is a slower interval.
        if self.is_known() && gap > self.lifetime(window) {
            let before = self.span_at_pause.replace(self.span);
            if before.is_none_or(|before| self.span - before >= gap) {
                return;
            }
        }
        if self.stretch >= RECENT {
            self.longest_before = std::mem::take(&mut self.longest);
            self.stretch = SignedDuration::ZERO;
        }
        self.span = self.span.saturating_add(gap);
        self.stretch += gap;
        self.longest = self.longest.max(gap);
    }

    /// How long it has been coming.
    pub fn span(&self) -> SignedDuration {
        self.span
    }

    pub fn is_known(&self) -> bool {
        self.span >= SHORTEST_TELLING_SPAN
    }

    pub fn longest_gap(&self) -> SignedDuration {
        self.longest.max(self.longest_before)
    }

    /// How long the path stays current after its last sighting.
    pub fn lifetime(&self, window: SignedDuration) -> SignedDuration {
        if !self.is_known() {
            return window;
        }
        (self.longest_gap() * 3).max(SHORTEST_LIFETIME.min(window))
    }
}
