//! Applies the fixes to a copy of the objects, and judges that again.
//!
//! One fault can hide another, and a fix can cause one. So the copy is judged until no fault is
//! left that an edit can end, and each further edit joins the fix that led to it. The last round
//! also shows what the check would then ask, and whether the pods were seen to pass that.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::evaluate::apply_rules;
use super::{AllEvidence, BackendReport, FrontendReport, Options, Plan, PodReport, Report};
use crate::clouds;
use crate::findings::invalid_ingress;
use crate::k8s::{Name, Object, Store};
use crate::lb::evidence::Evidence;
use crate::lb::{Backend, BackendId, Basis, Finding, Fix, Step};
use crate::model::check::Origin;
use crate::model::protocol::Protocol;
use crate::model::requests::Transcript;
use crate::model::stages::{Stage, State};

/// Real chains are three or four faults long. This only ends two fixes that undo each other.
const MAX_ROUNDS: u8 = 8;

/// A backend or a frontend of the report, by its place there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Backend(usize),
    Frontend(usize),
}

/// An object's kind and name.
type ObjectKey = (String, Name);

/// What the fixes of a report can affect, each with the holder of the fix.
#[derive(Default)]
pub(super) struct Trial {
    services: HashMap<Name, Holder>,
    frontends: HashMap<ObjectKey, Holder>,
    answers: HashMap<BackendId, Vec<Arc<Transcript>>>,
}

/// A fault of the fixed objects, and whose fix led to it.
struct Found {
    finding: Finding,
    holder: Holder,
}

pub(super) fn run(report: &mut Report, store: &Store, options: &Options) {
    let trial = Trial::of(report);
    if trial.services.is_empty() && trial.frontends.is_empty() {
        return;
    }
    let mut fixed = trial.part_of(store);
    let evidence = trial.existing_checks(report);
    let mut pending = Vec::from_iter(report.faults().map(|finding| finding.fix.clone()));
    let mut originals = HashMap::default();

    for round in 1..=MAX_ROUNDS {
        for edit in pending.iter().flat_map(|fix| &fix.edits) {
            originals.entry(key(&edit.object)).or_insert_with(|| edit.object.clone());
        }
        // Nothing can be said of an edited object that cannot be read.
        if !Plan::new(&pending)
            .drafts
            .iter()
            .all(|draft| clouds::add_to(&mut fixed, draft.fixed_object()).is_ok())
        {
            return;
        }
        let mut after = apply_rules(&fixed, &evidence, options, Some(&trial));
        let can_be_ended =
            |one: &Found| round < MAX_ROUNDS && !Plan::new([&one.finding.fix]).drafts.is_empty();
        let (further, left): (Vec<_>, Vec<_>) =
            trial.take_faults(&mut after, report).into_iter().partition(can_be_ended);
        if further.is_empty() {
            note_what_is_left(report, &trial, left);
            return verify(report, after);
        }
        pending = further.iter().map(|one| one.finding.fix.clone()).collect();
        for Found { finding, holder } in further {
            if let Some(fix) = leading_fix(report, holder) {
                follow_up(fix, finding, round, &originals);
            }
        }
    }
}

impl Trial {
    fn of(report: &Report) -> Self {
        let mut trial = Self::default();
        for (index, frontend) in report.frontends.iter().enumerate() {
            if frontend.findings.iter().any(has_edits) {
                trial.frontends.insert(key(&frontend.object), Holder::Frontend(index));
            }
        }
        for (index, backend) in report.backends.iter().enumerate() {
            let fixes = backend.findings.iter().filter(|finding| has_edits(finding));
            for edit in fixes.flat_map(|finding| &finding.fix.edits) {
                trial.services.entry(backend.id.service.clone()).or_insert(Holder::Backend(index));
                // An edit of a frontend reaches all of its backends.
                if backend.frontends.iter().any(|frontend| frontend.key() == edit.object.key()) {
                    trial.frontends.entry(key(&edit.object)).or_insert(Holder::Backend(index));
                }
            }
            if !backend.evidence.answers.is_empty() {
                trial.answers.insert(backend.id.clone(), backend.evidence.answers.clone());
            }
        }
        trial
    }

    pub fn includes(&self, backend: &Backend<'_>) -> bool {
        self.services.contains_key(&backend.id.service)
            || backend.frontends().any(|one| self.frontends.contains_key(&key(&one.object)))
    }

    pub fn answers_of(&self, backend: &BackendId) -> &[Arc<Transcript>] {
        self.answers.get(backend).map_or(&[], Vec::as_slice)
    }

