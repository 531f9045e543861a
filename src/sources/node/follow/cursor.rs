//! The place reached in a container's log, kept across connections.
//!
//! The log API resumes only at a whole second, so every new connection begins with repeats.

use jiff::Timestamp;

use crate::decode::logs::MAX_LINE_BYTES;

/// A longer line is cut to this length. That is still too long for the reader, which counts it.
const MAX_HELD_BYTES: usize = MAX_LINE_BYTES + 64;
/// Of the kubelet's error, this much is shown.
const MAX_ERROR_LENGTH: usize = 200;

/// Lines without their times, all of one second.
#[derive(Debug, PartialEq)]
pub struct Batch {
    pub time: Timestamp,
    pub lines: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Cursor {
    /// The newest time that has been read.
    newest: Option<Timestamp>,
    /// How many lines had exactly that time.
    lines_at_newest: u64,
    /// While repeats arrive: how many lines with the newest time are still to come.
    repeats: Option<u64>,
    unfinished: Vec<u8>,
    /// The last line, if it had no time. The kubelet writes its own errors into the stream.
    untimed_line: Vec<u8>,
}

impl Cursor {
    /// The `sinceTime` to ask for.
    pub fn resume_at(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.newest?.as_second()).ok()
    }

    /// The lines in `bytes` that have not been read before.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Batch> {
        let mut batches = Vec::new();
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            if self.unfinished.is_empty() {
                self.read_line(&bytes[start..end], &mut batches);
            } else {
                self.hold(&bytes[start..end]);
                let line = std::mem::take(&mut self.unfinished);
                self.read_line(&line, &mut batches);
            }
            start = end + 1;
        }
        self.hold(&bytes[start..]);
        batches
    }

    /// Ends a connection, and gives the kubelet's error, if it wrote one. An unfinished line is
    /// dropped, since the next connection sends it again.
    pub fn disconnect(&mut self) -> Option<String> {
        self.repeats = Some(self.lines_at_newest);
        let unfinished = std::mem::take(&mut self.unfinished);
        let untimed_line = std::mem::take(&mut self.untimed_line);
        let is_words = |text: &Vec<u8>| text.first().is_some_and(u8::is_ascii_alphabetic);
        let words = [unfinished, untimed_line].into_iter().find(is_words)?;
        Some(format!("{:.MAX_ERROR_LENGTH$}", String::from_utf8_lossy(&words)))
    }

    fn hold(&mut self, bytes: &[u8]) {
        let room = MAX_HELD_BYTES - self.unfinished.len();
        self.unfinished.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn read_line(&mut self, line: &[u8], batches: &mut Vec<Batch>) {
        self.untimed_line.clear();
        let Some((time, text)) = split_time(line) else {
            return self.untimed_line.extend(line.iter().take(MAX_ERROR_LENGTH));
        };
        if !self.is_new(time) {
            return;
        }
        if batches.last().is_none_or(|batch| batch.time.as_second() != time.as_second()) {
            batches.push(Batch { time, lines: Vec::new() });
        }
        if let Some(batch) = batches.last_mut() {
            batch.lines.extend_from_slice(text);
            batch.lines.push(b'\n');
        }
    }

    /// Standard output and standard error interleave, so times alone order lines only roughly.
    fn is_new(&mut self, time: Timestamp) -> bool {
        let newest = self.newest.get_or_insert(time);
        match &mut self.repeats {
            Some(_) if time < *newest => return false,
            Some(left @ 1..) if time == *newest => {
                *left -= 1;
                return false;
            }
            _ => self.repeats = None,
        }
        if time > *newest {
            *newest = time;
            self.lines_at_newest = 0;
        }
        self.lines_at_newest += u64::from(time == *newest);
        true
    }
}

fn split_time(line: &[u8]) -> Option<(Timestamp, &[u8])> {
    let space = memchr::memchr(b' ', line)?;
    Some((std::str::from_utf8(&line[..space]).ok()?.parse().ok()?, &line[space + 1..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn text(batches: Vec<Batch>) -> String {
        String::from_utf8(batches.into_iter().flat_map(|batch| batch.lines).collect()).unwrap()
    }

    proptest! {
        #[test]
        fn no_break_loses_or_repeats_a_line(
            gaps in prop::collection::vec(prop::sample::select(vec![0, 0, 1, 400, 1000]), 1..40),
            breaks in prop::collection::vec((0..600_usize, 1..90_usize), 0..8),
        ) {
            let mut now = 1_790_000_000_000;
            let log: Vec<_> = gaps.iter().enumerate().map(|(n, gap)| {
                now += gap;
                (Timestamp::from_millisecond(now).unwrap(), format!("line {}\n", n / 2))
            }).collect();
            let (mut cursor, mut got) = (Cursor::default(), String::new());
            for (length, chunk) in breaks.into_iter().chain([(usize::MAX, 4096)]) {
                let lines = log.iter().filter(|(time, _)| Some(*time) >= cursor.resume_at());
                let answer: String = lines.map(|(time, line)| format!("{time:.9} {line}")).collect();
                for bytes in answer.as_bytes()[..length.min(answer.len())].chunks(chunk) {
                    got += &text(cursor.read(bytes));
                }
                prop_assert_eq!(cursor.disconnect(), None);
            }
            prop_assert_eq!(got, log.into_iter().map(|(_, line)| line).collect::<String>());
        }
    }

    #[test]
    fn lines_out_of_order_count_once_and_a_new_file_needs_no_repeats() {
        let log = b"2026-03-11T08:00:00.5Z out\n2026-03-11T08:00:00.4Z err\n";
        let mut cursor = Cursor::default();
        assert_eq!(text(cursor.read(log)), "out\nerr\n");
        cursor.disconnect();
        assert_eq!(text(cursor.read(log)), "");
        cursor.disconnect();
        assert_eq!(text(cursor.read(b"2026-03-11T09:00:00.6+01:00 restarted\n")), "restarted\n");
    }

    #[test]
    fn an_endless_line_is_bounded_and_the_kubelets_error_is_kept() {
        let mut cursor = Cursor::default();
        cursor.read(b"2026-03-11T08:00:00Z ");
        (0..100).for_each(|_| drop(cursor.read(&[b'x'; 65536])));
        let length = text(cursor.read(b"\nunable to retrieve container logs")).len();
        assert!((MAX_LINE_BYTES + 1..=MAX_HELD_BYTES).contains(&length));
        assert_eq!(cursor.disconnect().unwrap(), "unable to retrieve container logs");
    }
}
