//! Serves `/metrics`, `/healthz`, `/status` and the page at `/`.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus::TextEncoder;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

use super::{metrics, page};
use crate::daemon::Monitor;

/// A new connection past this limit ends the oldest, so stalled clients cannot lock a scraper out.
const MAX_CONNECTIONS: usize = 16;

/// Each connection serves one request, and has this long for it.
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);

/// The pause after a failed accept, as when file descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

const MAX_REQUEST_BYTES: usize = 16 * 1024;

/// `ADDRESS:PORT`, or a bare port for every address.
#[derive(Debug, Clone, Copy)]
pub enum Listen {
    Everywhere(u16),
    At(SocketAddr),
}

impl std::str::FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let port = text.trim_start_matches(':').parse().map(Self::Everywhere).ok();
        let address = || text.replace("localhost:", "127.0.0.1:").parse().map(Self::At).ok();
        port.or_else(address)
            .ok_or("expected a port, or an IP address and a port, such as 127.0.0.1:19400")
    }
}

impl std::fmt::Display for Listen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Everywhere(port) => write!(f, "port {port}"),
            Self::At(address) => address.fmt(f),
        }
    }
}

impl Listen {
    pub async fn bind(self) -> io::Result<TcpListener> {
        match self {
            Self::At(address) => TcpListener::bind(address).await,
            // The first takes IPv4 too. The second is for a kernel without IPv6.
            Self::Everywhere(port) => {
                let both =
                    [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
                TcpListener::bind::<&[SocketAddr]>(&both).await
            }
        }
    }
}

/// Serves until it is dropped.
pub async fn serve(listener: TcpListener, monitor: Arc<Monitor>) {
    let mut connections = JoinSet::new();
    let mut oldest_first: Vec<AbortHandle> = Vec::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        oldest_first.retain(|connection| !connection.is_finished());
        if oldest_first.len() >= MAX_CONNECTIONS {
            oldest_first.remove(0).abort();
        }
        oldest_first.push(connections.spawn(serve_connection(stream, monitor.clone())));
        // Let it be answered, or a burst of good clients would end one another.
        tokio::task::yield_now().await;
    }
}

async fn serve_connection(stream: TcpStream, monitor: Arc<Monitor>) {
    let service =
        service_fn(|request| std::future::ready(Ok::<_, Infallible>(respond(&request, &monitor))));
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    // A client that fails or stalls is its own trouble.
    let _ = tokio::time::timeout(CONNECTION_DEADLINE, connection).await;
}

fn respond<B>(request: &Request<B>, monitor: &Monitor) -> Response<Full<Bytes>> {
    const TEXT: &str = "text/plain; charset=utf-8";
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return response(StatusCode::METHOD_NOT_ALLOWED, TEXT, "only GET and HEAD\n".into());
    }
    let (content_type, body) = match request.uri().path() {
        // Always 200: a restart would not bring a missing log back, and could unready the pod.
        "/healthz" => (TEXT, Ok("ok\n".to_owned())),
        "/" => return page_response(monitor),
        "/metrics" => {
            let text = TextEncoder::new().encode_to_string(&metrics::gather(monitor));
            (prometheus::TEXT_FORMAT, text.map_err(|error| error.to_string()))
        }
        "/status" => {
            let json = serde_json::to_string_pretty(&monitor.snapshot());
            ("application/json", json.map(|json| json + "\n").map_err(|error| error.to_string()))
        }
        _ => return response(StatusCode::NOT_FOUND, TEXT, "try /, /metrics or /status\n".into()),
    };
    match body {
        Ok(body) => response(StatusCode::OK, content_type, body),
        Err(error) => response(StatusCode::INTERNAL_SERVER_ERROR, TEXT, error),
    }
}

/// Should escaping ever fail, the browser still runs no script but the page's own.
fn page_response(monitor: &Monitor) -> Response<Full<Bytes>> {
    let nonce = format!("{:016x}", RandomState::new().hash_one(()));
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; \
         connect-src 'self'; img-src data:; base-uri 'none'"
    );
    let html = page::render(&monitor.snapshot(), &nonce);
    let mut response = response(StatusCode::OK, "text/html; charset=utf-8", html);
    response.headers_mut().extend(policy.parse().map(|p| (header::CONTENT_SECURITY_POLICY, p)));
    response
}

fn response(status: StatusCode, content_type: &'static str, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    for (name, value) in headers {
        response.headers_mut().insert(name, header::HeaderValue::from_static(value));
    }
    response
}
