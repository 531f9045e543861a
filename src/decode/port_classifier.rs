//! Turns the exchanges on one port into observations.
//!
//! A tap knows only its own connection. Some causes show only across connections: that the app
//! speaks TLS, or that a path passes under a host name and fails under an address.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::rate_limit::RateLimit;
use super::request::Request;
use super::tap::{Exchange, Layer};
use crate::model::observation::{
    Clue, Endpoint, Mismatch, Observation, Outcome, Recognition, RequestPath, Sender, Silence,
    Vantage,
};
use crate::model::probers::Probers;

/// How long a kind of check counts as coming to this port. It is twice the longest interval.
const CHECK_LIFETIME: Duration = Duration::from_secs(600);
/// A storm of failing connections must not crowd the real checks out of the verdict's queue.
const MAX_ANONYMOUS_PER_SECOND: u32 = 50;

#[derive(Debug)]
pub struct PortClassifier {
    probers: Arc<Probers>,
    port: u16,
    vantage: Vantage,
    app_speaks: Option<Layer>,
    /// The last path that passed when it was asked for under a host name.
    passes_by_name: Option<RequestPath>,
    last_http_check: Option<Instant>,
    last_bare_check: Option<Instant>,
    /// When an empty connection last came that is known to be a bare TCP check.
    last_confirmed_bare_check: Option<Instant>,
    /// Limits the observations that have no user agent.
    anonymous: RateLimit,
}

impl PortClassifier {
    pub fn new(probers: Arc<Probers>, port: u16, vantage: Vantage) -> Self {
        Self {
            vantage,
            probers,
            port,
            app_speaks: None,
            passes_by_name: None,
            last_http_check: None,
            last_bare_check: None,
            last_confirmed_bare_check: None,
            anonymous: RateLimit::per_second(MAX_ANONYMOUS_PER_SECOND),
        }
    }

    pub fn app_speaks(&mut self, layer: Layer) {
        self.app_speaks = Some(layer);
    }

    /// Whether every checker of this port sends a request, and so takes a reset for a failure.
    /// A bare TCP check passes as soon as its connection opens.
    pub fn sees_only_http_checks(&self, now: Instant) -> bool {
        is_recent(self.last_http_check, now) && !is_recent(self.last_confirmed_bare_check, now)
    }

    /// `None` for a user's request.
    pub fn observe(&mut self, exchange: Exchange, source: IpAddr) -> Option<Observation> {
        let outcome = self.refine_outcome(exchange.outcome, exchange.unanswered_layer);
        let mut observation = Observation::new(self.vantage, outcome);
        observation.source = Some(source);
        observation.endpoint = Endpoint { container: None, port: Some(self.port) };
        let now = exchange.ended;
        match exchange.request {
            Some(request) if request.is_check() => {
                self.last_http_check = Some(now);
                observation.clue = exchange.clue.or(self.compare_hosts(&request, outcome));
                observation.sender = request
                    .prober
                    .map(|prober| Sender { prober, evidence: Recognition::UserAgent });
                observation.duration = Some(now.duration_since(request.sent));
                observation.method = request.method;
                observation.path = Some(request.path);
            }
            Some(_) if !matches!(outcome, Outcome::Protocol(_)) => return None,
            Some(_) => {}
            None => self.note_bare_check(outcome, exchange.unanswered_layer, now),
        }
        if observation.sender.is_none() {
            if !self.anonymous.admit(now) {
                return None;
            }
            let prober = self.probers.by_address(source);
            observation.sender =
                prober.map(|prober| Sender { prober, evidence: Recognition::Address });
        }
        Some(observation)
    }

    /// Many servers close or stay silent when they get the wrong protocol, which is then the cause.
    fn refine_outcome(&self, outcome: Outcome, unanswered_layer: Option<Layer>) -> Outcome {
        let Outcome::NoAnswer(Silence::Closed | Silence::GaveUp) = outcome else { return outcome };
        match (unanswered_layer, self.app_speaks) {
            (Some(Layer::Plain), Some(Layer::Tls)) => Outcome::Protocol(Mismatch::PlainToTls),
            (Some(Layer::Tls), Some(Layer::Plain)) => Outcome::Protocol(Mismatch::TlsToPlain),
            _ => outcome,
        }
    }

    /// A path that passes under a name and is rejected under an address is rejected for its `Host`.
    fn compare_hosts(&mut self, request: &Request, outcome: Outcome) -> Option<Clue> {
        let is_same_path = self.passes_by_name.as_ref() == Some(&request.path);
        match (request.host_is_address(), outcome.status()) {
            (true, Some(400 | 404)) if is_same_path => return Some(Clue::HostRefused),
            (true, _) => {}
            (false, Some(200..300)) => self.passes_by_name = Some(request.path.clone()),
            (false, _) if is_same_path => self.passes_by_name = None,
            (false, _) => {}
        }
        None
    }

