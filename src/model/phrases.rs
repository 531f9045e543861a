//! Counts, lists and times in words, as any message may need them.

use std::fmt::Display;
use std::ops::RangeInclusive;

/// "1 line", "2 lines".
pub fn count_of(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "a, b, c and 4 more".
pub fn listed(items: impl ExactSizeIterator<Item = impl Display>, most: usize) -> String {
    let left_out = items.len().saturating_sub(most);
    let shown: Vec<_> = items.take(most).map(|item| item.to_string()).collect();
    match left_out {
        0 => shown.join(", "),
        _ => format!("{} and {left_out} more", shown.join(", ")),
    }
}

pub fn capitalised(text: &str) -> String {
    let mut text = text.to_owned();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// "200 or 300 to 399".
pub fn statuses(accepted: &[RangeInclusive<u16>]) -> String {
    let ranges = accepted.iter().map(|range| match (range.start(), range.end()) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first} to {last}"),
    });
    Vec::from_iter(ranges).join(" or ")
}

/// "45 s", "3 min" or "2 h", rounded down.
pub fn duration(duration: jiff::SignedDuration) -> String {
    match duration.as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}
