//! Finds the lines worth parsing, by searching whole blocks with SIMD.

use std::ops::Range;

use probelens_parsers::COMPLAINT_MARKS;
use probelens_parsers::wrapper::PARTIAL_MARKS;

use super::marks::Marks;
use crate::model::probers::Probers;

/// The line at each multiple of this offset is parsed whatever it holds, so that a change of
/// format is noticed.
const SAMPLE_BYTES: u64 = 8 * PIECE_BYTES;

/// Runtimes split a line at this size. Docker's pieces have no mark, so they are found by length.
const PIECE_BYTES: u64 = 16 * 1024;

/// The usual paths of checks, which give away a format with no user agent at its first check.
/// A mark of under four bytes would slow the search for all the others.
const PATH_MARKS: &[&str] =
    &["/health", "_health", "/ready", "/live", "/ping", "rtbeat", "tuator/", "T / ", ":\"/\""];

const METHOD_MARKS: &[&str] = &["GET", "HEAD", "\"get\"", "=get", "\"Get\"", " get /"];

/// How closely a log is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Its requests have user agents: only lines that name a checker or hold a complaint.
    Skim,
    /// Also lines with a method that checks use.
    Search,
    EveryLine,
}

#[derive(Debug)]
pub struct Searchers {
    skim: Option<Marks>,
    search: Option<Marks>,
}

impl Searchers {
    pub fn new(probers: &Probers) -> Self {
        let mut marks: Vec<&str> = probers.iter().map(|prober| mark_of(prober.agent)).collect();
        marks.extend([COMPLAINT_MARKS, PARTIAL_MARKS].concat());
        let build = |more: &[&'static str]| Marks::new(marks.iter().chain(more).copied());
        Self { skim: build(PATH_MARKS), search: build(METHOD_MARKS) }
    }

    /// The next line to parse in `lines`, which start at `offset` in their stream.
    pub fn next_line(&self, pace: Pace, lines: &[u8], offset: u64) -> Option<Range<usize>> {
        let end_of_line = |at: usize| memchr::memchr(b'\n', &lines[at..]).map(|end| at + end + 1);
        let searcher = match pace {
            Pace::Skim => &self.skim,
            Pace::Search => &self.search,
            Pace::EveryLine => &None,
        };
        let Some(searcher) = searcher else { return Some(0..end_of_line(0)?) };
        let line_at = |at: usize| {
            let start = memchr::memrchr(b'\n', &lines[..at]).map_or(0, |newline| newline + 1);
            Some(start..end_of_line(at)?)
        };
        let first_multiple = |of: u64| (offset.next_multiple_of(of) - offset) as usize;
        let limit = first_multiple(SAMPLE_BYTES).min(lines.len());
        // A mark that spans the limit is in the sampled line.
        let at = searcher.find(&lines[..limit]).unwrap_or(limit);
        (first_multiple(PIECE_BYTES)..at)
            .step_by(PIECE_BYTES as usize)
            .filter_map(line_at)
            .find(|line| line.len() >= PIECE_BYTES as usize)
            .or_else(|| line_at(at))
    }
}

/// A part of a user agent that no log escapes, and that users' agents do not start like.
fn mark_of(agent: &str) -> &str {
    const RARE_PARTS: [&str; 4] = ["gleHC", "Health", "Traffic-Manager", "Balancer"];
    let words = agent.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
    let longest = words.max_by_key(|word| word.len()).filter(|word| !word.is_empty());
    RARE_PARTS.into_iter().find(|part| agent.contains(part)).or(longest).unwrap_or(agent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marks_of_a_skim_fit_the_table_of_fragments() {
        assert!(Searchers::new(&Probers::new(&[])).skim.unwrap().fits_buckets());
    }
}
