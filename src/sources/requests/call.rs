//! One request on a connection of its own.

use std::time::Instant;

use bytes::Bytes;
use http::header::LOCATION;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::ServerName;
use tokio::time::timeout_at;
use tokio_util::task::AbortOnDropHandle;

use super::route::ByteStream;
use super::tls::{self, HandshakeError};
use super::{grpc, reuse};
use crate::decode::answer::ResponseHead;
use crate::model::observation::{Mismatch, Outcome, Silence};
use crate::model::requests::{Certificate, IDLE_HOLD, Idle, Reuse};

/// Go limits only their size. hyper's own limit is 100.
const MAX_HEADERS: usize = 2000;

/// The kubelet reads this much of a body, within its timeout.
const MAX_BODY_BYTES: usize = 10 * 1024;

const GAVE_UP: Outcome = Outcome::NoAnswer(Silence::GaveUp);
const CLOSED: Outcome = Outcome::NoAnswer(Silence::Closed);

/// How a request is put on the connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Http1,
    /// HTTP/2 with no TLS and no upgrade, as gRPC uses it.
    PlainHttp2,
    TlsHttp1,
    TlsHttp2,
    /// TLS, with whichever version the app prefers.
    TlsEither,
}

#[derive(Debug)]
pub struct Call {
    pub framing: Framing,
    /// The request in the form of HTTP/1, with a `Host` header.
    pub request: Request<Full<Bytes>>,
    /// Whether a body that stalls or breaks fails the check.
    pub awaits_body: bool,
    /// Whether to leave the connection idle after the answer, and see if the app closes it.
    pub holds: bool,
}

/// What the app sent. It does not outlive the request.
pub struct Reply {
    pub head: ResponseHead,
    pub body: Vec<u8>,
    pub grpc_status: Option<u8>,
    /// When the checker would have had all that it waits for.
    pub completed: Instant,
    /// The same without the wait for a connection's end, where that is what ends the body.
    pub last_byte: Instant,
    pub reuse: Option<Reuse>,
    pub idle: Option<Idle>,
    pub certificate: Option<Certificate>,
}

#[derive(Debug, Clone, Copy)]
pub struct NoReply {
    pub outcome: Outcome,
    pub in_handshake: bool,
    pub handshake_error: Option<HandshakeError>,
}

impl From<Outcome> for NoReply {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, in_handshake: false, handshake_error: None }
    }
}

impl From<HandshakeError> for NoReply {
    fn from(error: HandshakeError) -> Self {
        let outcome = match error {
            HandshakeError::Mismatch(mismatch) => Outcome::Protocol(mismatch),
            _ => CLOSED,
        };
        Self { outcome, in_handshake: true, handshake_error: Some(error) }
    }
}

impl Call {
    pub async fn make(
        self,
        stream: Box<dyn ByteStream>,
        server: ServerName<'static>,
        deadline: Instant,
    ) -> Result<Reply, NoReply> {
        let offers: &[&str] = match self.framing {
            Framing::Http1 => return Ok(self.exchange(stream, false, deadline).await?),
            Framing::PlainHttp2 => return Ok(self.exchange(stream, true, deadline).await?),
            Framing::TlsHttp1 => &[],
            Framing::TlsHttp2 => &["h2"],
            Framing::TlsEither => &["h2", "http/1.1"],
        };
        let session = timeout_at(deadline.into(), tls::handshake(stream, server, offers)).await;
        let session = session.map_err(|_| NoReply { in_handshake: true, ..GAVE_UP.into() })??;
        if self.framing == Framing::TlsHttp2 && !session.is_http2 {
            return Err(Outcome::Protocol(Mismatch::NoHttp2).into());
        }
        let reply = self.exchange(session.stream, session.is_http2, deadline).await?;
        Ok(Reply { certificate: session.certificate, ..reply })
    }

    async fn exchange(
        mut self,
        stream: Box<dyn ByteStream>,
        is_http2: bool,
        deadline: Instant,
    ) -> Result<Reply, Outcome> {
        if is_http2 {
            self.move_host_to_authority().ok_or(CLOSED)?;
        }
        let sending = async { send(self.request, stream, is_http2).await.map_err(outcome_of) };
        let (response, connection) = before(deadline, sending).await?;
        let location = response.headers().get(LOCATION).map(|value| value.as_bytes());
        let mut reply = Reply {
            head: ResponseHead::new(response.status().as_u16(), location),
            body: Vec::new(),
            grpc_status: grpc::status(response.headers()),
            completed: Instant::now(),
            last_byte: Instant::now(),
            reuse: reuse::of(&response),
            idle: None,
            certificate: None,
        };
        if self.holds {
            before(deadline, skip_body(response.into_body())).await?;
            reply.idle = Some(connection.hold().await);
        } else if self.awaits_body {
            before(deadline, read_body(response.into_body(), &mut reply)).await?;
            reply.completed = Instant::now();
        } else if reply.head.wants_body() {
            // The status has decided already. The body can only add the reason.
            before(deadline, read_body(response.into_body(), &mut reply)).await.ok();
            reply.last_byte = reply.completed;
        }
        Ok(reply)
    }

