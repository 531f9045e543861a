//! `probelens run`: starts the sources, the monitor that they report to, and its exports.

mod capture_flags;
mod context;
mod kubernetes_flags;
mod proxy_flags;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, ensure};
use jiff::SignedDuration;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Exit;
use super::log_flags::LogFlags;
use super::process::{self, LoggingFlags};
use super::verdict_flags::VerdictFlags;
use crate::daemon::{Monitor, Supervisor};
use crate::export::otlp;
use crate::export::server::{self, Listen, Readers};
use crate::model::observation::PodName;
use crate::sources::handle::SourceKind;
use crate::sources::tail::{self, LogPattern, MatchingLogs};
use crate::verdict::VerdictConfig;
use capture_flags::CaptureFlags;
use context::SourceContext;
use kubernetes_flags::KubernetesFlags;
pub use kubernetes_flags::namespace;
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
    logging: LoggingFlags,

    #[command(flatten)]
    kubernetes: KubernetesFlags,

    #[command(flatten)]
    capture: CaptureFlags,

    #[command(flatten)]
    proxy: ProxyFlags,

    #[command(flatten)]
    verdict: VerdictFlags,

    #[command(flatten)]
    logs: LogFlags,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    ensure!(
        !args.log.is_empty()
            || args.capture.is_given()
            || args.proxy.is_given()
            || args.kubernetes.is_given(),
        "nothing to watch: give --log GLOB, --capture, --proxy LISTEN=UPSTREAM, --pod-logs DIR or --follow-pod"
    );
    ensure!(
        args.capture.is_given() || !args.kubernetes.needs_capture(),
        "--node-name needs --pod-logs DIR or --capture"
    );
    args.logging.start_logging();
    process::raise_open_file_limit();
    super::block_on(async {
        let stop = process::stop_on_signal()?;
        let running = args.start(stop).await?;
        tracing::info!("serving on http://{}", running.address);
        running.finish().await;
        tracing::info!("stopped");
        Ok(Exit::Clean)
    })
}

impl Args {
    pub async fn start(self, stop: CancellationToken) -> anyhow::Result<RunningAgent> {
        let config =
            VerdictConfig { first_check_within: FIRST_CHECK_WITHIN, ..self.verdict.config() };
        let monitor = Arc::new(
            Monitor::new(config, own_pod(&self.verdict), self.verdict.workload())?
                .on_node(self.kubernetes.node_name.clone()),
        );
        let supervisor = Supervisor::new(stop.clone(), {
            let monitor = monitor.clone();
            move |source, cause| monitor.source_stopped(source, cause)
        });
        let settings = Arc::new(self.logs.settings_on(self.verdict.provider()));
        let context = SourceContext {
            monitor: monitor.clone(),
            settings,
            stop,
            supervisor,
            node_store: watch::Sender::default(),
            node_filter: self.kubernetes.node_filter(monitor.own_pod()),
        };

        // First, since it gives up a capability that any earlier thread would keep.
        self.capture.start(&context)?;
        let exporter =
            otlp::Exporter::from_env(monitor.clone(), monitor.own_pod(), context.registry())?;
        self.proxy.start(&context)?;
        self.kubernetes.start(&context).await?;
        if !self.log.is_empty() {
            let logs = MatchingLogs::new(
                self.log,
                context.settings.clone(),
                context.handle(SourceKind::Log),
            );
            context.supervisor.adopt(SourceKind::Log, tail::follow(logs, context.stop.clone()));
        }
        // Lets the queued updates through, so that the first answer shows every source.
        tokio::task::yield_now().await;
        // Last, so that whoever gets an answer here finds the sources started.
        let listener = self.listen.bind().await;
        let listener = listener.with_context(|| format!("cannot listen on {}", self.listen))?;
        let address = listener.local_addr()?;
        // `watch` reads `/status` from another pod.
        tokio::spawn(server::serve(listener, monitor.clone(), Readers::Anyone));
        Ok(RunningAgent {
            monitor,
            address,
            supervisor: context.supervisor,
            exporter,
            stop: context.stop,
        })
    }
}

pub struct RunningAgent {
    pub monitor: Arc<Monitor>,
    pub address: SocketAddr,
    supervisor: Supervisor,
    exporter: Option<otlp::Exporter>,
    stop: CancellationToken,
}

impl RunningAgent {
    /// Runs until the stop, lets the sources drain, and exports what they saw last.
    pub async fn finish(mut self) {
        let exporting = async {
            if let Some(exporter) = &mut self.exporter {
                self.stop.run_until_cancelled(exporter.export_forever()).await;
            }
        };
        tokio::join!(self.monitor.advance_until(&self.stop), exporting);
        self.supervisor.wait().await;
        if let Some(exporter) = self.exporter {
            exporter.flush().await;
        }
    }
}

pub fn own_pod(flags: &VerdictFlags) -> PodName {
    let given = flags.pod();
    if given.is_real() { given } else { process::own_pod(given.namespace()) }
}
