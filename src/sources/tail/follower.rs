//! One log, through every file that it is written to.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::FLUSH_AFTER;
use super::file::{FileId, OpenFile};
use super::read_back::read_back;
use super::rotated::rotations_of;
use crate::decode::logs::{LogProfile, LogReader, ReadCounts};
use crate::model::observation::{Arrival, Observation, PodName};
use crate::model::text::printable;

/// What one poll reads at most, so that a noisy log cannot starve the others.
const BUDGET_BYTES: u64 = 1024 * 1024;

/// A writer may go on with a renamed file until it is told to reopen, and may buffer for a minute.
const ROTATED_LINGER: Duration = Duration::from_secs(150);
/// A deleted file takes disk space for as long as it is open.
const DELETED_LINGER: Duration = Duration::from_secs(3);
const MAX_OPEN_FILES: usize = 32;

/// The path is missing for a moment in every rotation.
const MISSING_GRACE: Duration = Duration::from_secs(2);
/// A backlog that lasts this long makes silence meaningless.
const BEHIND_GRACE: Duration = Duration::from_secs(10);

/// File times come from a clock that ticks this coarsely.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(20);

/// Where to begin in the first file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadFrom {
    /// It was there before probelens: read back a bounded amount, by the log's own times.
    NearEnd,
    Beginning,
}

/// Receives each observation, with its pod if the line names one.
pub trait FollowerSink: FnMut(Option<&PodName>, Observation, Arrival) {}

impl<F: FnMut(Option<&PodName>, Observation, Arrival)> FollowerSink for F {}

#[derive(Debug)]
pub struct LogFollower {
    path: PathBuf,
    start: ReadFrom,
    reader: LogReader,
    /// Oldest first. The last is at `path`, unless that is missing.
    files: Vec<OpenFile>,
    /// Every file that was made before this time has been opened. Later ones may have been missed.
    complete_until: Option<SystemTime>,
    failure: Option<ReadFailure>,
    behind_since: Option<Instant>,
    unflushed_since: Option<Instant>,
    unread_bytes: u64,
    abandoned_bytes: u64,
}

#[derive(Debug)]
struct ReadFailure {
    error: io::Error,
    /// Before this, it may only be a rotation under way.
    reported_from: Instant,
}

/// Where a poll has left one file.
struct FileProgress {
    unread_bytes: u64,
    /// How long the file may be quiet before it is closed.
    linger: Duration,
}

