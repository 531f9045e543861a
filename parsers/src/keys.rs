//! The names that logs give to the parts of a request.
//!
//! Names are compared in lower case, without punctuation, and without a prefix from [`PREFIXES`].

use std::collections::HashMap;
use std::sync::LazyLock;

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
         envoyoriginalpath",
    ),
    (
        Role::Status,
        "downstreamstatus responsestatuscode responsestatus responsecode resstatuscode resstatus \
         respstatuscode respstatus respcode rescode statuscode scstatus status finalstatus code \
         response resp",
    ),
    (Role::Agent, "useragentoriginal useragent clientuseragent useragentstring ua agent browser"),
    (
        Role::Source,
        "downstreamremoteaddress remoteaddr remoteaddress remoteip remoteipaddress peeraddr \
         peeraddress peerip netpeerip netsockpeeraddr networkpeeraddress clientaddr clientaddress \
         clientip clienthost sourceaddress sourceip sourceaddr srcip srcaddr remotehost remote \
         client peer cip ipaddress ipaddr ip realip src source from addr address host",
    ),
    (
        Role::Time,
        "timestamp time ts t timeiso8601 timelocal datetime eventtime starttime startutc \
         startedat asctime date timemillis msec",
    ),
    (Role::Referer, "referer referrer ref"),
    (Role::ForwardedFor, "forwardedfor xff"),
    (Role::Duration, "duration latency elapsed elapsedtime responsetime took timetaken dur"),
    (Role::Id, "requestid reqid correlationid rid traceid"),
    (Role::Thread, "threadname thread"),
    (Role::Message, "message msg m renderedmessage event log text body"),
];

const PREFIXES: [&str; 8] = ["http", "requested", "request", "req", "headers", "header", "cs", "x"];

/// Keys of durations whose unit is fixed by a standard or by the server that coined them.
const FIXED_UNITS: [(&str, f64); 2] = [("request_time", 1.0), ("event.duration", 1e-9)];

/// What lies under these keys is about something else, or was written by the client.
const FOREIGN: &str = "upstream upstreams origin backend service tries destination server local \
    query querystring params parameters args body form cookies payload resource labels kubernetes \
    route user err error exception file process host db config outgoing outbound";

const MAX_NAME_BYTES: usize = 48;

/// Lower ranks are more trusted.
pub(crate) type Meaning = (Role, u8);

static MEANINGS: LazyLock<HashMap<&[u8], Meaning>> = LazyLock::new(|| {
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
        let upwards =
            || std::iter::once(&key).chain(parents.iter().rev()).flat_map(|k| k.rsplit('.'));
        let is_at = |path: &str| {
            let mut keys = upwards();
            path.rsplit('.').all(|want| keys.next() == Some(want))
        };
        if let Some(&(role, _)) = self.named.iter().find(|(_, path)| is_at(path)) {
            return Some((role, 0));
        }
        let mut keys = upwards();
        let (leaf, parent) = (keys.next()?, keys.next());
        let joined = parent.and_then(|parent| look_up(&[parent, leaf]));
        let meaning = joined.or_else(|| look_up(&[leaf]))?;
        upwards().skip(1).all(|parent| admits(parent, meaning.0)).then_some(meaning)
    }
}

fn admits(parent: &str, role: Role) -> bool {
    let is_headers =
        parent.len() >= 7 && parent.as_bytes()[parent.len() - 7..].eq_ignore_ascii_case(b"headers");
    if is_headers {
        return matches!(role, Role::Agent | Role::Referer | Role::ForwardedFor);
    }
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| FOREIGN.split_whitespace().collect());
    !NAMES.iter().any(|name| name.eq_ignore_ascii_case(parent))
}

fn look_up(parts: &[&str]) -> Option<Meaning> {
    let (mut buffer, mut length) = ([0; MAX_NAME_BYTES], 0);
    for byte in parts.iter().flat_map(|part| part.bytes()).filter(u8::is_ascii_alphanumeric) {
        *buffer.get_mut(length)? = byte.to_ascii_lowercase();
        length += 1;
    }
    let mut name = &buffer[..length];
    loop {
        if let Some(&meaning) = MEANINGS.get(name) {
            // `RequestAddr` and `http_host` are the address that was asked, not the one that asked.
            let is_server = name.len() < length && matches!(name, b"addr" | b"host");
            return (!is_server).then_some(meaning);
        }
        name = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes()))?;
    }
}

/// The seconds in one unit of a duration, if its key says: `duration_ms`, `ElapsedMilliseconds`.
pub(crate) fn unit_of(key: &str) -> Option<f64> {
    if let Some(&(_, unit)) = FIXED_UNITS.iter().find(|&&(name, _)| name == key) {
        return Some(unit);
    }
    key.ends_with('s').then_some(())?;
    let (name, unit) = key.split_at(key.rfind(|c: char| !c.is_ascii_lowercase())?);
    let unit = crate::value::unit(&unit.trim_start_matches(['_', '-', '.']).to_ascii_lowercase())?;
    let is_duration = matches!(look_up(&[name]), Some((Role::Duration, _)))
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
