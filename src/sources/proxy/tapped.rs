//! The client's connection, with a tap on everything that is read from it or written to it.

use std::future::poll_fn;
use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use http::Version;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::port::ProxiedPort;
use super::socket::{READ_BYTES, Socket, poll_read_with};
use crate::decode::tap::{Layer, Tap, starts_like_http};

/// A tap whose events go to the port that accepted its connection.
pub struct ConnectionTap {
    inner: Tap,
    port: Arc<ProxiedPort>,
    source: IpAddr,
}

impl ConnectionTap {
    pub fn new(port: Arc<ProxiedPort>, source: IpAddr) -> Self {
        let inner = Tap::new(port.shared.probers.clone(), Layer::Plain, Instant::now());
        Self { inner, port, source }
    }

    /// Forgets the handshake, and starts again on the bytes inside.
    pub fn enter_tls(&mut self) {
        self.inner = Tap::new(self.port.shared.probers.clone(), Layer::Tls, Instant::now());
    }

    pub fn feed(&mut self, step: impl FnOnce(&mut Tap, Instant)) {
        step(&mut self.inner, Instant::now());
        for event in self.inner.take_events() {
            self.port.on_tap_event(event, self.source);
        }
    }

    /// A read that failed, or met the end of the stream, has no bytes.
    fn feed_read(&mut self, bytes: &[u8]) {
        match bytes {
            [] => self.feed(Tap::client_closed),
            _ => self.feed(|tap, now| tap.client_sent(bytes, now)),
        }
    }
}

impl Drop for ConnectionTap {
    fn drop(&mut self) {
        self.feed(Tap::finish);
    }
}

pub struct Tapped<S> {
    pub tap: ConnectionTap,
    stream: S,
    /// Read and tapped before the app could take it. The next reads repeat it, and then its end.
    ahead: Vec<u8>,
    end: Option<io::Result<()>>,
}

impl<S: Socket> Tapped<S> {
    pub fn new(stream: S, tap: ConnectionTap) -> Self {
        Self { tap, stream, ahead: Vec::new(), end: None }
    }

    /// What was read ahead is dropped.
    pub fn into_parts(self) -> (S, ConnectionTap) {
        (self.stream, self.tap)
    }

    pub fn ahead(&self) -> &[u8] {
        &self.ahead
    }

    pub fn is_idle(&self) -> bool {
        self.tap.inner.is_idle()
    }

    pub fn is_client_done(&self) -> bool {
        self.tap.inner.is_client_done()
    }

    /// Reads until it is clear which protocol the client speaks, or that it never will.
    pub async fn read_opening(&mut self) {
        while !self.tap.inner.knows_client() && self.read_ahead().await {}
    }

    /// Reads until the first request shows who sent it. A bare TCP check sends none, and a check
    /// over TLS or gRPC sends it only after the app has spoken, so those get the benefit of the doubt.
    pub async fn may_be_check(&mut self) -> bool {
        self.read_opening().await;
        if starts_like_http(&self.ahead) == Some(Version::HTTP_11) {
            while !self.tap.inner.has_request() && self.read_ahead().await {}
            return self.tap.inner.has_check();
        }
        let tap = &self.tap.inner;
        tap.has_check() || tap.is_reading() && !tap.has_request()
    }

    /// Returns when the client has closed, which it notices only within the room for reading ahead.
    pub async fn until_closed(&mut self) {
        while self.read_ahead().await {}
        if self.end.is_none() {
            std::future::pending().await
        }
    }

    /// False if the client has closed, or there is no more room.
    pub async fn read_ahead(&mut self) -> bool {
        if self.end.is_some() || self.ahead.len() >= READ_BYTES {
            return false;
        }
        let Self { stream, ahead, .. } = self;
        let start = ahead.len();
        let read = poll_fn(|cx| poll_read_with(stream, cx, |_, bytes| ahead.extend(bytes))).await;
        self.tap.feed_read(&self.ahead[start..]);
        if self.ahead.len() == start {
            self.end = Some(read);
        }
        self.end.is_none()
    }
}

impl<S: Socket> Socket for Tapped<S> {
    fn tcp(&self) -> &TcpStream {
        self.stream.tcp()
    }

    fn truncate(&mut self) {
        self.tap.inner.app_closed();
        self.stream.truncate();
    }
}

impl<S: Socket> AsyncRead for Tapped<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if !this.ahead.is_empty() {
            let rest = this.ahead.split_off(this.ahead.len().min(buffer.remaining()));
            buffer.put_slice(&std::mem::replace(&mut this.ahead, rest));
            return Poll::Ready(Ok(()));
        }
        if let Some(end) = &mut this.end {
            return Poll::Ready(std::mem::replace(end, Ok(())));
        }
        let start = buffer.filled().len();
        let result = ready!(Pin::new(&mut this.stream).poll_read(cx, buffer));
        this.tap.feed_read(&buffer.filled()[start..]);
        Poll::Ready(result)
    }
}

impl<S: Socket> AsyncWrite for Tapped<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let result = ready!(Pin::new(&mut self.stream).poll_write(cx, bytes));
        match result {
            Ok(written) => self.tap.feed(|tap, now| tap.app_sent(&bytes[..written], now)),
            Err(_) => self.tap.feed(Tap::client_closed),
        }
        Poll::Ready(result)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.tap.inner.app_closed();
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