impl LogFollower {
    pub fn new(path: PathBuf, start: ReadFrom, reader: LogReader) -> Self {
        Self {
            path,
            start,
            reader,
            files: Vec::new(),
            complete_until: None,
            failure: None,
            behind_since: None,
            unflushed_since: None,
            unread_bytes: 0,
            abandoned_bytes: 0,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Goes on under another name, as a restarted container does. The old file is read to its end.
    pub fn move_to(&mut self, path: PathBuf) {
        self.path = path;
    }

    /// Reads up to the budget of what is new.
    pub fn poll(&mut self, now: Instant, buffer: &mut [u8], sink: &mut impl FollowerSink) {
        self.recover_from_truncation(now);
        let opened = self.open_successor(now, buffer, sink);
        let read = self.read_files(now, buffer, sink);
        self.failure = opened.and(read).err().map(|error| {
            let grace = if self.files.is_empty() { Duration::ZERO } else { MISSING_GRACE };
            let earlier = self.failure.as_ref().map(|failure| failure.reported_from);
            ReadFailure { error, reported_from: earlier.unwrap_or(now + grace) }
        });
        self.behind_since = self.is_behind().then(|| self.behind_since.unwrap_or(now));
        if self.unflushed_since.take_if(|since| now - *since >= FLUSH_AFTER).is_some() {
            self.reader.flush(&mut live(sink));
        }
    }

    /// Whether the last poll ran out of budget.
    pub fn is_behind(&self) -> bool {
        self.unread_bytes > 0
    }

    /// Whether a file is still open.
    pub fn is_open(&self) -> bool {
        !self.files.is_empty()
    }

    /// Why this log cannot be relied on now, with its name.
    pub fn trouble(&self, now: Instant) -> Option<String> {
        let path = || printable(&self.path.to_string_lossy()).into_owned();
        if let Some(ReadFailure { error, reported_from }) = &self.failure
            && *reported_from <= now
        {
            return Some(format!("cannot read {}: {error}", path()));
        }
        let is_late = self.behind_since.is_some_and(|since| now - since >= BEHIND_GRACE);
        is_late.then(|| format!("{} grows faster than it can be read", path()))
    }

    /// The counts since the last call.
    pub fn take_counts(&mut self) -> ReadCounts {
        let mut counts = self.reader.take_counts();
        counts.skipped_bytes += std::mem::take(&mut self.abandoned_bytes);
        counts
    }

    pub fn profile(&self) -> LogProfile {
        self.reader.profile()
    }

    fn has_open(&self, identity: FileId) -> bool {
        self.files.iter().any(|file| file.identity == identity)
    }

    /// Takes over, at the place reached, a file of `other` that now has this follower's name.
    pub(super) fn take_from(&mut self, other: &mut Self, identity: FileId) {
        self.files.extend(other.files.extract_if(.., |file| file.identity == identity));
    }

    /// Opens the file that is at the path now, unless it is open already.
    fn open_successor(
        &mut self,
        now: Instant,
        buffer: &mut [u8],
        sink: &mut impl FollowerSink,
    ) -> io::Result<()> {
        let checked_at = SystemTime::now() - FILE_CLOCK_TICK;
        let metadata = self.path.metadata().inspect_err(|error| {
            if error.kind() == io::ErrorKind::NotFound {
                self.start = ReadFrom::Beginning;
                self.open_missed_rotations(None, now);
                self.complete_until = Some(checked_at);
            }
        })?;
        let position = |files: &[OpenFile], id| files.iter().position(|file| file.identity == id);
        let index = match position(&self.files, FileId::of(&metadata)) {
            Some(index) => index,
            None => {
                let mut file = OpenFile::open(&self.path, now)?;
                if self.start == ReadFrom::NearEnd {
                    read_back(&mut file, &mut self.reader, buffer, sink)?;
                    self.start = ReadFrom::Beginning;
                    self.unflushed_since = Some(now);
                }
                self.open_missed_rotations(Some(file.identity), now);
                position(&self.files, file.identity).unwrap_or_else(|| {
                    self.files.push(file);
                    self.files.len() - 1
                })
            }
        };
        // The file at the path must be last. It may not be, after a rotation was undone.
        self.files[index].last_active = now;
        self.files[index..].rotate_left(1);
        self.complete_until = Some(checked_at);
        Ok(())
    }

    /// Opens the files that were made and rotated away again between two polls.
    fn open_missed_rotations(&mut self, successor: Option<FileId>, now: Instant) {
        let Some(since) = self.complete_until else { return };
        for (path, metadata) in rotations_of(&self.path) {
            if metadata.created().is_ok_and(|created| created >= since)
                && let Ok(file) = OpenFile::open(&path, now)
                && Some(file.identity) != successor
                && !self.has_open(file.identity)
            {
                self.files.push(file);
            }
        }
    }

    fn read_files(
        &mut self,
        now: Instant,
        buffer: &mut [u8],
        sink: &mut impl FollowerSink,
    ) -> io::Result<()> {
        let mut budget = BUDGET_BYTES;
        let mut index = 0;
        let mut result = Ok(());
        self.unread_bytes = 0;
        while index < self.files.len() {
            let is_surplus = self.files.len() - index > MAX_OPEN_FILES;
            let file = &mut self.files[index];
            let before = file.offset;
            let read = read_file(file, &mut self.reader, &mut budget, buffer, sink);
            if file.offset != before {
                file.last_active = now;
                self.unflushed_since = Some(now);
            }
            let FileProgress { unread_bytes, linger } = read.unwrap_or_else(|error| {
                result = Err(error);
                FileProgress { unread_bytes: 0, linger: DELETED_LINGER }
            });
            if is_surplus || (unread_bytes == 0 && now - file.last_active >= linger) {
                self.reader.end_file(&mut file.lines, &mut live(sink));
                self.abandoned_bytes += unread_bytes;
                self.files.remove(index);
            } else {
                self.unread_bytes += unread_bytes;
                index += 1;
            }
        }
        result
    }

    /// After copytruncate, what was not yet read is in the copy, which is known by its content.
    fn recover_from_truncation(&mut self, now: Instant) {
        let Some((file, older)) = self.files.split_last_mut() else { return };
        if file.is_intact() {
            return;
        }
        let since = self.complete_until;
        let is_known = |copy: &OpenFile| {
            older.iter().any(|known| known.identity == copy.identity && known.is_intact())
        };
        let mut copy = (rotations_of(&self.path).into_iter().rev())
            .filter(|(_, metadata)| metadata.modified().ok() >= since)
            .filter_map(|(path, _)| OpenFile::open(&path, now).ok())
            .find(|copy| file.is_continued_by(copy) && !is_known(copy));
        if let Some(copy) = &mut copy {
            copy.take_place_of(file);
        }
        file.rewind();
        if let Some(copy) = copy {
            self.files.insert(self.files.len() - 1, copy);
        }
    }
}

fn read_file(
    file: &mut OpenFile,
    reader: &mut LogReader,
    budget: &mut u64,
    buffer: &mut [u8],
    sink: &mut impl FollowerSink,
) -> io::Result<FileProgress> {
    let metadata = file.metadata()?;
    let linger = if metadata.nlink() == 0 { DELETED_LINGER } else { ROTATED_LINGER };
    // The next copytruncate may write its copy over this one, with lines that were read already.
    if file.offset < metadata.len() && !file.is_intact() {
        return Ok(FileProgress { unread_bytes: 0, linger });
    }
    while file.offset < metadata.len() && *budget > 0 {
        let before = file.offset;
        let bytes = file.read(buffer)?;
        reader.feed(&mut file.lines, bytes, &mut live(sink));
        if file.offset == before {
            return Ok(FileProgress { unread_bytes: 0, linger });
        }
        *budget = budget.saturating_sub(file.offset - before);
    }
    Ok(FileProgress { unread_bytes: metadata.len().saturating_sub(file.offset), linger })
}

fn live(sink: &mut impl FollowerSink) -> impl FnMut(Option<&PodName>, Observation) {
    |pod, observation| sink(pod, observation, Arrival::Now)
}
