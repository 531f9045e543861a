//! What the long-running commands do as processes: logging, signals, limits and their own name.

use anyhow::Context;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::model::observation::PodName;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

#[derive(Debug, clap::Args)]
pub struct LoggingFlags {
    /// How much probelens itself logs
    #[arg(long, value_name = "LEVEL", env = "PROBELENS_LOG_LEVEL", default_value = "info")]
    #[arg(ignore_case = true)]
    log_level: LogLevel,
}

impl LoggingFlags {
    /// Only probelens's own messages are logged, since a library's may hold URLs or headers.
    pub fn start_logging(&self) {
        let level = match self.log_level {
            LogLevel::Error => Level::ERROR,
            LogLevel::Warn => Level::WARN,
            LogLevel::Info => Level::INFO,
            LogLevel::Debug => Level::DEBUG,
        };
        let lines = tracing_subscriber::fmt::layer()
            .with_target(false)
            .log_internal_errors(false)
            .with_writer(std::io::stderr);
        let own_messages = Targets::new().with_target("probelens", level);
        tracing_subscriber::registry().with(lines).with(own_messages).init();
    }
}

/// A full node's logs, or a proxy's connections, are more than the usual soft limit allows.
pub fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::debug!("cannot raise the limit on open files: {error}");
    }
}

/// A token that SIGTERM and SIGINT cancel.
pub fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signal = signal(kind).context("cannot handle signals")?;
        let stop = stop.clone();
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

/// In a pod, the host's name is the pod's.
pub fn own_pod(namespace: &str) -> PodName {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname");
    let host = host.as_deref().map_or("local", str::trim);
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
        PodName::new(namespace, host)
    } else {
        PodName::standing_for(namespace, host)
    }
}
