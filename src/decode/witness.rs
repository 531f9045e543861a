//! Turns the sightings of one port into observations, with what its other connections have shown.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::request::Request;
use super::tap::{Exchange, Layer};
use crate::model::observation::{
    Clue, Endpoint, Evidence, Mismatch, Observation, Outcome, RequestPath, Sender, Silence, Vantage,
};
use crate::model::probers::Probers;

/// How long a kind of check counts as coming to this port. It is twice the longest interval.
const MEMORY: Duration = Duration::from_secs(600);
/// A storm of failing connections must not crowd the real checks out of the verdict's queue.
const MAX_DOUBTFUL_PER_SECOND: u32 = 50;

#[derive(Debug)]
pub struct Witness {
    probers: Arc<Probers>,
    port: u16,
    app_speaks: Option<Layer>,
    /// The last path that passed when it was asked for under a host name.
    passes_by_name: Option<RequestPath>,
    last_http_check: Option<Instant>,
    last_bare_check: Option<Instant>,
    /// When a bare check last came that was more than a stray connection.
    last_telling_bare_check: Option<Instant>,
    /// The start of the current second, and its count of doubtful observations.
    doubtful: Option<(Instant, u32)>,
}

impl Witness {
    pub fn new(probers: Arc<Probers>, port: u16) -> Self {
        Self {
            probers,
            port,
            app_speaks: None,
            passes_by_name: None,
            last_http_check: None,
            last_bare_check: None,
            last_telling_bare_check: None,
            doubtful: None,
        }
    }

    pub fn app_speaks(&mut self, layer: Layer) {
        self.app_speaks = Some(layer);
    }

    /// Whether every checker of this port sends a request, and so takes a reset for a failure.
    /// A bare TCP check passes as soon as its connection opens.
    pub fn sees_only_http_checks(&self, now: Instant) -> bool {
        is_recent(self.last_http_check, now) && !is_recent(self.last_telling_bare_check, now)
    }

    /// `None` for a user's request.
    pub fn observe(&mut self, exchange: Exchange, source: IpAddr) -> Option<Observation> {
        let outcome = self.explain(exchange.outcome, exchange.ignored);
        let mut observation = Observation::new(Vantage::Wire, outcome);
        observation.source = Some(source);
        observation.endpoint = Endpoint { container: None, port: Some(self.port) };
        let now = exchange.ended;
        match exchange.request {
            Some(request) if request.is_check() => {
                self.last_http_check = Some(now);
                observation.clue = exchange.clue.or(self.compare_hosts(&request, outcome));
                observation.sender =
                    request.prober.map(|prober| Sender { prober, evidence: Evidence::UserAgent });
                observation.duration = Some(now.duration_since(request.sent));
                observation.method = request.method;
                observation.path = Some(request.path);
            }
            Some(_) if !matches!(outcome, Outcome::Protocol(_)) => return None,
            Some(_) => {}
            None => self.note_bare_check(outcome, exchange.ignored, now),
        }
        if observation.sender.is_none() {
            self.admit_doubtful(now)?;
            let prober = self.probers.by_address(source);
            observation.sender =
                prober.map(|prober| Sender { prober, evidence: Evidence::Address });
        }
        Some(observation)
    }

