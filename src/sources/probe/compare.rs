//! Asks as both checkers, and asks again in other ways to find out why one of them fails.

use std::fmt;
use std::net::SocketAddr;

use http::uri::Authority;

use super::{Question, Reply};
use crate::decode::request::ip_address;
use crate::model::observation::{Clue, Mismatch, Observation, Outcome, RequestPath, Silence};

#[derive(Debug)]
pub struct Comparison {
    pub observations: [Observation; 2],
    pub remarks: Vec<Remark>,
}

/// Something that was done or learnt beyond the two checks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remark {
    OtherScheme { tls: bool, outcome: Outcome },
    OtherHost { host: Authority, outcome: Outcome },
    OtherPath { path: RequestPath, outcome: Outcome },
    Followed(String),
    NothingListens(SocketAddr),
}

pub async fn compare(balancer: Question, mut kubelet: Question) -> Comparison {
    let mut remarks = Vec::new();
    let mut reply = balancer.ask().await;
    if let Some(remark) = try_other_scheme(&balancer, &mut reply).await {
        // The pod is Ready, so its probe must use the scheme that works.
        kubelet.tls = !kubelet.tls;
        remarks.push(remark);
    } else {
        remarks.extend(try_other_host(&balancer, &mut reply).await);
    }
    if reply.outcome == Outcome::NoAnswer(Silence::Refused) {
        remarks.push(Remark::NothingListens(balancer.address));
    }
    let kubelet_reply = kubelet.ask().await;
    remarks.extend(kubelet_reply.followed_to.clone().map(Remark::Followed));
    if kubelet.tls == balancer.tls && matches!(kubelet_reply.outcome, Outcome::Status(200)) {
        remarks.extend(try_readiness_path(&balancer, &kubelet).await);
    }
    let observations = [balancer.observation(&reply), kubelet.observation(&kubelet_reply)];
    Comparison { observations, remarks }
}

/// Servers meet the wrong scheme with a complaint, a bare 400, a reset or silence. An answer under
/// the other scheme settles what it meant.
async fn try_other_scheme(question: &Question, reply: &mut Reply) -> Option<Remark> {
    let is_suspect = match reply.outcome {
        Outcome::Protocol(mismatch) => mismatch != Mismatch::NoHttp2,
        _ if question.tls => reply.failed_handshake,
        outcome => {
            matches!(
                outcome,
                Outcome::Status(400) | Outcome::NoAnswer(Silence::Closed | Silence::NotHttp)
            )
        }
    };
    if !is_suspect {
        return None;
    }
    let tls = !question.tls;
    let outcome = Question { tls, http2: false, ..question.clone() }.ask().await.outcome;
    let is_settled = matches!(reply.outcome, Outcome::Protocol(_))
        || (outcome.status().is_some() && outcome != reply.outcome);
    if !is_settled {
        return None;
    }
    let mismatch = if tls { Mismatch::PlainToTls } else { Mismatch::TlsToPlain };
    (reply.outcome, reply.clue) = (Outcome::Protocol(mismatch), None);
    Some(Remark::OtherScheme { tls, outcome })
}

/// Tries the URL's own host name, or else `localhost`, which most allow-lists have.
async fn try_other_host(question: &Question, reply: &mut Reply) -> Option<Remark> {
    let is_rejected = matches!(
        reply.outcome,
        Outcome::Status(400 | 403 | 404 | 421) | Outcome::NoAnswer(Silence::Closed)
    );
    if !is_rejected || question.host.is_some() {
        return None;
    }
    let has_name = ip_address(&question.url_host).is_none();
    let host: Authority = if has_name { &question.url_host } else { "localhost" }.parse().ok()?;
    let outcome = Question { host: Some(host.clone()), ..question.clone() }.ask().await.outcome;
    outcome.status().filter(|&status| status < 400)?;
    reply.clue = Some(Clue::HostRefused);
    Some(Remark::OtherHost { host, outcome })
}

/// The fix will point the check at the readiness path, so see that it would pass there.
async fn try_readiness_path(balancer: &Question, kubelet: &Question) -> Option<Remark> {
    if balancer.target.path() == kubelet.target.path() {
        return None;
    }
    let outcome =
        Question { target: kubelet.target.clone(), ..balancer.clone() }.ask().await.outcome;
    let path = RequestPath::new(kubelet.target.path());
    (balancer.prober.passes(outcome) == Some(false)).then_some(Remark::OtherPath { path, outcome })
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherScheme { tls, outcome } => {
                let (wrong, right) = if *tls { ("http", "https") } else { ("https", "http") };
                write!(
                    f,
                    "This port does not speak {wrong}. Tried {right} instead, where the load \
                     balancer's check gets: {outcome}. The kubelet's probe was sent over {right}."
                )
            }
            Self::OtherHost { host, outcome } => write!(
                f,
                "The app rejects an address as Host. With `Host: {host}` the same check gets {outcome}."
            ),
            Self::OtherPath { path, outcome } => write!(
                f,
                "Moving the check is not enough: asked as the load balancer, {path} gives {outcome}. \
                 Make it answer 200 to that checker first."
            ),
            Self::Followed(url) => write!(f, "The kubelet's probe followed a redirect to {url}"),
            Self::NothingListens(address) => write!(
                f,
                "Nothing listens on {address}. If it is a port-forward, see that it is running."
            ),
        }
    }
}
