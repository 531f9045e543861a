//! Parses `LISTEN=UPSTREAM`, and refuses routes that cannot work together.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr, UdpSocket};
use std::num::NonZeroU16;
use std::str::FromStr;

use crate::clients::address;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    /// `[::]` stands for every address of both families.
    pub listen: SocketAddr,
    /// Tried in order. There is at least one.
    pub upstream: Vec<SocketAddr>,
    text: String,
}

#[derive(Debug, thiserror::Error)]
pub enum RouteError {
    #[error("expected LISTEN=UPSTREAM, such as 8081=127.0.0.1:8080")]
    Form,
    #[error("leave the scheme out of {0}: any protocol passes as it is")]
    Scheme(String),
    #[error("{0} names a variable that the container does not define")]
    Variable(String),
    #[error("`{0}` must end in a port from 1 to 65535")]
    Port(String),
    #[error(transparent)]
    Resolve(#[from] address::ResolveError),
    #[error("{0} has no address")]
    NoAddress(String),
    #[error(
        "{route}: UPSTREAM is the proxy's own LISTEN port {port}, so it would connect to itself. \
         Listen on a port that the app does not use"
    )]
    Loop { route: String, port: u16 },
    #[error("{0} and {1} listen on the same port")]
    SharedPort(String, String),
}

impl Route {
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for Route {
    type Err = RouteError;

    fn from_str(text: &str) -> Result<Self, RouteError> {
        let (listen, upstream) = text.split_once('=').ok_or(RouteError::Form)?;
        Ok(Self {
            listen: addresses(listen, &Ipv6Addr::UNSPECIFIED.to_string())?[0],
            upstream: addresses(upstream, "localhost")?,
            text: text.trim().to_owned(),
        })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--proxy {}", self.text)
    }
}

/// The port follows the last colon, so `$(POD_IP):80` works for both families.
fn addresses(text: &str, default_host: &str) -> Result<Vec<SocketAddr>, RouteError> {
    let text = text.trim();
    if text.contains("://") {
        return Err(RouteError::Scheme(text.to_owned()));
    }
    if text.contains("$(") {
        return Err(RouteError::Variable(text.to_owned()));
    }
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let port: NonZeroU16 = port.parse().map_err(|_| RouteError::Port(text.to_owned()))?;
    let host = if host.is_empty() { default_host } else { host };
    let addresses = address::resolve(host, port.get())?;
    if addresses.is_empty() {
        return Err(RouteError::NoAddress(host.to_owned()));
    }
    Ok(addresses)
}

/// Refuses routes that share a port, or that would send connections round in a circle.
pub fn refuse_conflicts(routes: &[Route]) -> Result<(), RouteError> {
    for (index, route) in routes.iter().enumerate() {
        let leads_to = |other: &&Route| route.upstream.iter().any(|&to| reaches(to, other.listen));
        if let Some(other) = routes.iter().find(leads_to) {
            return Err(RouteError::Loop { route: route.to_string(), port: other.listen.port() });
        }
        if let Some(other) =
            routes[..index].iter().find(|it| it.listen.port() == route.listen.port())
        {
            return Err(RouteError::SharedPort(other.to_string(), route.to_string()));
        }
    }
    Ok(())
}

fn reaches(destination: SocketAddr, listener: SocketAddr) -> bool {
    let to = destination.ip().to_canonical();
    let at = listener.ip().to_canonical();
    destination.port() == listener.port()
        && (to == at
            || (to.is_unspecified() && at.is_loopback())
            || (at.is_unspecified() && is_local(to)))
}

/// Only an address of this host can be bound.
fn is_local(ip: IpAddr) -> bool {
    ip.is_loopback() || UdpSocket::bind((ip, 0)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routes(text: &str) -> Vec<Route> {
        text.split(',').map(|route| route.parse().unwrap()).collect()
    }

    #[test]
    fn addresses_can_be_written_as_a_manifest_produces_them() {
        for (text, listen, upstream) in [
            ("81=80", "[::]:81", "[127.0.0.1:80, [::1]:80]"),
            (":81=localhost:80", "[::]:81", "[127.0.0.1:80, [::1]:80]"),
            ("0.0.0.0:81=10.4.0.7:80", "0.0.0.0:81", "[10.4.0.7:80]"),
            ("81=[10.4.0.7]:80", "[::]:81", "[10.4.0.7:80]"),
            ("[::1]:81=[fd00::7]:80", "[::1]:81", "[[fd00::7]:80]"),
            ("localhost:81=fd00::7:80", "127.0.0.1:81", "[[fd00::7]:80]"),
        ] {
            let route = &routes(text)[0];
            assert_eq!(route.listen.to_string(), listen);
            assert_eq!(format!("{:?}", route.upstream), upstream);
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, want) in [
            ("8080", "expected LISTEN=UPSTREAM"),
            ("81=127.0.0.1", "must end in a port"),
            ("0=80", "must end in a port"),
            ("81=http://127.0.0.1:80", "leave the scheme out"),
            ("81=$(POD_IP):80", "does not define"),
        ] {
            assert!(text.parse::<Route>().unwrap_err().to_string().contains(want), "{text}");
        }
    }

    #[test]
    fn no_spelling_of_a_loop_is_accepted() {
        for text in [
            "80=80",
            "80=127.0.0.9:80",
            "0.0.0.0:80=localhost:80",
            "127.0.0.1:80=0.0.0.0:80",
            "127.0.0.1:80=[::ffff:127.0.0.1]:80",
            "80=81,81=80",
            "80=90,80=91",
        ] {
            assert!(refuse_conflicts(&routes(text)).is_err(), "{text}");
        }
        assert!(refuse_conflicts(&routes("127.0.0.2:80=127.0.0.1:80,81=90")).is_ok());
    }
}
