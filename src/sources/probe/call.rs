//! One request on a connection of its own.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::header::{HOST, LOCATION, USER_AGENT};
use http::uri::PathAndQuery;
use http::{Request, Response};
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::AlertDescription::NoApplicationProtocol;
use rustls::Error::{AlertReceived, InvalidMessage};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout_at;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::task::AbortOnDropHandle;

use crate::clients::unverified;
use crate::decode::answer::Answer;
use crate::decode::tap::offers_only_http2;
use crate::model::observation::{Mismatch, Outcome, Silence};

/// The kubelet reads this much of a body, within its timeout.
const MAX_BODY_BYTES: usize = 10 * 1024;

#[derive(Debug, Clone)]
pub struct Call {
    pub address: SocketAddr,
    pub tls: bool,
    /// The ALPN offers.
    pub protocols: &'static [&'static str],
    pub target: PathAndQuery,
    pub host: String,
    pub agent: String,
    pub headers: &'static [(&'static str, &'static str)],
    /// Whether a body that stalls or breaks fails the check.
    pub awaits_body: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Failure {
    pub outcome: Outcome,
    pub in_handshake: bool,
}

impl Failure {
    pub fn of(outcome: Outcome) -> Self {
        Self { outcome, in_handshake: false }
    }
}

const GAVE_UP: Outcome = Outcome::NoAnswer(Silence::GaveUp);
const CLOSED: Outcome = Outcome::NoAnswer(Silence::Closed);

impl Call {
    pub async fn make(&self, deadline: Instant) -> Result<Answer, Failure> {
        let connect = async {
            TcpStream::connect(self.address).await.map_err(|_| Outcome::NoAnswer(Silence::Refused))
        };
        let stream = by(deadline, connect).await.map_err(Failure::of)?;
        if !self.tls {
            return self.exchange(stream, false, deadline).await.map_err(Failure::of);
        }
        let stream = by(deadline, self.handshake(stream)).await;
        let stream = stream.map_err(|outcome| Failure { outcome, in_handshake: true })?;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        if !is_http2 && offers_only_http2(self.protocols) {
            return Err(Failure::of(Outcome::Protocol(Mismatch::NoHttp2)));
        }
        self.exchange(stream, is_http2, deadline).await.map_err(Failure::of)
    }

    async fn handshake(&self, stream: TcpStream) -> Result<TlsStream<TcpStream>, Outcome> {
        let mut config = unverified::client_config().map_err(|_| CLOSED)?;
        config.alpn_protocols = self.protocols.iter().map(|it| it.as_bytes().to_vec()).collect();
        let handshake =
            TlsConnector::from(Arc::new(config)).connect(self.address.ip().into(), stream);
        handshake.await.map_err(|error| match unverified::tls_error(&error) {
            Some(InvalidMessage(_)) => Outcome::Protocol(Mismatch::TlsToPlain),
            Some(AlertReceived(NoApplicationProtocol)) => Outcome::Protocol(Mismatch::NoHttp2),
            _ => CLOSED,
        })
    }

    async fn exchange(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        is_http2: bool,
        deadline: Instant,
    ) -> Result<Answer, Outcome> {
        let request = self.request(is_http2).map_err(|_| CLOSED)?;
        let send = async { send(request, stream, is_http2).await.map_err(outcome_of) };
        let (response, _connection) = by(deadline, send).await?;
        let location = response.headers().get(LOCATION).map(|value| value.as_bytes());
        let mut answer = Answer::new(response.status().as_u16(), location);
        if self.awaits_body {
            by(deadline, read_body(response.into_body(), &mut answer)).await?;
        } else if answer.wants_body() {
            // The status has decided already. The body can only add the reason.
            by(deadline, read_body(response.into_body(), &mut answer)).await.ok();
        }
        Ok(answer)
    }

    fn request(&self, is_http2: bool) -> http::Result<Request<Empty<Bytes>>> {
        let mut request = if is_http2 {
            Request::get(format!("https://{}{}", self.host, self.target))
        } else {
            Request::get(self.target.to_string()).header(HOST, &self.host)
        };
        request = request.header(USER_AGENT, &self.agent);
        // hyper leaves `Connection` out of HTTP/2.
        for &(name, value) in self.headers {
            request = request.header(name, value);
        }
        request.body(Empty::new())
    }
}

/// The connection lasts as long as the handle.
async fn send(
    request: Request<Empty<Bytes>>,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    is_http2: bool,
) -> hyper::Result<(Response<Incoming>, AbortOnDropHandle<hyper::Result<()>>)> {
    let io = TokioIo::new(stream);
    if is_http2 {
        let (mut sender, connection) = http2::handshake(TokioExecutor::new(), io).await?;
        let connection = AbortOnDropHandle::new(tokio::spawn(connection));
        return Ok((sender.send_request(request).await?, connection));
    }
    let mut builder = http1::Builder::new();
    let (mut sender, connection) = builder.title_case_headers(true).handshake(io).await?;
    let connection = AbortOnDropHandle::new(tokio::spawn(connection));
    Ok((sender.send_request(request).await?, connection))
}

async fn read_body(mut body: Incoming, answer: &mut Answer) -> Result<(), Outcome> {
    let mut read = 0;
    while read < MAX_BODY_BYTES
        && let Some(frame) = body.frame().await
    {
        match frame {
            Ok(frame) => frame.data_ref().into_iter().for_each(|data| {
                answer.add_body(data);
                read += data.len();
            }),
            // Servers often reset the connection after refusing a request, and the refusal stands.
            Err(_) if answer.status >= 400 => break,
            Err(_) => return Err(CLOSED),
        }
    }
    Ok(())
}

fn outcome_of(error: hyper::Error) -> Outcome {
    let cause = std::error::Error::source(&error).and_then(|it| it.downcast_ref::<hyper::Error>());
    // A server that speaks first, as gRPC does, is heard before the request has left.
    let is_unasked =
        cause.is_some_and(|cause| !cause.is_incomplete_message() && !cause.is_closed());
    if error.is_parse() || is_unasked { Outcome::NoAnswer(Silence::NotHttp) } else { CLOSED }
}

async fn by<T>(
    deadline: Instant,
    step: impl Future<Output = Result<T, Outcome>>,
) -> Result<T, Outcome> {
    timeout_at(deadline.into(), step).await.unwrap_or(Err(GAVE_UP))
}
