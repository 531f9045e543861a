//! Finds the change that turns a failing check into a passing one.
//!
//! What the readiness probe does differently is tried first, since the kubelet shows that it works.
//! Then the search follows what the answers suggest, from the outside in: the port, the protocol,
//! the `Host`, and last the path.

use std::time::Duration;

use super::session::{Session, Unasked};
use super::{Answer, Header, Purpose, Question, Variation};
use crate::model::observation::{Clue, Mismatch, Outcome, Silence};
use crate::model::protocol::Protocol;

/// Where Kubernetes' own components, etcd, Prometheus, Spring Boot and Rails answer.
const USUAL_PATHS: [&str; 7] =
    ["/healthz", "/health", "/ready", "/-/ready", "/actuator/health", "/ping", "/up"];
const CONTROL_PATH: &str = "/probelens-no-such-path";
/// The most ports, host names and headers that are tried one by one.
const MAX_CANDIDATES: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Conclusion {
    /// The predicted check could not be asked, or its answer says nothing of the real one.
    Unknown,
    Passes,
    Fails(Failure),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Failure {
    /// The first changes that were seen to make the check pass. A manifest may be unable to make
    /// them. Empty if nothing helped.
    pub cause: Vec<Variation>,
    /// Changes that make it pass, and that a manifest can make.
    pub remedy: Option<Remedy>,
    /// What the checked port speaks, if that is not the check's protocol.
    pub spoken: Option<Protocol>,
    /// The readiness probe gets no good answer either, so moving the check would only hide that.
    pub app_fails: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remedy {
    pub changes: Vec<Variation>,
    /// Its path is in no manifest, and was found by trying.
    pub is_guess: bool,
    /// A path that cannot exist passes too, so the pass shows only that the server is up.
    pub answers_any_path: bool,
}

pub(super) fn run(session: &Session) -> Result<Conclusion, Unasked> {
    session.open()?;
    let inquiry = session.inquiry;
    let Some(answer) = session.transcript.answer(Purpose::Check) else {
        return Ok(Conclusion::Unknown);
    };
    if inquiry.check.passes(answer).is_none() {
        return Ok(Conclusion::Unknown);
    }
    let mut search = Search { session, base: Vec::new(), answer, failure: Failure::default() };
    let outcome = search.passing(Vec::new())?;
    if outcome.as_ref().is_some_and(Vec::is_empty) {
        if inquiry.may_be_stale && inquiry.check.is_get() {
            // A check that is older than the probe has neither its path nor its Host.
            let changes = [Variation::Path("/".to_owned())];
            let older = Question { host: None, ..inquiry.check.with(&changes) };
            session.ask_exactly(Purpose::Root, older, &changes)?;
        }
        search.ask_other_checks()?;
        return Ok(Conclusion::Passes);
    }
    search.find_cause()?;
    if search.is_turned_away() {
        return Ok(Conclusion::Unknown);
    }
    if !search.failure.app_fails {
        search.ask_other_checks()?;
    }
    Ok(Conclusion::Fails(search.failure))
}

struct Search<'a> {
    session: &'a Session<'a>,
    /// Changes that got further without passing yet, on which the next ones build.
    base: Vec<Variation>,
    /// The answer to the check with those changes.
    answer: &'a Answer,
    failure: Failure,
}

impl<'a> Search<'a> {
    fn find_cause(&mut self) -> Result<(), Unasked> {
        if self.attempt(Vec::new())? {
            return Ok(());
        }
        let probe = self.session.inquiry.probe.as_ref();
        let probe_answer = self.session.transcript.answer(Purpose::Probe);
        let working_probe = probe.filter(|probe| probe_answer.is_some_and(|it| probe.accepts(it)));
        if let Some(probe) = working_probe
            && self.copy_probe(probe)?
        {
            return Ok(());
        }
        let probe_fails = working_probe.is_none() && probe_answer.is_some_and(is_app_fault);
        if !probe_fails && (self.try_proposal()? || self.try_ports()?) || self.try_protocols()? {
            return Ok(());
        }
        let asks_root = self.question().target == "/";
        let check_fails = is_app_fault(self.answer) && (!asks_root || self.answer.timed_out());
        if self.failure.spoken.is_none() && (probe_fails || probe.is_none() && check_fails) {
            self.failure.app_fails = true;
            return Ok(());
        }
        if !self.question().is_get() || self.answer.was_refused() {
            return Ok(());
        }
        if !self.try_hosts()? && !self.try_forwarded_proto()? && !self.try_paths()? {
            self.try_paths_under_a_name()?;
        }
        Ok(())
    }

    /// Tries each thing that the probe does differently, then all of them, then its headers on top.
    fn copy_probe(&mut self, probe: &Question) -> Result<bool, Unasked> {
        let inquiry = self.session.inquiry;
        if probe.protocol == Protocol::Tcp {
            return Ok(false);
        }
        let all = differences(&inquiry.check, probe);
        let (settable, mut others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|change| inquiry.can_make(change));
        if probe.is_get() {
            // A fix leaves the query out, so the path is tried without it first.
            if let Some((path, _)) = probe.target.split_once('?')
                && self.attempt(vec![Variation::Path(path.to_owned())])?
            {
                return Ok(true);
            }
            for change in &settable {
                if self.attempt(vec![change.clone()])? {
                    return Ok(true);
                }
            }
        } else if !others.is_empty() {
            // Only a gRPC check could copy this probe, and the load balancer has none.
            return Ok(false);
        }
        if self.attempt(settable.clone())? {
            return Ok(true);
        }
        self.advance(settable)?;
        if !probe.headers.iter().any(Header::is_user_agent) && probe.is_get() {
            let agent = Header { name: "User-Agent".to_owned(), value: probe.checker_agent() };
            others.push(Variation::Header(agent));
        }
        for change in others.iter().take(MAX_CANDIDATES + 1) {
            if self.failure.cause.is_empty() {
                self.attempt(self.and([change.clone()]))?;
            }
        }
        // The user agent comes last, and is left out of the set unless it is needed.
        for count in [others.len().saturating_sub(1), others.len()] {
            if self.failure.cause.is_empty() {
                self.attempt(self.and(others.iter().take(count).cloned()))?;
            }
        }
        Ok(false)
    }

    fn try_ports(&mut self) -> Result<bool, Unasked> {
        let wants_tls = self.answer.clue == Some(Clue::RedirectToHttps);
        if !self.answer.was_refused() && !wants_tls {
            return Ok(false);
        }
        for &port in self.session.inquiry.other_ports.iter().take(MAX_CANDIDATES) {
            let protocol = wants_tls.then_some(Variation::Protocol(Protocol::Https));
            let changes = self.and([Variation::Port(port)].into_iter().chain(protocol));
            if self.attempt(changes.clone())? {
                return Ok(true);
            }
            if !wants_tls && self.ask(&changes)?.is_some_and(|answer| !answer.was_refused()) {
                self.advance(changes)?;
                break;
            }
        }
        Ok(false)
    }

    /// Servers meet the wrong protocol with a complaint, a bare 400, a reset or silence. An answer
    /// under another protocol settles what that meant.
    fn try_protocols(&mut self) -> Result<bool, Unasked> {
        for &protocol in other_protocols(&self.question(), self.answer) {
            let changes = self.and([Variation::Protocol(protocol)]);
            let Some(answer) = self.ask(&changes)? else { continue };
            let is_spoken = match answer.outcome {
                Outcome::Grpc { .. } => true,
                Outcome::Status(_) => protocol != Protocol::Grpc,
                _ => false,
            };
            if is_spoken && answer.outcome != self.answer.outcome {
                self.failure.spoken = Some(protocol);
                self.advance(changes.clone())?;
                return self.attempt(changes);
            }
        }
        Ok(false)
    }

    fn try_hosts(&mut self) -> Result<bool, Unasked> {
        if !self.failure.cause.is_empty() || !may_refuse_host(self.answer) {
            return Ok(false);
        }
        for changes in self.under_each_name() {
            if self.attempt(changes)? {
                return Ok(true);
            }
            if !self.failure.cause.is_empty() {
                break;
            }
        }
        Ok(false)
    }

    /// No check can send this header, but a pass with it shows why the app redirects.
    fn try_forwarded_proto(&mut self) -> Result<bool, Unasked> {
        if !self.failure.cause.is_empty() || self.answer.clue != Some(Clue::RedirectToHttps) {
            return Ok(false);
        }
        let header = Header { name: "X-Forwarded-Proto".to_owned(), value: "https".to_owned() };
        self.attempt(self.and([Variation::Header(header)]))
    }

    fn try_paths(&mut self) -> Result<bool, Unasked> {
        // An app that refuses the Host does so on every path, but for one that is made for checks.
        let count = if self.answer.clue == Some(Clue::HostRefused) { 2 } else { usize::MAX };
        for path in candidate_paths(&self.question(), self.answer).into_iter().take(count) {
            let Some(changes) = self.passing(self.and([Variation::Path(path)]))? else { continue };
            let control = merge(&changes, [Variation::Path(CONTROL_PATH.to_owned())]);
            let answer = self.session.ask(Purpose::Control, &control)?;
            let answers_any_path = answer.is_some_and(|it| self.session.inquiry.check.accepts(it));
            self.record(changes);
            if let Some(remedy) = &mut self.failure.remedy {
                remedy.is_guess = true;
                remedy.answers_any_path = answers_any_path;
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// Finds two faults at once: the Host is refused, and under a good one the path is wrong.
    fn try_paths_under_a_name(&mut self) -> Result<bool, Unasked> {
        if !self.failure.cause.is_empty() || !may_refuse_host(self.answer) {
            return Ok(false);
        }
        for changes in self.under_each_name() {
            let status = self.ask(&changes)?.and_then(|answer| answer.outcome.status());
            if status.is_some() && status != self.answer.outcome.status() {
                self.advance(changes)?;
                return self.try_paths();
            }
        }
        Ok(false)
    }

    /// The backend's own names come first. Most allow-lists have `localhost`.
    fn under_each_name(&self) -> Vec<Vec<Variation>> {
        let inquiry = self.session.inquiry;
        let of_probe = inquiry.probe.iter().filter_map(|probe| probe.host.as_deref());
        let known = of_probe.chain(inquiry.host_names.iter().map(String::as_str));
        let names = known.take(MAX_CANDIDATES - 1).chain(["localhost"]);
        names.map(|name| self.and([Variation::Host(name.to_owned())])).collect()
    }

    /// The fix that the objects suggest can rest on what the search does not know, such as a
    /// liveness probe.
    fn try_proposal(&mut self) -> Result<bool, Unasked> {
        let inquiry = self.session.inquiry;
        match &inquiry.proposal {
            Some(proposal) if !self.answer.timed_out() => {
                self.attempt(differences(&inquiry.check, proposal))
            }
            _ => Ok(false),
        }
    }

    fn ask_other_checks(&self) -> Result<(), Unasked> {
        let inquiry = self.session.inquiry;
        let others =
            [(Purpose::Live, &inquiry.live_check), (Purpose::Variation, &inquiry.proposal)];
        for (purpose, question) in others {
            if let Some(question) = question
                && self.session.transcript.passes(question).is_none()
            {
                let changes = differences(&inquiry.check, question);
                self.session.ask_exactly(purpose, question.clone(), &changes)?;
            }
        }
        Ok(())
    }

    /// The kubelet gets through where its own probe, sent by probelens, is turned away like the
    /// check. So the app or a mesh tells callers apart, and these answers show nothing.
    fn is_turned_away(&self) -> bool {
        let transcript = self.session.transcript;
        let outcomes =
            [Purpose::Check, Purpose::Probe].map(|it| Some(transcript.answer(it)?.outcome));
        let is_rejection = matches!(
            outcomes[0],
            Some(Outcome::Status(403) | Outcome::NoAnswer(Silence::Refused | Silence::Closed))
        );
        self.session.inquiry.is_ready
            && is_rejection
            && outcomes[0] == outcomes[1]
            && self.failure.cause.is_empty()
            && self.failure.spoken.is_none()
    }

    /// Asks the check with these changes, and notes a pass. True if that gave a remedy.
    fn attempt(&mut self, changes: Vec<Variation>) -> Result<bool, Unasked> {
        if let Some(changes) = self.passing(changes)? {
            self.record(changes);
        }
        Ok(self.failure.remedy.is_some())
    }

    /// The changes under which the check passes: these, with a longer timeout if it needs one.
    fn passing(&self, changes: Vec<Variation>) -> Result<Option<Vec<Variation>>, Unasked> {
        let question = self.session.inquiry.check.with(&changes);
        let Some(answer) = self.ask(&changes)?.filter(|answer| question.accepts(answer)) else {
            return Ok(None);
        };
        if !answer.is_later_than(question.timeout) {
            return Ok(Some(changes));
        }
        // One late answer can be chance. The second both confirms it and proves the longer timeout.
        let timeout = Duration::from_secs((2 * answer.elapsed).as_secs() + 1);
        let patient = merge(&changes, [Variation::Timeout(timeout)]);
        Ok(match self.ask(&patient)?.filter(|again| question.accepts(again)) {
            Some(again) if !again.is_later_than(question.timeout) => Some(changes),
            Some(again) if !again.is_later_than(timeout) => Some(patient),
            _ => None,
        })
    }

    fn record(&mut self, changes: Vec<Variation>) {
        if self.failure.cause.is_empty() {
            self.failure.cause.clone_from(&changes);
        }
        if changes.iter().all(|change| self.session.inquiry.can_make(change)) {
            let remedy = Remedy { changes, is_guess: false, answers_any_path: false };
            self.failure.remedy = Some(remedy);
        }
    }

    /// Builds later attempts on these changes.
    fn advance(&mut self, changes: Vec<Variation>) -> Result<(), Unasked> {
        if let Some(answer) = self.ask(&changes)? {
            self.answer = answer;
            self.base = changes;
        }
        Ok(())
    }

    fn ask(&self, changes: &[Variation]) -> Result<Option<&'a Answer>, Unasked> {
        self.session.ask(Purpose::Variation, changes)
    }

    fn and(&self, more: impl IntoIterator<Item = Variation>) -> Vec<Variation> {
        merge(&self.base, more)
    }

    fn question(&self) -> Question {
        self.session.inquiry.check.with(&self.base)
    }
}

/// Adds changes, each in place of an earlier one to the same thing.
fn merge(changes: &[Variation], more: impl IntoIterator<Item = Variation>) -> Vec<Variation> {
    let mut merged = changes.to_vec();
    for change in more {
        merged.retain(|earlier| earlier.subject() != change.subject());
        merged.push(change);
    }
    merged
}

/// What `check` must change to send the request of `other`.
fn differences(check: &Question, other: &Question) -> Vec<Variation> {
    let mut changes = Vec::new();
    // The kubelet's HTTPS is HTTP/2 wherever the app offers it.
    let both_use_tls = check.uses_tls() && other.uses_tls() && check.prober != other.prober;
    if other.protocol != check.protocol && !both_use_tls {
        changes.push(Variation::Protocol(other.protocol));
    }
    if other.target != check.with(&changes).target {
        changes.push(Variation::Path(other.target.clone()));
    }
    if other.port != check.port {
        changes.push(Variation::Port(other.port));
    }
    if other.host != check.host {
        changes.extend(other.host.clone().map(Variation::Host));
    }
    changes.extend(other.headers.iter().cloned().map(Variation::Header));
    changes
}

/// Whether the app itself is down or says that it is unwell.
fn is_app_fault(answer: &Answer) -> bool {
    match answer.outcome {
        Outcome::Status(status) => status >= 500,
        Outcome::Grpc { serving } => !serving && answer.grpc_error.is_none(),
        Outcome::NoAnswer(Silence::Refused | Silence::RedirectLoop) => true,
        Outcome::NoAnswer(Silence::GaveUp) => !answer.failed_handshake,
        _ => false,
    }
}

fn other_protocols(question: &Question, answer: &Answer) -> &'static [Protocol] {
    let is_garbled = matches!(
        answer.outcome,
        Outcome::Status(400) | Outcome::NoAnswer(Silence::Closed | Silence::NotHttp)
    );
    match (question.protocol, answer.outcome) {
        _ if answer.clue == Some(Clue::HostRefused) => &[],
        (Protocol::Http2, Outcome::Protocol(Mismatch::NoHttp2)) => &[Protocol::Https],
        (_, Outcome::Protocol(Mismatch::PlainToTls)) => &[Protocol::Https],
        (_, Outcome::Protocol(Mismatch::TlsToPlain)) => &[Protocol::Http, Protocol::Grpc],
        _ if answer.failed_handshake => &[Protocol::Http, Protocol::Http2],
        (Protocol::Http, Outcome::Status(400)) => &[Protocol::Https],
        (Protocol::Http, _) if is_garbled => &[Protocol::Https, Protocol::Http2, Protocol::Grpc],
        (Protocol::Https, Outcome::NoAnswer(_)) if is_garbled => &[Protocol::Http2],
        (Protocol::Grpc, _) if is_garbled => &[Protocol::Http, Protocol::Https],
        _ => &[],
    }
}

fn may_refuse_host(answer: &Answer) -> bool {
    let leaves_host = matches!(answer.clue, Some(Clue::Redirect { host: Some(_), .. }));
    leaves_host
        || matches!(
            answer.outcome,
            Outcome::Status(400 | 403 | 404 | 421) | Outcome::NoAnswer(Silence::Closed)
        )
}

/// A redirect's target may be a login page, so a health path is preferred to it, unless the
/// redirect only adds a slash.
fn candidate_paths(question: &Question, answer: &Answer) -> Vec<String> {
    let mut paths: Vec<_> = USUAL_PATHS.iter().map(|&path| path.to_owned()).collect();
    if let Some(Clue::Redirect { host: None, path }) = &answer.clue {
        let adds_slash = path.as_str().strip_suffix('/') == Some(&question.target);
        paths.insert(if adds_slash { 0 } else { paths.len() }, path.to_string());
    }
    paths.push("/".to_owned());
    paths.retain(|path| *path != question.target);
    paths
}
