//! Completes the fixes of a report, so that one round of them is enough.
//!
//! One fault can hide another, and a fix can cause one. So the fixes are applied to a copy of the
//! objects, which is judged again, until no fault is left that an edit can mend. Each further edit
//! joins the remedy that led to it, and so reaches every form of the report.

use foldhash::{HashMap, HashSet};

use super::evaluate::judge;
use super::{BackendReport, Evidence, Options, Report};
use crate::k8s::{Name, Object, Store};
use crate::lb::cause::{Difference, Shared, WhyStale};
use crate::lb::fixes::{Advice, Plan, Remedy};
use crate::lb::{Backend, Cause, LiveCheck, Origin, Problem, add_to};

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

/// For what a fix can affect, the holder of that fix.
#[derive(Default)]
struct Affected {
    services: HashMap<Name, Holder>,
    frontends: HashMap<ObjectKey, Holder>,
}

/// A fault of the fixed objects.
struct Found {
    problem: Problem,
    /// Whose fix led to it.
    holder: Holder,
}

pub fn complete(report: &mut Report, store: &Store, evidence: &Evidence, options: &Options) {
    let affected = Affected::by_fixes_in(report);
    if affected.services.is_empty() && affected.frontends.is_empty() {
        return;
    }
    let mut fixed = affected.part_of(store);
    let evidence = with_existing_checks(evidence, report, &affected);
    let mut pending: Vec<_> = report.faults().map(|(problem, _)| problem.remedy.clone()).collect();
    let mut originals = HashMap::default();

    let mut left = Vec::new();
    for round in 1..=MAX_ROUNDS {
        for edit in pending.iter().flat_map(|remedy| &remedy.edits) {
            originals.entry(key(&edit.object)).or_insert_with(|| edit.object.clone());
        }
        if !apply(&pending, &mut fixed) {
            return;
        }
        let after = judge(&fixed, &evidence, options, &|backend| affected.includes(backend));
        let found = affected.faults_in(after, report);
        let (mendable, others): (Vec<_>, Vec<_>) = found
            .into_iter()
            .partition(|one| round < MAX_ROUNDS && one.problem.remedy.changes_something());
        left = others;
        if mendable.is_empty() {
            break;
        }
        pending = mendable.iter().map(|one| one.problem.remedy.clone()).collect();
        for Found { problem, holder } in mendable {
            if let Some(remedy) = leading_remedy(report, holder) {
                follow_up(remedy, problem, round, &originals);
            }
        }
    }
    note_what_is_left(report, &affected, left);
}

impl Affected {
    fn by_fixes_in(report: &Report) -> Self {
        let mut affected = Self::default();
        for (index, frontend) in report.frontends.iter().enumerate() {
            if frontend.problems.iter().any(has_edits) {
                affected.frontends.insert(key(&frontend.object), Holder::Frontend(index));
            }
        }
        for (index, backend) in report.backends.iter().enumerate() {
            if backend.problems.iter().any(has_edits) {
                affected
                    .services
                    .entry(backend.id.service.clone())
                    .or_insert(Holder::Backend(index));
            }
            // Such a fix can send the frontend's traffic to another Service.
            for frontend in backend.frontends.iter().filter(|one| edits(backend, one)) {
                affected.frontends.entry(key(frontend)).or_insert(Holder::Backend(index));
            }
        }
        affected
    }

    /// Only this much is judged again, so that a report costs no more for what needs no fix.
    fn part_of(&self, store: &Store) -> Store {
        let mut services: HashSet<_> = self.services.keys().collect();
        let frontends = store.all_frontends();
        for frontend in frontends.filter(|one| self.frontends.contains_key(&key(&one.object))) {
            services.extend(frontend.backends.iter().map(|backend| &backend.service));
        }

        store.trial(|frontend| {
            frontend.leads_to_any(&services) || self.frontends.contains_key(&key(&frontend.object))
        })
    }

    fn includes(&self, backend: &Backend<'_>) -> bool {
        self.services.contains_key(&backend.id.service)
            || backend.frontends().any(|one| self.frontends.contains_key(&key(&one.object)))
    }

    fn holder_of(&self, backend: &BackendReport) -> Option<Holder> {
        let of_frontend = || backend.frontends.iter().find_map(|one| self.frontends.get(&key(one)));
        self.services.get(&backend.id.service).or_else(of_frontend).copied()
    }

    fn faults_in(&self, after: Report, before: &Report) -> Vec<Found> {
        let mut found = Vec::new();
        let mut add = |problems: Vec<Problem>, holder| {
            let faults = problems.into_iter().filter(is_fault_after_fix);
            found.extend(faults.map(|problem| Found { problem, holder }));
        };
        for mut backend in after.backends {
            // A backend with a fix of its own keeps its follow-ups, so that each fix is whole.
            let own = before.backends.binary_search_by(|one| one.id.cmp(&backend.id)).ok();
            let own = own.filter(|&index| before.backends[index].problems.iter().any(has_edits));
            // A path that the pods were seen to answer outweighs the probe's.
            let is_asked = |one: &Problem| has_edits(one) && matches!(one.cause, Cause::Asked(_));
            if own.is_some_and(|index| before.backends[index].problems.iter().any(is_asked)) {
                backend
                    .problems
                    .retain(|one| !matches!(one.cause, Cause::Shared(Shared::OtherPath { .. })));
            }
            if let Some(holder) = own.map(Holder::Backend).or_else(|| self.holder_of(&backend)) {
                add(backend.problems, holder);
            }
        }
        for frontend in after.frontends {
            if let Some(&holder) = self.frontends.get(&key(&frontend.object)) {
                add(frontend.problems, holder);
            }
        }
        found
    }
}

