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

/// Most names differ in length by more than is allowed, and need no comparing.
pub fn is_within_typos(one: &str, other: &str, allowed: usize) -> bool {
    one.len().abs_diff(other.len()) <= allowed && typos(one, other) <= allowed
}

/// From 0 for names with nothing in common to 1,000 for the same name.
pub fn similarity(one: &str, other: &str) -> u32 {
    if are_comparable(one, other) { (strsim::jaro(one, other) * 1000.0) as u32 } else { 0 }
}

/// Whether one name is the other with a typo. Names that differ in a number are meant to differ.
pub fn is_mistyped(one: &str, other: &str) -> bool {
    let digits = |name: &str| name.replace(|c: char| !c.is_ascii_digit(), "");
    let allowed = if one.len().min(other.len()) < 10 { 1 } else { 2 };
    is_within_typos(one, other, allowed) && digits(one) == digits(other)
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
