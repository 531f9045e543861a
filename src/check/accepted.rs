//! Sets aside the findings that a flag or an annotation accepts.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::k8s::conventions::{IGNORE_ANNOTATION, ignored_codes};
use crate::k8s::{Object, Pod, Store};
use crate::lb::{Backend, Problem};
use crate::model::findings::{Kind, by_code};

/// A code in an object's annotation that no finding has.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnknownCode {
    /// The object's kind and name.
    pub object: String,
    pub code: String,
}

pub struct Filter<'a> {
    ignored: &'a [&'static Kind],
    /// How many findings have been set aside.
    pub accepted: usize,
    pub unknown_codes: BTreeSet<UnknownCode>,
}

impl<'a> Filter<'a> {
    pub fn new(ignored: &'a [&'static Kind]) -> Self {
        Self { ignored, accepted: 0, unknown_codes: BTreeSet::new() }
    }

    /// What the backend's Service, its pods, or all of its frontends accept.
    pub fn accepted_for(&mut self, store: &Store, backend: &Backend<'_>) -> Vec<&'static Kind> {
        let mut accepted = Vec::new();
        if let Some(service) = store.services().get(&backend.id.service) {
            accepted.extend(self.accepted_by(&service.object));
        }
        for pod in backend.pods() {
            accepted.extend(self.accepted_by_pod(pod));
        }
        // One Ingress cannot accept a fault on behalf of another.
        let by_frontends = backend.frontends().map(|frontend| self.accepted_by(&frontend.object));
        let by_all = by_frontends
            .reduce(|all, one| all.into_iter().filter(|kind| one.contains(kind)).collect());
        accepted.extend(by_all.into_iter().flatten());
        accepted
    }

    /// Gives the problems that are left, the worst first.
    pub fn apply(
        &mut self,
        mut problems: Vec<Problem>,
        accepted: &[&'static Kind],
    ) -> Vec<Problem> {
        let before = problems.len();
        problems.retain(|problem| {
            let own = self.accepted_by(&problem.object);
            ![self.ignored, accepted, &own].iter().any(|kinds| kinds.contains(&problem.kind()))
        });
        self.accepted += before - problems.len();
        problems.sort_by_key(|problem| Reverse(problem.severity));
        problems
    }

    fn accepted_by(&mut self, object: &Object) -> Vec<&'static Kind> {
        self.read(object, &object.annotations()[IGNORE_ANNOTATION].text())
    }

    /// A workload's annotation counts, and so does that of its template.
    fn accepted_by_pod(&mut self, pod: &Pod) -> Vec<&'static Kind> {
        let mut accepted = self.accepted_by(&pod.object);
        if let Some(codes) = pod.spec.annotations.get(IGNORE_ANNOTATION) {
            accepted.extend(self.read(&pod.object, codes));
        }
        accepted
    }

    fn read(&mut self, object: &Object, codes: &str) -> Vec<&'static Kind> {
        let mut kinds = Vec::new();
        for code in ignored_codes(codes) {
            if let Ok(kind) = by_code(code) {
                kinds.push(kind);
            } else {
                self.unknown_codes
                    .insert(UnknownCode { object: object.to_string(), code: code.to_owned() });
            }
        }
        kinds
    }
}
