//! `run --log`: the files that match some patterns, as they come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::file::FileId;
use super::rotated::{is_rotation_of, last_written};
use super::{LogFollower, LogPattern, LogPoller, ReadFrom};
use crate::decode::logs::{LogProfile, LogReader, LogSettings};
use crate::model::text::printable;
use crate::sources::handle::SourceHandle;
use crate::verdict::SourceState;

/// The most files that are followed at once. Needing more is shown as trouble.
const MAX_FILES: usize = 256;

/// Where a pattern matches too many files, as years of dated logs do, only the newest is
/// followed, with any other that was written within this time.
const IDLE_AFTER: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub struct MatchingLogs {
    patterns: Vec<LogPattern>,
    settings: Arc<LogSettings>,
    handle: SourceHandle,
    followers: BTreeMap<PathBuf, LogFollower>,
    /// The matching files that the last poll left out as idle.
    idle: BTreeSet<PathBuf>,
    start: ReadFrom,
}

impl MatchingLogs {
    pub fn new(
        patterns: Vec<LogPattern>,
        settings: Arc<LogSettings>,
        handle: SourceHandle,
    ) -> Self {
        Self {
            patterns,
            settings,
            handle,
            followers: BTreeMap::new(),
            idle: BTreeSet::new(),
            start: ReadFrom::NearEnd,
        }
    }

    /// Gives each listed log a follower. False if there are too many.
    fn discover(&mut self, listed: &BTreeSet<&PathBuf>) -> bool {
        self.followers.retain(|path, follower| follower.is_open() || listed.contains(path));
        for &path in listed {
            let mut logs = self.followers.keys().chain(listed.iter().copied().take(MAX_FILES));
            if self.followers.contains_key(path) || logs.any(|log| is_rotation_of(path, log)) {
                continue;
            }
            if self.followers.len() >= MAX_FILES {
                return false;
            }
            self.follow(path);
        }
        true
    }

    fn follow(&mut self, path: &Path) {
        let identity = identity_at(path);
        // The same file under two names, through a link, is read once.
        if identity.is_some() && self.followers.keys().any(|log| identity_at(log) == identity) {
            return;
        }
        // The old lines of an idle file that is written again must not pass for new ones.
        let start = if self.idle.contains(path) { ReadFrom::NearEnd } else { self.start };
        let reader = LogReader::new(self.settings.clone(), None);
        let mut follower = LogFollower::new(path.to_owned(), start, reader);
        if let Some(identity) = identity {
            for other in self.followers.values_mut() {
                follower.take_from(other, identity);
            }
        }
        self.followers.insert(path.to_owned(), follower);
    }
}

/// Takes the idle files out of a list that is too long to follow.
fn take_idle(files: &mut Vec<PathBuf>) -> Vec<PathBuf> {
    if files.len() <= MAX_FILES {
        return Vec::new();
    }

    let is_recent = |path: &PathBuf| {
        last_written(path).is_some_and(|time| time.elapsed().unwrap_or_default() < IDLE_AFTER)
    };
    // The sort is stable, so of files with one time the last by name counts as the newest.
    files.sort_by_cached_key(|path| last_written(path));
    let idle_count = files.partition_point(|path| !is_recent(path));
    files.drain(..idle_count.min(files.len() - 1)).collect()
}

fn identity_at(path: &Path) -> Option<FileId> {
    path.metadata().ok().as_ref().map(FileId::of)
}

impl LogPoller for MatchingLogs {
    fn poll(&mut self, now: Instant, buffer: &mut [u8]) -> bool {
        let mut listings: Vec<_> = self.patterns.iter().map(LogPattern::list).collect();
        let mut idle: BTreeSet<_> = listings.iter_mut().flatten().flat_map(take_idle).collect();
        let listed: BTreeSet<_> = listings.iter().flatten().flatten().collect();
        // Another pattern may want a file that this one leaves out.
        idle.retain(|path| !listed.contains(path));
        self.followers.retain(|path, _| !idle.contains(path));
        let has_room = self.discover(&listed);
        self.idle = idle;
        self.start = ReadFrom::Beginning;

        let handle = &self.handle;
        for follower in self.followers.values_mut() {
            follower.poll(now, buffer, &mut |pod, observation, arrival| {
                handle.observe(pod, observation, arrival);
            });
            handle.count_lines(follower.take_counts());
        }

        let mut is_stalled = false;
        for (pattern, listing) in self.patterns.iter().zip(&listings) {
            let followers =
                || self.followers.values().filter(|follower| pattern.matches(follower.path()));
            let trouble = match listing {
                // A file that no longer matches may still be written, as in a rotation.
                Err(_) if followers().any(|follower| follower.trouble(now).is_none()) => None,
                Err(trouble) => Some(printable(trouble).into_owned()),
                Ok(_) if !has_room => Some(format!("more than {MAX_FILES} files match")),
                Ok(_) => followers()
                    .filter(|follower| listed.iter().any(|path| *path == follower.path()))
                    .find_map(|follower| follower.trouble(now)),
            };
            is_stalled |= trouble.is_some();
            handle.report(pattern.as_str(), trouble);
        }
        let mut profile = LogProfile::default();
        self.followers.values().for_each(|follower| profile += follower.profile());
        handle.set_state(None, SourceState { is_stalled, ..SourceState::from(profile) });
        self.followers.values().any(LogFollower::is_behind)
    }
}
