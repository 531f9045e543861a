//! `probelens run`: wires the sources to the monitor, and the monitor to its exports.

mod kubernetes_flags;
mod proxy_flags;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, ensure};
use jiff::SignedDuration;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Exit;
use super::log_flags::LogFlags;
use super::verdict_flags::VerdictFlags;
use crate::daemon::Monitor;
use crate::decode::logs::LogSettings;
use crate::export::otlp;
use crate::export::server::{self, Listen};
use crate::model::observation::PodName;
use crate::sources::tail::{self, LogPattern, Patterns};
use crate::verdict::VerdictConfig;
use kubernetes_flags::KubernetesFlags;
use proxy_flags::ProxyFlags;

/// Longer than the slowest usual interval, 120 s, since `run` can wait for more evidence.
const FIRST_CHECK_WITHIN: SignedDuration = SignedDuration::from_secs(150);

/// Watch a pod or a node, and export the verdict
///
/// Sources combine. Serves /metrics, /healthz, /status and a page at /.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  probelens run --log '/var/log/nginx/*.log'")]
pub struct Args {
    /// Follow the log files that match, through rotation (repeats)
    #[arg(long, value_name = "GLOB", env = "PROBELENS_LOG", value_delimiter = ',')]
    log: Vec<LogPattern>,

    /// Where to serve: a port on every address, or ADDRESS:PORT
    #[arg(long, value_name = "ADDRESS", env = "PROBELENS_LISTEN", default_value = "19400")]
    listen: Listen,

    #[command(flatten)]
    kubernetes: KubernetesFlags,

    #[command(flatten)]
    proxy: ProxyFlags,

    #[command(flatten)]
    verdict: VerdictFlags,

    #[command(flatten)]
    logs: LogFlags,
}

/// What a source is started with.
pub struct Wiring {
    pub monitor: Arc<Monitor>,
    pub settings: Arc<LogSettings>,
    /// Cancelled on SIGTERM. Exit waits for the source's tasks to end.
    pub stop: CancellationToken,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    ensure!(
        !args.log.is_empty() || args.proxy.is_given() || args.kubernetes.is_given(),
        "nothing to watch: give --log GLOB, --proxy LISTEN=UPSTREAM, --pod-logs DIR or --follow-pod"
    );
    start_logging();
    // A full node's logs, or a proxy's connections, are more than the usual soft limit allows.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();
    super::block_on(async {
        let stop = stop_on_signal()?;
        let running = args.start(stop).await?;
        tracing::info!("serving on http://{}", running.address);
        running.finish().await;
        tracing::info!("stopped");
        Ok(Exit::Clean)
    })
}

impl Args {
    pub async fn start(self, stop: CancellationToken) -> anyhow::Result<Running> {
        let rules =
            VerdictConfig { first_check_within: FIRST_CHECK_WITHIN, ..self.verdict.rules() };
        let monitor =
            Arc::new(Monitor::new(rules, own_pod(&self.verdict), self.verdict.workload())?);
        let wiring =
            Wiring { monitor: monitor.clone(), settings: Arc::new(self.logs.settings()), stop };

        let exporter = otlp::Exporter::from_env(&monitor)?;
        let mut sources = self.proxy.start(&wiring).await?;
        sources.extend(self.kubernetes.start(&wiring).await?);
        if !self.log.is_empty() {
            let patterns = Patterns::new(self.log, wiring.settings, monitor.clone());
            sources.push(tail::follow(patterns, wiring.stop.clone()));
        }
        // Last, so that whoever gets an answer here finds the sources started.
        let listener = self.listen.bind().await;
        let listener = listener.with_context(|| format!("cannot listen on {}", self.listen))?;
        let address = listener.local_addr()?;
        tokio::spawn(server::serve(listener, monitor.clone()));
        Ok(Running { monitor, address, sources, exporter, stop: wiring.stop })
    }
}

pub struct Running {
    pub monitor: Arc<Monitor>,
    pub address: SocketAddr,
    sources: Vec<JoinHandle<()>>,
    exporter: Option<otlp::Exporter>,
    stop: CancellationToken,
}

impl Running {
    /// Runs until the stop, lets the sources drain, and exports what they saw last.
    pub async fn finish(self) {
        let exporting = async {
            if let Some(exporter) = &self.exporter {
                self.stop.run_until_cancelled(exporter.export_forever()).await;
            }
        };
        tokio::join!(self.monitor.keep_time(&self.stop), exporting);
        for source in self.sources {
            if let Err(error) = source.await {
                tracing::error!("a source failed: {error}");
            }
        }
        if let Some(exporter) = self.exporter {
            exporter.flush().await;
        }
    }
}

/// In a pod, the host's name is the pod's.
fn own_pod(flags: &VerdictFlags) -> PodName {
    let given = flags.pod();
    if given.is_real() {
        return given;
    }
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname");
    let host = host.as_deref().map_or("local", str::trim);
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
        PodName::new(given.namespace(), host)
    } else {
        PodName::standing_for(given.namespace(), host)
    }
}

pub fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, stop) = (signal(kind).context("cannot handle signals")?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

/// Only probelens's own messages: a library's may hold URLs or headers.
fn start_logging() {
    use tracing_subscriber::prelude::*;
    let own =
        tracing_subscriber::filter::Targets::new().with_target("probelens", tracing::Level::INFO);
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(own).init();
}
