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

/// "15 s", "2.1 s" or "12 ms".
pub fn seconds(duration: std::time::Duration) -> String {
    match duration.as_millis() {
        millis @ ..1000 => format!("{millis} ms"),
        millis if millis % 1000 == 0 => format!("{} s", duration.as_secs()),
        _ => format!("{:.1} s", duration.as_secs_f64()),
    }
}

pub fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}

/// "A, B or C".
pub fn one_of(values: &[&str]) -> String {
    match values.split_last() {
        Some((last, [])) => (*last).to_owned(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
        None => String::new(),
    }
}

/// "a whole number from 1 to 10", or "a whole number from 1 up".
pub fn whole_number(range: &RangeInclusive<i64>) -> String {
    match *range.end() {
        i64::MAX => format!("a whole number from {} up", range.start()),
        end => format!("a whole number from {} to {end}", range.start()),
    }
}

/// "the pod", "both pods", "all 12 pods" or "2 of 12 pods".
pub fn share_of_pods(some: usize, all: usize) -> String {
    match (some, all) {
        (1, 1) => "the pod".to_owned(),
        (2, 2) => "both pods".to_owned(),
        _ if some == all => format!("all {all} pods"),
        _ => format!("{some} of {all} pods"),
    }
}

/// "200" or "200-399", as annotations and JSON write it.
pub fn status_range(range: &RangeInclusive<u16>) -> String {
    match (range.start(), range.end()) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    }
}
