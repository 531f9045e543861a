//! `run --log`: the files that match some patterns, as they come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::file::Identity;
use super::rotated::{is_plain, is_rotation_of};
use super::{Source, Start, Stream};
use crate::daemon::{Monitor, SourceKind};
use crate::decode::logs::{LogProfile, LogReader, LogSettings};
use crate::model::text::printable;
use crate::verdict::SourceState;

/// Further matching files are not read, and that is shown as trouble.
const MAX_STREAMS: usize = 256;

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
    /// A plain name is listed even while it is missing, so that its stream can say why.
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
    monitor: Arc<Monitor>,
    streams: BTreeMap<PathBuf, Stream>,
    start: Start,
}

impl Patterns {
    pub fn new(
        patterns: Vec<LogPattern>,
        settings: Arc<LogSettings>,
        monitor: Arc<Monitor>,
    ) -> Self {
        Self { patterns, settings, monitor, streams: BTreeMap::new(), start: Start::NearEnd }
    }

    /// Gives each listed log a stream. False if there are too many.
    fn discover(&mut self, listed: &BTreeSet<&PathBuf>) -> bool {
        self.streams.retain(|path, stream| stream.is_open() || listed.contains(path));
        for &path in listed {
            let mut logs = self.streams.keys().chain(listed.iter().copied().take(MAX_STREAMS));
            if self.streams.contains_key(path) || logs.any(|log| is_rotation_of(path, log)) {
                continue;
            }
            if self.streams.len() >= MAX_STREAMS {
                return false;
            }
            let identity = identity_at(path);
            // The same file under two names, through a link, is read once.
            let is_alias = || {
                identity.is_some() && self.streams.keys().any(|log| identity_at(log) == identity)
            };
            if !is_alias() {
                let mut stream = Stream::new(
                    path.clone(),
                    self.start,
                    LogReader::new(self.settings.clone(), None),
                );
                if let Some(identity) = identity {
                    self.streams.values_mut().for_each(|other| stream.take_from(other, identity));
                }
                self.streams.insert(path.clone(), stream);
            }
        }
        true
    }
}

fn identity_at(path: &Path) -> Option<Identity> {
    path.metadata().ok().as_ref().map(Identity::of)
}

impl Source for Patterns {
    fn poll(&mut self, now: Instant, scratch: &mut [u8]) -> bool {
        let listings: Vec<_> = self.patterns.iter().map(LogPattern::list).collect();
        let listed: BTreeSet<_> = listings.iter().flatten().flatten().collect();
        let has_room = self.discover(&listed);
        self.start = Start::Beginning;

        let monitor = &self.monitor;
        for stream in self.streams.values_mut() {
            stream.poll(now, scratch, &mut |pod, observation, arrival| {
                monitor.observe(pod, observation, arrival);
            });
            monitor.counters.add(stream.take_counts());
        }

        let mut is_stalled = false;
        for (pattern, listing) in self.patterns.iter().zip(&listings) {
            let streams = || self.streams.values().filter(|stream| pattern.matches(stream.path()));
            let trouble = match listing {
                Err(_) if streams().any(|stream| stream.trouble(now).is_none()) => None,
                Err(trouble) => Some(printable(trouble).into_owned()),
                Ok(_) if !has_room => Some(format!("more than {MAX_STREAMS} files match")),
                Ok(_) => streams()
                    .filter(|stream| listed.iter().any(|path| *path == stream.path()))
                    .find_map(|stream| stream.trouble(now)),
            };
            is_stalled |= trouble.is_some();
            monitor.report_source(SourceKind::Log, &pattern.text, trouble);
        }
        let mut profile = LogProfile::default();
        self.streams.values().for_each(|stream| profile += stream.profile());
        monitor.update_own(|tracker| {
            tracker.set_log_state(SourceState { is_stalled, ..SourceState::from(profile) });
        });
        self.streams.values().any(Stream::is_behind)
    }
}