    /// Only this much is judged again, so that a report costs no more for what needs no fix.
    fn part_of(&self, store: &Store) -> Store {
        let mut services: HashSet<_> = self.services.keys().collect();
        for frontend in
            store.all_frontends().filter(|one| self.frontends.contains_key(&key(&one.object)))
        {
            services.extend(frontend.backends.iter().map(|backend| &backend.service));
        }
        store.trial(|frontend| {
            frontend.leads_to_any(&services) || self.frontends.contains_key(&key(&frontend.object))
        })
    }

    /// The check that was seen or predicted before the fix is taken to exist.
    fn existing_checks(&self, report: &Report) -> AllEvidence {
        let existing = |backend: &BackendReport| {
            let live =
                backend.evidence.live_check.as_ref().and_then(|live| live.fields.path.as_ref());
            let seen = backend.seen_checks().find_map(|row| row.path.as_ref());
            let predicted = backend.check.as_ref().filter(|check| check.origin != Origin::Unknown);
            let path_before_fix =
                live.or(seen).or(predicted.and_then(|check| check.path.as_ref())).cloned();
            (backend.id.clone(), Evidence { path_before_fix, ..Evidence::default() })
        };
        report
            .backends
            .iter()
            .filter(|backend| self.holder_of(backend).is_some())
            .map(existing)
            .collect()
    }

    fn holder_of(&self, backend: &BackendReport) -> Option<Holder> {
        let of_frontend = || backend.frontends.iter().find_map(|one| self.frontends.get(&key(one)));
        self.services.get(&backend.id.service).or_else(of_frontend).copied()
    }

    fn take_faults(&self, after: &mut Report, before: &Report) -> Vec<Found> {
        let mut found = Vec::new();
        for backend in &mut after.backends {
            let place = before.backends.binary_search_by(|one| one.id.cmp(&backend.id)).ok();
            let earlier = place.map_or(&[][..], |place| &before.backends[place].findings);
            // A backend with a fix of its own keeps its follow-ups, so that each fix is whole.
            let own = if earlier.iter().any(has_edits) { place.map(Holder::Backend) } else { None };
            let Some(holder) = own.or_else(|| self.holder_of(backend)) else { continue };
            // The trial lacks the evidence that made a finding harmless.
            let had_evidence = place.is_some_and(|place| before.backends[place].passes.is_some());
            let was_harmless = |finding: &Finding| {
                had_evidence
                    && earlier.iter().any(|it| !it.is_fault() && identity(it) == identity(finding))
            };
            let faults = backend
                .findings
                .drain(..)
                .filter(|finding| is_fault_after_fix(finding) && !was_harmless(finding));
            found.extend(faults.map(|finding| Found { finding, holder }));
        }
        for frontend in &mut after.frontends {
            if let Some(&holder) = self.frontends.get(&key(&frontend.object)) {
                found.extend(
                    frontend
                        .findings
                        .drain(..)
                        .filter(is_fault_after_fix)
                        .map(|finding| Found { finding, holder }),
                );
            }
        }
        found
    }
}

/// A placeholder that the fix itself has written is the user's to fill in.
fn is_fault_after_fix(finding: &Finding) -> bool {
    let is_placeholder = finding.stage == Stage::Config && finding.fix.has_placeholder;
    finding.is_fault() && finding.basis == Basis::Objects && !is_placeholder
}

fn follow_up(
    fix: &mut Fix,
    mut finding: Finding,
    round: u8,
    originals: &HashMap<ObjectKey, Object>,
) {
    for edit in &mut finding.fix.edits {
        // A change is shown against what the user has, and at its lines.
        if let Some(original) = originals.get(&key(&edit.object)) {
            edit.object = original.clone();
        }
        edit.round = round;
    }
    let lead = format!("Also, {}.", finding.headline().0);
    *fix = std::mem::take(fix).say(lead).and(finding.fix);
}

/// Tells each fault without an edit whether the others' edits end it, and names those that are new.
fn note_what_is_left(report: &mut Report, trial: &Trial, left: Vec<Found>) {
    let still: HashSet<_> = left.iter().map(|one| identity(&one.finding)).collect();
    let affected = report.backends.iter_mut().filter(|one| trial.holder_of(one).is_some());
    for finding in affected.flat_map(|backend| &mut backend.findings) {
        finding.fix.is_covered_by_others =
            is_fault_after_fix(finding) && !still.contains(&identity(finding));
    }

    let mut said: HashSet<_> =
        report.faults().filter(|finding| finding.fix.edits.is_empty()).map(identity).collect();
    for Found { mut finding, holder } in left {
        if said.insert(identity(&finding))
            && let Some(fix) = leading_fix(report, holder)
        {
            finding.fix.edits.clear();
            fix.leaves.push((finding.rule.code, finding.at.object));
            // The fix may already have the command that does the rest.
            let is_given = |step| matches!(step, &Step::Kubectl { .. }) && fix.steps.contains(step);
            if finding.fix.steps.iter().any(is_given) {
                continue;
            }
            *fix = std::mem::take(fix)
                .say(format!("No manifest fixes what is left then: {}.", finding.message))
                .and(finding.fix);
        }
    }
}

