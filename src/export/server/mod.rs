//! The HTTP server of `run` and `watch`. It must answer `/healthz` whatever its clients do.

mod listen;
mod routes;

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use http::uri::Authority;
use http::{HeaderMap, Request, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::{AbortHandle, JoinSet};

pub use listen::Listen;
use routes::{SharedState, respond};

use super::Exported;

/// A new connection past this limit ends the oldest, so stalled clients cannot lock a scraper out.
const MAX_CONNECTIONS: usize = 16;

/// Each connection serves one request, and has this long for it.
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);

/// For a connection that has the spare descriptor, and so holds up all others.
const SPARE_DEADLINE: Duration = Duration::from_secs(1);

/// The pause after a failed accept that the spare descriptor did not cure.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

const MAX_REQUEST_BYTES: usize = 16 * 1024;

/// Who may read the page and `/status`. Anyone may read the other routes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    Anyone,
    /// A port-forward arrives from there. The rest of 127.0.0.0/8 does not count, since a mesh's
    /// proxy passes other pods' requests on from such an address.
    Localhost,
}

impl Readers {
    /// A browser also comes from localhost when a hostile site has pointed its own name there, so the
    /// request must name this machine too.
    fn include(self, peer: SocketAddr, headers: &HeaderMap) -> bool {
        let address = peer.ip().to_canonical();
        let is_local = address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST;
        let names_this_machine = headers.get(header::HOST).is_none_or(|host| {
            let Ok(authority) = Authority::try_from(host.as_bytes()) else { return false };
            let name = authority.host().trim_matches(['[', ']']);
            name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
        });
        self == Self::Anyone || is_local && names_this_machine
    }
}

/// Serves until it is dropped.
pub async fn serve(listener: TcpListener, state: Arc<dyn Exported>, readers: Readers) {
    let state = Arc::new(Mutex::new(state));
    let mut connections = JoinSet::new();
    let mut oldest_first: Vec<AbortHandle> = Vec::new();
    // When descriptors run out, closing this one makes room to answer `/healthz`.
    let mut spare = None;
    loop {
        spare = spare.or_else(|| listener.as_fd().try_clone_to_owned().ok());
        let Ok((stream, peer)) = listener.accept().await else {
            drop(spare.take());
            match listener.accept().now_or_never() {
                Some(Ok((stream, peer))) => {
                    serve_one(stream, state.clone(), readers, peer, SPARE_DEADLINE).await;
                }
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
        let serving = serve_one(stream, state.clone(), readers, peer, CONNECTION_DEADLINE);
        oldest_first.push(connections.spawn(serving));
        // The new connection gets its turn first, or a burst of good clients would end one another.
        tokio::task::yield_now().await;
    }
}

async fn serve_one(
    stream: TcpStream,
    state: SharedState,
    readers: Readers,
    peer: SocketAddr,
    deadline: Duration,
) {
    let service = service_fn(|request: Request<_>| {
        let (head, _) = request.into_parts();
        let is_reader = readers.include(peer, &head.headers);
        respond(head, state.clone(), is_reader).map(Ok::<_, Infallible>)
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    // A client that fails or stalls harms nobody else, so it is not logged.
    let _ = tokio::time::timeout(deadline, connection).await;
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use prometheus::proto::MetricFamily;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[test]
    fn a_page_for_localhost_is_not_served_under_another_name() {
        let may_read = |host: &'static str| {
            let headers = HeaderMap::from_iter([(header::HOST, host.try_into().unwrap())]);
            Readers::Localhost.include((Ipv4Addr::LOCALHOST, 50_000).into(), &headers)
        };
        assert!(["localhost:19400", "127.0.0.1:8080", "[::1]:19400"].into_iter().all(may_read));
        assert!(!["site.example:19400", "localhost.example", "a b"].into_iter().any(may_read));
    }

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
        tokio::spawn(serve(listener, state.clone(), Readers::Anyone));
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
