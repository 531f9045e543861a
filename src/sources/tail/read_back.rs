//! Reads the end of a log that was there before, so that a verdict is there at once.

use std::io;

use jiff::{SignedDuration, Timestamp};

use super::file::OpenFile;
use super::follower::FollowerSink;
use crate::decode::logs::{LogReader, zone_offset};
use crate::model::observation::{Arrival, Observation, PodName, Recognition};
use crate::verdict::LINE_ORDER_STEP;

/// About two minutes of a log with 200 lines a second.
const READ_BACK_BYTES: u64 = 4 * 1024 * 1024;

/// Enough to learn the log's clock from, and all that is read of a log with no times.
const SAMPLE_BYTES: u64 = 64 * 1024;

pub fn read_back(
    file: &mut OpenFile,
    reader: &mut LogReader,
    buffer: &mut [u8],
    sink: &mut impl FollowerSink,
) -> io::Result<()> {
    let metadata = file.metadata()?;
    let end = metadata.len();
    let written = Timestamp::try_from(metadata.modified()?).map_err(io::Error::other)?;

    // The sample has a reader of its own, so that its lines are not counted twice.
    let mut sampler = reader.fresh();
    read_last(SAMPLE_BYTES, end, file, &mut sampler, buffer, &mut |_, _| {})?;
    let sample = sampler.profile();
    if let Some(last_line) = sample.last_time {
        // Many logs give local time and no zone. The file's own time shows the offset.
        let offset =
            if sample.lacks_zone { zone_offset(last_line, written) } else { SignedDuration::ZERO };
        return read_last(READ_BACK_BYTES, end, file, reader, buffer, &mut |pod, observation| {
            let stated = observation.time.and_then(|time| time.checked_sub(offset).ok());
            sink(pod, observation, Arrival::Earlier(stated.unwrap_or(written)));
        });
    }

    // The log has no times. Invented times would make any path look like a regular check, so only
    // requests with a checker's user agent count.
    let mut checks = Vec::new();
    read_last(SAMPLE_BYTES, end, file, reader, buffer, &mut |pod, observation| {
        if observation.sender.is_some_and(|sender| sender.evidence == Recognition::UserAgent) {
            checks.push((pod.cloned(), observation));
        }
    })?;
    let ages = (0..i32::try_from(checks.len()).unwrap_or(i32::MAX)).rev();
    for ((pod, observation), age) in checks.into_iter().zip(ages) {
        let at = written.checked_sub(LINE_ORDER_STEP * age).unwrap_or(written);
        sink(pod.as_ref(), observation, Arrival::Earlier(at));
    }
    Ok(())
}

/// Reads the lines that start in the last `length` bytes before `end`.
fn read_last(
    length: u64,
    end: u64,
    file: &mut OpenFile,
    reader: &mut LogReader,
    buffer: &mut [u8],
    sink: &mut impl FnMut(Option<&PodName>, Observation),
) -> io::Result<()> {
    file.rewind();
    file.seek_near_end(end, length, buffer)?;
    while file.offset < end {
        let before = file.offset;
        let bytes = file.read(buffer)?;
        reader.feed(&mut file.lines, bytes, sink);
        if file.offset == before {
            break;
        }
    }
    Ok(())
}
