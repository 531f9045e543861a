//! Searches for many short texts at once, at nearly the speed of searching for one.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

/// The parts of the built-in marks that are searched for. They bear on speed alone.
///
/// For up to 32 texts, the library's SIMD search deals them into eight buckets in turn. It stops at
/// any four bytes that are a blend of how the texts of one bucket start. Each row here is a bucket,
/// and the rows were chosen so that their blends are rare in the shape fixtures, in browsers' user
/// agents, and in times, addresses and ids. In no chosen order, the search is several times slower.
const FRAGMENTS: [&[&str]; 8] = [
    &["Balancer", "TTPS", "TTP_", "\" 400 "],
    &["SSLError", "x16\\", "ut P ", "rr P "],
    &["zure-App", "rd:http", "rupted f", "rtbeat"],
    &["raffic", "shake", "SSL ", "SSL/"],
    &["ube-probe", "u0016", "ADREQ", "tor/"],
    &["gleHC", "alth", "0x16", "Blocked h"],
    &["Envoy", "/ready", "/live", "/ping"],
    &["lid HTTP", "T / ", ":\"/\""],
];

#[derive(Debug)]
struct Mark {
    text: &'static str,
    /// One of [`FRAGMENTS`], or else the whole text.
    fragment: &'static str,
    fragment_start: usize,
}

impl Mark {
    fn new(text: &'static str) -> Self {
        let found = fragments().find_map(|fragment| Some((fragment, text.find(fragment)?)));
        let (fragment, fragment_start) = found.unwrap_or((text, 0));
        Self { text, fragment, fragment_start }
    }

    fn has_fragment_at(&self, bytes: &[u8], at: usize) -> bool {
        self.fragment.as_bytes().first() == bytes.get(at)
            && at
                .checked_sub(self.fragment_start)
                .is_some_and(|start| bytes[start..].starts_with(self.text.as_bytes()))
    }
}

#[derive(Debug)]
pub struct Marks {
    marks: Vec<Mark>,
    fragments: AhoCorasick,
}

impl Marks {
    pub fn new(texts: impl Iterator<Item = &'static str>) -> Option<Self> {
        let marks: Vec<_> = texts.map(Mark::new).collect();
        let is_used = |fragment: &&str| marks.iter().any(|mark| mark.fragment == *fragment);
        let mut wanted: Vec<_> = fragments().filter(is_used).collect();
        for mark in &marks {
            if !wanted.contains(&mark.fragment) {
                wanted.push(mark.fragment);
            }
        }
        let fragments = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(wanted)
            .ok()?;
        Some(Self { marks, fragments })
    }

    /// A place inside a mark, in the first line that has one.
    pub fn find(&self, lines: &[u8]) -> Option<usize> {
        let mut from = 0;
        loop {
            let at = from + self.fragments.find(lines.get(from..)?)?.start();
            if self.marks.iter().any(|mark| mark.has_fragment_at(lines, at)) {
                return Some(at);
            }
            from = at + 1;
        }
    }

    /// Whether it searches for just the fragments of the table, so that each is in its bucket.
    #[cfg(test)]
    pub fn fits_buckets(&self) -> bool {
        let is_used = |fragment| self.marks.iter().any(|mark| mark.fragment == fragment);
        fragments().all(is_used) && self.fragments.patterns_len() == fragments().count()
    }
}

/// One of each bucket in turn.
fn fragments() -> impl Iterator<Item = &'static str> {
    (0..FRAGMENTS[0].len())
        .flat_map(|turn| FRAGMENTS.iter().filter_map(move |bucket| bucket.get(turn).copied()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    /// Marks that share a fragment, that have none, and that are the start of one.
    const TEXTS: [&str; 6] = ["/health", "Health", "Traffic-Manager", "EdgeCheck", "raf", "Envoy"];

    proptest! {
        #[test]
        fn the_first_line_with_a_mark_is_found(
            parts in prop::collection::vec(
                select(&[
                    "/he", "He", "alth", "we", "T", "ra", "ffic", "-Manager", "Edge", "Check",
                    "Env", "oy", "\n", "a longer text with no mark in it ",
                ][..]),
                0..200,
            ),
        ) {
            let text = parts.concat();
            let found = Marks::new(TEXTS.into_iter()).unwrap().find(text.as_bytes());
            let has_mark = |line: &str| TEXTS.iter().any(|mark| line.contains(mark));
            prop_assert_eq!(
                found.map(|at| text[..at].matches('\n').count()),
                text.lines().position(has_mark)
            );
        }
    }
}
