//! `probelens watch`: wires the cluster's watches to the monitor, and the monitor to its exports.

use std::sync::Arc;

use anyhow::Context;
use clap::builder::BoolishValueParser;

use super::Exit;
use super::process::{self, LoggingFlags};
use super::run::namespace;
use crate::clients::kubernetes::{Access, ApiClient, LazyClient};
use crate::daemon::Supervisor;
use crate::daemon::watch::{ClusterMonitor, WatchConfig, watch_cluster};
use crate::export::events::raise_backend_events;
use crate::export::otlp;
use crate::export::server::{self, Listen, Readers};
use crate::model::probers::Provider;
use crate::model::requests::AskMode;
use crate::sources::handle::SourceKind;
use crate::sources::node::Namespaces;

/// Check every backend of the cluster continuously, and export the verdicts
///
/// It uses the kubeconfig, or in a pod the pod's own token. Serves /metrics and /healthz, and to
/// localhost /status and a page at /.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  probelens watch --listen 127.0.0.1:19400 --probe never --events=false"
)]
pub struct Args {
    /// Where to serve: a port on every address, or ADDRESS:PORT
    #[arg(long, value_name = "ADDRESS", env = "PROBELENS_LISTEN", default_value = "19400")]
    listen: Listen,

    /// Serve the page and /status to every caller. They show all namespaces, with no login
    #[arg(long, env = "PROBELENS_EXPOSE_PAGE", value_parser = BoolishValueParser::new())]
    expose_page: bool,

    /// Watch only this namespace (repeats)
    #[arg(short, long, value_name = "NAME", env = "PROBELENS_NAMESPACE")]
    #[arg(value_delimiter = ',', value_parser = namespace)]
    namespace: Vec<String>,

    /// Leave out this namespace (repeats)
    #[arg(long, value_name = "NAME", env = "PROBELENS_EXCLUDE_NAMESPACE")]
    #[arg(value_delimiter = ',', value_parser = namespace)]
    exclude_namespace: Vec<String>,

    /// Raise findings as Events on their Ingresses, routes and Services
    #[arg(long, value_name = "BOOL", env = "PROBELENS_EVENTS", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = clap::ArgAction::Set, default_value = "true", hide_possible_values = true)]
    events: bool,

    /// Whether to ask the pods as each checker would: auto and always ask them all, never none
    #[arg(long, value_name = "WHEN", env = "PROBELENS_PROBE", default_value = "auto")]
    #[arg(hide_possible_values = true)]
    probe: AskMode,

    /// The cloud, where the cluster's objects do not tell
    #[arg(long, value_name = "CLOUD", env = "PROBELENS_PROVIDER")]
    provider: Option<Provider>,

    #[command(flatten)]
    logging: LoggingFlags,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    args.logging.start_logging();
    process::raise_open_file_limit();
    super::block_on(async {
        let stop = process::stop_on_signal()?;
        let client = ApiClient::connect(&Access::default()).await?;
        let own_namespace = client.default_namespace().to_owned();
        let own_pod = process::own_pod(&own_namespace);
        let client = LazyClient::from(client);
        let listener = args.listen.bind().await;
        let listener = listener.with_context(|| format!("cannot listen on {}", args.listen))?;

        let monitor = Arc::new(ClusterMonitor::new()?);
        let supervisor = Supervisor::new(stop.clone(), {
            let monitor = monitor.clone();
            move |source, cause| monitor.source_stopped(source, cause)
        });
        let config = WatchConfig {
            namespaces: Namespaces { only: args.namespace, except: args.exclude_namespace },
            own_namespace,
            asks_pods: args.probe != AskMode::Never,
            provider: args.provider,
        };
        let watching = watch_cluster(client.clone(), config, monitor.clone());
        supervisor.spawn(SourceKind::ApiServer, watching);
        if args.events {
            supervisor.spawn(SourceKind::ApiServer, raise_backend_events(client, monitor.clone()));
        }

        let exporter = otlp::Exporter::from_env(monitor.clone(), &own_pod, &monitor.registry)?;
        tracing::info!("serving on http://{}", listener.local_addr()?);
        let readers = if args.expose_page { Readers::Anyone } else { Readers::Localhost };
        tokio::spawn(server::serve(listener, monitor, readers));
        if let Some(mut exporter) = exporter {
            stop.run_until_cancelled(exporter.export_forever()).await;
            exporter.flush().await;
        }
        stop.cancelled().await;
        supervisor.wait().await;
        tracing::info!("stopped");
        Ok(Exit::Clean)
    })
}
