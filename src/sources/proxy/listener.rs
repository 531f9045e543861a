//! The listening socket, which is open only while the port should accept.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::backpressure::{limit_receive_buffer, prepare_for_writes};
use super::connection::Slot;
use super::port::ProxiedPort;
use super::{ProxyError, connection};
use crate::clients::address::socket_for;

const BACKLOG: u32 = 4096;
/// The app's own keep-alive packets stop at the proxy, so the proxy must find vanished clients.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// With no descriptor left, `accept` fails at once and would spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

pub struct Listener {
    port: Arc<ProxiedPort>,
    listener: Option<TcpListener>,
    /// Keeps the port while nothing listens on it. The kernel refuses its connections.
    reserved: Option<TcpSocket>,
}

impl Listener {
    pub fn bind(port: Arc<ProxiedPort>) -> Result<Self, ProxyError> {
        let reserved =
            Some(reserve(port.route.listen).map_err(|cause| cannot_listen(&port, cause))?);
        Ok(Self { port, listener: None, reserved })
    }

    /// Starts or stops listening, as the port requires.
    pub fn adjust(&mut self) -> Result<(), ProxyError> {
        let address = self.port.route.listen;
        if !self.port.should_accept() {
            if self.listener.take().is_some() {
                self.reserved = reserve(address).ok();
            }
        } else if self.listener.is_none() {
            let socket = self.reserved.take().map_or_else(|| reserve(address), Ok);
            let listener = socket.and_then(|socket| socket.listen(BACKLOG));
            self.listener = Some(listener.map_err(|cause| cannot_listen(&self.port, cause))?);
        }
        Ok(())
    }

    pub async fn serve(mut self) {
        let port = self.port.clone();
        let mut is_stuck = false;
        loop {
            tokio::select! {
                biased;
                () = port.shared.draining.cancelled() => break,
                () = port.changed.notified() => {
                    let result = self.adjust();
                    match (&result, is_stuck) {
                        (Err(error), _) => {
                            port.shared.handle.report(port.route.as_str(), Some(error.to_string()));
                        }
                        (Ok(()), true) => port.report_health(),
                        (Ok(()), false) => {}
                    }
                    is_stuck = result.is_err();
                }
                accepted = self.accept() => match accepted {
                    Ok((client, peer)) => {
                        self.admit(client, peer);
                        // Yielding lets the oldest connections beyond the limit close, before more
                        // descriptors are taken.
                        if port.shared.slots.available_permits() == 0 {
                            tokio::task::yield_now().await;
                        }
                    }
                    Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                    Err(_) => {
                        port.counters.out_of_resources.inc();
                        tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                    }
                },
            }
        }
        // These clients have connected already, and closing the listener would reset them.
        while let Some(Ok((client, peer))) =
            tokio::task::unconstrained(self.accept()).now_or_never()
        {
            self.admit(client, peer);
        }
    }

    async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        match &self.listener {
            Some(listener) => listener.accept().await,
            None => std::future::pending().await,
        }
    }

    fn admit(&self, client: TcpStream, peer: SocketAddr) {
        let shared = &self.port.shared;
        let slot = shared.slots.clone().try_acquire_owned().map_or(Slot::Reserved, Slot::Regular);
        shared.connections.spawn(connection::serve(self.port.clone(), client, peer, slot));
    }
}

fn cannot_listen(port: &ProxiedPort, cause: io::Error) -> ProxyError {
    ProxyError::Listen { route: port.route.to_string(), port: port.route.listen.port(), cause }
}

fn reserve(mut address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = match socket_for(address) {
        // The kernel has no IPv6.
        Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            address.set_ip(Ipv4Addr::UNSPECIFIED.into());
            socket_for(address)?
        }
        socket => socket?,
    };
    let options = SockRef::from(&socket);
    if address.is_ipv6() {
        options.set_only_v6(false)?;
    }
    options.set_reuse_address(true)?;
    // Accepted sockets inherit these.
    limit_receive_buffer(&options)?;
    prepare_for_writes(&options);
    options.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    socket.bind(address)?;
    Ok(socket)
}
