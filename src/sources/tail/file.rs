//! One open file, and how far it has been read.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Instant;

use rustix::process::{Resource, getrlimit};

use crate::decode::logs::LineBuffer;

/// This much of what was last read must still be in place, or the file was rewritten.
const FINGERPRINT_BYTES: usize = 256;

/// Logs leave this many descriptors to `/healthz`, scrapes, exports and the API server.
const RESERVED_DESCRIPTORS: u64 = 24;

/// A device and an inode. It names a file only while that is open, since inodes are used again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }
}

#[derive(Debug)]
pub struct OpenFile {
    file: File,
    pub identity: FileId,
    pub offset: u64,
    fingerprint: Vec<u8>,
    pub lines: LineBuffer,
    /// When it last had something new, or was last at the followed path.
    pub last_active: Instant,
}

impl OpenFile {
    pub fn open(path: &Path, now: Instant) -> io::Result<Self> {
        // Reading a pipe would take the app's output away from its real reader, and even opening
        // one can block.
        require_regular(&path.metadata()?)?;
        let no_blocking = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
        let file = OpenOptions::new().read(true).custom_flags(no_blocking).open(path)?;
        require_spare_descriptors(&file)?;
        let metadata = file.metadata()?;
        require_regular(&metadata)?;
        Ok(Self {
            file,
            identity: FileId::of(&metadata),
            offset: 0,
            fingerprint: Vec::new(),
            lines: LineBuffer::default(),
            last_active: now,
        })
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.file.metadata()
    }

    /// The next bytes, which are none at the end of the file.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        let length = self.file.read_at(buffer, self.offset)?;
        let bytes = &buffer[..length];
        // A writer that does not append leaves zeros where a truncated file's content was.
        let is_at_start = self.fingerprint.iter().all(|&byte| byte == 0);
        let hole =
            if is_at_start { bytes.iter().take_while(|&&byte| byte == 0).count() } else { 0 };

        self.offset += length as u64;
        self.fingerprint.extend_from_slice(&bytes[length.saturating_sub(FINGERPRINT_BYTES)..]);
        self.fingerprint.drain(..self.fingerprint.len().saturating_sub(FINGERPRINT_BYTES));
        Ok(&bytes[hole..])
    }

    /// False once it has been truncated or rewritten.
    pub fn is_intact(&self) -> bool {
        self.is_continued_by(self)
    }

    /// Whether `other` has what was last read, at the same place.
    pub fn is_continued_by(&self, other: &Self) -> bool {
        let mut found = [0; FINGERPRINT_BYTES];
        let found = &mut found[..self.fingerprint.len()];
        match other.file.read_exact_at(found, self.offset - found.len() as u64) {
            Ok(()) => *found == *self.fingerprint,
            // A failed read is no proof of truncation, and starting over would repeat lines.
            Err(error) => {
                error.kind() != io::ErrorKind::UnexpectedEof && self.identity == other.identity
            }
        }
    }

    /// Goes on from the place reached in `original`, of which this file is a copy.
    pub fn take_place_of(&mut self, original: &mut Self) {
        self.offset = original.offset;
        self.fingerprint = std::mem::take(&mut original.fingerprint);
        self.lines = std::mem::take(&mut original.lines);
    }

    pub fn rewind(&mut self) {
        self.offset = 0;
        self.fingerprint.clear();
        self.lines = LineBuffer::default();
    }

    /// Moves to the first line that starts in the last `bytes` before `end`.
    pub fn seek_near_end(&mut self, end: u64, bytes: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.offset = end.saturating_sub(bytes + 1);
        self.fingerprint.clear();
        while self.offset > 0 && self.offset < end {
            let length = self.file.read_at(buffer, self.offset)?;
            let newline = memchr::memchr(b'\n', &buffer[..length]);
            let Some(last) = newline.or(length.checked_sub(1)) else { break };
            self.offset += last as u64 + 1;
            self.fingerprint = vec![buffer[last]];
            if newline.is_some() {
                break;
            }
        }
        Ok(())
    }
}

/// A new descriptor is always the lowest free one, so its number shows how many are in use.
fn require_spare_descriptors(file: &File) -> io::Result<()> {
    let Some(limit) = getrlimit(Resource::Nofile).current else { return Ok(()) };
    let in_use = u64::from(file.as_raw_fd().unsigned_abs());
    if in_use + RESERVED_DESCRIPTORS.min(limit / 4) < limit {
        Ok(())
    } else {
        Err(io::Error::other(format!("too many open files, with a limit of {limit}")))
    }
}

fn require_regular(metadata: &Metadata) -> io::Result<()> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => {
            Err(io::Error::other("it is a folder; name its files, as in 'DIR/*.log'"))
        }
        _ => Err(io::Error::other(
            "it is a pipe or a device; for an app that logs to standard output, use --follow-pod",
        )),
    }
}
