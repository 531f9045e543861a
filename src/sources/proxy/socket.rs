//! What the relay needs of a connection, plain or TLS, beyond reading and writing.

use std::cell::RefCell;
use std::io;
use std::net::Shutdown;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf, Ready};
use tokio::net::TcpStream;
use tokio_rustls::{client, server};

/// The most that is read at once, and so the most that waits in memory for a slow receiver.
pub const READ_BYTES: usize = 32 * 1024;

thread_local! {
    /// One buffer serves every connection, so an idle one holds none.
    static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; READ_BYTES].into());
}

pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    fn tcp(&self) -> &TcpStream;

    /// Whether the peer is known to have closed, so that a short read will be the last with bytes.
    fn has_peer_closed(&self) -> bool {
        false
    }

    /// Ends the sending side without TLS's closing message.
    fn truncate(&mut self) {
        SockRef::from(self.tcp()).shutdown(Shutdown::Write).ok();
    }
}

impl Socket for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }

    fn has_peer_closed(&self) -> bool {
        let known = self.ready(Interest::READABLE).now_or_never();
        known.is_some_and(|ready| ready.is_ok_and(Ready::is_read_closed))
    }
}

impl Socket for client::TlsStream<TcpStream> {
    fn tcp(&self) -> &TcpStream {
        self.get_ref().0
    }
}

impl Socket for server::TlsStream<TcpStream> {
    fn tcp(&self) -> &TcpStream {
        self.get_ref().0
    }
}

/// Reads once, and lends the bytes to `consume`. They are empty at the end of the stream.
pub fn poll_read_with<T>(
    source: &mut impl Socket,
    cx: &mut Context,
    consume: impl FnOnce(&mut Context, &[u8]) -> T,
) -> Poll<io::Result<T>> {
    SCRATCH.with_borrow_mut(|scratch| {
        let mut buffer = ReadBuf::new(scratch);
        ready!(Pin::new(source).poll_read(cx, &mut buffer))?;
        Poll::Ready(Ok(consume(cx, buffer.filled())))
    })
}

/// Holds back what is written next, so that it leaves in one packet with the close that follows.
/// Should no close come, the kernel sends it after 200 ms.
#[cfg(target_os = "linux")]
pub fn hold_for_close(tcp: &TcpStream) {
    SockRef::from(tcp).set_tcp_cork(true).ok();
}

#[cfg(not(target_os = "linux"))]
pub fn hold_for_close(_tcp: &TcpStream) {}

/// Waits until the kernel has sent all that was written, since a reset discards the rest.
pub async fn until_sent(tcp: &TcpStream) -> io::Result<()> {
    let duplicate = SockRef::from(tcp).try_clone()?;
    #[cfg(target_os = "linux")]
    {
        duplicate.set_tcp_cork(false).ok();
        duplicate.set_tcp_notsent_lowat(1)?;
    }
    // A new registration asks the kernel afresh, where the old one remembers being writable.
    TcpStream::from_std(duplicate.into())?.writable().await
}
