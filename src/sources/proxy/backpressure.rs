//! Bounds the memory and the time that a peer which has stopped can take from the proxy.
//!
//! A transfer is stalled while its receiver takes no more bytes. It then holds full buffers, both in
//! the kernel and in the process, and the container's memory limit counts both. So each buffer is
//! small, and the stalled transfers of all connections share one [`Quota`].

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};
use tokio_util::sync::CancellationToken;

use super::quota::{Permit, Quota};
use super::socket::Socket;

/// Each holds about 256 KiB, which makes 96 MiB in all. `inject` gives the proxy 256 MiB.
pub const MAX_STALLED: usize = 384;
/// Linux doubles this. Left to itself, it grows the buffer to 6 MiB or more.
const RECEIVE_BUFFER_BYTES: usize = 64 * 1024;
/// This limits only what waits to be sent, so a distant client still gets its full rate.
#[cfg(target_os = "linux")]
const MAX_UNSENT_BYTES: u32 = 16 * 1024;
/// Once the app has closed its side, a client that sends nothing for this long is taken to be done.
/// Connection pools often do not notice a close until they next use the connection.
const HALF_CLOSED_TIMEOUT: Duration = Duration::from_secs(5);

/// Must be called before the socket connects or listens. Accepted sockets inherit the limit.
pub fn limit_receive_buffer(socket: &SockRef) -> io::Result<()> {
    socket.set_recv_buffer_size(RECEIVE_BUFFER_BYTES)
}

/// Has each write leave at once, and bounds what waits to leave. Neither matters for a socket's first
/// write, which is all that many connections have. Accepted sockets inherit both.
pub fn prepare_for_writes(socket: &SockRef) {
    // A sandbox with its own network stack may lack these options, and can relay without them.
    #[cfg(target_os = "linux")]
    socket.set_tcp_notsent_lowat(MAX_UNSENT_BYTES).ok();
    socket.set_tcp_nodelay(true).ok();
}

/// How one connection's transfers count against the quota of stalls.
#[derive(Debug, Clone)]
pub struct Stalls {
    pub quota: Arc<Quota>,
    /// Cancelled when the connection must be reset, to make room for another.
    pub reset: CancellationToken,
}

impl Stalls {
    /// Couples the two sockets of a connection, so that neither is read while the other is full.
    /// No read gives more than `read_bytes`.
    pub fn couple<C: Socket, A: Socket>(
        &self,
        client: C,
        app: A,
        read_bytes: usize,
    ) -> (Coupled<C>, Coupled<A>) {
        let shared =
            Arc::new(Coupling { stalls: self.clone(), read_bytes, ends: Default::default() });
        (Coupled::new(client, CLIENT, shared.clone()), Coupled::new(app, APP, shared))
    }

    pub fn begin(&self) -> Permit {
        self.quota.take(&self.reset)
    }
}

const CLIENT: usize = 0;
const APP: usize = 1;

struct Coupling {
    stalls: Stalls,
    read_bytes: usize,
    ends: [End; 2],
}

#[derive(Default)]
struct End {
    is_full: AtomicBool,
    /// The task that waits to read from the other end.
    reader: AtomicWaker,
}

/// One socket of a connection.
pub struct Coupled<S: Socket> {
    pub socket: S,
    /// `CLIENT` or `APP`.
    side: usize,
    shared: Arc<Coupling>,
    stall: Option<(Blocked, Permit)>,
    is_shut_down: bool,
    half_closed_timeout: Option<Pin<Box<Sleep>>>,
}

/// The call that could not finish. TLS takes a write into its own buffer, and blocks in the flush.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Blocked {
    Write,
    Flush,
}

impl<S: Socket> Coupled<S> {
    fn new(socket: S, side: usize, shared: Arc<Coupling>) -> Self {
        Self { socket, side, shared, stall: None, is_shut_down: false, half_closed_timeout: None }
    }

    fn note(&mut self, call: Blocked, is_pending: bool) {
        let end = &self.shared.ends[self.side];
        match (&self.stall, is_pending) {
            (None, true) => {
                self.stall = Some((call, self.shared.stalls.begin()));
                end.is_full.store(true, Ordering::Relaxed);
            }
            (Some((blocked, _)), false) if call == Blocked::Write || call == *blocked => {
                self.stall = None;
                end.is_full.store(false, Ordering::Relaxed);
                end.reader.wake();
            }
            _ => {}
        }
    }
}

/// A transfer that was cut short must not look complete.
impl<S: Socket> Drop for Coupled<S> {
    fn drop(&mut self) {
        if self.shared.stalls.reset.is_cancelled() {
            self.tcp().set_zero_linger().ok();
        }
        self.note(Blocked::Write, false);
    }
}

impl<S: Socket> Socket for Coupled<S> {
    fn tcp(&self) -> &TcpStream {
        self.socket.tcp()
    }

    fn has_peer_closed(&self) -> bool {
        self.socket.has_peer_closed()
    }

    fn truncate(&mut self) {
        self.is_shut_down = true;
        self.socket.truncate();
    }
}

impl<S: Socket> AsyncRead for Coupled<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        let other = &this.shared.ends[1 - this.side];
        if other.is_full.load(Ordering::Relaxed) {
            // The proxy has one thread, so the flag cannot change before the waker is in place.
            other.reader.register(cx.waker());
            return Poll::Pending;
        }
        let room = buffer.remaining().min(this.shared.read_bytes);
        let mut limited = ReadBuf::new(buffer.initialize_unfilled_to(room));
        match Pin::new(&mut this.socket).poll_read(cx, &mut limited) {
            Poll::Ready(result) => {
                let length = limited.filled().len();
                buffer.advance(length);
                this.half_closed_timeout = None;
                Poll::Ready(result)
            }
            Poll::Pending if this.side == CLIENT && this.is_shut_down => {
                let start = || Box::pin(sleep(HALF_CLOSED_TIMEOUT));
                ready!(this.half_closed_timeout.get_or_insert_with(start).as_mut().poll(cx));
                Poll::Ready(Ok(()))
            }
            Poll::Pending => Poll::Pending,
        }
    }
}

impl<S: Socket> AsyncWrite for Coupled<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.socket).poll_write(cx, bytes);
        // Tokio also makes a busy task wait, so that others get their turn. That is no stall.
        self.note(Blocked::Write, result.is_pending() && tokio::task::coop::has_budget_remaining());
        result
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let result = Pin::new(&mut self.socket).poll_flush(cx);
        self.note(Blocked::Flush, result.is_pending() && tokio::task::coop::has_budget_remaining());
        result
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let result = ready!(Pin::new(&mut self.socket).poll_shutdown(cx));
        self.is_shut_down = true;
        // A read that is already waiting must be polled again, to start its timeout.
        cx.waker().wake_by_ref();
        Poll::Ready(result)
    }
}
