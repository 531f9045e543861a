//! Behaves as one checker does: its headers, its redirects, and what it waits for.

use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use crate::clients::kubernetes::ApiError;
use crate::clients::pod_proxy;
use crate::model::requests::{AskedPod, Attempt, Idle, Purpose, Request, Signature};
use http::header::{ACCEPT, CONNECTION, CONTENT_TYPE, HOST, TE, USER_AGENT};
use http::uri::Authority;
use http::{HeaderName, HeaderValue, Method};
use http_body_util::Full;
use memchr::memmem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{timeout, timeout_at};

use super::call::{Call, Framing, NoReply, Reply};
use super::grpc;
use super::route::{DialError, PodConnection, PodRoute};
use super::tls::HandshakeError;
use super::url::port_of;
use crate::clients::port_forward::{ForwardError, PortForward};
use crate::decode::answer::RedirectTarget;
use crate::decode::request::{host_name, ip_address};
use crate::model::observation::{Clue, Outcome, RequestPath, Silence};
use crate::model::probers::{AWS_ELB, Role};
use crate::model::protocol::{Protocol, ProxyHeader};
use crate::model::requests::{Answer, OWN_AGENT_MARK, Obstacle};

/// The kubelet fails at this redirect.
const MAX_REDIRECTS: usize = 10;
/// Google looks for a check's expected text in this much of the body.
const EXPECTED_TEXT_BYTES: usize = 1024;
/// A port-forward reports only a connection that fails, so one is taken to be open after this long.
const TCP_ERROR_WAIT: Duration = Duration::from_millis(300);

pub struct Requester<'a> {
    pub route: &'a PodRoute,
    pub pod: &'a AskedPod,
    /// Whether the user agent says that the request is probelens's own.
    pub is_marked: bool,
}

/// Times a request, leaving out what the route took to set up.
struct Stopwatch {
    start: Instant,
    transit: Duration,
}

