//! How often a check comes, and so how long its silence is normal.

use jiff::SignedDuration;

/// No silence shorter than this ends a path, unless the window is shorter still.
pub const SHORTEST_LIFETIME: SignedDuration = SignedDuration::from_secs(90);

/// A pod that drains for two minutes gets probes but no checks, so a shorter silence is no fault.
const SHORTEST_SILENCE: SignedDuration = SignedDuration::from_secs(150);
/// However few checks were seen, a silence of this length is no chance.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(30);
/// The odds against a silence coming by chance, before it is called one.
const ODDS_AGAINST_CHANCE: f64 = 10_000.0;

/// Probes that have come for this long, with no gap above a minute, show every usual probe.
const STEADY_SPAN: SignedDuration = SignedDuration::from_secs(45);
const STEADY_GAP: SignedDuration = SignedDuration::from_secs(62);

/// A load balancer checks from several machines at once, so a quick burst says nothing of the interval.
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
    /// How many gaps each of the two stretches had.
    gaps: u32,
    gaps_before: u32,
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
            self.gaps_before = std::mem::take(&mut self.gaps);
            self.stretch = SignedDuration::ZERO;
        }
        self.span = self.span.saturating_add(gap);
        self.stretch += gap;
        self.gaps = self.gaps.saturating_add(1);
        self.longest = self.longest.max(gap);
    }

    /// How long it has been coming.
    pub fn span(&self) -> SignedDuration {
        self.span
    }

    pub fn is_known(&self) -> bool {
        self.span >= SHORTEST_TELLING_SPAN
    }

    /// Whether it has come for so long, and so evenly, that the log is neither short nor sampled.
    pub fn is_steady(&self, window: SignedDuration) -> bool {
        let gaps = self.gaps.saturating_add(self.gaps_before);
        let is_frequent = gaps >= 2 && self.longest_gap() <= STEADY_GAP;
        // The gaps of a slow probe are long, but all the same.
        let is_even = || {
            self.gaps >= 2 && self.longest_gap() <= self.stretch / self.gaps.cast_signed() * 21 / 20
        };
        self.span >= STEADY_SPAN.min(window) && (is_frequent || gaps >= 3 && is_even())
    }

    fn longest_gap(&self) -> SignedDuration {
        self.longest.max(self.longest_before)
    }

    /// How long the path stays current after its last request.
    pub fn lifetime(&self, window: SignedDuration) -> SignedDuration {
        if !self.is_known() {
            return window;
        }
        (self.longest_gap() * 3).max(SHORTEST_LIFETIME.min(window))
    }

    /// How long it must stay away before its silence is a fault.
    ///
    /// A node port spreads checks over its pods at random. For random arrivals, the odds against a
    /// gap that is k times the longest of n earlier ones are (n + k) choose k.
    pub fn longest_normal_silence(&self, window: SignedDuration) -> SignedDuration {
        const MOST_TIMES: i32 = 150;
        let gaps = f64::from(self.gaps) + f64::from(self.gaps_before);
        let mut odds = 1.0;
        let mut times = 0;
        while odds < ODDS_AGAINST_CHANCE && times < MOST_TIMES {
            times += 1;
            odds *= (gaps + f64::from(times)) / f64::from(times);
        }
        let by_chance = (self.longest_gap() * times).min(LONGEST_SILENCE);
        by_chance.max(self.lifetime(window)).max(SHORTEST_SILENCE.min(window))
    }
}
