//! `probelens demo`.

use std::time::Duration;

use anyhow::Context;

use super::output::{self, Exit};
use super::probe;
use super::run;
use crate::daemon::Monitor;
use crate::demo::{DemoApp, RecurringCheck};
use crate::model::probers::{GOOGLE_HC, KUBE_PROBE};
use crate::render::style::{self, DIM};
use crate::render::traffic;
use crate::verdict::{Assessment, Verdict};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Watch a small misconfigured app on loopback, see it fixed, and ask one that logs nothing
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Leave the app broken, and serve the page and the metrics until Ctrl-C
    #[arg(long)]
    stay: bool,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    super::block_on(async {
        let stop = super::process::stop_on_signal()?;
        let app = DemoApp::start_with_log().await?;
        let running = run_args(&app)?.start(stop.clone()).await?;
        let monitor = running.monitor.clone();
        let stay_at = args.stay.then_some(running.address);
        let scenario = async {
            let result = stop.run_until_cancelled(run_scenario(&app, &monitor, stay_at)).await;
            stop.cancel();
            result.unwrap_or(Ok(()))
        };
        let (result, ()) = tokio::join!(scenario, running.finish());
        result.map(|()| Exit::Clean)
    })
}

fn run_args(app: &DemoApp) -> anyhow::Result<run::Args> {
    let log = format!("--log={}", app.log().context("the app has no log")?.display());
    parse(&[
        &log,
        "--listen=127.0.0.1:0",
        "--window=2s",
        "--readiness-path=/healthz",
        "--target-namespace=shop",
        "--target-workload=web",
        "--target-pod=web-0",
    ])
}

/// Parses a command's arguments, untouched by any `PROBELENS_*` variable.
fn parse<T: clap::Args>(arguments: &[&str]) -> anyhow::Result<T> {
    let command = T::augment_args(clap::Command::new("demo")).mut_args(|arg| arg.env(None));
    let matches = command.no_binary_name(true).try_get_matches_from(arguments)?;
    Ok(T::from_arg_matches(&matches)?)
}

async fn run_scenario(
    app: &DemoApp,
    monitor: &Monitor,
    stay_at: Option<std::net::SocketAddr>,
) -> anyhow::Result<()> {
    print_step(
        "An app redirects / to its login page, and answers /healthz. The kubelet probes /healthz, \
         Google's load balancer checks /, and probelens follows the access log.",
    )?;
    let _kubelet = RecurringCheck::start(&KUBE_PROBE, app, "/healthz")?;
    let load_balancer = RecurringCheck::start(&GOOGLE_HC, app, "/")?;
    let shows_the_fault = |pod: &Assessment| {
        pod.verdict == Verdict::Diverge
            && pod.checks.iter().filter(|check| check.count >= 5).count() == 2
            && pod.findings.iter().all(|finding| finding.since.is_some())
    };
    show_when(monitor, shows_the_fault).await?;

    if let Some(address) = stay_at {
        print_step(&format!(
            "See it at http://{address}/ and http://{address}/metrics. Ctrl-C ends it."
        ))?;
        return std::future::pending().await;
    }
    print_step("Now the load balancer checks /healthz, as it would with that BackendConfig.")?;
    drop(load_balancer);
    let _load_balancer = RecurringCheck::start(&GOOGLE_HC, app, "/healthz")?;
    show_when(monitor, |pod| pod.verdict == Verdict::Agree && !pod.resolved.is_empty()).await?;

    ask_silent_app().await?;
    print_step("Try it on your cluster, where it asks the pods by itself: probelens check -A")
}

async fn ask_silent_app() -> anyhow::Result<()> {
    let app = DemoApp::start_silent().await?;
    let url = format!("http://{}/", app.address);
    print_step(&format!(
        "Most apps log no requests. This second one has the same fault and no log, so probelens \
         asks it as each checker would: probelens probe {url} --readiness-path /healthz"
    ))?;
    let args = parse(&[&url, "--readiness-path=/healthz"])?;
    // The command brings its own runtime, and this one must go on serving the app.
    tokio::task::spawn_blocking(|| probe::run(args)).await??;
    output::print("\n")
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
    let targets = tokio::time::timeout(TIMEOUT, due).await.context("the checks did not arrive")?;
    output::print(&(traffic::text(&targets) + "\n"))
}

fn print_step(text: &str) -> anyhow::Result<()> {
    output::print(&(style::paragraph(DIM, "demo:", text, "  ") + "\n"))
}
