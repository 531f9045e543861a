//! Serves `/metrics`, `/healthz`, `/status` and the page at `/`.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus::TextEncoder;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::{AbortHandle, JoinSet};

use super::Exported;

/// A new connection past this limit ends the oldest, so stalled clients cannot lock a scraper out.
const MAX_CONNECTIONS: usize = 16;

/// Each connection serves one request, and has this long for it.
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);

/// For a connection that has the spare descriptor, and so holds up all others.
const SPARE_DEADLINE: Duration = Duration::from_secs(1);

/// The pause after a failed accept that the spare descriptor did not cure.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

const TEXT: &str = "text/plain; charset=utf-8";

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

/// The state, behind a lock that lets one answer be made at a time. That bounds the threads and
/// the memory that a burst of scrapes can take.
type SharedState = Arc<Mutex<Arc<dyn Exported>>>;

/// Serves until it is dropped.
pub async fn serve(listener: TcpListener, state: Arc<dyn Exported>) {
    let state = Arc::new(Mutex::new(state));
    let mut connections = JoinSet::new();
    let mut oldest_first: Vec<AbortHandle> = Vec::new();
    // When descriptors run out, closing this one makes room to answer `/healthz`.
    let mut spare = None;
    loop {
        spare = spare.or_else(|| listener.as_fd().try_clone_to_owned().ok());
        let Ok((stream, _)) = listener.accept().await else {
            drop(spare.take());
            match listener.accept().now_or_never() {
                Some(Ok((stream, _))) => serve_one(stream, state.clone(), SPARE_DEADLINE).await,
                Some(Err(_)) => tokio::time::sleep(ACCEPT_PAUSE).await,
                None => {}
            }
            continue;
        };
        while connections.try_join_next().is_some() {}
        oldest_first.retain(|connection| !connection.is_finished());
        if oldest_first.len() >= MAX_CONNECTIONS {
            oldest_first.remove(0).abort();
        }
        oldest_first.push(connections.spawn(serve_one(stream, state.clone(), CONNECTION_DEADLINE)));
        // The new connection gets its turn first, or a burst of good clients would end one another.
        tokio::task::yield_now().await;
    }
}

async fn serve_one(stream: TcpStream, state: SharedState, deadline: Duration) {
    let service = service_fn(|request: Request<_>| {
        let (head, _) = request.into_parts();
        respond(head, state.clone()).map(Ok::<_, Infallible>)
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    // A client that fails or stalls harms nobody else, so it is not logged.
    let _ = tokio::time::timeout(deadline, connection).await;
}

async fn respond(request: http::request::Parts, state: SharedState) -> Response<Full<Bytes>> {
    if !matches!(request.method, Method::GET | Method::HEAD) {
        return response(StatusCode::METHOD_NOT_ALLOWED, TEXT, "only GET and HEAD\n".into());
    }
    let make = match request.uri.path() {
        // Always 200: a restart would not bring a missing log back, and could unready the pod.
        "/healthz" => return response(StatusCode::OK, TEXT, "ok\n".into()),
        "/" => page,
        "/metrics" => metrics,
        "/status" => status,
        _ => return response(StatusCode::NOT_FOUND, TEXT, "try /, /metrics or /status\n".into()),
    };
    let state = state.lock_owned().await;
    tokio::task::spawn_blocking(move || make(state.as_ref())).await.unwrap_or_else(server_error)
}

fn metrics(state: &dyn Exported) -> Response<Full<Bytes>> {
    let text = TextEncoder::new().encode_to_string(&state.metrics());
    text.map_or_else(server_error, |text| response(StatusCode::OK, prometheus::TEXT_FORMAT, text))
}

fn status(state: &dyn Exported) -> Response<Full<Bytes>> {
    let json = state.status();
    json.map_or_else(server_error, |json| response(StatusCode::OK, "application/json", json + "\n"))
}

/// Should escaping ever fail, the browser still runs no script but the page's own.
fn page(state: &dyn Exported) -> Response<Full<Bytes>> {
    let nonce = format!("{:016x}", RandomState::new().hash_one(()));
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; \
         connect-src 'self'; img-src data:; base-uri 'none'"
    );
    let mut response = response(StatusCode::OK, "text/html; charset=utf-8", state.page(&nonce));
    response.headers_mut().extend(policy.parse().map(|p| (header::CONTENT_SECURITY_POLICY, p)));
    response
}

fn server_error(error: impl ToString) -> Response<Full<Bytes>> {
    response(StatusCode::INTERNAL_SERVER_ERROR, TEXT, error.to_string())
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

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use prometheus::proto::MetricFamily;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    /// A scrape meets the test once when it begins, and again before it ends.
    struct SlowScrape(Barrier);

    impl Exported for SlowScrape {
        fn metrics(&self) -> Vec<MetricFamily> {
            self.0.wait();
            self.0.wait();
            Vec::new()
        }

        fn status(&self) -> serde_json::Result<String> {
            Ok(String::new())
        }

        fn page(&self, _: &str) -> String {
            String::new()
        }
    }

    async fn get(address: SocketAddr, path: &'static str) -> String {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(format!("GET {path} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        answer
    }

    #[tokio::test]
    async fn healthz_answers_in_the_middle_of_a_scrape() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::new(SlowScrape(Barrier::new(2)));
        tokio::spawn(serve(listener, state.clone()));
        let meet = || {
            let state = state.clone();
            tokio::task::spawn_blocking(move || state.0.wait())
        };

        let scrape = tokio::spawn(get(address, "/metrics"));
        meet().await.unwrap();
        assert!(get(address, "/healthz").await.ends_with("ok\n"));
        meet().await.unwrap();
        assert!(scrape.await.unwrap().starts_with("HTTP/1.1 200"));
    }
}
