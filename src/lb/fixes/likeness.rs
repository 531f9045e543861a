//! Which name a wrong one was meant to be.
//!
//! Comparing two names takes time in the product of their lengths, so every comparison is here and
//! is bounded.

/// No name of a Kubernetes object is longer.
const MAX_COMPARED_BYTES: usize = 253;

/// Of a namespace's objects, only this many are searched for the one that was meant.
pub const MAX_SEARCHED: usize = 256;

/// How many slips of the keyboard lie between two names. `usize::MAX` for what is too long to be one.
pub fn typos(one: &str, other: &str) -> usize {
    if are_comparable(one, other) { strsim::osa_distance(one, other) } else { usize::MAX }
}

/// Most names differ too much in their lengths or their letters, and need no comparing. A typo
/// adds at most one letter and takes at most one away.
pub fn is_within_typos(one: &str, other: &str, allowed: usize) -> bool {
    let letters = |name: &str| name.chars().fold(0_u64, |set, c| set | 1 << (c as u32 % 64));
    one.len().abs_diff(other.len()) <= allowed
        && (letters(one) ^ letters(other)).count_ones() as usize <= allowed.saturating_mul(2)
        && typos(one, other) <= allowed
}

/// From 0 for names with nothing in common to 1,000 for the same name.
pub fn similarity(one: &str, other: &str) -> u32 {
    if are_comparable(one, other) { (strsim::jaro(one, other) * 1000.0) as u32 } else { 0 }
}

/// Whether one name is the other with a typo. Names that differ in a number are meant to differ.
pub fn is_mistyped(one: &str, other: &str) -> bool {
    let [digits, other_digits] = [one, other].map(|name| name.bytes().filter(u8::is_ascii_digit));
    let allowed = if one.len().min(other.len()) < 10 { 1 } else { 2 };
    digits.eq(other_digits) && is_within_typos(one, other, allowed)
}

/// Whether one name is the other with a typo, or with a prefix or suffix such as kustomize adds.
pub fn is_alike(one: &str, other: &str) -> bool {
    let extends = |long: &str, short: &str| {
        long.strip_prefix(short).is_some_and(|rest| rest.starts_with('-'))
            || long.strip_suffix(short).is_some_and(|rest| rest.ends_with('-'))
    };
    extends(one, other) || extends(other, one) || is_mistyped(one, other)
}

fn are_comparable(one: &str, other: &str) -> bool {
    one.len().max(other.len()) <= MAX_COMPARED_BYTES
}
