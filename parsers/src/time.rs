//! The times that logs state. One with no year is no time.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use nom::branch::alt;
use nom::bytes::complete::{tag, take};
use nom::character::complete::{char, digit1, one_of, space1};
use nom::combinator::{consumed, map_opt, opt, value, verify};
use nom::error::{Error, ErrorKind};
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

/// A line's own time is near its start. A later one is more likely part of its message.
const LEADING_BYTES: usize = 96;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LogTime {
    pub at: Timestamp,
    /// Without a zone, `at` is the stated time taken as UTC.
    pub has_zone: bool,
}

type Parsed<'a, T> = IResult<&'a [u8], T>;
/// Year, month and day.
type Date = (i16, i16, i16);
/// Hour, minute, second and nanosecond.
type Clock = (i16, i16, i16, i32);

/// The time that `text` starts with, and the rest.
pub(crate) fn leading(text: &str) -> Option<(LogTime, &str)> {
    let separator = alt((tag(" - "), tag("T"), tag(" "), tag(":"), tag("\t"), tag(", "), tag("_")));
    let date_first = (alt((day_first, year_first, month_first)), preceded(separator, clock));
    let (rest, ((date, clock), offset)) =
        (alt((date_first, year_last, american)), opt(zone)).parse(text.as_bytes()).ok()?;
    let ((year, month, day), (hour, minute, second, nanos)) = (date, clock);
    // Each of these has two digits.
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(|n| n as i8);
    let stated = DateTime::new(year, month, day, hour, minute, second, nanos).ok()?;
    let at = offset.unwrap_or(Offset::UTC).to_timestamp(stated).ok()?;
    // Go's zero time, and the epoch itself, stand for no time.
    if year <= 1970 {
        return None;
    }
    Some((LogTime { at, has_zone: offset.is_some() }, text.get(text.len() - rest.len()..)?))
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
    (0..bytes.len().min(LEADING_BYTES))
        .filter(|&at| at == 0 || b" \t[\"=|(".contains(&bytes[at - 1]))
        .filter(|&at| bytes[at].is_ascii_digit() || bytes[at].is_ascii_uppercase())
        .find_map(|at| leading(line.get(at..)?))
        .map(|(time, _)| time)
}

/// The second of the day of a line that may have no date. It shows only the order of the lines.
pub fn second_of_day(line: &[u8]) -> Option<i64> {
    (0..line.len().min(LEADING_BYTES))
        .filter(|&at| at == 0 || b" \t[\"=|(".contains(&line[at - 1]))
        .find_map(|at| clock(&line[at..]).ok())
        .map(|(_, (hour, minute, second, _))| {
            [hour, minute, second].into_iter().fold(0, |sum, n| sum * 60 + i64::from(n))
        })
}

/// Seconds, or thousandths, millionths or billionths of them, told apart by their digits.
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

/// `2025-03-11` and `2025/03/11`.
fn year_first(input: &[u8]) -> Parsed<'_, Date> {
    (digits::<4>, preceded(one_of("-/."), digits::<2>), preceded(one_of("-/."), digits::<2>))
        .parse(input)
}

/// `11/Mar/2025`, `11-Mar-2025` and `11 Mar 2025`.
fn day_first(input: &[u8]) -> Parsed<'_, Date> {
    (digits::<2>, preceded(one_of("/- "), month), preceded(one_of("/- "), digits::<4>))
        .map(|(day, month, year)| (year, month, day))
        .parse(input)
}

/// `Mar 11, 2025`.
fn month_first(input: &[u8]) -> Parsed<'_, Date> {
    (month, preceded(char(' '), short_number), preceded(tag(", "), digits::<4>))
        .map(|(month, day, year)| (year, month, day))
        .parse(input)
}

/// `Mar 11 08:14:07 2025`.
fn year_last(input: &[u8]) -> Parsed<'_, (Date, Clock)> {
    (month, preceded(space1, short_number), preceded(space1, clock), preceded(space1, digits::<4>))
        .map(|(month, day, clock, year)| ((year, month, day), clock))
        .parse(input)
}

/// `03/11/2025, 8:14:07 AM`. Without the half of the day, the day could as well come first.
fn american(input: &[u8]) -> Parsed<'_, (Date, Clock)> {
    let date = (short_number, preceded(char('/'), short_number), preceded(char('/'), digits::<4>));
    let clock = verify(consumed(clock), |(text, _): &(&[u8], _)| text.ends_with(b"M"));
    (date, opt(char(',')), char(' '), clock)
        .map(|((month, day, year), _, _, (_, clock))| ((year, month, day), clock))
        .parse(input)
}

fn clock(input: &[u8]) -> Parsed<'_, Clock> {
    let fraction = opt(preceded(one_of(".,"), digit1.map(nanos)));
    let half_day = opt(alt((value(0, tag(" AM")), value(12, tag(" PM")))));
    let field = || preceded(char(':'), digits::<2>);
    (short_number, field(), field(), fraction, half_day)
        .map(|(hour, minute, second, nanos, half_day)| {
            let hour = half_day.map_or(hour, |half| hour % 12 + half);
            (hour, minute, second, nanos.unwrap_or(0))
        })
        .parse(input)
}

fn zone(input: &[u8]) -> Parsed<'_, Offset> {
    let sign = preceded(opt(char(' ')), one_of("+-"));
    let numeric = map_opt(
        (sign, terminated(digits::<2>, opt(char(':'))), digits::<2>),
        |(sign, hours, minutes)| {
            let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
            Offset::from_seconds(if sign == '-' { -seconds } else { seconds }).ok()
        },
    );
    alt((numeric, value(Offset::UTC, alt((tag("Z"), tag(" UTC"), tag(" GMT")))))).parse(input)
}

pub(crate) fn month(input: &[u8]) -> Parsed<'_, i16> {
    const NAMES: &[u8] = b"JanFebMarAprMayJunJulAugSepOctNovDec";
    let number = |name| (1..).zip(NAMES.chunks(3)).find(|&(_, known)| known == name);
    map_opt(take(3usize), number).map(|(number, _)| number).parse(input)
}

fn short_number(input: &[u8]) -> Parsed<'_, i16> {
    alt((digits::<2>, digits::<1>)).parse(input)
}

fn digits<const COUNT: usize>(input: &[u8]) -> Parsed<'_, i16> {
    match input.split_first_chunk::<COUNT>() {
        Some((digits, rest)) if digits.iter().all(u8::is_ascii_digit) => {
            Ok((rest, digits.iter().fold(0, |sum, digit| sum * 10 + i16::from(digit - b'0'))))
        }
        _ => Err(nom::Err::Error(Error::new(input, ErrorKind::Digit))),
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
