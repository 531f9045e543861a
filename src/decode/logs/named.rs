//! The containers that the lines of a merged log name.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasherDefault;

use probelens_parsers::wrapper::{self, Origin};
use probelens_parsers::{Fingerprint, length_before};

use super::container::ContainerLog;
use super::scan::Pace;
use crate::model::observation::PodName;
use crate::model::text::printable;

/// The longest name that Kubernetes allows a container.
const MAX_CONTAINER_CHARS: usize = 63;

#[derive(Debug, Default)]
pub struct NamedLogs {
    logs: BTreeMap<Fingerprint, ContainerLog>,
    /// The key of each container that is being skimmed, by its kubectl prefix. Every line of a log
    /// is looked up here, so it is small enough to stay in the processor's cache.
    skimmed: HashMap<Fingerprint, Fingerprint, BuildHasherDefault<Fingerprint>>,
}

impl NamedLogs {
    pub fn len(&self) -> usize {
        self.logs.len()
    }

    pub fn is_empty(&self) -> bool {
        self.logs.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &ContainerLog> {
        self.logs.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut ContainerLog> {
        self.skimmed.clear();
        self.logs.values_mut()
    }

    /// Starts a log at `offset` if the container has none, and gives its key.
    pub fn include(&mut self, origin: Origin<'_>, offset: u64) -> Fingerprint {
        let key = key_of(origin);
        self.logs.entry(key).or_insert_with(|| {
            let name: String =
                printable(origin.container).chars().take(MAX_CONTAINER_CHARS).collect();
            let pod = PodName::new(origin.namespace, origin.pod);
            ContainerLog::new(Some(pod), (!name.is_empty()).then(|| name.into()), offset)
        });
        key
    }

    pub fn get(&self, key: Fingerprint) -> Option<&ContainerLog> {
        self.logs.get(&key)
    }

    /// Lets a container read what stands at `offset`, which may end its skim.
    pub fn update<T>(
        &mut self,
        key: Fingerprint,
        offset: u64,
        read: impl FnOnce(&mut ContainerLog) -> T,
    ) -> Option<T> {
        let log = self.logs.get_mut(&key)?;
        let was_skimmed = log.pace(offset) == Pace::Skim;
        let result = read(log);
        if was_skimmed && log.pace(offset) != Pace::Skim {
            self.skimmed.retain(|_, skimmed| *skimmed != key);
        }
        Some(result)
    }

    /// The key of the container with this kubectl prefix, if its line at `offset` may be skimmed.
    #[inline]
    pub fn skimmed_key(&mut self, prefix: &[u8], offset: u64) -> Option<Fingerprint> {
        self.skimmed
            .get(&Fingerprint::of(prefix))
            .copied()
            .or_else(|| self.begin_skim(prefix, offset))
    }

    fn begin_skim(&mut self, prefix: &[u8], offset: u64) -> Option<Fingerprint> {
        let key = key_of(wrapper::unwrap(str::from_utf8(prefix).ok()?).origin?);
        self.get(key).filter(|log| log.pace(offset) == Pace::Skim)?;
        self.skimmed.insert(Fingerprint::of(prefix), key);
        Some(key)
    }
}

/// `[pod/NAME/CONTAINER]`, if the first line starts so.
#[inline]
pub fn kubectl_prefix(lines: &[u8]) -> Option<&[u8]> {
    if !lines.starts_with(b"[pod/") {
        return None;
    }
    let end = length_before(lines, |byte| (byte == b']') | (byte == b'\n'));
    lines.get(..=end).filter(|prefix| prefix.ends_with(b"]"))
}

pub fn key_of(origin: Origin<'_>) -> Fingerprint {
    Fingerprint::of(origin.namespace).and(origin.pod).and(origin.container)
}
