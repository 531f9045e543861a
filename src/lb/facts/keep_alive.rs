//! How long a backend's pods keep an idle connection, by the best evidence that there is.

use super::Facts;
use crate::k8s::Pod;
use crate::k8s::server_command::{KeepAliveSetting, ServerCommand};
use crate::lb::network::Sidecar;
use crate::model::protocol::Protocol;
use crate::model::requests::{Announced, Idle};
use crate::model::web_servers::{GUNICORN, UVICORN, WebServer};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeepAlive {
    /// The app closes after every answer, so no connection is ever reused.
    Off {
        is_seen: bool,
    },
    Announced(i64),
    /// An idle connection was closed after about this many seconds.
    Measured(i64),
    /// The command line or the environment sets it.
    Configured(i64),
    /// Nothing shows a setting, so the server's default is assumed.
    Default(&'static WebServer),
    /// An idle connection was still open after this many seconds.
    Over(i64),
    /// The load balancer's connections end at this proxy, whose setting no pod shows.
    OfSidecar(Sidecar),
    Unknown,
}

impl KeepAlive {
    pub fn seconds(self) -> Option<i64> {
        match self {
            Self::Announced(seconds) | Self::Measured(seconds) | Self::Configured(seconds) => {
                Some(seconds)
            }
            Self::Default(server) => Some(server.default_seconds),
            Self::Off { .. } | Self::Over(_) | Self::OfSidecar(_) | Self::Unknown => None,
        }
    }

    /// Whether the pods showed it, so that it is not inferred.
    pub fn is_seen(self) -> bool {
        matches!(
            self,
            Self::Off { is_seen: true } | Self::Announced(_) | Self::Measured(_) | Self::Over(_)
        )
    }

    /// Whether the load balancer is always the first to close. `None` if nothing shows.
    pub fn outlasts(self, idle_seconds: i64) -> Option<bool> {
        match self {
            Self::Off { .. } => Some(true),
            Self::Over(seconds) if seconds >= idle_seconds => Some(true),
            _ => Some(self.seconds()? > idle_seconds),
        }
    }

    /// The start of a sentence.
    pub fn describe(self) -> String {
        match self {
            Self::Off { is_seen: true } => "the app closes each connection after its answer".into(),
            Self::Off { is_seen: false } => {
                "by its command line, the app closes each connection after its answer".into()
            }
            Self::Announced(seconds) => format!("the app announces a keep-alive of {seconds} s"),
            Self::Measured(seconds) => {
                format!("the app's keep-alive ended an idle connection within {seconds} s")
            }
            Self::Configured(seconds) => {
                format!("the app's command line or environment sets a keep-alive of {seconds} s")
            }
            Self::Default(WebServer { name, default_seconds, .. }) => {
                format!("{name} has a keep-alive of {default_seconds} s by default")
            }
            Self::Over(seconds) => format!("the app's keep-alive is more than {seconds} s"),
            Self::OfSidecar(sidecar) => {
                format!("the keep-alive is that of {}'s sidecar", sidecar.name())
            }
            Self::Unknown => "nothing shows the app's keep-alive".into(),
        }
    }
}

impl Facts<'_, '_> {
    /// How long the load balancer reuses an idle connection. `None` where a close cannot lose a
    /// request, as with HTTP/2, or where that time is not known.
    pub fn reuse_seconds(&self) -> Option<i64> {
        let prediction = self.prediction().filter(|it| it.is_created && it.serves_pages)?;
        let is_http1 = matches!(prediction.traffic_protocol, Protocol::Http | Protocol::Https);
        if is_http1 { self.timeouts.idle_seconds } else { None }
    }

    pub fn keep_alive(&self) -> KeepAlive {
        if let Some(sidecar) = self.sidecar() {
            return KeepAlive::OfSidecar(sidecar);
        }

        // In a rollout the pods can differ, and the shortest loses requests.
        let announced = self.transcripts().filter_map(|asked| Some(asked.reuse()?.1.keep_alive));
        let shortest = announced.min_by_key(|announced| match announced {
            Announced::Seconds(seconds) => *seconds,
            Announced::Nothing => i64::MAX - 1,
            Announced::Close => i64::MAX,
        });
        let idle = self.transcripts().find_map(|asked| asked.idle);
        let open_for = match (shortest, idle) {
            (Some(Announced::Close), _) => return KeepAlive::Off { is_seen: true },
            (Some(Announced::Seconds(seconds)), _) => return KeepAlive::Announced(seconds),
            (_, Some(Idle::ClosedAfter(time))) => {
                return KeepAlive::Measured(time.as_secs_f64().round().max(1.0) as i64);
            }
            (_, Some(Idle::OpenAfter(time))) => Some(time.as_secs().cast_signed()),
            (_, None) => None,
        };

        let inferred = self.inferred_keep_alive(shortest.is_some());
        match open_for {
            Some(open_for) if inferred.seconds().is_none_or(|it| it < open_for) => {
                KeepAlive::Over(open_for)
            }
            _ => inferred,
        }
    }

    /// The server on the serving port.
    pub fn web_server(&self) -> Option<&'static WebServer> {
        let by_header = self.transcripts().find_map(|asked| asked.reuse()?.1.server);
        let by_command = self.server_command().map(|command| command.server);
        // uvicorn as gunicorn's worker sends its own name, and takes gunicorn's setting.
        if by_header == Some(&UVICORN) && by_command == Some(&GUNICORN) {
            return by_command;
        }
        by_header.or(by_command)
    }

    /// The mesh's proxy that the load balancer's requests go through.
    pub fn sidecar(&self) -> Option<Sidecar> {
        self.sidecar_of(self.target()?.endpoints().last()?)
    }

    pub(super) fn sidecar_of(&self, pod: &Pod) -> Option<Sidecar> {
        Sidecar::of(self.store, pod, self.target()?.serving_port()?)
    }

    fn inferred_keep_alive(&self, was_left_open: bool) -> KeepAlive {
        let Some(server) = self.web_server() else { return KeepAlive::Unknown };
        let command = self.server_command().filter(|command| command.server == server);
        match command.map_or(KeepAliveSetting::NotSet, |command| command.keep_alive) {
            KeepAliveSetting::NotSet => KeepAlive::Default(server),
            KeepAliveSetting::Seconds(seconds) => KeepAlive::Configured(seconds),
            KeepAliveSetting::Off if !was_left_open => KeepAlive::Off { is_seen: false },
            KeepAliveSetting::Off | KeepAliveSetting::Hidden => KeepAlive::Unknown,
        }
    }

    fn server_command(&self) -> Option<ServerCommand> {
        self.serving_container()?.1.server
    }
}
