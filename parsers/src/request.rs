//! What a line says of a request.

use std::borrow::Cow;

use std::net::IpAddr;
use std::time::Duration;

use crate::Fingerprint;
use crate::time::LogTime;

/// A line that starts a request has no `status`, and one that ends it may have no `target`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request<'a> {
    pub method: Option<&'static str>,
    /// The path, with its query.
    pub target: Option<Cow<'a, str>>,
    /// The status that the client was sent. 0 if it was sent none.
    pub status: Option<u16>,
    /// Starts with the user agent. Where a line does not delimit it, more may follow.
    pub agent: Option<Cow<'a, str>>,
    pub source: Option<IpAddr>,
    /// It has a referer, or was forwarded for another client.
    pub is_relayed: bool,
    /// The client had left before the answer was sent, whatever the status says.
    pub is_aborted: bool,
    pub time: Option<LogTime>,
    /// Only where the line makes the unit certain.
    pub duration: Option<Duration>,
    /// The same on each line of this request, and on no other's.
    pub id: Option<Fingerprint>,
    /// The same on each line of this request, and perhaps on later ones.
    pub thread: Option<Fingerprint>,
    /// The same for lines of one format.
    pub shape: Fingerprint,
}

impl<'a> Request<'a> {
    /// Whether nothing in it names the client, or rules out a check, or says that the client left.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.agent.is_none() && !self.is_relayed && !self.is_aborted
    }

    /// Fills the gaps in `self` from `other`.
    pub(crate) fn or(self, other: Request<'a>) -> Self {
        Self {
            shape: if self.target.is_some() { self.shape } else { other.shape },
            method: self.method.or(other.method),
            target: self.target.or(other.target),
            status: self.status.or(other.status),
            agent: self.agent.or(other.agent),
            source: self.source.or(other.source),
            is_relayed: self.is_relayed || other.is_relayed,
            is_aborted: self.is_aborted || other.is_aborted,
            time: self.time.or(other.time),
            duration: self.duration.or(other.duration),
            id: self.id.or(other.id),
            thread: self.thread.or(other.thread),
        }
    }

    pub(crate) fn into_owned(self) -> Request<'static> {
        let own = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        Request { target: self.target.map(own), agent: self.agent.map(own), ..self }
    }
}
