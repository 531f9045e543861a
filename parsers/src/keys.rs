//! The names that logs give to the parts of a request.
//!
//! Names are compared in lower case, without punctuation, and without a prefix from [`PREFIXES`].

use std::collections::HashMap;
use std::hash::BuildHasherDefault;
use std::sync::LazyLock;

use crate::{Fingerprint, length_before};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Method,
    Target,
    Status,
    Agent,
    Source,
    Time,
    Referer,
    ForwardedFor,
    Duration,
    Id,
    Thread,
    /// Free text, which may itself be a log line.
    Message,
}

impl Role {
    pub(crate) const COUNT: usize = Self::Message as usize + 1;
}

/// For each role, its names from most to least trusted.
const NAMES: &[(Role, &str)] = &[
    (Role::Method, "method verb methodname meth"),
    (
        Role::Target,
        "originalurl originaluri urlpath urloriginal uri uristem uripath path pathname rawpath \
         fullpath pathinfo url urlfull fullurl target line firstline request req endpoint route \
         envoyoriginalpath envoyoriginpath",
    ),
    (
        Role::Status,
        "downstreamstatus responsestatuscode responsestatus responsecode resstatuscode resstatus \
         respstatuscode respstatus respcode rescode statuscode scstatus status finalstatus code \
         response resp sc s",
    ),
    (Role::Agent, "useragentoriginal useragent clientuseragent useragentstring ua agent browser"),
    (
        Role::Source,
        "downstreamremoteaddress remoteaddr remoteaddress remoteip remoteipaddress peeraddr \
         peeraddress peerip netpeerip netsockpeeraddr networkpeeraddress clientaddr clientaddress \
         clientip clienthost sourceaddress sourceip sourceips sourceaddr srcip srcaddr remotehost remote \
         client peer cip callerip userip connectingip ipaddress ipaddr ip realip src source from addr address host h",
    ),
    (
        Role::Time,
        "timestamp time ts t timeiso8601 timelocal datetime eventtime starttime startutc \
         startedat asctime date timemillis msec",
    ),
    (Role::Referer, "referer referrer ref"),
    (Role::ForwardedFor, "forwardedfor xff"),
    (Role::Duration, "duration latency elapsed elapsedtime responsetime took timetaken dur"),
    (Role::Id, "requestid reqid correlationid correlation rid traceid"),
    (Role::Thread, "threadname thread"),
    (Role::Message, "message msg m renderedmessage shortmessage event log text content body"),
];

const PREFIXES: [&str; 8] = ["http", "requested", "request", "req", "headers", "header", "cs", "x"];

/// Keys of durations whose unit is fixed by a standard or by the server that coined them.
const FIXED_UNITS: [(&str, f64); 2] = [("request_time", 1.0), ("event.duration", 1e-9)];

/// What lies under these keys is about something else, or was written by the client.
const FOREIGN: &str = "upstream upstreams origin backend service tries destination server local \
    query querystring params parameters args body form cookies payload resource labels kubernetes \
    route user err error exception file process host db config outgoing outbound q search \
    stack stacktrace caller redirect location script filename";

const MAX_NAME_BYTES: usize = 48;

/// Added to the rank of a key with a vendor's prefix, so that every plain key is trusted more.
const VENDOR_RANKS: u8 = 100;

/// Lower ranks are more trusted.
pub(crate) type Meaning = (Role, u8);

/// The table is fixed, so no input can make its names collide, and a cheap hash will do.
type Meanings = HashMap<&'static [u8], Meaning, BuildHasherDefault<Fingerprint>>;

static MEANINGS: LazyLock<Meanings> = LazyLock::new(|| {
    let ranked = |&(role, names): &(Role, &'static str)| {
        names.split_whitespace().zip(1..).map(move |(name, rank)| (name.as_bytes(), (role, rank)))
    };
    NAMES.iter().flat_map(ranked).collect()
});

/// The built-in names, and the user's.
#[derive(Debug, Default)]
pub(crate) struct Keys {
    named: Vec<(Role, String)>,
}

impl Keys {
    pub fn add(&mut self, role: Role, key: &str) {
        self.named.push((role, key.to_owned()));
    }

    pub fn meaning(&self, parents: &[&str], key: &str) -> Option<Meaning> {
        let upwards = || parts(key).chain(parents.iter().rev().flat_map(|parent| parts(parent)));
        let is_at = |path: &str| {
            let mut keys = upwards();
            parts(path).all(|want| keys.next() == Some(want))
        };
        if let Some(&(role, _)) = self.named.iter().find(|(_, path)| is_at(path)) {
            return Some((role, 0));
        }
        if parents.is_empty() && length_before(key.as_bytes(), |byte| byte == b'.') == key.len() {
            return look_up(&[key.as_bytes()]).or_else(|| after_vendor(key.as_bytes()));
        }
        let mut keys = upwards();
        let (leaf, parent) = (keys.next()?, keys.next()?);
        let meaning = look_up(&[parent, leaf]).or_else(|| look_up(&[leaf]))?;
        (admits(parent, meaning.0) && keys.all(|above| admits(above, meaning.0))).then_some(meaning)
    }
}