impl Requester<'_> {
    pub async fn attempt(
        &self,
        Attempt { purpose, request, wait, .. }: &Attempt,
    ) -> Result<Answer, Obstacle> {
        match self.route {
            PodRoute::PortForward(client) if *purpose == Purpose::OwnAddress => {
                self.ask_at_own_address(client, request, *wait).await
            }
            route => {
                let answer = self.ask(request, *wait).await?;
                Ok(Answer { is_from_loopback: matches!(route, PodRoute::PortForward(_)), ..answer })
            }
        }
    }

    /// The API server's proxy changes a request too much to stand for a check, but it does dial the
    /// pod's address.
    async fn ask_at_own_address(
        &self,
        client: &kube::Client,
        request: &Request,
        wait: Duration,
    ) -> Result<Answer, Obstacle> {
        let start = Instant::now();
        let AskedPod { namespace, name, .. } = self.pod;
        let path = request.path().map(|path| path.to_string()).unwrap_or_default();
        let place = pod_proxy::Place {
            namespace,
            pod: name,
            port: request.port,
            is_tls: request.uses_tls(),
            path: &path,
        };
        let outcome =
            match timeout(wait, pod_proxy::get(client, &place, &self.agent(request))).await {
                Ok(Ok(Some(status))) => Outcome::Status(status),
                Ok(Ok(None)) => Outcome::NoAnswer(Silence::Refused),
                Ok(Err(ApiError::Forbidden(_))) => return Err(Obstacle::Forbidden("proxy")),
                Ok(Err(error)) => return Err(Obstacle::Unreachable(error.to_string())),
                Err(_) => {
                    return Err(Obstacle::Unreachable(
                        "the API server's proxy got no answer in time".to_owned(),
                    ));
                }
            };
        Ok(Answer::new(outcome, start.elapsed()))
    }

    fn agent(&self, request: &Request) -> String {
        let agent = request.checker_agent();
        if !self.is_marked || request.signature == Signature::ExactAgentHead {
            return agent;
        }
        let separator = if agent.is_empty() { "" } else { "-" };
        format!("{agent}{separator}{OWN_AGENT_MARK}")
    }
    /// `None` if the request got no whole answer.
    pub async fn hold(&self, request: &Request, wait: Duration) -> Option<Idle> {
        let mut stopwatch = Stopwatch { start: Instant::now(), transit: Duration::ZERO };
        self.call(request, wait, &mut stopwatch, true).await.ok()?.ok()?.idle
    }

    pub async fn ask(&self, request: &Request, wait: Duration) -> Result<Answer, Obstacle> {
        let mut stopwatch = Stopwatch { start: Instant::now(), transit: Duration::ZERO };
        if request.protocol == Protocol::Tcp {
            return self.connect_only(request, wait, &mut stopwatch).await;
        }
        let mut request = request.clone();
        let mut redirects = 0;
        let result = loop {
            let result = self.call(&request, wait, &mut stopwatch, false).await?;
            let redirected = result.as_ref().ok().and_then(|reply| self.redirect(&request, reply));
            let Some(next) = redirected else { break result };
            redirects += 1;
            if redirects == MAX_REDIRECTS {
                break Err(Outcome::NoAnswer(Silence::RedirectLoop).into());
            }
            request = next;
        };
        let mut answer = match result {
            Ok(reply) => self.answer_of(&request, &reply, &stopwatch),
            Err(NoReply { handshake_error: Some(HandshakeError::NothingInCommon), .. }) => {
                return Err(Obstacle::NoCommonTls);
            }
            Err(no_reply) => Answer {
                failed_handshake: no_reply.in_handshake,
                clue: (no_reply.handshake_error == Some(HandshakeError::Alert))
                    .then_some(Clue::TlsAlert),
                ..Answer::new(no_reply.outcome, stopwatch.start.elapsed())
            },
        };
        answer.transit = stopwatch.transit;
        if redirects > 0 {
            let path = RequestPath::new(&request.target);
            let scheme = if request.uses_tls() { "https" } else { "http" };
            let address = SocketAddr::new(self.dialled_address(), request.port);
            answer.followed_to = Some(format!("{scheme}://{address}{path}"));
            answer.clue.get_or_insert(Clue::Redirect { host: None, path });
        }
        Ok(answer)
    }

    /// The inner error is what a real checker would have met too.
    async fn connect(
        &self,
        request: &Request,
        wait: Duration,
        stopwatch: &mut Stopwatch,
    ) -> Result<Result<PodConnection, Outcome>, Obstacle> {
        let left = wait.saturating_sub(stopwatch.start.elapsed());
        match self.route.connect(self.pod, request.port, left).await {
            Ok(mut connection) => {
                stopwatch.start += connection.setup;
                stopwatch.transit += connection.transit();
                // A connection that has broken fails whatever follows as well.
                if let Some(header) = request.proxy_header {
                    connection.stream.write_all(bytes_of(header)).await.ok();
                }
                Ok(Ok(connection))
            }
            Err(DialError::App(silence)) => Ok(Err(Outcome::NoAnswer(silence))),
            Err(DialError::Route(obstacle)) => Err(obstacle),
        }
    }

    async fn connect_only(
        &self,
        request: &Request,
        wait: Duration,
        stopwatch: &mut Stopwatch,
    ) -> Result<Answer, Obstacle> {
        let mut connection = match self.connect(request, wait, stopwatch).await? {
            Ok(connection) => connection,
            Err(outcome) => return Ok(Answer::new(outcome, stopwatch.start.elapsed())),
        };
        if let Some(text) = &request.text {
            connection.stream.write_all(text.as_bytes()).await.ok();
        }
        let mut lacks_expected_text = false;
        if let Some(expected) = &request.expected_text {
            let deadline = stopwatch.start + wait + stopwatch.transit;
            match timeout_at(deadline.into(), starts_with(&mut connection, expected)).await {
                Ok(is_expected) => lacks_expected_text = !is_expected,
                Err(_) => {
                    let gave_up = Outcome::NoAnswer(Silence::GaveUp);
                    return Ok(Answer::new(gave_up, stopwatch.start.elapsed()));
                }
            }
        } else if connection.port_forward.is_some() {
            let listening = Instant::now();
            timeout(TCP_ERROR_WAIT + stopwatch.transit, connection.stream.read_u8()).await.ok();
            stopwatch.transit = listening.elapsed();
        }
        let elapsed = stopwatch.start.elapsed().saturating_sub(stopwatch.transit);
        Ok(match reported_by(connection.port_forward)? {
            Some(outcome) => Answer::new(outcome, elapsed),
            None => Answer { lacks_expected_text, ..Answer::new(Outcome::Connected, elapsed) },
        })
    }

    async fn call(
        &self,
        request: &Request,
        wait: Duration,
        stopwatch: &mut Stopwatch,
        holds: bool,
    ) -> Result<Result<Reply, NoReply>, Obstacle> {
        let is_kubelet = request.prober.role == Role::Kubelet;
        let call = Call {
            framing: match request.protocol {
                Protocol::Grpc => Framing::PlainHttp2,
                Protocol::Http2 => Framing::TlsHttp2,
                Protocol::Https if is_kubelet => Framing::TlsEither,
                Protocol::Https | Protocol::Ssl => Framing::TlsHttp1,
                Protocol::Http | Protocol::Tcp => Framing::Http1,
            },
            request: self.message(request).map_err(|_| Obstacle::Malformed)?,
            awaits_body: is_kubelet || !request.is_get() || request.expected_text.is_some(),
            holds,
        };
        let connection = match self.connect(request, wait, stopwatch).await? {
            Ok(connection) => connection,
            Err(outcome) => return Ok(Err(outcome.into())),
        };
        let name = request.server_name().and_then(|name| name.to_owned().try_into().ok());
        let server = name.unwrap_or_else(|| self.pod.address.into());
        let deadline = stopwatch.start + wait + stopwatch.transit;
        let result = call.make(connection.stream, server, deadline).await;
        if result.is_err()
            && let Some(outcome) = reported_by(connection.port_forward)?
        {
            return Ok(Err(outcome.into()));
        }
        Ok(result)
    }

    fn message(&self, request: &Request) -> http::Result<http::Request<Full<bytes::Bytes>>> {
        let builder = http::Request::builder()
            .header(HOST, self.host(request))
            .header(USER_AGENT, self.agent(request));
        if request.protocol == Protocol::Grpc {
            return builder
                .method(Method::POST)
                .uri(grpc::CHECK_PATH)
                .header(CONTENT_TYPE, grpc::CONTENT_TYPE)
                .header(TE, "trailers")
                .body(Full::new(grpc::request_body(&request.target)));
        }
        let builder = match request.prober.role {
            Role::Kubelet => builder.header(ACCEPT, "*/*").header(CONNECTION, "close"),
            Role::LoadBalancer => builder.header(CONNECTION, "Keep-alive"),
        };
        let method =
            if request.signature == Signature::MarkedAgent { Method::GET } else { Method::HEAD };
        let slash = if request.target.starts_with('/') { "" } else { "/" };
        let target = format!("{slash}{}", escape(request.target.as_bytes()));
        let mut message = builder.method(method).uri(target).body(Full::default())?;

        if request.headers.iter().any(|header| header.name.eq_ignore_ascii_case("accept")) {
            message.headers_mut().remove(ACCEPT);
        }
        for header in request.headers.iter().filter(|header| !header.is_user_agent()) {
            let name = HeaderName::try_from(&header.name)?;
            // To the kubelet, an empty Accept means none.
            if name != ACCEPT || !header.value.is_empty() {
                message.headers_mut().append(name, HeaderValue::try_from(&header.value)?);
            }
        }
        Ok(message)
    }

    /// The pod's address and never localhost, which apps accept where they refuse an address.
    fn host(&self, request: &Request) -> String {
        let names_port = request.prober.role == Role::Kubelet || *request.prober == AWS_ELB;
        if let (None, Some(port)) = (&request.host, request.listener_port) {
            return SocketAddr::new(neighbour_of(self.pod.address), port).to_string();
        }
        match (&request.host, self.pod.address) {
            (Some(host), _) => host.clone(),

            (None, address) if names_port => SocketAddr::new(address, request.port).to_string(),
            (None, IpAddr::V4(address)) => address.to_string(),
            (None, IpAddr::V6(address)) => format!("[{address}]"),
        }
    }

    fn answer_of(&self, request: &Request, reply: &Reply, stopwatch: &Stopwatch) -> Answer {
        // containerd passes the end of a forwarded connection on a second late.
        let end = match self.route {
            PodRoute::PortForward(_) => reply.last_byte,
            PodRoute::Direct | PodRoute::Via(_) => reply.completed,
        };
        let elapsed = end.saturating_duration_since(stopwatch.start);
        if let (Protocol::Grpc, Some(status)) = (request.protocol, reply.grpc_status) {
            let serving = status == 0 && grpc::is_serving(&reply.body);
            let grpc_error = Some(status).filter(|&status| status != 0);
            return Answer { grpc_error, ..Answer::new(Outcome::Grpc { serving }, elapsed) };
        }
        let host = host_name(self.host(request).as_bytes());
        let path = RequestPath::new(&request.target);
        let start_of_body = reply.body.get(..EXPECTED_TEXT_BYTES).unwrap_or(&reply.body);
        let lacks = |text: &String| memmem::find(start_of_body, text.as_bytes()).is_none();
        Answer {
            clue: reply.head.clue(&path, host.as_deref(), request.uses_tls()),
            lacks_expected_text: request.expected_text.as_ref().is_some_and(lacks),
            reuse: reply.reuse,
            certificate: reply.certificate,
            ..Answer::new(reply.head.outcome(), elapsed)
        }
    }

    /// The kubelet follows a redirect that stays on the pod, even to another port or scheme.
    fn redirect(&self, request: &Request, reply: &Reply) -> Option<Request> {
        let is_redirect = matches!(reply.head.status, 301..=303 | 307 | 308);
        if request.prober.role != Role::Kubelet || !request.is_get() || !is_redirect {
            return None;
        }
        let base_path = request.target.split('?').next()?;
        let link = RedirectTarget::parse(reply.head.location.as_deref()?, base_path.as_bytes());
        let mut next = request.clone();
        next.target = escape(&link.target);
        next.protocol = link.is_https.map_or(request.protocol, Protocol::over);
        if let Some(authority) = link.authority {
            let authority = Authority::try_from(authority).ok()?;
            let address = ip_address(authority.host())?;
            next.port = port_of(&authority, next.uses_tls())?;
            // A user's own port-forward leads to one port of the pod, and to no other.
            let stays = address == self.pod.address && next.port == request.port;
            if !stays && address != self.dialled_address() {
                return None;
            }
            next.host = Some(authority.as_str().rsplit('@').next()?.to_owned());
        }
        Some(next)
    }

    fn dialled_address(&self) -> IpAddr {
        match self.route {
            PodRoute::Via(address) => *address,
            PodRoute::Direct | PodRoute::PortForward(_) => self.pod.address,
        }
    }
}

