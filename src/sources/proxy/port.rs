//! What the proxy knows about one route: whether the app is up, and who checks it.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};

use socket2::SockRef;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::backpressure::limit_receive_buffer;
use super::counters::{Counters, PortCounters};
use super::{Route, Shared};
use crate::clients::address::{socket_for, tcp_probe};
use crate::decode::port_classifier::PortClassifier;
use crate::decode::tap::{Layer, TapEvent};
use crate::model::observation::{Arrival, Vantage};
use crate::model::phrases::count_of;
use crate::sources::lock;
use crate::verdict::SourceState;

/// Long enough for three repeats of a SYN that an overloaded app has dropped.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_PERIOD_WHILE_UP: Duration = Duration::from_secs(1);
const PROBE_PERIOD_WHILE_DOWN: Duration = Duration::from_millis(100);
/// The route is reported as in trouble for this long after a reset at the limit, so that a scrape
/// sees it.
const LIMIT_TROUBLE_LASTS: Duration = Duration::from_secs(60);

/// Whether the proxy has something to send as soon as it has connected to the app.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FirstBytes {
    AtHand,
    NotYet,
}

pub struct ProxiedPort {
    pub route: Route,
    pub shared: Arc<Shared>,
    pub counters: PortCounters,
    /// Notified when `should_accept` may have changed.
    pub changed: Notify,
    went_down: Notify,
    tls_advice: Once,
    last_reset_at_limit: Mutex<Option<Instant>>,
    classifier: Mutex<PortClassifier>,
}

impl ProxiedPort {
    pub fn new(route: Route, shared: Arc<Shared>, counters: &Counters) -> Self {
        let number = route.listen.port();
        Self {
            classifier: Mutex::new(PortClassifier::new(
                shared.probers.clone(),
                number,
                Vantage::Wire,
            )),
            counters: counters.of_port(number),
            changed: Notify::new(),
            went_down: Notify::new(),
            tls_advice: Once::new(),
            last_reset_at_limit: Mutex::default(),
            route,
            shared,
        }
    }

    /// While the app refuses connections the proxy does too, or a bare TCP check would pass. Where
    /// there is no such check, it accepts and resets, and so learns who is being refused.
    pub fn should_accept(&self) -> bool {
        self.app_is_up() || self.sees_only_http_checks()
    }

    pub fn on_tap_event(&self, event: TapEvent, source: IpAddr) {
        match event {
            TapEvent::LostTrack => self.counters.lost_track.inc(),
            TapEvent::AppSpeaks(layer) => {
                self.classifier().app_speaks(layer);
                if layer == Layer::Tls && self.shared.terminator.is_none() {
                    self.tls_advice.call_once(|| self.report_unread_tls());
                }
            }
            TapEvent::Exchange(exchange) => {
                let observation = self.classifier().observe(exchange, source);
                if let Some(observation) = observation {
                    self.shared.handle.observe(None, observation, Arrival::Now);
                }
                if !self.app_is_up() {
                    self.changed.notify_one();
                }
            }
        }
    }

    pub async fn connect(&self, first_bytes: FirstBytes) -> io::Result<TcpStream> {
        let connect = |address| async move {
            let socket = socket_for(address)?;
            limit_receive_buffer(&SockRef::from(&socket))?;
            if first_bytes == FirstBytes::AtHand {
                defer_handshake_ack(&SockRef::from(&socket));
            }
            socket.connect(address).await
        };
        timeout(CONNECT_TIMEOUT, self.reach_app(connect)).await?
    }

    pub async fn probe_app(&self) {
        self.reach_app(tcp_probe).await.ok();
    }

    pub fn note_reset_at_limit(&self) {
        self.counters.over_limit.inc();
        *lock(&self.last_reset_at_limit) = Some(Instant::now());
    }

    pub fn report_health(&self) {
        self.shared.handle.report(self.route.as_str(), self.trouble());
    }

    fn trouble(&self) -> Option<String> {
        let route = &self.route;
        if !self.app_is_up() {
            return Some(format!("{route}: the app does not accept connections"));
        }
        let last_reset = (*lock(&self.last_reset_at_limit))?;
        if last_reset.elapsed() > LIMIT_TROUBLE_LASTS {
            return None;
        }
        let limit = count_of(self.shared.max_connections as u64, "connection");
        Some(format!(
            "{route}: at the limit of {limit}, so users' new ones are reset. \
             Add pods, or raise --proxy-max-connections and the limit on open files"
        ))
    }

    /// Notices when the app is back. It also notices that the app is gone before a bare TCP check
    /// would.
    pub async fn watch_app(self: Arc<Self>) {
        let mut reported = self.trouble();
        let mut was_up = self.app_is_up();
        loop {
            let pause = if was_up { PROBE_PERIOD_WHILE_UP } else { PROBE_PERIOD_WHILE_DOWN };
            timeout(pause, self.went_down.notified()).await.ok();
            if !self.app_is_up() || !self.sees_only_http_checks() {
                self.probe_app().await;
            }
            self.changed.notify_one();
            was_up = self.app_is_up();
            if self.trouble() != reported {
                reported = self.trouble();
                self.report_health();
            }
        }
    }

    pub async fn until_app_is_gone(&self) {
        self.probe_app().await;
        while self.app_is_up() {
            sleep(PROBE_PERIOD_WHILE_DOWN).await;
            self.probe_app().await;
        }
    }

    /// Tries each of the app's addresses, and records what that shows. A slow app is not a dead
    /// one.
    async fn reach_app<T, F>(&self, attempt: impl Fn(SocketAddr) -> F) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>>,
    {
        let mut failure: Option<io::Error> = None;
        for &address in &self.route.upstream {
            match attempt(address).await {
                Ok(reached) => {
                    self.counters.app_is_up.set(1);
                    return Ok(reached);
                }
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let error = failure.unwrap_or_else(|| ErrorKind::NotFound.into());
        if is_refusal(&error) && self.app_is_up() {
            self.counters.app_is_up.set(0);
            self.changed.notify_one();
            self.went_down.notify_one();
        }
        Err(error)
    }

    fn report_unread_tls(&self) {
        let state = SourceState { has_unread_tls: true, ..SourceState::default() };
        self.shared.handle.set_state(None, state);
        let route = self.route.to_string();
        self.shared.logging_runtime.spawn(async move {
            tracing::info!("{route}: TLS passes unread; --proxy-tls-cert shows the checks inside");
        });
    }

    fn app_is_up(&self) -> bool {
        self.counters.app_is_up.get() == 1
    }

    fn sees_only_http_checks(&self) -> bool {
        self.classifier().sees_only_http_checks(Instant::now())
    }

    fn classifier(&self) -> MutexGuard<'_, PortClassifier> {
        lock(&self.classifier)
    }
}

/// Lets the handshake's last ACK travel with the first bytes, which saves a packet. With nothing to
/// send, the app would learn of the connection up to 200 ms late.
#[cfg(target_os = "linux")]
fn defer_handshake_ack(socket: &SockRef) {
    // A sandbox with its own network stack may lack this option, and can relay without it.
    socket.set_tcp_quickack(false).ok();
}

#[cfg(not(target_os = "linux"))]
fn defer_handshake_ack(_socket: &SockRef) {}

pub fn is_refusal(error: &io::Error) -> bool {
    use ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable};
    matches!(error.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable)
}