/// The meaning of a key with a vendor's prefix, such as `ibm_userAgent`. The change from an
/// underscore to camel case shows where the name starts.
fn after_vendor(key: &[u8]) -> Option<Meaning> {
    let (vendor, name) = key.split_at(key.iter().position(|&byte| byte == b'_')?);
    if !name.iter().any(u8::is_ascii_uppercase) || is_foreign_name(vendor) {
        return None;
    }
    look_up(&[name]).map(|(role, rank)| (role, rank + VENDOR_RANKS))
}

/// The names in a dotted key, last first.
fn parts(key: &str) -> impl Iterator<Item = &[u8]> {
    key.as_bytes().rsplit(|&byte| byte == b'.')
}

fn admits(parent: &[u8], role: Role) -> bool {
    if is_headers(parent) {
        return matches!(role, Role::Agent | Role::Referer | Role::ForwardedFor);
    }
    !is_foreign_name(parent)
}

pub(crate) fn is_headers(key: &[u8]) -> bool {
    key.last_chunk::<7>().is_some_and(|end| end.eq_ignore_ascii_case(b"headers"))
}

/// Whether an unknown key, or any above it, says that its value is not this request's own.
pub(crate) fn is_foreign(parents: &[impl AsRef<str>], key: &str) -> bool {
    let mut above = parents.iter().flat_map(|parent| parts(parent.as_ref()));
    above.any(|p| is_headers(p) || is_foreign_name(p))
        || key.as_bytes().split(|byte| b"_-.".contains(byte)).any(is_foreign_name)
}

fn is_foreign_name(key: &[u8]) -> bool {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| FOREIGN.split_whitespace().collect());
    NAMES.iter().any(|name| name.as_bytes().eq_ignore_ascii_case(key))
}

fn look_up(parts: &[&[u8]]) -> Option<Meaning> {
    let mut buffer = [0; MAX_NAME_BYTES];
    let mut name = match parts {
        &[name] if name.iter().all(u8::is_ascii_lowercase) => name,
        _ => normalised(parts, &mut buffer)?,
    };
    let length = name.len();
    loop {
        if let Some(&meaning) = MEANINGS.get(name) {
            // `RequestAddr` and `http_host` are the address that was asked, not the one that asked.
            let is_server = name.len() < length && matches!(name, b"addr" | b"host");
            return (!is_server).then_some(meaning);
        }
        let mut prefixes = PREFIXES.iter().map(|prefix| prefix.as_bytes());
        name = prefixes.find_map(|prefix| {
            (prefix.first() == name.first()).then(|| name.strip_prefix(prefix))?
        })?;
    }
}

/// The letters and digits of `parts` in lower case, if they fit in `buffer`.
fn normalised<'a>(parts: &[&[u8]], buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let mut length = 0;
    for part in parts {
        for byte in part.iter().filter(|byte| byte.is_ascii_alphanumeric()) {
            // This bit makes a letter lower case, and digits have it already.
            *buffer.get_mut(length)? = byte | 0x20;
            length += 1;
        }
    }
    Some(&buffer[..length])
}

/// The seconds in one unit of a duration, if its key says: `duration_ms`, `ElapsedMilliseconds`.
pub(crate) fn unit_of(key: &str) -> Option<f64> {
    if let Some(&(_, unit)) = FIXED_UNITS.iter().find(|&&(name, _)| name == key) {
        return Some(unit);
    }
    if !key.ends_with('s') {
        return None;
    }
    let (name, unit) = key.split_at(key.rfind(|c: char| !c.is_ascii_lowercase())?);
    let unit = crate::value::unit(&unit.trim_start_matches(['_', '-', '.']).to_ascii_lowercase())?;
    let is_duration = matches!(look_up(&[name.as_bytes()]), Some((Role::Duration, _)))
        || matches!(name, "time" | "request_time" | "requestTime");
    is_duration.then_some(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn role(keys: &Keys, path: &[&str]) -> Option<Role> {
        let (key, parents) = path.split_last().unwrap();
        keys.meaning(parents, key).map(|(role, _)| role)
    }

    #[test]
    fn no_name_has_two_meanings() {
        let count: usize = NAMES.iter().map(|(_, names)| names.split_whitespace().count()).sum();
        assert_eq!(MEANINGS.len(), count);
    }

    #[test]
    fn a_key_is_read_in_its_context() {
        let keys = Keys::default();
        assert_eq!(role(&keys, &["request_User-Agent"]), Some(Role::Agent));
        assert_eq!(role(&keys, &["user_agent", "original"]), Some(Role::Agent));
        assert_eq!(role(&keys, &["upstream_status"]), None);
        assert_eq!(role(&keys, &["upstream", "status"]), None);
        assert_eq!(role(&keys, &["req", "query", "user_agent"]), None);
        assert_eq!(role(&keys, &["req", "headers", "status"]), None);
    }

    #[test]
    fn the_users_keys_win() {
        let mut keys = Keys::default();
        keys.add(Role::Status, "upstream.path");
        assert_eq!(role(&keys, &["a", "upstream", "path"]), Some(Role::Status));
        assert_eq!(role(&keys, &["path"]), Some(Role::Target));
    }
}
