//! Copies bytes both ways, and passes each kind of ending on as what it was.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::backpressure::{Coupled, Stalls, prepare_for_writes};
use super::socket::{READ_BYTES, Socket, hold_for_close, poll_read_with, until_sent};
use super::tapped::Tapped;
use crate::decode::tap::Side;

/// How long the bytes that came before a reset may take to leave.
const FINAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
/// While draining, an idle connection is closed once it has been quiet for this long. Closing it
/// straight after an answer would race with the next request.
const QUIET: Duration = Duration::from_millis(500);

/// A last answer of up to this size shares its packet with the close, as most checks' answers can.
const MAX_HELD_BYTES: usize = 1024;

pub fn relay<'a, C: Socket, A: Socket>(
    client: Tapped<C>,
    app: A,
    stalls: &Stalls,
    draining: &'a CancellationToken,
) -> impl Future<Output = ()> + use<'a, C, A> {
    let (client, app) = stalls.couple(client, app, READ_BYTES);
    // Made outside the future, which would otherwise keep room for both sockets twice.
    let mut relay = Relay {
        client,
        app,
        up: Direction { is_sink_unprepared: true, ..Direction::default() },
        down: Direction::default(),
        is_clean: false,
    };
    async move {
        let result = tokio::select! {
            biased;
            result = relay.run() => result,
            () = draining.cancelled() => Box::pin(relay.run_until_idle()).await,
        };
        let Relay { client, app, up, down, is_clean } = &mut relay;
        match result {
            Ok(()) => *is_clean = true,
            Err(Side::Client) => Box::pin(up.flush_before_reset(client, app)).await,
            Err(Side::App) => Box::pin(down.flush_before_reset(app, client)).await,
        }
    }
}

struct Relay<C: Socket, A: Socket> {
    client: Coupled<Tapped<C>>,
    app: Coupled<A>,
    up: Direction,
    down: Direction,
    is_clean: bool,
}

impl<C: Socket, A: Socket> Relay<C, A> {
    /// The error says whose connection broke.
    async fn run(&mut self) -> Result<(), Side> {
        poll_fn(|cx| {
            let up = self.up.poll(cx, &mut self.client, &mut self.app);
            let up = up.map_err(|fault| fault.blame(Side::Client, Side::App, &mut self.down))?;
            let down = self.down.poll(cx, &mut self.app, &mut self.client);
            ready!(down.map_err(|fault| fault.blame(Side::App, Side::Client, &mut self.up)))?;
            // The app has closed. Waiting for the client's close too would cost one more wake-up,
            // and is needed only while a late byte could make the kernel reset an unsent answer.
            if self.up.backlog.is_empty() && self.client.socket.is_client_done() {
                return Poll::Ready(Ok(()));
            }
            up.map(Ok)
        })
        .await
    }

    async fn run_until_idle(&mut self) -> Result<(), Side> {
        loop {
            let reads = (self.up.reads, self.down.reads);
            if let Ok(result) = timeout(QUIET, self.run()).await {
                return result;
            }
            if reads == (self.up.reads, self.down.reads) && self.client.socket.is_idle() {
                self.client.flush().await.ok();
                return Ok(());
            }
        }
    }
}

/// A stream that was cut short must not look complete, so anything but a clean end is a reset.
impl<C: Socket, A: Socket> Drop for Relay<C, A> {
    fn drop(&mut self) {
        if !self.is_clean {
            self.client.tcp().set_zero_linger().ok();
            self.app.tcp().set_zero_linger().ok();
        }
    }
}

/// The copying from one side, the source, to the other, the sink.
#[derive(Default)]
struct Direction {
    /// What the sink has not taken yet. Nothing more is read until it has.
    backlog: Vec<u8>,
    state: State,
    reads: u64,
    /// The sink still needs [`prepare_for_writes`].
    is_sink_unprepared: bool,
    /// A write has used up the socket's one report of a reset, so its reads will end as if cleanly.
    source_was_reset: bool,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum State {
    #[default]
    Open,
    Closing,
    Done,
}

enum Fault {
    Source,
    Sink(ErrorKind),
}

impl Fault {
    fn of_sink(error: io::Error) -> Self {
        Self::Sink(error.kind())
    }

    fn blame(self, source: Side, sink: Side, from_sink: &mut Direction) -> Side {
        let Self::Sink(kind) = self else { return source };
        // A broken pipe is a reset that followed a proper close.
        from_sink.source_was_reset = kind != ErrorKind::BrokenPipe;
        sink
    }
}

impl Direction {
    fn poll(
        &mut self,
        cx: &mut Context,
        source: &mut impl Socket,
        sink: &mut impl Socket,
    ) -> Poll<Result<(), Fault>> {
        while self.state == State::Open {
            if !self.backlog.is_empty() {
                let taken = write_some(cx, sink, &self.backlog)?;
                if taken < self.backlog.len() {
                    self.backlog.drain(..taken);
                    return Poll::Pending;
                }
                self.backlog = Vec::new();
            }
            ready!(Pin::new(&mut *sink).poll_flush(cx)).map_err(Fault::of_sink)?;
            let is_ending = source.has_peer_closed();
            let read = poll_read_with(source, cx, |cx, bytes| {
                if self.reads > 0
                    && !bytes.is_empty()
                    && std::mem::take(&mut self.is_sink_unprepared)
                {
                    prepare_for_writes(&SockRef::from(sink.tcp()));
                }
                if is_ending && (1..=MAX_HELD_BYTES).contains(&bytes.len()) {
                    hold_for_close(sink.tcp());
                }
                self.backlog = bytes[write_some(cx, sink, bytes)?..].to_vec();
                Ok(bytes.len())
            });
            let length = ready!(read);
            self.reads += 1;
            match length {
                Ok(Ok(1..)) => {}
                Ok(Err(fault)) => return Poll::Ready(Err(fault)),
                Ok(Ok(0)) if !self.source_was_reset => self.state = State::Closing,
                Err(error)
                    if error.kind() == ErrorKind::UnexpectedEof && !self.source_was_reset =>
                {
                    sink.truncate();
                    // The other direction must be polled again, to start its timeout.
                    cx.waker().wake_by_ref();
                    self.state = State::Done;
                }
                _ => {
                    self.state = State::Done;
                    return Poll::Ready(Err(Fault::Source));
                }
            }
        }
        if self.state == State::Closing {
            // If the sink is gone, the other direction finds that out.
            ready!(Pin::new(sink).poll_shutdown(cx)).ok();
            self.state = State::Done;
        }
        Poll::Ready(Ok(()))
    }

    /// Delivers what a broken source had already sent, such as a 413 before a reset.
    async fn flush_before_reset(&mut self, source: &mut impl Socket, sink: &mut impl Socket) {
        let deliver = async {
            poll_fn(|cx| self.poll(cx, source, sink)).await.ok();
            until_sent(sink.tcp()).await
        };
        timeout(FINAL_FLUSH_TIMEOUT, deliver).await.ok();
    }
}

/// Returns how much the sink took. If that is not all, the task is woken when it can take more.
fn write_some(cx: &mut Context, sink: &mut impl Socket, bytes: &[u8]) -> Result<usize, Fault> {
    let mut taken = 0;
    while taken < bytes.len() {
        match Pin::new(&mut *sink).poll_write(cx, &bytes[taken..]).map_err(Fault::of_sink)? {
            Poll::Ready(0) => return Err(Fault::Sink(ErrorKind::WriteZero)),
            Poll::Ready(written) => taken += written,
            Poll::Pending => break,
        }
    }
    Ok(taken)
}
