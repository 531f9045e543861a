//! Finds the app, and tells whether it is listening.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use tokio::net::TcpSocket;

use crate::decode::request::ip_address;

const TCP_PROBE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("cannot find the address of {host}")]
pub struct ResolveError {
    host: String,
    source: io::Error,
}

/// Looks a host up. It blocks the thread only for a name other than `localhost`.
pub fn resolve(host: &str, port: u16) -> Result<Vec<SocketAddr>, ResolveError> {
    if let Some(ip) = ip_address(host) {
        return Ok(vec![(ip, port).into()]);
    }
    if host.eq_ignore_ascii_case("localhost") {
        return Ok(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]);
    }
    match (host, port).to_socket_addrs() {
        Ok(addresses) => Ok(addresses.collect()),
        Err(source) => Err(ResolveError { host: host.to_owned(), source }),
    }
}

pub fn socket_for(address: SocketAddr) -> io::Result<TcpSocket> {
    if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }
}

/// Succeeds if something listens there. The app does not see it: Linux holds back the last packet
/// of the handshake, and a reset goes in its place.
pub async fn tcp_probe(address: SocketAddr) -> io::Result<()> {
    let socket = socket_for(address)?;
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&socket).set_tcp_quickack(false)?;
    socket.set_zero_linger()?;
    let stream = tokio::time::timeout(TCP_PROBE_TIMEOUT, socket.connect(address)).await??;
    // With nothing on a port in the ephemeral range, a socket can connect to itself.
    if stream.local_addr()? == address {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    Ok(())
}