    /// hyper itself leaves `Connection` out of HTTP/2.
    fn move_host_to_authority(&mut self) -> Option<()> {
        let host = self.request.headers_mut().remove(http::header::HOST)?;
        let scheme = if self.framing == Framing::PlainHttp2 { "http" } else { "https" };
        let url = format!("{scheme}://{}{}", host.to_str().ok()?, self.request.uri());
        *self.request.uri_mut() = url.parse().ok()?;
        Some(())
    }
}

/// A connection lasts as long as this does.
struct Connection {
    task: AbortOnDropHandle<hyper::Result<()>>,
    /// hyper closes a connection on which nobody can send any more.
    _sender: Option<http1::SendRequest<Full<Bytes>>>,
}

impl Connection {
    async fn hold(mut self) -> Idle {
        let start = Instant::now();
        match tokio::time::timeout(IDLE_HOLD, &mut self.task).await {
            Ok(_) => Idle::ClosedAfter(start.elapsed()),
            Err(_) => Idle::OpenAfter(IDLE_HOLD),
        }
    }
}

async fn send(
    request: Request<Full<Bytes>>,
    stream: Box<dyn ByteStream>,
    is_http2: bool,
) -> hyper::Result<(Response<Incoming>, Connection)> {
    let io = TokioIo::new(stream);
    if is_http2 {
        let (mut sender, connection) = http2::handshake(TokioExecutor::new(), io).await?;
        let task = AbortOnDropHandle::new(tokio::spawn(connection));
        return Ok((sender.send_request(request).await?, Connection { task, _sender: None }));
    }
    let mut builder = http1::Builder::new();
    // The kubelet accepts all of these.
    builder
        .allow_obsolete_multiline_headers_in_responses(true)
        .allow_spaces_after_header_name_in_responses(true)
        .max_headers(MAX_HEADERS);
    let (mut sender, connection) = builder.title_case_headers(true).handshake(io).await?;
    let task = AbortOnDropHandle::new(tokio::spawn(connection));
    let response = sender.send_request(request).await?;
    Ok((response, Connection { task, _sender: Some(sender) }))
}

/// A connection is idle only once the whole answer has been read.
async fn skip_body(body: Incoming) -> Result<(), Outcome> {
    const MAX_BYTES: usize = 1024 * 1024;
    let mut body = http_body_util::Limited::new(body, MAX_BYTES);
    while let Some(frame) = body.frame().await {
        frame.map_err(|_| CLOSED)?;
    }
    Ok(())
}

async fn read_body(mut body: Incoming, reply: &mut Reply) -> Result<(), Outcome> {
    while reply.body.len() < MAX_BODY_BYTES
        && let Some(frame) = body.frame().await
    {
        match frame {
            Ok(frame) => {
                reply.last_byte = Instant::now();
                if let Some(data) = frame.data_ref() {
                    reply.head.add_body(data);
                    reply.body.extend(data.iter().take(MAX_BODY_BYTES - reply.body.len()));
                }
                if let Some(trailers) = frame.trailers_ref() {
                    reply.grpc_status = grpc::status(trailers);
                }
            }
            // Servers often reset the connection after refusing a request, and the refusal stands.
            Err(_) if reply.head.status >= 400 => break,
            Err(_) => return Err(CLOSED),
        }
    }
    Ok(())
}

fn outcome_of(error: hyper::Error) -> Outcome {
    let cause = std::error::Error::source(&error).and_then(|it| it.downcast_ref::<hyper::Error>());
    // A server that speaks first, as gRPC does, is read before the request has been sent.
    let spoke_first =
        cause.is_some_and(|cause| !cause.is_incomplete_message() && !cause.is_closed());
    if error.is_parse() || spoke_first { Outcome::NoAnswer(Silence::NotHttp) } else { CLOSED }
}

async fn before<T>(
    deadline: Instant,
    step: impl Future<Output = Result<T, Outcome>>,
) -> Result<T, Outcome> {
    timeout_at(deadline.into(), step).await.unwrap_or(Err(GAVE_UP))
}
