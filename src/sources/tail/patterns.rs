//! `run --log`: the files that match some patterns, as they come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::file::FileId;
use super::rotated::{is_plain, is_rotation_of};
use super::{LogFollower, LogPoller, Start};
use crate::decode::logs::{LogProfile, LogReader, LogSettings};
use crate::model::text::printable;
use crate::sources::handle::SourceHandle;
use crate::verdict::SourceState;

/// The most files that are followed at once. Needing more is shown as trouble.
const MAX_FILES: usize = 256;

/// Where a pattern matches too many files, as years of dated logs do, only the newest is
/// followed, with any other that was written within this time.
const IDLE_AFTER: Duration = Duration::from_secs(3600);

/// A file's name, or a glob.
#[derive(Debug, Clone)]
pub struct LogPattern {
    text: String,
    /// `None` for a plain name.
    glob: Option<glob::Pattern>,
}

impl std::str::FromStr for LogPattern {
    type Err = glob::PatternError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_glob = text.contains(['*', '?', '[']) && !Path::new(text).exists();
        let glob = is_glob.then(|| text.trim_start_matches("./").parse()).transpose()?;
        Ok(Self { text: text.to_owned(), glob })
    }
}

impl LogPattern {
    /// A plain name is listed even while it is missing, so that its follower can say why.
    fn list(&self) -> Result<Vec<PathBuf>, String> {
        let Some(pattern) = &self.glob else { return Ok(vec![PathBuf::from(&self.text)]) };
        let entries = glob::glob(pattern.as_str()).map_err(|error| error.to_string())?;
        let (found, errors): (Vec<_>, Vec<_>) = entries.partition(Result::is_ok);
        let files = found.into_iter().flatten().filter(|path| is_plain(path) && !path.is_dir());
        let files: Vec<_> = files.collect();
        if !files.is_empty() {
            return Ok(files);
        }
        Err(match errors.into_iter().find_map(Result::err) {
            Some(error) => format!("cannot read {}: {}", error.path().display(), error.error()),
            None => format!("no file matches {}", self.text),
        })
    }

    fn matches(&self, path: &Path) -> bool {
        self.glob.as_ref().map_or(path == Path::new(&self.text), |glob| glob.matches_path(path))
    }
}

#[derive(Debug)]
pub struct Patterns {
    patterns: Vec<LogPattern>,
    settings: Arc<LogSettings>,
    handle: SourceHandle,
    followers: BTreeMap<PathBuf, LogFollower>,
    /// The matching files that the last poll left out as idle.
    idle: BTreeSet<PathBuf>,
    start: Start,
}

impl Patterns {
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
            start: Start::NearEnd,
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
            let identity = identity_at(path);
            // The same file under two names, through a link, is read once.
            let is_alias = || {
                identity.is_some() && self.followers.keys().any(|log| identity_at(log) == identity)
            };
            if !is_alias() {
                // The old lines of a file that wakes up must not pass for new ones.
                let start = if self.idle.contains(path) { Start::NearEnd } else { self.start };
                let reader = LogReader::new(self.settings.clone(), None);
                let mut follower = LogFollower::new(path.clone(), start, reader);
                if let Some(identity) = identity {
                    self.followers
                        .values_mut()
                        .for_each(|other| follower.take_from(other, identity));
                }
                self.followers.insert(path.clone(), follower);
            }
        }
        true
    }
}

/// Takes the idle files out of a list that is too long to follow.
fn take_idle(files: &mut Vec<PathBuf>) -> Vec<PathBuf> {
    if files.len() <= MAX_FILES {
        return Vec::new();
    }
    let written = |path: &PathBuf| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let is_recent = |path: &PathBuf| {
        written(path).is_some_and(|time| time.elapsed().unwrap_or_default() < IDLE_AFTER)
    };
    // The sort is stable, so of files with one time the last by name counts as the newest.
    files.sort_by_cached_key(written);
    let idle_count = files.partition_point(|path| !is_recent(path));
    files.drain(..idle_count.min(files.len() - 1)).collect()
}

fn identity_at(path: &Path) -> Option<FileId> {
    path.metadata().ok().as_ref().map(FileId::of)
}

impl LogPoller for Patterns {
    fn poll(&mut self, now: Instant, scratch: &mut [u8]) -> bool {
        let mut listings: Vec<_> = self.patterns.iter().map(LogPattern::list).collect();
        let mut idle: BTreeSet<_> = listings.iter_mut().flatten().flat_map(take_idle).collect();
        let listed: BTreeSet<_> = listings.iter().flatten().flatten().collect();
        // Another pattern may want a file that this one leaves out.
        idle.retain(|path| !listed.contains(path));
        self.followers.retain(|path, _| !idle.contains(path));
        let has_room = self.discover(&listed);
        self.idle = idle;
        self.start = Start::Beginning;

        let handle = &self.handle;
        for follower in self.followers.values_mut() {
            follower.poll(now, scratch, &mut |pod, observation, arrival| {
                handle.observe(pod, observation, arrival);
            });
            handle.count_lines(follower.take_counts());
        }

        let mut is_stalled = false;
        for (pattern, listing) in self.patterns.iter().zip(&listings) {
            let followers =
                || self.followers.values().filter(|follower| pattern.matches(follower.path()));
            let trouble = match listing {
                Err(_) if followers().any(|follower| follower.trouble(now).is_none()) => None,
                Err(trouble) => Some(printable(trouble).into_owned()),
                Ok(_) if !has_room => Some(format!("more than {MAX_FILES} files match")),
                Ok(_) => followers()
                    .filter(|follower| listed.iter().any(|path| *path == follower.path()))
                    .find_map(|follower| follower.trouble(now)),
            };
            is_stalled |= trouble.is_some();
            handle.report(&pattern.text, trouble);
        }
        let mut profile = LogProfile::default();
        self.followers.values().for_each(|follower| profile += follower.profile());
        handle.set_state(None, SourceState { is_stalled, ..SourceState::from(profile) });
        self.followers.values().any(LogFollower::is_behind)
    }
}
