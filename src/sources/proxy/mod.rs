//! Relays connections to the app, and reads the health checks as they pass.
//!
//! One client connection is one connection to the app. Bytes, half-closes and resets pass as they
//! are, so a checker gets the result that it would get without the proxy. A `listener` accepts for
//! each `route`, a `connection` chooses between the plain `relay`, TLS in `terminate` and the header
//! rewriting in `forward`, and `tapped` copies the client's side to a tap. A `port` holds what the
//! connections of one route have in common. `backpressure` and `quota` bound what they can hold.
//!
//! The proxy is in the path of production traffic. It has a thread of its own, so that neither a
//! scrape nor a burst of logs delays a request, and nothing on that thread may block.

mod backpressure;
mod certificate;
mod connection;
mod counters;
mod forward;
mod listener;
mod port;
mod quota;
mod relay;
mod route;
mod socket;
mod stream_body;
mod tapped;
mod terminate;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use prometheus::Registry;
use rustix::process::{Resource, getrlimit};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use counters::Counters;
use listener::Listener;
use port::ProxiedPort;
use quota::Quota;
pub use route::Route;
use terminate::Terminator;

use crate::model::phrases::count_of;
use crate::model::probers::Probers;
use crate::sources::handle::SourceHandle;
use crate::verdict::SourceState;

/// Descriptors that traffic may not take from logs, scrapes and the API server.
const SPARE_DESCRIPTORS: u64 = 128;
/// Room for health checks beyond `--proxy-max-connections`.
const RESERVED_CONNECTIONS: usize = 64;

/// Why the proxy cannot start, or cannot listen again.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error(transparent)]
    Route(#[from] route::RouteError),
    #[error(transparent)]
    Certificate(#[from] certificate::CertificateError),
    #[error("cannot set up TLS")]
    Tls(#[from] rustls::Error),
    #[error("cannot register the proxy's metrics")]
    Metrics(#[from] prometheus::Error),
    #[error("{route}: cannot listen on port {port}: {cause}")]
    Listen { route: String, port: u16, cause: io::Error },
    #[error("cannot start the proxy")]
    Start(#[source] io::Error),
}

#[derive(Debug)]
pub struct ProxyConfig {
    pub routes: Vec<Route>,
    pub probers: Arc<Probers>,
    /// Turns TLS termination on.
    pub tls: Option<TlsFiles>,
    pub client_address: Option<ClientAddress>,
    pub max_connections: usize,
    /// The longest that a shutdown may take.
    pub drain: Duration,
    /// At shutdown, keep accepting for as long as the app does.
    pub outlive_app: bool,
}

#[derive(Debug, Clone)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// How the app is told who the client is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ClientAddress {
    /// A PROXY protocol line (version 1) before the client's bytes
    ProxyProtocol,
    /// One more entry in each request's X-Forwarded-For header
    XForwardedFor,
}

/// What the connections of all ports have in common.
struct Shared {
    probers: Arc<Probers>,
    /// Its calls never block.
    handle: SourceHandle,
    /// Where messages are logged, so that a stuck standard error cannot hold up traffic.
    logging_runtime: Handle,
    terminator: Option<Terminator>,
    client_address: Option<ClientAddress>,
    max_connections: usize,
    /// A permit for each connection within the limit.
    slots: Arc<Semaphore>,
    /// The connections beyond the limit, which may be checks.
    reserve: Arc<Quota>,
    stalled: Arc<Quota>,
    connections: TaskTracker,
    draining: CancellationToken,
}

/// Returns once every port is bound. The future ends when the proxy has drained, after `stop`.
pub fn start(
    config: ProxyConfig,
    handle: SourceHandle,
    registry: &Registry,
    stop: CancellationToken,
) -> Result<impl Future<Output = ()> + use<>, ProxyError> {
    route::refuse_conflicts(&config.routes)?;
    // The pod is listed from the start, before any check has come.
    handle.set_state(None, SourceState::default());
    let max_connections = fit_descriptors(config.max_connections.min(Semaphore::MAX_PERMITS));
    let shared = Arc::new(Shared {
        probers: config.probers.clone(),
        handle,
        logging_runtime: Handle::current(),
        terminator: config.tls.clone().map(Terminator::new).transpose()?,
        client_address: config.client_address,
        max_connections,
        slots: Arc::new(Semaphore::new(max_connections)),
        reserve: Quota::new(RESERVED_CONNECTIONS),
        stalled: Quota::new(backpressure::MAX_STALLED),
        connections: TaskTracker::new(),
        draining: CancellationToken::new(),
    });
    let counters = Counters::register(registry)?;
    let port = |route: &Route| Arc::new(ProxiedPort::new(route.clone(), shared.clone(), &counters));
    let ports: Vec<_> = config.routes.iter().map(port).collect();

    let stopping = stop.clone();
    let outlives_app = config.outlive_app;
    let (started, has_started) = mpsc::channel();
    let finished = CancellationToken::new();
    let finish_on_exit = finished.clone().drop_guard();
    let work = move || {
        let _finish_on_exit = finish_on_exit;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(ProxyError::Start);
        match runtime.and_then(|runtime| runtime.block_on(open(&ports)).map(|()| runtime)) {
            Ok(runtime) => {
                started.send(Ok(())).ok();
                runtime.block_on(drain_on(stop, &config, &shared, &ports));
            }
            Err(error) => drop(started.send(Err(error))),
        }
    };
    std::thread::Builder::new().name("proxy".into()).spawn(work).map_err(ProxyError::Start)?;
    has_started.recv().map_err(|error| ProxyError::Start(io::Error::other(error)))??;
    Ok(async move {
        // If the thread dies early, so does this, which shows the source as down.
        let is_stopping = finished.run_until_cancelled(stopping.cancelled()).await.is_some();
        if is_stopping && outlives_app {
            tracing::info!("the proxy goes on until the app stops listening");
        }
        finished.cancelled().await;
    })
}

async fn open(ports: &[Arc<ProxiedPort>]) -> Result<(), ProxyError> {
    for port in ports {
        let mut listener = Listener::bind(port.clone())?;
        port.probe_app().await;
        listener.adjust()?;
        port.report_health();
        tokio::spawn(listener.serve());
        tokio::spawn(port.clone().watch_app());
    }
    Ok(())
}

/// Whatever is still open at the deadline is reset, when the runtime drops it.
async fn drain_on(
    stop: CancellationToken,
    config: &ProxyConfig,
    shared: &Shared,
    ports: &[Arc<ProxiedPort>],
) {
    stop.cancelled().await;
    let drain = async {
        if config.outlive_app {
            for port in ports {
                port.until_app_is_gone().await;
            }
        }
        shared.draining.cancel();
        // Lets each listener hand over the connections that were queued at it.
        tokio::task::yield_now().await;
        shared.connections.close();
        shared.connections.wait().await;
    };
    if tokio::time::timeout(config.drain, drain).await.is_err() && !shared.connections.is_empty() {
        let open = count_of(shared.connections.len() as u64, "connection");
        tracing::warn!("--proxy-drain is over: resetting {open}");
    }
}

/// How many connections fit in the limit on open files.
fn fit_descriptors(wanted: usize) -> usize {
    let Some(files) = getrlimit(Resource::Nofile).current else { return wanted };
    let fit = (files - SPARE_DESCRIPTORS.min(files / 2)) / 2;
    let fit = usize::try_from(fit).unwrap_or(usize::MAX);
    let fit = fit - RESERVED_CONNECTIONS.min(fit / 2);
    if fit < wanted {
        tracing::info!("the limit of {files} open files lets the proxy hold {fit} connections");
    }
    fit.min(wanted)
}
