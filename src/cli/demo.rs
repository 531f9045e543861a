//! `probelens demo`.

use std::time::Duration;

use anyhow::Context;
use clap::{Args as _, FromArgMatches};

use super::output::{self, Exit};
use super::run::{self, Running};
use crate::daemon::Monitor;
use crate::demo::{App, Checker};
use crate::model::probers::{GOOGLE_HC, KUBE_PROBE};
use crate::render::style::{self, DIM};
use crate::render::traffic;
use crate::verdict::{Assessment, Verdict};

const PATIENCE: Duration = Duration::from_secs(60);

/// Watch a small misconfigured app on loopback, then see it fixed
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Leave the app broken, and serve the page and the metrics until Ctrl-C
    #[arg(long)]
    stay: bool,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    super::block_on(async {
        let stop = run::process::stop_on_signal()?;
        let app = App::start().await?;
        let running = run_args(&app)?.start(stop.clone()).await?;
        let (monitor, address) = (running.monitor.clone(), running.address);
        let story = async {
            let told =
                stop.run_until_cancelled(tell(&app, &monitor, args.stay.then_some(address))).await;
            stop.cancel();
            told.unwrap_or(Ok(()))
        };
        let (told, ()) = tokio::join!(story, Running::finish(running));
        told.map(|()| Exit::Clean)
    })
}

/// The arguments of a real `run`, untouched by any `PROBELENS_*` variable.
fn run_args(app: &App) -> anyhow::Result<run::Args> {
    let command = run::Args::augment_args(clap::Command::new("run")).mut_args(|arg| arg.env(None));
    let log = format!("--log={}", app.log().display());
    let matches = command.try_get_matches_from([
        "run",
        &log,
        "--listen=127.0.0.1:0",
        "--window=2s",
        "--readiness-path=/healthz",
        "--target-namespace=shop",
        "--target-workload=web",
        "--target-pod=web-0",
    ])?;
    Ok(run::Args::from_arg_matches(&matches)?)
}

async fn tell(
    app: &App,
    monitor: &Monitor,
    stay_at: Option<std::net::SocketAddr>,
) -> anyhow::Result<()> {
    narrate(
        "An app redirects / to its login page, and answers /healthz. The kubelet probes /healthz, \
         Google's load balancer checks /, and probelens follows the access log.",
    )?;
    let _kubelet = Checker::start(&KUBE_PROBE, app, "/healthz")?;
    let load_balancer = Checker::start(&GOOGLE_HC, app, "/")?;
    let is_clear = |pod: &Assessment| {
        pod.verdict == Verdict::Diverge
            && pod.checks.iter().filter(|check| check.count >= 5).count() == 2
            && pod.findings.iter().all(|finding| finding.since.is_some())
    };
    show_when(monitor, is_clear).await?;

    if let Some(address) = stay_at {
        narrate(&format!(
            "See it at http://{address}/ and http://{address}/metrics. Ctrl-C ends it."
        ))?;
        return std::future::pending().await;
    }
    narrate("Now the load balancer checks /healthz, as it would with that BackendConfig.")?;
    drop(load_balancer);
    let _load_balancer = Checker::start(&GOOGLE_HC, app, "/healthz")?;
    show_when(monitor, |pod| pod.verdict == Verdict::Agree && !pod.resolved.is_empty()).await?;
    narrate("Try it on a pod of yours: kubectl logs POD | probelens analyze")
}

async fn show_when(monitor: &Monitor, is_due: impl Fn(&Assessment) -> bool) -> anyhow::Result<()> {
    let due = async {
        loop {
            let targets = monitor.snapshot().targets;
            if targets.iter().any(&is_due) {
                return targets;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let targets = tokio::time::timeout(PATIENCE, due).await.context("the checks did not arrive")?;
    output::print(&(traffic::text(&targets) + "\n"))
}

fn narrate(text: &str) -> anyhow::Result<()> {
    output::print(&(style::paragraph(DIM, "demo:", text, "  ") + "\n"))
}