    /// Many servers meet the wrong protocol with silence, or by closing.
    fn explain(&self, outcome: Outcome, ignored: Option<Layer>) -> Outcome {
        let Outcome::NoAnswer(Silence::Closed | Silence::GaveUp) = outcome else { return outcome };
        match (ignored, self.app_speaks) {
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

    /// One empty connection may be anything. It tells if it recurs, or was just misled.
    fn note_bare_check(&mut self, outcome: Outcome, ignored: Option<Layer>, now: Instant) {
        let is_telling = match outcome {
            Outcome::Connected => is_recent(self.last_bare_check.replace(now), now),
            Outcome::NoAnswer(Silence::Refused) => ignored == Some(Layer::Plain),
            _ => false,
        };
        if is_telling {
            self.last_telling_bare_check = Some(now);
        }
    }

    fn admit_doubtful(&mut self, now: Instant) -> Option<()> {
        let this_second = self.doubtful.filter(|(start, _)| (now - *start).as_secs() == 0);
        let (start, count) = this_second.unwrap_or((now, 0));
        (count < MAX_DOUBTFUL_PER_SECOND).then(|| self.doubtful = Some((start, count + 1)))
    }
}

fn is_recent(time: Option<Instant>, now: Instant) -> bool {
    time.is_some_and(|time| now.duration_since(time) < MEMORY)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::probers::{GOOGLE_HC, KUBE_PROBE, Prober};

    const GOOGLE: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(35, 191, 0, 9));
    const CLOSED: Outcome = Outcome::NoAnswer(Silence::Closed);

    fn witness() -> Witness {
        Witness::new(Arc::new(Probers::new(&[])), 8080)
    }

    fn bare(outcome: Outcome, ended: Instant) -> Exchange {
        Exchange { request: None, outcome, clue: None, ended, ignored: Some(Layer::Plain) }
    }

    fn asked(prober: Option<&'static Prober>, host: &str, outcome: Outcome) -> Exchange {
        let (path, sent) = (RequestPath::new("/ready"), Instant::now());
        let request = Request { prober, method: None, path, host: Some(host.into()), sent };
        Exchange { request: Some(request), ..bare(outcome, sent) }
    }

    #[test]
    fn silence_is_a_mismatch_only_on_a_port_known_to_speak_the_other_layer() {
        let mut witness = witness();
        for (layer, want) in [
            (None, CLOSED),
            (Some(Layer::Plain), CLOSED),
            (Some(Layer::Tls), Outcome::Protocol(Mismatch::PlainToTls)),
        ] {
            witness.app_speaks = layer;
            let seen = witness.observe(asked(Some(&GOOGLE_HC), "10.0.0.7", CLOSED), GOOGLE);
            assert_eq!(seen.unwrap().outcome, want);
        }
    }

    #[test]
    fn of_a_stranger_only_a_protocol_error_is_told_and_never_the_path() {
        let mut witness = witness();
        assert_eq!(witness.observe(asked(None, "shop", Outcome::Status(200)), GOOGLE), None);
        assert_eq!(witness.observe(asked(None, "shop", CLOSED), GOOGLE), None);
        let error = asked(None, "shop", Outcome::Protocol(Mismatch::PlainToTls));
        let seen = witness.observe(error, GOOGLE).unwrap();
        assert_eq!(seen.sender, Some(Sender { prober: &GOOGLE_HC, evidence: Evidence::Address }));
        assert_eq!(seen.path, None);
    }

    #[test]
    fn a_path_that_passes_only_under_a_name_shows_a_refused_host() {
        let mut witness = witness();
        let mut clue = |prober, host, status| {
            witness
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
        let (mut witness, now) = (witness(), Instant::now());
        assert!(!witness.sees_only_http_checks(now));
        witness.observe(asked(Some(&GOOGLE_HC), "10.0.0.7", Outcome::Status(200)), GOOGLE);
        witness.observe(bare(Outcome::Connected, now), GOOGLE);
        assert!(witness.sees_only_http_checks(now));
        witness.observe(bare(Outcome::Connected, now), GOOGLE);
        assert!(!witness.sees_only_http_checks(now));
        witness.last_http_check = Some(now + MEMORY);
        assert!(witness.sees_only_http_checks(now + MEMORY));
    }

    #[test]
    fn a_storm_of_doubtful_connections_leaves_room_for_checks() {
        let (mut witness, now) = (witness(), Instant::now());
        let told = (0..1000).filter_map(|_| witness.observe(bare(CLOSED, now), GOOGLE)).count();
        assert_eq!(told, 50);
        assert!(witness.observe(asked(Some(&GOOGLE_HC), "10.0.0.7", CLOSED), GOOGLE).is_some());
        assert!(witness.observe(bare(CLOSED, now + Duration::from_secs(1)), GOOGLE).is_some());
    }
}
