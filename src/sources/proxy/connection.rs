//! The life of one client connection.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use socket2::SockRef;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::backpressure::{Stalls, prepare_for_writes};
use super::port::{FirstBytes, ProxiedPort, is_refusal};
use super::relay::relay;
use super::socket::Socket;
use super::tapped::{ConnectionTap, Tapped};
use super::terminate::{Handshake, Terminator};
use super::{ClientAddress, forward};
use crate::decode::tap::{HANDSHAKE_START, starts_like_http};

/// How long a client that will be reset is given to send its request, which shows who was refused.
const REQUEST_WAIT: Duration = Duration::from_millis(250);
/// How long a client beyond the limit is given to show that it is a checker.
const CHECK_WAIT: Duration = Duration::from_secs(1);
/// HTTP/2's settings and TLS's session tickets come unasked. So before the proxy concludes that the
/// app's protocol is not HTTP, the client has this long to speak.
const GREETING_WAIT: Duration = Duration::from_secs(1);

/// How a connection came to be accepted.
pub enum Slot {
    /// It is within `--proxy-max-connections`, and holds its permit until it ends.
    Regular(OwnedSemaphorePermit),
    /// It is beyond the limit, and is relayed only if it may be a health check.
    Reserved,
}

pub async fn serve(port: Arc<ProxiedPort>, client: TcpStream, peer: SocketAddr, slot: Slot) {
    port.counters.connections.inc();
    let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
    let stalls = Stalls { quota: port.shared.stalled.clone(), reset: CancellationToken::new() };
    let connection = Connection { port: &port, peer, stalls };
    let client = Tapped::new(client, ConnectionTap::new(port.clone(), peer.ip()));
    match slot {
        Slot::Regular(_permit) => tokio::select! {
            biased;
            () = connection.run(client) => {}
            () = connection.stalls.reset.cancelled() => port.counters.stalled.inc(),
        },
        Slot::Reserved => Box::pin(connection.run_if_check(client)).await,
    }
    port.counters.connections.dec();
}

struct Connection<'a> {
    port: &'a ProxiedPort,
    peer: SocketAddr,
    stalls: Stalls,
}

