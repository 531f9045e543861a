//! The times that logs state. One with no year is no time.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

/// A line's own time is near its start. A later one is more likely part of its message.
const LEADING_BYTES: usize = 96;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LogTime {
    pub at: Timestamp,
    /// Without a zone, `at` is the stated time taken as UTC.
    pub has_zone: bool,
}

/// Year, month and day.
type Date = (i16, i16, i16);
/// Hour, minute, second and nanosecond.
type Clock = (i16, i16, i16, i32);

/// The time that `text` starts with, and the rest.
pub(crate) fn leading(text: &str) -> Option<(LogTime, &str)> {
    let mut rest = Rest(text.as_bytes());
    let (date, clock) = rest
        .attempt(date_first)
        .or_else(|| rest.attempt(year_last))
        .or_else(|| american(&mut rest))?;
    let offset = rest.attempt(numeric_zone).or_else(|| rest.attempt(utc));
    let ((year, month, day), (hour, minute, second, nanos)) = (date, clock);
    // Each of these has two digits.
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(|n| n as i8);
    let stated = DateTime::new(year, month, day, hour, minute, second, nanos).ok()?;
    let at = offset.unwrap_or(Offset::UTC).to_timestamp(stated).ok()?;
    // Go's zero time, and the epoch itself, stand for no time.
    if year <= 1970 {
        return None;
    }
    Some((LogTime { at, has_zone: offset.is_some() }, text.get(text.len() - rest.0.len()..)?))
}

/// The value of a field that holds a time.
pub(crate) fn of_field(text: &str) -> Option<LogTime> {
    leading(text.trim_start_matches('[')).map(|(time, _)| time).or_else(|| since_epoch(text))
}

/// The time of a line of any kind.
pub fn of_line(line: &str) -> Option<LogTime> {
    if line.starts_with('{') {
        return crate::fields::time_of_object(line);
    }
    let bytes = line.as_bytes();
    field_starts(bytes)
        .filter(|&at| bytes[at].is_ascii_digit() || bytes[at].is_ascii_uppercase())
        .find_map(|at| leading(line.get(at..)?))
        .map(|(time, _)| time)
}

/// The second of the day of a line that may have no date. It shows only the order of the lines.
pub fn second_of_day(line: &[u8]) -> Option<i64> {
    field_starts(line).find_map(|at| clock(&mut Rest(&line[at..]))).map(
        |(hour, minute, second, _)| {
            [hour, minute, second].into_iter().fold(0, |sum, n| sum * 60 + i64::from(n))
        },
    )
}

/// The places where a line's own time could start.
fn field_starts(line: &[u8]) -> impl Iterator<Item = usize> {
    (0..line.len().min(LEADING_BYTES)).filter(|&at| {
        at == 0 || matches!(line[at - 1], b' ' | b'\t' | b'[' | b'"' | b'=' | b'|' | b'(')
    })
}

/// A time since the epoch. The number of digits tells whether it is in seconds, milliseconds,
/// microseconds or nanoseconds.
pub(crate) fn since_epoch(text: &str) -> Option<LogTime> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if !matches!(whole.len(), 10 | 13 | 16 | 19) || !whole.starts_with(['1', '2']) {
        return None;
    }
    let (seconds, rest) = whole.split_at_checked(10)?;
    let digits = if rest.is_empty() { fraction } else { rest };
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let since = SignedDuration::new(seconds.parse().ok()?, nanos(digits.as_bytes()));
    Some(LogTime { at: Timestamp::from_duration(since).ok()?, has_zone: true })
}

fn date_first(rest: &mut Rest<'_>) -> Option<(Date, Clock)> {
    let date = rest
        .attempt(day_first)
        .or_else(|| rest.attempt(year_first))
        .or_else(|| month_first(rest))?;
    rest.skip(" - ").or_else(|| rest.skip(", ")).or_else(|| rest.skip_one_of(b"T :\t_"))?;
    Some((date, clock(rest)?))
}

/// `2025-03-11` and `2025/03/11`.
fn year_first(rest: &mut Rest<'_>) -> Option<Date> {
    let year = rest.digits::<4>()?;
    rest.skip_one_of(b"-/.")?;
    let month = rest.digits::<2>()?;
    rest.skip_one_of(b"-/.")?;
    Some((year, month, rest.digits::<2>()?))
}

/// `11/Mar/2025`, `11-Mar-2025` and `11 Mar 2025`.
fn day_first(rest: &mut Rest<'_>) -> Option<Date> {
    let day = rest.digits::<2>()?;
    rest.skip_one_of(b"/- ")?;
    let month = rest.month()?;
    rest.skip_one_of(b"/- ")?;
    Some((rest.digits::<4>()?, month, day))
}

/// `Mar 11, 2025`.
fn month_first(rest: &mut Rest<'_>) -> Option<Date> {
    let month = rest.month()?;
    rest.skip(" ")?;
    let day = rest.short_number()?;
    rest.skip(", ")?;
    Some((rest.digits::<4>()?, month, day))
}

/// `Mar 11 08:14:07 2025`.
fn year_last(rest: &mut Rest<'_>) -> Option<(Date, Clock)> {
    let is_space = |byte: &u8| matches!(byte, b' ' | b'\t');
    let month = rest.month()?;
    rest.take_run(is_space)?;
    let day = rest.short_number()?;
    rest.take_run(is_space)?;
    let clock = clock(rest)?;
    rest.take_run(is_space)?;
    Some(((rest.digits::<4>()?, month, day), clock))
}

