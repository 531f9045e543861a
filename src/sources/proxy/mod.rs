//! Relays connections to the app, one to one, and listens in.
//!
//! It has a thread of its own, so that neither a scrape nor a burst of logs delays traffic.

mod certificate;
mod connection;
mod counters;
mod door;
mod forward;
mod port;
mod relay;
mod route;
mod socket;
mod tapped;
mod terminate;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Context;
use prometheus::Registry;
use rustix::process::{Resource, getrlimit};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use counters::Counters;
use door::Door;
use port::Port;
pub use route::Route;
use terminate::Terminator;

use crate::model::observation::Observation;
use crate::model::probers::Probers;
use crate::model::text::count_of;

/// Descriptors that traffic may not take from logs, scrapes and the API server.
const SPARE_DESCRIPTORS: u64 = 128;

#[derive(Debug)]
pub struct Settings {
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

/// Who is told what the proxy learns. It is called in the path of traffic, and must not block,
/// not even to log.
pub trait Audience: Send + Sync {
    fn observe(&self, observation: Observation);
    /// What keeps a route from working, if anything. Called at the start, and on each change.
    fn report(&self, route: &Route, trouble: Option<String>);
    /// Called once, for a route whose checks may be hidden inside TLS.
    fn passes_tls_unread(&self, route: &Route);
}

/// What the connections of all ports have in common.
struct Shared {
    probers: Arc<Probers>,
    audience: Box<dyn Audience>,
    terminator: Option<Terminator>,
    client_address: Option<ClientAddress>,
    max_connections: usize,
    connections: TaskTracker,
    draining: CancellationToken,
}

/// Returns once every port is bound. The future ends when the proxy has drained, after `stop`.
pub fn start(
    settings: Settings,
    audience: Box<dyn Audience>,
    registry: &Registry,
    stop: CancellationToken,
) -> anyhow::Result<impl Future<Output = ()> + use<>> {
    route::refuse_conflicts(&settings.routes)?;
    let shared = Arc::new(Shared {
        probers: settings.probers.clone(),
        audience,
        terminator: settings.tls.clone().map(Terminator::new).transpose()?,
        client_address: settings.client_address,
        max_connections: fit_descriptors(settings.max_connections),
        connections: TaskTracker::new(),
        draining: CancellationToken::new(),
    });
    let counters = Counters::register(registry)?;
    let port = |route: &Route| Arc::new(Port::new(route.clone(), shared.clone(), &counters));
    let ports: Vec<_> = settings.routes.iter().map(port).collect();

    let (stopping, outlives_app) = (stop.clone(), settings.outlive_app);
    let (started, has_started) = mpsc::channel();
    let finished = CancellationToken::new();
    let finish_on_exit = finished.clone().drop_guard();
    let work = move || {
        let _finish_on_exit = finish_on_exit;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.context("cannot start the proxy's runtime");
        match runtime.and_then(|runtime| runtime.block_on(open(&ports)).map(|()| runtime)) {
            Ok(runtime) => {
                started.send(Ok(())).ok();
                runtime.block_on(drain_on(stop, &settings, &shared, &ports));
            }
            Err(error) => drop(started.send(Err(error))),
        }
    };
    std::thread::Builder::new()
        .name("proxy".into())
        .spawn(work)
        .context("cannot start the proxy")?;
    has_started.recv()??;
    Ok(async move {
        stopping.cancelled().await;
        if outlives_app {
            tracing::info!("the proxy goes on until the app stops listening");
        }
        finished.cancelled().await;
    })
}

async fn open(ports: &[Arc<Port>]) -> anyhow::Result<()> {
    for port in ports {
        let mut door = Door::bind(port.clone())?;
        port.look_for_app().await;
        door.adjust()?;
        port.announce();
        tokio::spawn(door.serve());
        tokio::spawn(port.clone().watch_app());
    }
    Ok(())
}

/// Whatever is still open at the deadline is reset, when the runtime drops it.
async fn drain_on(
    stop: CancellationToken,
    settings: &Settings,
    shared: &Shared,
    ports: &[Arc<Port>],
) {
    stop.cancelled().await;
    let drain = async {
        if settings.outlive_app {
            for port in ports {
                port.until_app_is_gone().await;
            }
        }
        shared.draining.cancel();
        // Lets each door hand over the connections that were queued at it.
        tokio::task::yield_now().await;
        shared.connections.close();
        shared.connections.wait().await;
    };
    if tokio::time::timeout(settings.drain, drain).await.is_err() && !shared.connections.is_empty()
    {
        let open = count_of(shared.connections.len() as u64, "connection");
        tracing::warn!("--proxy-drain is over: resetting {open}");
    }
}

/// How many connections fit in the limit on open files.
fn fit_descriptors(wanted: usize) -> usize {
    let Some(files) = getrlimit(Resource::Nofile).current else { return wanted };
    let fit = (files - SPARE_DESCRIPTORS.min(files / 2)) / 2;
    let fit = usize::try_from(fit).unwrap_or(usize::MAX);
    if fit < wanted {
        tracing::info!("the limit of {files} open files lets the proxy hold {fit} connections");
    }
    fit.min(wanted)
}