impl Connection<'_> {
    async fn run(&self, mut client: Tapped<TcpStream>) {
        let shared = &self.port.shared;
        match (self.connect(&mut client).await, &shared.terminator) {
            (Err(error), _) => Box::pin(self.reject(client, error)).await,
            (Ok(app), None) if !self.adds_header() => {
                relay(client, app, &self.stalls, &shared.draining).await;
            }
            // Boxed, so that the plain relay does not pay for their large states.
            (Ok(app), None) => Box::pin(self.carry(client, app)).await,
            (Ok(app), Some(terminator)) => Box::pin(self.decrypt(terminator, client, app)).await,
        }
    }

    /// If checks failed at the limit, the load balancer would drop a pod that is only busy, and the
    /// kubelet would restart it. A check ends soon, so it is rarely the oldest in the reserve.
    async fn run_if_check(&self, mut client: Tapped<TcpStream>) {
        let reset = &self.stalls.reset;
        let _place = self.port.shared.reserve.take(reset);
        let may_be_check = reset.run_until_cancelled(timeout(CHECK_WAIT, client.may_be_check()));
        if may_be_check.await != Some(Ok(true)) {
            client.tcp().set_zero_linger().ok();
            self.port.note_reset_at_limit();
        } else if reset.run_until_cancelled(self.run(client)).await.is_none() {
            self.port.note_reset_at_limit();
        }
    }

    /// Reads from the client meanwhile, to see a checker give up on an app that does not accept.
    async fn connect(&self, client: &mut Tapped<TcpStream>) -> io::Result<TcpStream> {
        let mut connect = Box::pin(self.port.connect(self.first_bytes(client)));
        let mut app = tokio::select! {
            biased;
            app = &mut connect => app,
            () = client.until_closed() => connect.await,
        }?;
        let shared = &self.port.shared;
        // The plain relay prepares the socket itself, at its second write. The other ways of
        // relaying need it now.
        if shared.terminator.is_some() || shared.client_address.is_some() {
            prepare_for_writes(&SockRef::from(&app));
        }
        if shared.client_address == Some(ClientAddress::ProxyProtocol) {
            app.write_all(proxy_line(self.peer, client.tcp().local_addr()?).as_bytes()).await?;
        }
        Ok(app)
    }

    /// Only the plain relay is sure to pass on at once what the client has sent.
    fn first_bytes(&self, client: &mut Tapped<TcpStream>) -> FirstBytes {
        if self.port.shared.terminator.is_some() || self.adds_header() {
            return FirstBytes::NotYet;
        }
        client.read_ahead().now_or_never();
        if client.ahead().is_empty() { FirstBytes::NotYet } else { FirstBytes::AtHand }
    }

    /// Resets the client. Its connection is open already, so it can no longer be refused.
    async fn reject(&self, mut client: Tapped<TcpStream>, error: io::Error) {
        client.tcp().set_zero_linger().ok();
        if is_refusal(&error) || error.kind() == ErrorKind::TimedOut {
            self.port.counters.upstream_failed.inc();
            client.tap.feed(|tap, _| tap.app_refused());
            timeout(REQUEST_WAIT, client.read_opening()).await.ok();
        } else if matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) {
            self.port.counters.upstream_failed.inc();
        } else {
            self.port.counters.out_of_resources.inc();
        }
    }

    async fn decrypt(
        &self,
        terminator: &Terminator,
        mut client: Tapped<TcpStream>,
        app: TcpStream,
    ) {
        self.await_opening(&mut client, &app, Duration::ZERO).await;
        if !client.ahead().starts_with(&HANDSHAKE_START) {
            return self.carry(client, app).await;
        }
        match terminator.handshake(client, app).await {
            Handshake::Done(sides) => self.carry(sides.0, sides.1).await,
            Handshake::Failed => self.port.counters.handshake_failed.inc(),
            Handshake::Abandoned => {}
            Handshake::Declined(mut client, unused) => {
                let app = match unused {
                    Some(app) => Ok(app),
                    None => self.connect(&mut client).await,
                };
                match app {
                    Ok(app) => relay(*client, app, &self.stalls, &self.port.shared.draining).await,
                    Err(error) => self.reject(*client, error).await,
                }
            }
        }
    }

    async fn carry(&self, mut client: Tapped<impl Socket>, app: impl Socket) {
        let draining = &self.port.shared.draining;
        if self.adds_header() {
            self.await_opening(&mut client, app.tcp(), GREETING_WAIT).await;
            if let Some(version) = starts_like_http(client.ahead()) {
                return Box::pin(forward::carry(
                    client,
                    app,
                    version,
                    self.peer.ip(),
                    &self.stalls,
                    draining,
                ))
                .await;
            }
        }
        relay(client, app, &self.stalls, draining).await;
    }

    /// Waits for the client's first bytes, but only for `grace` once the app has spoken or closed.
    async fn await_opening(
        &self,
        client: &mut Tapped<impl Socket>,
        app: &TcpStream,
        grace: Duration,
    ) {
        let app_speaks = async {
            app.readable().await.ok();
            sleep(grace).await;
        };
        tokio::select! {
            () = client.read_opening() => {}
            () = app_speaks => {}
            () = self.port.shared.draining.cancelled() => {}
        }
    }

    fn adds_header(&self) -> bool {
        self.port.shared.client_address == Some(ClientAddress::XForwardedFor)
    }
}

fn proxy_line(client: SocketAddr, local: SocketAddr) -> String {
    let family = if client.is_ipv4() { "TCP4" } else { "TCP6" };
    let from = client.ip();
    let to = local.ip().to_canonical();
    format!("PROXY {family} {from} {to} {} {}\r\n", client.port(), local.port())
}