/// A controller that copies a probe does so only once, so the check that is predicted before the
/// fix is taken to exist. The rule for stale checks then finds what the fix would leave behind.
fn with_existing_checks(evidence: &Evidence, report: &Report, affected: &Affected) -> Evidence {
    let mut known = Evidence::new();
    for backend in report.backends.iter().filter(|one| affected.holder_of(one).is_some()) {
        let mut observed = evidence.get(&backend.id).cloned().unwrap_or_default();
        let is_unseen = observed.live_check.is_none() && backend.seen_checks().next().is_none();
        let predicted = backend.check.as_ref().filter(|check| check.origin != Origin::Unknown);
        if let Some(check) = predicted.filter(|_| is_unseen && backend.controller.copies_probe) {
            let path = check.path.clone();
            observed.live_check =
                Some(LiveCheck { name: String::new(), protocol: None, path, fixed_port: None });
        }
        known.insert(backend.id.clone(), observed);
    }
    known
}

/// False if an edited object cannot be read, so that nothing can be said of it.
fn apply(remedies: &[Remedy], store: &mut Store) -> bool {
    Plan::new(remedies).drafts.iter().all(|draft| add_to(store, draft.fixed_object()).is_ok())
}

fn is_fault_after_fix(problem: &Problem) -> bool {
    let is_placeholder =
        matches!(&problem.cause, Cause::InvalidSetting(flaw) if flaw.is_placeholder());
    problem.is_fault()
        && !is_placeholder
        && (!problem.cause.is_observed() || kept_path(problem).is_some())
}

/// The advice for a check that would keep its old path, if that is the problem.
fn kept_path(problem: &Problem) -> Option<Advice> {
    match &problem.cause {
        Cause::Shared(Shared::Stale {
            why: WhyStale::OlderThanProbe,
            difference: Difference::Path { predicted, .. },
        }) => Some(Advice::ExistingCheckKeeps { path: predicted.clone() }),
        _ => None,
    }
}

fn follow_up(
    remedy: &mut Remedy,
    mut problem: Problem,
    round: u8,
    originals: &HashMap<ObjectKey, Object>,
) {
    for mut edit in std::mem::take(&mut problem.remedy.edits) {
        // A change is shown against what the user has, and at its lines.
        if let Some(original) = originals.get(&key(&edit.object)) {
            edit.object = original.clone();
        }
        edit.round = round;
        remedy.edits.push(edit);
    }
    remedy.intents.extend_from_slice(&problem.remedy.intents);
    remedy.cautions.append(&mut problem.remedy.cautions);
    remedy.advice.push(kept_path(&problem).unwrap_or_else(|| Advice::FollowUp(Box::new(problem))));
}

/// Tells each fault without an edit whether the others' edits mend it, and names those that are new.
fn note_what_is_left(report: &mut Report, affected: &Affected, left: Vec<Found>) {
    let identity =
        |problem: &Problem| (problem.kind().code, problem.cause.reason(), key(&problem.object));
    let still: HashSet<_> = left.iter().map(|one| identity(&one.problem)).collect();
    let of_backends = report.backends.iter_mut().filter(|one| affected.holder_of(one).is_some());
    for problem in of_backends.flat_map(|backend| &mut backend.problems) {
        problem.remedy.is_mended_by_others =
            is_fault_after_fix(problem) && !still.contains(&identity(problem));
    }

    let unmended = report.faults().filter(|(problem, _)| problem.remedy.edits.is_empty());
    let mut said: HashSet<_> = unmended.map(|(problem, _)| identity(problem)).collect();
    for Found { mut problem, holder } in left {
        if said.insert(identity(&problem))
            && let Some(remedy) = leading_remedy(report, holder)
        {
            problem.remedy.edits.clear();
            remedy.advice.push(Advice::Remains(Box::new(problem)));
        }
    }
}

/// The last remedy with edits, so that what follows from the fixes is said after all of them.
fn leading_remedy(report: &mut Report, holder: Holder) -> Option<&mut Remedy> {
    let problems = match holder {
        Holder::Backend(index) => &mut report.backends.get_mut(index)?.problems,
        Holder::Frontend(index) => &mut report.frontends.get_mut(index)?.problems,
    };
    problems.iter_mut().rfind(|problem| has_edits(problem)).map(|problem| &mut problem.remedy)
}

fn has_edits(problem: &Problem) -> bool {
    problem.is_fault() && !problem.remedy.edits.is_empty()
}

fn edits(backend: &BackendReport, object: &Object) -> bool {
    let faults = backend.problems.iter().filter(|problem| problem.is_fault());
    let mut edited = faults.flat_map(|problem| &problem.remedy.edits).map(|edit| &edit.object);
    edited.any(|one| one.kind == object.kind && one.name == object.name)
}

fn key(object: &Object) -> ObjectKey {
    (object.kind.clone(), object.name.clone())
}
