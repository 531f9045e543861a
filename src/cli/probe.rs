//! `probelens probe`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http::uri::{Authority, PathAndQuery};
use http::{HeaderName, HeaderValue};
use jiff::SignedDuration;

use super::output::{Exit, Format};
use crate::decode::request::ip_address;
use crate::model::observation::PodName;
use crate::model::probers::{KUBE_PROBE, Provider};
use crate::model::protocol::Protocol;
use crate::model::requests::{AskedPod, Purpose, Request, RequestPlan, Transcript};
use crate::render::requests::probe_notes;
use crate::sources::requests::{PodRoute, Url, ask_pod};
use crate::verdict::{Assessment, Caveat};

/// Stands in the `Host` header for the pod behind a port-forward, since apps accept a loopback
/// address where they refuse a pod's. Nothing is ever sent to it.
const POD_LIKE_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 255, 0, 1));

/// Ask a running app as the load balancer would and as the kubelet would, and compare
///
/// In a cluster, `probelens check` does this by itself, with each pod's real settings.
///
/// Exits 0 if the checkers agree, 1 on a finding, 2 on a bad URL, and 3 if only the kubelet's
/// probe fails.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  kubectl port-forward deploy/web 8080 &\n  \
                        probelens probe 8080 --readiness-path /ready")]
pub struct Args {
    /// What the load balancer's check asks for. A bare port is one of localhost
    // Not a `Uri`, because clap would repeat a bad one, with its query.
    url: String,

    /// The readiness probe's path, if it is not the URL's
    #[arg(long, value_name = "PATH")]
    readiness_path: Option<String>,

    /// A header that only the readiness probe sends. Repeat it for more
    // Not parsed by clap, which would repeat a bad one, with its value.
    #[arg(short = 'H', value_name = "NAME: VALUE")]
    header: Vec<String>,

    /// Send this Host header, as both do when GKE has copied it from the probe
    #[arg(long, value_name = "NAME")]
    host: Option<Authority>,

    /// Make the load balancer's check one of type HTTP2, which needs an https URL
    #[arg(long)]
    http2: bool,

    /// How long each waits [default: 15s for Google, 1s for the kubelet]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,

    /// Ask as this cloud's load balancer: gke, aws or azure [default: gke]
    #[arg(long, value_name = "CLOUD")]
    provider: Option<Provider>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let assessment = super::block_on(assess(&args))?;
    super::analyze::report(&[assessment], args.format)
}

async fn assess(args: &Args) -> anyhow::Result<Assessment> {
    let url = Url::parse(&args.url)?;
    let plan = plan(args, &url)?;
    let address = url.resolve().await?;
    let pod =
        AskedPod::at(if address.to_canonical().is_loopback() { POD_LIKE_ADDRESS } else { address });
    let ask = async |plan| {
        let mut transcript =
            Transcript { is_searched: true, ..Transcript::new(pod.clone(), Arc::new(plan)) };
        ask_pod(&PodRoute::Via(address), &mut transcript).await;
        transcript
    };

    let asked = ask(plan).await;
    if let Some(obstacle) = asked.obstacle() {
        bail!("cannot ask {}: {obstacle}", url.authority);
    }
    let corrected = match in_spoken_protocol(&asked) {
        Some(plan) => Some(ask(plan).await),
        None => None,
    };
    let probe = corrected.as_ref().unwrap_or(&asked).exchange(Purpose::Probe);
    let mut assessment =
        Assessment::of_answers(PodName::standing_for("", &url.authority), &asked, probe);
    let notes = probe_notes(&asked, probe, SocketAddr::new(address, url.port));
    assessment.caveats.splice(..0, notes.into_iter().map(Caveat::Given));
    Ok(assessment)
}

fn plan(args: &Args, url: &Url) -> anyhow::Result<RequestPlan> {
    ensure!(url.is_tls || !args.http2, "an HTTP2 check always uses TLS: give an https URL");
    let protocol = Protocol::over(url.is_tls);
    let prober = args.provider.unwrap_or_default().prober();
    let mut check = Request::new(prober, protocol, url.port, &url.target);
    let mut probe = Request::new(&KUBE_PROBE, protocol, url.port, &url.target);
    if args.http2 {
        check.protocol = Protocol::Http2;
    }
    if let Some(path) = &args.readiness_path {
        let slash = if path.starts_with('/') { "" } else { "/" };
        let target: PathAndQuery =
            format!("{slash}{path}").parse().context("--readiness-path is not valid")?;
        probe.target = target.to_string();
    }
    for request in [&mut check, &mut probe] {
        request.host = args.host.as_ref().map(Authority::to_string);
        request.timeout = args.timeout.unwrap_or(request.timeout);
    }
    for header in &args.header {
        let (name, value) = split_header(header).context("-H takes a header as 'NAME: VALUE'")?;
        probe.add_header(name, value);
    }
    let mut plan = RequestPlan { probe: Some(probe), ..RequestPlan::new(check) };
    if let Some(timeout) = args.timeout {
        plan.min_wait = timeout;
        plan.max_wait = timeout;
    }
    if ip_address(&url.host).is_none() {
        plan.host_names.push(url.host.clone());
    }
    Ok(plan)
}

fn split_header(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.split_once(':')?;
    let name = name.trim();
    let value = value.trim();
    HeaderName::try_from(name).ok()?;
    HeaderValue::try_from(value).ok()?;
    Some((name, value))
}

/// The URL's scheme was only a guess at the probe's. A Ready pod's probe uses the one that works.
fn in_spoken_protocol(asked: &Transcript) -> Option<RequestPlan> {
    let spoken = asked.failure()?.tls_mismatch(&asked.plan.check)?;
    let mut plan = RequestPlan::clone(&asked.plan);
    plan.check.protocol = spoken;
    plan.probe.as_mut()?.protocol = Protocol::over(spoken.is_tls());
    Some(plan)
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().filter(|it| *it <= SignedDuration::from_hours(24));
    let duration = duration.and_then(|duration: SignedDuration| duration.try_into().ok());
    duration.ok_or("expected up to 24h, with a unit, such as 500ms or 25s")
}
