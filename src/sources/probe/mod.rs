//! Asks an app as a health checker would.

mod call;
mod compare;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use http::uri::{Authority, PathAndQuery};
use http::{Method, Uri};

use call::{Call, Failure};
pub use compare::compare;

use crate::decode::answer::{Answer, Link};
use crate::decode::request::{host_name, ip_address};
use crate::model::observation::{
    Clue, Evidence, Observation, Outcome, RequestPath, Sender, Silence, Vantage,
};
use crate::model::probers::{Prober, Role};

/// GKE's default for a network endpoint group.
const LB_TIMEOUT: Duration = Duration::from_secs(15);
/// The default of `timeoutSeconds`.
const KUBELET_TIMEOUT: Duration = Duration::from_secs(1);
/// The kubelet fails at this redirect.
const MAX_REDIRECTS: usize = 10;

/// Asks once, with that checker's defaults. It fails only if the URL leads nowhere.
pub async fn ask(prober: &'static Prober, url: &Uri) -> anyhow::Result<Observation> {
    let question = Question::new(prober, url).await?;
    Ok(question.observation(&question.ask().await))
}

#[derive(Debug, Clone)]
pub struct Question {
    pub prober: &'static Prober,
    /// Checkers know a pod by its address alone.
    pub address: SocketAddr,
    pub tls: bool,
    pub target: PathAndQuery,
    /// Replaces the checker's own `Host` header.
    pub host: Option<Authority>,
    /// A load balancer's check of type HTTP2.
    pub http2: bool,
    /// For everything, redirects included.
    pub timeout: Duration,
    /// The host as the URL gave it.
    url_host: String,
}

#[derive(Debug, Clone)]
struct Reply {
    outcome: Outcome,
    clue: Option<Clue>,
    duration: Duration,
    /// Where the redirects that were followed led, as a URL without its query.
    followed_to: Option<String>,
    /// The connection opened, and no TLS handshake came of it.
    failed_handshake: bool,
}

impl Question {
    pub async fn new(prober: &'static Prober, url: &Uri) -> anyhow::Result<Self> {
        let tls = match url.scheme_str() {
            Some("http") => false,
            Some("https") => true,
            _ => bail!("the URL must start with http:// or https://"),
        };
        let authority = url.authority().context("the URL has no host")?;
        ensure!(!authority.as_str().contains('@'), "checkers cannot send a user name or password");
        let port = port_of(authority, tls).context("the URL's port must be from 1 to 65535")?;
        let is_kubelet = prober.role == Role::Kubelet;
        Ok(Self {
            prober,
            address: resolve(authority.host(), port).await?,
            tls,
            target: url.path_and_query().cloned().unwrap_or(PathAndQuery::from_static("/")),
            host: None,
            http2: false,
            timeout: if is_kubelet { KUBELET_TIMEOUT } else { LB_TIMEOUT },
            url_host: authority.host().to_owned(),
        })
    }

    fn observation(&self, reply: &Reply) -> Observation {
        Observation {
            sender: Some(Sender { prober: self.prober, evidence: Evidence::UserAgent }),
            method: Some(Method::GET),
            path: Some(RequestPath::new(self.target.path())),
            clue: reply.clue.clone(),
            duration: Some(reply.duration),
            ..Observation::new(Vantage::Wire, reply.outcome)
        }
    }

    async fn ask(&self) -> Reply {
        let start = Instant::now();
        let mut call = self.first_call();
        let mut redirects = 0;
        let result = loop {
            let result = call.make(start + self.timeout).await;
            let Some(next) = result.as_ref().ok().and_then(|it| self.redirect(&call, it)) else {
                break result;
            };
            redirects += 1;
            if redirects == MAX_REDIRECTS {
                break Err(Failure::of(Outcome::NoAnswer(Silence::RedirectLoop)));
            }
            call = next;
        };
        let path = RequestPath::new(call.target.path());
        let host = host_name(call.host.as_bytes());
        let clue = result.as_ref().ok().and_then(|it| it.clue(&path, host.as_deref(), call.tls));
        let scheme = if call.tls { "https" } else { "http" };
        Reply {
            outcome: result.as_ref().map_or_else(|failure| failure.outcome, Answer::outcome),
            duration: start.elapsed(),
            followed_to: (redirects > 0).then(|| format!("{scheme}://{}{path}", call.address)),
            clue: clue.or((redirects > 0).then_some(Clue::Redirect { host: None, path })),
            failed_handshake: result.is_err_and(|failure| failure.in_handshake),
        }
    }

    fn first_call(&self) -> Call {
        let is_kubelet = self.prober.role == Role::Kubelet;
        let host = match (&self.host, self.address) {
            (Some(host), _) => host.to_string(),
            (None, address) if is_kubelet => address.to_string(),
            (None, SocketAddr::V4(address)) => address.ip().to_string(),
            (None, SocketAddr::V6(address)) => format!("[{}]", address.ip()),
        };
        let (version, headers, protocols): (_, &[_], &[_]) = match (is_kubelet, self.http2) {
            (true, _) => {
                ("1.34", &[("accept", "*/*"), ("connection", "close")], &["h2", "http/1.1"])
            }
            (false, false) => ("1.0", &[("connection", "Keep-alive")], &[]),
            (false, true) => ("1.0", &[], &["h2"]),
        };
        Call {
            address: self.address,
            tls: self.tls,
            protocols,
            target: self.target.clone(),
            host,
            agent: format!("{}{version}", self.prober.agent),
            headers,
            awaits_body: is_kubelet,
        }
    }

    /// The kubelet follows a redirect that stays on the host, even to another port or scheme.
    fn redirect(&self, call: &Call, answer: &Answer) -> Option<Call> {
        if self.prober.role != Role::Kubelet || !matches!(answer.status, 301..=303 | 307 | 308) {
            return None;
        }
        let link = Link::parse(answer.location.as_deref()?, call.target.path().as_bytes());
        let mut next = call.clone();
        next.target = escape(&link.target).parse().ok()?;
        next.tls = link.is_https.unwrap_or(call.tls);
        if let Some(authority) = link.authority {
            let authority = Authority::try_from(authority).ok()?;
            ip_address(authority.host()).filter(|&ip| ip == call.address.ip())?;
            next.address.set_port(port_of(&authority, next.tls)?);
            next.host = authority.as_str().rsplit('@').next()?.to_owned();
        }
        Some(next)
    }
}

fn port_of(authority: &Authority, tls: bool) -> Option<u16> {
    if authority.as_str().ends_with(authority.host()) && authority.port().is_none() {
        return Some(if tls { 443 } else { 80 });
    }
    authority.port_u16().filter(|&port| port != 0)
}

/// Percent-encodes what a request line cannot hold.
fn escape(target: &[u8]) -> String {
    let shown = |&byte: &u8| match byte {
        b'!'..=b'~' if !b"\"<>`".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    target.iter().map(shown).collect()
}

/// Of several addresses, such as the two of `localhost`, takes the first that has the app.
async fn resolve(host: &str, port: u16) -> anyhow::Result<SocketAddr> {
    let addresses = crate::clients::address::resolve(host, port)?;
    if addresses.len() > 1 {
        for &address in &addresses {
            if crate::clients::address::tcp_probe(address).await.is_ok() {
                return Ok(address);
            }
        }
    }
    addresses.first().copied().with_context(|| format!("{host} has no address"))
}
