//! Finds the change that turns a failing check into a passing one.
//!
//! What the readiness probe does differently is tried first, since the kubelet shows that it works.
//! Then the search follows what the answers suggest, from the outside in: the port, the protocol,
//! the `Host`, and last the path.

use std::time::Duration;

use super::hints::{candidate_paths, may_refuse_host, other_protocols, redirect_on_pod};
use super::replay::{Pending, Replay};
use super::{Answer, ExtraHeader, Failure, Purpose, Request, Solution, Variation, is_harmless};
use crate::model::observation::{Clue, Outcome, Silence};
use crate::model::protocol::{Protocol, ProxyHeader};

/// An app that passes on this path passes on any.
const CONTROL_PATH: &str = "/probelens-no-such-path";
/// The most ports, host names and headers that are tried one by one.
const MAX_CANDIDATES: usize = 3;

/// How many redirects are followed from one path, to see whether they end at a page.
const MAX_HOPS: usize = 3;

/// `answer` is the one that failed the check.
pub(super) fn find_cause<'a>(
    replay: &'a Replay<'a>,
    answer: &'a Answer,
) -> Result<Failure, Pending> {
    let mut search = Search { replay, base: Vec::new(), answer, failure: Failure::default() };
    search.run()?;
    Ok(search.failure)
}

/// Each `try_` method gives `true` once the search is over because a change has made the check
/// pass.
struct Search<'a> {
    replay: &'a Replay<'a>,
    /// Changes that got further without passing yet, on which the next ones build.
    base: Vec<Variation>,
    /// The answer to the check with those changes.
    answer: &'a Answer,
    failure: Failure,
}

impl<'a> Search<'a> {
    fn run(&mut self) -> Result<(), Pending> {
        // A longer timeout may be all that it takes.
        if self.try_changes(Vec::new())? {
            return Ok(());
        }
        if self.refuses_proxy_header()? {
            self.failure.proxy_clue = Some(Clue::RefusesProxyHeader);
            return Ok(());
        }
        let transcript = self.replay.transcript;
        let probe = self.replay.plan.probe.as_ref();
        let working_probe = if transcript.is_probe_accepted() { probe } else { None };
        if let Some(probe) = working_probe
            && self.try_like_probe(probe)?
        {
            return Ok(());
        }
        let probe_fails = working_probe.is_none()
            && transcript.answer(Purpose::Probe).is_some_and(Answer::is_app_fault);
        if !probe_fails && (self.try_proposal()? || self.try_ports()?) {
            return Ok(());
        }
        if self.try_protocols()? {
            return Ok(());
        }

        if self.needs_proxy_header()? {
            self.failure.proxy_clue = Some(Clue::WantsProxyHeader);
            return Ok(());
        }

        // Many healthy apps give an error at `/`, so only silence counts against them there.
        let asks_root = self.request().target == "/";
        let check_fails = self.answer.is_app_fault() && (!asks_root || self.answer.timed_out());
        let app_fails = if probe.is_some() { probe_fails } else { check_fails };
        if app_fails && self.failure.spoken.is_none() {
            self.failure.app_fails = true;
            return Ok(());
        }
        if !self.request().is_get() || self.answer.was_refused() {
            return Ok(());
        }
        let is_solved = self.try_hosts()?
            || self.try_forwarded_proto()?
            || self.try_paths()?
            || self.try_paths_under_a_name()?;
        if !is_solved {
            self.try_asking_less()?;
        }
        Ok(())
    }