/// Notes what each fixed check would ask, and whether that is shown to end the outage.
fn verify(report: &mut Report, after: Report) {
    let is_in_doubt = |frontend: &&FrontendReport| {
        frontend.has_sync_error
            || frontend.findings.iter().any(|it| it.is_fault() && it.stage <= Stage::Traffic)
    };
    let doubtful_frontends: HashSet<_> =
        report.frontends.iter().filter(is_in_doubt).map(|one| one.object.key()).collect();

    for fixed in after.backends {
        let Ok(place) = report.backends.binary_search_by(|one| one.id.cmp(&fixed.id)) else {
            continue;
        };
        let backend = &mut report.backends[place];
        let was_asked = |pod: &&PodReport| {
            backend.evidence.answers.iter().any(|asked| asked.pod.name == pod.name)
        };
        let results = Vec::from_iter(fixed.pods.iter().filter(was_asked).map(|pod| pod.passing));
        let changes_check =
            fixed.check != backend.check || fixed.checked_port != backend.checked_port;
        let fails_still = results.contains(&Some(false));
        // A controller that cannot apply a frontend may never take the fix up.
        let may_be_held_up = backend.has(&invalid_ingress::RULE)
            || backend.frontends.iter().any(|one| doubtful_frontends.contains(&one.key()));
        let is_verified = results.iter().all(|&passes| passes == Some(true))
            && !may_be_held_up
            && ends_outage(backend, &fixed);

        if changes_check && results.iter().any(Option::is_some) {
            let moves_check = |it: &&mut Finding| {
                has_edits(it) && it.stage <= Stage::Traffic && it.stage != Stage::Network
            };
            for finding in backend.findings.iter_mut().filter(moves_check) {
                finding.verified = Some(is_verified);
                if fails_still {
                    finding.fix.cautions.push(
                        "That is not enough: asked as the fixed check would ask, the pods still \
                         fail."
                            .to_owned(),
                    );
                }
            }
        }
        backend.proposals = fixed.proposals;
    }
}

/// Whether, if the pods pass the fixed check, nothing else is left that could keep users out.
fn ends_outage(backend: &BackendReport, fixed: &BackendReport) -> bool {
    let is_failure_seen = backend
        .pods
        .iter()
        .flat_map(|pod| &pod.results)
        .any(|it| !it.passes && it.outcome.is_some())
        || (backend.evidence.live_check.is_some() && backend.passes == Some(false));
    // A gRPC check of the serving port shows that it takes what the fix will send it.
    let checks_by_grpc =
        fixed.check.as_ref().is_some_and(|it| it.protocol == Protocol::Grpc && it.port.is_none());
    let is_ended = |fault: &Finding| {
        let fix = &fault.fix;
        let is_edited = !fix.edits.is_empty() || fix.is_covered_by_others;
        (fault.stage == Stage::HealthCheck || (checks_by_grpc && fault.reason == Some("grpc")))
            && fault.basis != Basis::Guess
            && is_edited
            && fix.leaves.is_empty()
    };
    let state = |stage| backend.shown(stage).map(|it| it.state);
    let is_clear = |stage| state(stage) != Some(State::Unknown);
    // Where the fix changes the protocol of users' requests, the fixed check is the first to speak
    // it.
    let speaks_anew = fixed.traffic_protocol != backend.traffic_protocol
        && fixed.check.as_ref().is_some_and(|check| check.port.is_none());
    is_failure_seen
        && backend.faults().filter(|fault| fault.stage <= Stage::Traffic).all(is_ended)
        && [Stage::Config, Stage::Pods, Stage::Network].into_iter().all(is_clear)
        && (state(Stage::Traffic) == Some(State::Ok) || speaks_anew)
}

/// The last fix with edits, so that what follows from the fixes is said after all of them.
fn leading_fix(report: &mut Report, holder: Holder) -> Option<&mut Fix> {
    let findings = match holder {
        Holder::Backend(index) => &mut report.backends.get_mut(index)?.findings,
        Holder::Frontend(index) => &mut report.frontends.get_mut(index)?.findings,
    };
    findings.iter_mut().rfind(|finding| has_edits(finding)).map(|finding| &mut finding.fix)
}

fn has_edits(finding: &Finding) -> bool {
    finding.is_fault() && !finding.fix.edits.is_empty()
}

fn identity(finding: &Finding) -> (&'static str, Option<&'static str>, ObjectKey) {
    (finding.rule.code, finding.reason, key(&finding.at.object))
}

fn key(object: &Object) -> ObjectKey {
    (object.kind.clone(), object.name.clone())
}
