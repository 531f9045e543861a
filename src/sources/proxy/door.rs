//! The listening socket, which is open only while the port should accept.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::FutureExt;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::connection;
use super::port::Port;
use crate::clients::address::socket_for;

const BACKLOG: u32 = 4096;
/// The app's own keep-alive packets stop at the proxy, so the proxy must find vanished clients.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// With no descriptor left, `accept` fails at once and would spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

pub struct Door {
    port: Arc<Port>,
    listener: Option<TcpListener>,
    /// Keeps the port while the door is shut. The kernel refuses its connections.
    reserved: Option<TcpSocket>,
}

impl Door {
    pub fn bind(port: Arc<Port>) -> anyhow::Result<Self> {
        let reserved = Some(reserve(port.route.listen).with_context(|| cannot_listen(&port))?);
        Ok(Self { port, listener: None, reserved })
    }

    pub fn adjust(&mut self) -> anyhow::Result<()> {
        let address = self.port.route.listen;
        if !self.port.should_accept() {
            if self.listener.take().is_some() {
                self.reserved = reserve(address).ok();
            }
        } else if self.listener.is_none() {
            let socket = self.reserved.take().map_or_else(|| reserve(address), Ok);
            let listener = socket.and_then(|socket| socket.listen(BACKLOG));
            self.listener = Some(listener.with_context(|| cannot_listen(&self.port))?);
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
                            port.shared.audience.report(&port.route, Some(format!("{error:#}")));
                        }
                        (Ok(()), true) => port.announce(),
                        (Ok(()), false) => {}
                    }
                    is_stuck = result.is_err();
                }
                accepted = self.accept() => match accepted {
                    Ok((client, peer)) => self.admit(client, peer),
                    Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                    Err(_) => {
                        port.counters.out_of_resources.inc();
                        tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                    }
                },
            }
        }
        // These clients have connected already, and closing the door would reset them.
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
        let Port { shared, counters, .. } = &*self.port;
        if shared.connections.len() < shared.max_connections {
            shared.connections.spawn(connection::serve(self.port.clone(), client, peer));
        } else {
            counters.over_limit.inc();
            client.set_zero_linger().ok();
        }
    }
}

fn cannot_listen(port: &Port) -> String {
    format!("{}: cannot listen on port {}", port.route, port.route.listen.port())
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
    // Accepted sockets inherit these two.
    options.set_tcp_nodelay(true)?;
    options.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    socket.bind(address)?;
    Ok(socket)
}
