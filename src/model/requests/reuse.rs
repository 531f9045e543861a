//! What a pod's answers show of how long it keeps a connection open.

use std::time::Duration;

use super::{Purpose, Request, Transcript};
use crate::model::protocol::Protocol;
use crate::model::web_servers::WebServer;

/// How long an idle connection is held. The shortest defaults are 2 and 5 s, and a container
/// runtime passes a close on a second late.
pub const IDLE_HOLD: Duration = Duration::from_millis(6500);

/// What an answer over HTTP/1 says of its connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reuse {
    pub keep_alive: Announced,
    pub server: Option<&'static WebServer>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Announced {
    /// The connection ends with this answer.
    Close,
    Seconds(i64),
    /// It stays open, and the app does not say for how long.
    Nothing,
}

/// What became of a connection that was left idle after an answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Idle {
    ClosedAfter(Duration),
    OpenAfter(Duration),
}

impl Transcript {
    /// What the serving port says of its connections. Many servers close only after an error, so an
    /// answer that leaves the connection open comes first.
    pub fn reuse(&self) -> Option<(&Request, Reuse)> {
        let serving = self.plan.traffic.as_ref()?;
        let like_users = self.exchanges.iter().filter_map(|exchange| {
            let (purpose, request) = (exchange.attempt.purpose, &exchange.attempt.request);
            let is_like_users = matches!(purpose, Purpose::Check | Purpose::Traffic)
                && (request.port, request.protocol) == (serving.port, serving.protocol)
                && matches!(request.protocol, Protocol::Http | Protocol::Https);
            if is_like_users { Some((request, exchange.answer()?.reuse?)) } else { None }
        });
        like_users.min_by_key(|(_, reuse)| reuse.keep_alive == Announced::Close)
    }

    /// The request after which to hold a connection, where only that can show the keep-alive.
    pub fn request_to_hold(&self) -> Option<&Request> {
        let (request, reuse) = self.reuse()?;
        (reuse.keep_alive == Announced::Nothing).then_some(request)
    }
}