/// Each names no client, as a checker's own does.
fn bytes_of(header: ProxyHeader) -> &'static [u8] {
    match header {
        ProxyHeader::V1 => b"PROXY UNKNOWN\r\n",
        ProxyHeader::V2 => b"\r\n\r\n\0\r\nQUIT\n\x20\0\0\0",
    }
}

/// Stands in a Host header for an NLB's own address, which no object shows. That is in the pod's
/// network, and is not the pod's. Nothing is sent to it.
fn neighbour_of(pod: IpAddr) -> IpAddr {
    match pod {
        IpAddr::V4(address) => IpAddr::V4((address.to_bits() ^ 1).into()),
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() ^ 1).into()),
    }
}

/// It reads no further than the first byte that differs.
async fn starts_with(connection: &mut PodConnection, expected: &str) -> bool {
    for byte in expected.bytes() {
        if connection.stream.read_u8().await.ok() != Some(byte) {
            return false;
        }
    }
    true
}

/// A port-forward opens whether or not the app listens, and only then says that it does not.
fn reported_by(port_forward: Option<PortForward>) -> Result<Option<Outcome>, Obstacle> {
    match port_forward.and_then(|mut port_forward| port_forward.error()) {
        Some(ForwardError::Refused) => Ok(Some(Outcome::NoAnswer(Silence::Refused))),
        Some(ForwardError::Failed(message)) => Err(Obstacle::Unreachable(message)),
        Some(ForwardError::Reset) | None => Ok(None),
    }
}

/// Percent-encodes what a request line cannot hold.
fn escape(target: &[u8]) -> String {
    let shown = |&byte: &u8| match byte {
        b'!'..=b'~' if !b"\"<>`".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    target.iter().map(shown).collect()
}