    /// One empty connection may be anything. It is taken for a bare TCP check if another follows, or
    /// if it opened while the app was refusing connections, since such a check has just passed wrongly.
    fn note_bare_check(&mut self, outcome: Outcome, unanswered_layer: Option<Layer>, now: Instant) {
        let is_confirmed = match outcome {
            Outcome::Connected => is_recent(self.last_bare_check.replace(now), now),
            Outcome::NoAnswer(Silence::Refused) => unanswered_layer == Some(Layer::Plain),
            _ => false,
        };
        if is_confirmed {
            self.last_confirmed_bare_check = Some(now);
        }
    }
}

fn is_recent(time: Option<Instant>, now: Instant) -> bool {
    time.is_some_and(|time| now.duration_since(time) < CHECK_LIFETIME)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::probers::{GOOGLE_HC, KUBE_PROBE, Prober};

    const GOOGLE: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(35, 191, 0, 9));
    const CLOSED: Outcome = Outcome::NoAnswer(Silence::Closed);

    fn classifier() -> PortClassifier {
        PortClassifier::new(Arc::new(Probers::new(&[])), 8080, Vantage::Wire)
    }

    fn bare(outcome: Outcome, ended: Instant) -> Exchange {
        Exchange { request: None, outcome, clue: None, ended, unanswered_layer: Some(Layer::Plain) }
    }

    fn asked(prober: Option<&'static Prober>, host: &str, outcome: Outcome) -> Exchange {
        let (path, sent) = (RequestPath::new("/ready"), Instant::now());
        let request = Request { prober, method: None, path, host: Some(host.into()), sent };
        Exchange { request: Some(request), ..bare(outcome, sent) }
    }

    #[test]
    fn silence_is_a_mismatch_only_on_a_port_known_to_speak_the_other_layer() {
        let mut classifier = classifier();
        for (layer, want) in [
            (None, CLOSED),
            (Some(Layer::Plain), CLOSED),
            (Some(Layer::Tls), Outcome::Protocol(Mismatch::PlainToTls)),
        ] {
            classifier.app_speaks = layer;
            let seen = classifier.observe(asked(Some(&GOOGLE_HC), "10.0.0.7", CLOSED), GOOGLE);
            assert_eq!(seen.unwrap().outcome, want);
        }
    }

    #[test]
    fn a_request_of_no_checker_gives_only_its_protocol_error_and_never_its_path() {
        let mut classifier = classifier();
        assert_eq!(classifier.observe(asked(None, "shop", Outcome::Status(200)), GOOGLE), None);
        assert_eq!(classifier.observe(asked(None, "shop", CLOSED), GOOGLE), None);
        let error = asked(None, "shop", Outcome::Protocol(Mismatch::PlainToTls));
        let seen = classifier.observe(error, GOOGLE).unwrap();
        assert_eq!(
            seen.sender,
            Some(Sender { prober: &GOOGLE_HC, evidence: Recognition::Address })
        );
        assert_eq!(seen.path, None);
    }

    #[test]
    fn a_path_that_passes_only_under_a_name_shows_a_refused_host() {
        let mut classifier = classifier();
        let mut clue = |prober, host, status| {
            classifier
                .observe(asked(Some(prober), host, Outcome::Status(status)), GOOGLE)
                .unwrap()
                .clue
        };
        assert_eq!(clue(&GOOGLE_HC, "10.0.0.7", 400), None);
        assert_eq!(clue(&KUBE_PROBE, "shop.example.com", 200), None);
        assert_eq!(clue(&GOOGLE_HC, "10.0.0.7", 400), Some(Clue::HostRefused));
        assert_eq!(clue(&GOOGLE_HC, "10.0.0.7", 503), None);
        assert_eq!(clue(&KUBE_PROBE, "shop.example.com", 400), None);
        assert_eq!(clue(&GOOGLE_HC, "10.0.0.7", 400), None);
    }

    #[test]
    fn bare_checks_count_once_they_recur_and_until_they_stop() {
        let mut classifier = classifier();
        let now = Instant::now();
        assert!(!classifier.sees_only_http_checks(now));
        classifier.observe(asked(Some(&GOOGLE_HC), "10.0.0.7", Outcome::Status(200)), GOOGLE);
        classifier.observe(bare(Outcome::Connected, now), GOOGLE);
        assert!(classifier.sees_only_http_checks(now));
        classifier.observe(bare(Outcome::Connected, now), GOOGLE);
        assert!(!classifier.sees_only_http_checks(now));
        classifier.last_http_check = Some(now + CHECK_LIFETIME);
        assert!(classifier.sees_only_http_checks(now + CHECK_LIFETIME));
    }

    #[test]
    fn a_storm_of_anonymous_connections_leaves_room_for_checks() {
        let mut classifier = classifier();
        let now = Instant::now();
        let told = (0..1000).filter_map(|_| classifier.observe(bare(CLOSED, now), GOOGLE)).count();
        assert_eq!(told, 50);
        assert!(classifier.observe(asked(Some(&GOOGLE_HC), "10.0.0.7", CLOSED), GOOGLE).is_some());
        assert!(classifier.observe(bare(CLOSED, now + Duration::from_secs(1)), GOOGLE).is_some());
    }
}