/// `03/11/2025, 8:14:07 AM`. Without the half of the day, the day could as well come first.
fn american(rest: &mut Rest<'_>) -> Option<(Date, Clock)> {
    let month = rest.short_number()?;
    rest.skip("/")?;
    let day = rest.short_number()?;
    rest.skip("/")?;
    let year = rest.digits::<4>()?;
    rest.skip(", ").or_else(|| rest.skip(" "))?;
    let text = rest.0;
    let clock = clock(rest)?;
    text[..text.len() - rest.0.len()].ends_with(b"M").then_some(((year, month, day), clock))
}

fn clock(rest: &mut Rest<'_>) -> Option<Clock> {
    let mut hour = rest.short_number()?;
    rest.skip(":")?;
    let minute = rest.digits::<2>()?;
    rest.skip(":")?;
    let second = rest.digits::<2>()?;
    let fraction = rest.attempt(|rest| {
        rest.skip_one_of(b".,")?;
        rest.take_run(u8::is_ascii_digit)
    });
    if rest.skip(" AM").is_some() {
        hour %= 12;
    } else if rest.skip(" PM").is_some() {
        hour = hour % 12 + 12;
    }
    Some((hour, minute, second, fraction.map_or(0, nanos)))
}

fn numeric_zone(rest: &mut Rest<'_>) -> Option<Offset> {
    rest.skip(" ");
    let sign = rest.skip("+").map(|()| 1).or_else(|| rest.skip("-").map(|()| -1))?;
    let hours = rest.digits::<2>()?;
    rest.skip(":");
    let minutes = rest.digits::<2>()?;
    Offset::from_seconds(sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60)).ok()
}

fn utc(rest: &mut Rest<'_>) -> Option<Offset> {
    rest.skip("Z").or_else(|| rest.skip(" UTC")).or_else(|| rest.skip(" GMT"))?;
    Some(Offset::UTC)
}

/// The number of a month such as `Mar`.
pub(crate) fn month(name: &[u8]) -> Option<i16> {
    let (names, _) = b"JanFebMarAprMayJunJulAugSepOctNovDec".as_chunks::<3>();
    let name: &[u8; 3] = name.try_into().ok()?;
    (1..).zip(names).find(|&(_, known)| known == name).map(|(number, _)| number)
}

/// The text that is still to be read. A method that gives `None` has taken none of it.
#[derive(Clone, Copy)]
struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    #[inline]
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut rest = *self;
        let found = read(&mut rest)?;
        *self = rest;
        Some(found)
    }

    #[inline]
    fn skip(&mut self, text: &str) -> Option<()> {
        self.0 = self.0.strip_prefix(text.as_bytes())?;
        Some(())
    }

    #[inline]
    fn skip_one_of(&mut self, bytes: &[u8]) -> Option<()> {
        let (first, rest) = self.0.split_first()?;
        bytes.iter().find(|&byte| byte == first).map(|_| self.0 = rest)
    }

    /// One or more bytes of a kind.
    fn take_run(&mut self, is_wanted: impl Fn(&u8) -> bool) -> Option<&'a [u8]> {
        let length = self.0.iter().take_while(|byte| is_wanted(byte)).count();
        self.0.split_off(..length).filter(|run| !run.is_empty())
    }

    #[inline]
    fn digits<const COUNT: usize>(&mut self) -> Option<i16> {
        let (digits, rest) = self.0.split_first_chunk::<COUNT>()?;
        digits.iter().all(u8::is_ascii_digit).then(|| self.0 = rest)?;
        Some(digits.iter().fold(0, |sum, digit| sum * 10 + i16::from(digit - b'0')))
    }

    fn short_number(&mut self) -> Option<i16> {
        self.digits::<2>().or_else(|| self.digits::<1>())
    }

    fn month(&mut self) -> Option<i16> {
        self.attempt(|rest| month(rest.0.split_off(..3)?))
    }
}

fn nanos(fraction: &[u8]) -> i32 {
    let padded = fraction.iter().chain(&[b'0'; 9]).take(9);
    padded.fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_give_one_instant() {
        for (text, has_zone) in [
            ("2025-03-11T20:14:07Z", true),
            ("2025-03-12T05:14:07+09:00", true),
            ("[11/Mar/2025:12:14:07 -0800]", true),
            ("11 Mar 2025 20:14:07 GMT", true),
            ("2025/03/11 - 20:14:07", false),
            ("Mar 11 20:14:07 2025", false),
            ("Mar 11, 2025 8:14:07 PM", false),
            ("03/11/2025, 8:14:07 PM", false),
            ("1741724047", true),
            ("1741724047000", true),
        ] {
            let at = "2025-03-11T20:14:07Z".parse().unwrap();
            assert_eq!(of_field(text), Some(LogTime { at, has_zone }), "{text}");
        }
    }

    #[test]
    fn fractions_are_kept() {
        for text in ["2025-03-11 08:14:07,412", "1741680847.412", "1741680847412"] {
            assert_eq!(of_field(text).unwrap().at.to_string(), "2025-03-11T08:14:07.412Z");
        }
    }

    #[test]
    fn partial_and_impossible_times_are_none() {
        for text in ["08:14:07", "Mar 11 08:14:07", "2025-02-30 08:14:07", "0001-01-01T00:00:00Z"] {
            assert_eq!(of_field(text), None, "{text}");
        }
    }
}
