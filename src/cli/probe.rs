//! `probelens probe`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use http::Uri;
use http::uri::Authority;
use jiff::SignedDuration;

use super::output::{Exit, Format};
use crate::model::observation::{PodName, RequestPath};
use crate::model::probers::{GOOGLE_HC, KUBE_PROBE};
use crate::sources::probe::{self, Question};
use crate::verdict::{Assessment, Tracker, VerdictConfig};

/// Ask a running app as Google would and as the kubelet would, and compare
///
/// Exits 0 if the checkers agree, 1 on a finding, 2 on a bad URL, and 3 if only the kubelet's
/// probe fails.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  kubectl port-forward deploy/web 8080 &\n  \
                        probelens probe http://localhost:8080/ --readiness-path /ready")]
pub struct Args {
    /// What the load balancer's check asks for
    // Not a `Uri`, because clap would repeat a bad one, with its query.
    url: String,

    /// The readiness probe's path, if it is not the URL's
    #[arg(long, value_name = "PATH")]
    readiness_path: Option<String>,

    /// Send this Host header, as both do when GKE has copied it from the probe
    #[arg(long, value_name = "NAME")]
    host: Option<Authority>,

    /// Make the load balancer's check one of type HTTP2, which needs an https URL
    #[arg(long)]
    http2: bool,

    /// How long each waits [default: 15s for the load balancer, 1s for the kubelet]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let assessment = super::block_on(assess(&args))?;
    super::analyze::report(&[assessment], args.format)
}

async fn assess(args: &Args) -> anyhow::Result<Assessment> {
    let scheme = if args.url.contains("://") { "" } else { "http://" };
    let url: Uri = format!("{scheme}{}", args.url).parse().context("the URL is not valid")?;
    let mut balancer = Question::new(&GOOGLE_HC, &url).await?;
    let mut kubelet = Question::new(&KUBE_PROBE, &url).await?;
    anyhow::ensure!(
        balancer.tls || !args.http2,
        "an HTTP2 check always uses TLS: give an https URL"
    );
    balancer.http2 = args.http2;
    if let Some(path) = &args.readiness_path {
        let slash = if path.starts_with('/') { "" } else { "/" };
        kubelet.target =
            format!("{slash}{path}").parse().context("--readiness-path is not valid")?;
    }
    for question in [&mut balancer, &mut kubelet] {
        question.host = args.host.clone();
        question.timeout = args.timeout.unwrap_or(question.timeout);
    }

    let readiness_paths = vec![RequestPath::new(kubelet.target.path())];
    let name = PodName::standing_for("", url.authority().map_or("", Authority::as_str));
    let mut tracker =
        Tracker::new(name, Arc::new(VerdictConfig { readiness_paths, ..VerdictConfig::default() }));
    let comparison = probe::compare(balancer, kubelet).await;
    for observation in comparison.observations {
        if let Some(sender) = observation.sender {
            tracker.record(sender, observation, None);
        }
    }
    let mut assessment = tracker.conclude(None);
    assessment.notes.splice(..0, comparison.remarks.iter().map(ToString::to_string));
    Ok(assessment)
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().filter(|it| *it <= SignedDuration::from_hours(24));
    let duration = duration.and_then(|duration: SignedDuration| duration.try_into().ok());
    duration.ok_or("expected up to 24h, with a unit, such as 500ms or 25s")
}
