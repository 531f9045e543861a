//! Counts the stalls of HTTP/2 streams, which their socket does not show.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::body::{Body, Frame, Incoming, SizeHint};

use super::backpressure::Stalls;
use super::quota::Permit;

/// The body of an HTTP/2 stream, which flow control can stall while its socket is idle. It counts
/// as stalled from when it has given a frame until it is asked for the next.
pub struct StreamBody {
    body: Incoming,
    stalls: Stalls,
    stall: Option<Permit>,
}

impl StreamBody {
    pub fn of_request(body: Incoming, stalls: Stalls) -> Self {
        Self { body, stalls, stall: None }
    }

    /// A client whose window is used up does not ask even for the first frame.
    pub fn of_response(body: Incoming, stalls: Stalls) -> Self {
        Self { body, stall: Some(stalls.begin()), stalls }
    }
}

impl Body for StreamBody {
    type Data = bytes::Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Self::Data>>>> {
        self.stall = None;
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        self.stall = frame.is_some().then(|| self.stalls.begin());
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
