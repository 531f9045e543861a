//! The containers that the lines of a merged log name.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasherDefault;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use probelens_parsers::wrapper::{self, Origin};
use probelens_parsers::{Fingerprint, length_before};

use super::Table;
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
    key_of_names([origin.namespace, origin.pod, origin.container].map(str::as_bytes))
}

#[inline(always)]
fn key_of_names([namespace, pod, container]: [&[u8]; 3]) -> Fingerprint {
    Fingerprint::of(namespace).and(pod).and(container)
}

/// The key of the container that a line seems to name, at a fraction of the cost of unwrapping it.
/// A wrong guess gives a key that no container has.
#[inline]
pub fn key_at_a_glance(line: &[u8], table: Option<&Table>) -> Option<Fingerprint> {
    match table {
        Some(table) => Some(key_of_names(table.origin(line))),
        None if line.starts_with(b"{") => Some(key_of_names(labels_in(line))),
        // stern's prefix is two or three words.
        None => {
            let end = memchr::memchr_iter(b' ', line).nth(2)?;
            wrapper::unwrap(str::from_utf8(&line[..=end]).ok()?).origin.map(key_of)
        }
    }
}

/// The namespace, pod and container, as Cloud Logging and Fluent Bit label them.
#[inline]
fn labels_in(object: &[u8]) -> [&[u8]; 3] {
    const KEY_END: &str = "_name\":";
    static KEYS: LazyLock<Finder> = LazyLock::new(|| Finder::new(KEY_END));
    let mut names: [&[u8]; 3] = [b""; 3];
    let mut rest = object;
    while names.iter().any(|name| name.is_empty())
        && let Some(at) = KEYS.find(rest)
    {
        let key = &rest[..at];
        rest = rest[at + KEY_END.len()..].trim_ascii_start();
        let starts = ["namespace", "pod", "container"];
        if let Some(part) = starts.iter().position(|start| key.ends_with(start.as_bytes()))
            && let Some(value) = rest.strip_prefix(b"\"")
        {
            (names[part], rest) = value.split_at(length_before(value, |byte| byte == b'"'));
        }
    }
    names
}
