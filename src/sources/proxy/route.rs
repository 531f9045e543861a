//! `LISTEN=UPSTREAM`.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr, UdpSocket};
use std::num::NonZeroU16;
use std::str::FromStr;

use anyhow::{Context, bail, ensure};

use crate::clients::address;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    /// `[::]` stands for every address of both families.
    pub listen: SocketAddr,
    /// Tried in order. There is at least one.
    pub upstream: Vec<SocketAddr>,
    text: String,
}

impl Route {
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for Route {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (listen, upstream) = text
            .split_once('=')
            .context("expected LISTEN=UPSTREAM, such as 8081=127.0.0.1:8080")?;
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
fn addresses(text: &str, default_host: &str) -> anyhow::Result<Vec<SocketAddr>> {
    let text = text.trim();
    ensure!(!text.contains("://"), "leave the scheme out of {text}: any protocol passes as it is");
    ensure!(!text.contains("$("), "{text} names a variable that the container does not define");
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let port: NonZeroU16 = port
        .parse()
        .ok()
        .with_context(|| format!("`{text}` must end in a port from 1 to 65535"))?;
    let addresses =
        address::resolve(if host.is_empty() { default_host } else { host }, port.get())?;
    ensure!(!addresses.is_empty(), "{host} has no address");
    Ok(addresses)
}

/// Refuses routes that share a port, or that would send connections round in a circle.
pub fn refuse_conflicts(routes: &[Route]) -> anyhow::Result<()> {
    for (index, route) in routes.iter().enumerate() {
        let leads_to = |other: &&Route| route.upstream.iter().any(|&to| reaches(to, other.listen));
        if let Some(other) = routes.iter().find(leads_to) {
            bail!(
                "{route}: UPSTREAM is the proxy's own LISTEN port {}, so it would connect to itself. \
                 Listen on a port that the app does not use",
                other.listen.port()
            );
        }
        if let Some(other) =
            routes[..index].iter().find(|it| it.listen.port() == route.listen.port())
        {
            bail!("{other} and {route} listen on the same port");
        }
    }
    Ok(())
}

fn reaches(destination: SocketAddr, listener: SocketAddr) -> bool {
    let (to, at) = (destination.ip().to_canonical(), listener.ip().to_canonical());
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