    /// Tries each thing that the probe does differently, then all of them, then its headers on top.
    fn try_like_probe(&mut self, probe: &Request) -> Result<bool, Pending> {
        let plan = self.replay.plan;
        if probe.protocol == Protocol::Tcp {
            return Ok(false);
        }
        let all = plan.check.changes_to(probe);
        let (settable, unsettable): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|change| plan.can_make(change));
        if probe.is_get() {
            // A fix leaves the query out, so the path is tried without it first.
            if let Some((path, _)) = probe.target.split_once('?')
                && self.try_changes(vec![Variation::Path(path.to_owned())])?
            {
                return Ok(true);
            }
            for change in &settable {
                if self.try_changes(vec![change.clone()])? {
                    return Ok(true);
                }
            }
        } else if !unsettable.is_empty() {
            // Only a gRPC check could copy this probe, and the load balancer has none.
            return Ok(false);
        }
        if self.try_changes(settable.clone())? {
            return Ok(true);
        }
        self.advance(settable)?;
        self.find_needed_header(probe, unsettable)?;
        Ok(false)
    }

    /// No manifest can make these changes, but a pass with one shows what the app wants.
    fn find_needed_header(
        &mut self,
        probe: &Request,
        mut headers: Vec<Variation>,
    ) -> Result<(), Pending> {
        if probe.is_get() && !probe.headers.iter().any(ExtraHeader::is_user_agent) {
            headers.push(Variation::Header(ExtraHeader::new("User-Agent", &probe.checker_agent())));
        }
        let each_alone = headers.chunks(1).take(MAX_CANDIDATES + 1);
        // The user agent comes last, and is left out of the set unless it is needed.
        let all_but_last = &headers[..headers.len().saturating_sub(1)];
        for set in each_alone.chain([all_but_last, &headers[..]]) {
            if self.has_cause() {
                break;
            }
            self.try_changes(self.base_with(set.iter().cloned()))?;
        }
        Ok(())
    }

    fn try_ports(&mut self) -> Result<bool, Pending> {
        let wants_tls = self.answer.clue == Some(Clue::RedirectToHttps);
        if !self.answer.was_refused() && !wants_tls {
            return Ok(false);
        }
        for &port in self.replay.plan.other_ports.iter().take(MAX_CANDIDATES) {
            let protocol = wants_tls.then_some(Variation::Protocol(Protocol::Https));
            let changes = self.base_with([Variation::Port(port)].into_iter().chain(protocol));
            if self.try_changes(changes.clone())? {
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
    fn try_protocols(&mut self) -> Result<bool, Pending> {
        for &protocol in other_protocols(&self.request(), self.answer) {
            let changes = self.base_with([Variation::Protocol(protocol)]);
            let Some(answer) = self.ask(&changes)? else { continue };
            let is_spoken = match answer.outcome {
                Outcome::Grpc { .. } => true,
                Outcome::Status(_) => protocol != Protocol::Grpc,
                _ => false,
            };
            if is_spoken && answer.outcome != self.answer.outcome {
                self.failure.spoken = Some(protocol);
                self.advance(changes.clone())?;
                return self.try_changes(changes);
            }
        }
        Ok(false)
    }

    /// A server that expects none takes it for a bad request.
    fn refuses_proxy_header(&self) -> Result<bool, Pending> {
        let (check, outcome) = (self.request(), self.answer.outcome);
        let is_rejection = matches!(
            outcome,
            Outcome::Status(400)
                | Outcome::NoAnswer(Silence::Closed | Silence::NotHttp)
                | Outcome::Protocol(_)
        );
        if check.proxy_header.is_none() || !is_rejection {
            return Ok(false);
        }
        let request = Request { proxy_header: None, ..check };
        let answer = self.replay.ask_exactly(Purpose::Variation, request, &self.base)?;
        Ok(answer.is_some_and(|it| it.outcome != outcome && it.outcome.status().is_some()))
    }

    /// A server that expects a PROXY header closes any connection that lacks one.
    fn needs_proxy_header(&self) -> Result<bool, Pending> {
        if self.answer.outcome != Outcome::NoAnswer(Silence::Closed) || self.answer.clue.is_some() {
            return Ok(false);
        }
        let request = Request { proxy_header: Some(ProxyHeader::V1), ..self.request() };
        let answer = self.replay.ask_exactly(Purpose::Variation, request, &self.base)?;
        Ok(answer.is_some_and(|answer| answer.outcome.status().is_some()))
    }

    fn try_hosts(&mut self) -> Result<bool, Pending> {
        if self.has_cause() || !may_refuse_host(self.answer) {
            return Ok(false);
        }
        for changes in self.under_each_name() {
            if self.try_changes(changes)? {
                return Ok(true);
            }
            if self.has_cause() {
                break;
            }
        }
        Ok(false)
    }

    /// No check can send this header, but a pass with it shows why the app redirects.
    fn try_forwarded_proto(&mut self) -> Result<bool, Pending> {
        if self.has_cause() || self.answer.clue != Some(Clue::RedirectToHttps) {
            return Ok(false);
        }
        let header = ExtraHeader::new("X-Forwarded-Proto", "https");
        self.try_changes(self.base_with([Variation::Header(header)]))
    }

    fn try_paths(&mut self) -> Result<bool, Pending> {
        // An app that refuses the Host does so on every path, unless it has one just for checks. So
        // only the two likeliest are worth a request.
        let count = if self.answer.clue == Some(Clue::HostRefused) { 2 } else { usize::MAX };
        let prefix = self.replay.plan.prefix.as_deref();
        for path in candidate_paths(&self.request(), self.answer, prefix).into_iter().take(count) {
            let Some(changes) = self.passing_at_end_of(path)? else { continue };
            let control = merge(&changes, [Variation::Path(CONTROL_PATH.to_owned())]);
            let answer = self.replay.ask(Purpose::Control, &control)?;
            let answers_any_path = answer.is_some_and(|it| self.replay.plan.check.accepts(it));
            self.record(changes);
            if let Some(solution) = &mut self.failure.solution {
                solution.is_guess = true;
                solution.answers_any_path = answers_any_path;
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// The changes under which a path passes, or else the page on the pod that it redirects to.
    fn passing_at_end_of(&self, mut path: String) -> Result<Option<Vec<Variation>>, Pending> {
        let first_hop = redirect_on_pod(self.answer);
        for _ in 0..MAX_HOPS {
            let changes = self.base_with([Variation::Path(path.clone())]);
            if let Some(changes) = self.passing(changes.clone())? {
                return Ok(Some(changes));
            }
            // Where every path leads to one login page, that page gets its turn after the others.
            match self.ask(&changes)?.and_then(redirect_on_pod) {
                Some(next) if Some(next) != first_hop && is_harmless(next) => {
                    next.clone_into(&mut path)
                }
                _ => break,
            }
        }
        Ok(None)
    }

    /// No path passes, so the check can only ask for less. An error of the server or a rate limit
    /// is never made to pass, and nor is a 400, which users may get too.
    fn try_asking_less(&mut self) -> Result<(), Pending> {
        let Outcome::Status(status @ 201..500) = self.answer.outcome else { return Ok(()) };
        if self.has_cause()
            || self.answer.clue == Some(Clue::HostRefused)
            || matches!(status, 400 | 429)
        {
            return Ok(());
        }
        let plan = self.replay.plan;
        // An app that tells the real checker from probelens gives it another status.
        let to_real_agent = self.replay.transcript.answer(Purpose::Agent).map(|it| it.outcome);
        let is_status_known = to_real_agent.is_none_or(|outcome| {
            [self.answer.outcome, Outcome::Status(405), Outcome::Status(501)].contains(&outcome)
        });
        if plan.abilities.statuses && is_status_known {
            self.record(self.base_with([Variation::Accept(status)]));
        } else if plan.abilities.tcp {
            let port = self.base.iter().filter(|change| matches!(change, Variation::Port(_)));
            self.try_changes(port.cloned().chain([Variation::Protocol(Protocol::Tcp)]).collect())?;
        }
        Ok(())
    }

    /// Finds two faults at once: the Host is refused, and under a good one the path is wrong.
    fn try_paths_under_a_name(&mut self) -> Result<bool, Pending> {
        if self.has_cause() || !may_refuse_host(self.answer) {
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
        let plan = self.replay.plan;
        let of_probe = plan.probe.as_ref().and_then(|probe| probe.host.as_deref());
        let of_frontends = plan.host_names.iter().map(String::as_str);
        let known = of_probe.into_iter().chain(of_frontends.filter(|&name| Some(name) != of_probe));
        let names = known.take(MAX_CANDIDATES - 1).chain(["localhost"]);
        names.map(|name| self.base_with([Variation::Host(name.to_owned())])).collect()
    }

    fn try_proposal(&mut self) -> Result<bool, Pending> {
        // The fix that the objects suggest can rest on what the search does not know, such as a
        // liveness probe.
        match self.replay.transcript.proposals.first() {
            Some(proposal) if !self.answer.timed_out() => {
                self.try_changes(self.replay.plan.check.changes_to(proposal))
            }
            _ => Ok(false),
        }
    }

    /// Asks the check with these changes, and notes a pass. True if a manifest can make them.
    fn try_changes(&mut self, changes: Vec<Variation>) -> Result<bool, Pending> {
        if let Some(changes) = self.passing(changes)? {
            self.record(changes);
        }
        Ok(self.failure.solution.is_some())
    }

    /// The changes under which the check passes: these, with a longer timeout if it needs one.
    fn passing(&self, changes: Vec<Variation>) -> Result<Option<Vec<Variation>>, Pending> {
        let request = self.replay.plan.check.with(&changes);
        let Some(answer) = self.ask(&changes)?.filter(|answer| request.accepts(answer)) else {
            return Ok(None);
        };
        if !answer.is_later_than(request.timeout) {
            return Ok(Some(changes));
        }
        // One late answer can be chance. The second both confirms it and proves the longer timeout.
        let timeout = Duration::from_secs((2 * answer.elapsed).as_secs() + 1);
        let patient = merge(&changes, [Variation::Timeout(timeout)]);
        Ok(match self.ask(&patient)?.filter(|again| request.accepts(again)) {
            // The check as it is has failed twice, so it needs the longer timeout either way.
            Some(again)
                if !again.is_later_than(request.timeout) && request != self.replay.plan.check =>
            {
                Some(changes)
            }
            Some(again) if !again.is_later_than(timeout) => Some(patient),
            _ => None,
        })
    }

    fn record(&mut self, changes: Vec<Variation>) {
        if !self.has_cause() {
            self.failure.cause.clone_from(&changes);
        }
        if changes.iter().all(|change| self.replay.plan.can_make(change)) {
            self.failure.solution = Some(Solution::of(changes));
        }
    }

    /// Builds later attempts on these changes.
    fn advance(&mut self, changes: Vec<Variation>) -> Result<(), Pending> {
        if let Some(answer) = self.ask(&changes)? {
            self.answer = answer;
            self.base = changes;
        }
        Ok(())
    }

    fn ask(&self, changes: &[Variation]) -> Result<Option<&'a Answer>, Pending> {
        self.replay.ask(Purpose::Variation, changes)
    }

    fn base_with(&self, more: impl IntoIterator<Item = Variation>) -> Vec<Variation> {
        merge(&self.base, more)
    }

    fn has_cause(&self) -> bool {
        !self.failure.cause.is_empty()
    }

    fn request(&self) -> Request {
        self.replay.plan.check.with(&self.base)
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
