//! Sets aside the findings that a flag or an annotation accepts.

use std::collections::BTreeSet;

use crate::findings::by_code;
use crate::k8s::conventions::{IGNORE_ANNOTATION, ignored_codes};
use crate::k8s::{Object, Pod, Store};
use crate::lb::{Backend, Finding, Rule};

/// A code in an object's annotation that no finding has.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnknownCode {
    /// The object's kind and name.
    pub object: String,
    pub code: String,
}

pub struct Filter<'a> {
    ignored: &'a [&'static Rule],
    /// How many findings have been set aside.
    pub accepted: usize,
    pub unknown_codes: BTreeSet<UnknownCode>,
}

impl<'a> Filter<'a> {
    pub fn new(ignored: &'a [&'static Rule]) -> Self {
        Self { ignored, accepted: 0, unknown_codes: BTreeSet::new() }
    }

    /// What the backend's Service, its pods, or all of its frontends accept.
    pub fn accepted_for(&mut self, store: &Store, backend: &Backend<'_>) -> Vec<&'static Rule> {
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
            .reduce(|all, one| all.into_iter().filter(|rule| one.contains(rule)).collect());
        accepted.extend(by_all.into_iter().flatten());
        accepted
    }

    /// Takes the accepted findings out, and says whether a fault was among them.
    pub fn apply(&mut self, findings: &mut Vec<Finding>, accepted: &[&'static Rule]) -> bool {
        let is_accepted = |finding: &mut Finding| {
            let own = self.accepted_by(&finding.at.object);
            [self.ignored, accepted, &own].iter().any(|rules| rules.contains(&finding.rule))
        };
        let taken = Vec::from_iter(findings.extract_if(.., is_accepted));
        self.accepted += taken.len();
        taken.iter().any(Finding::is_fault)
    }

    fn accepted_by(&mut self, object: &Object) -> Vec<&'static Rule> {
        self.read(object, &object.annotations()[IGNORE_ANNOTATION].text())
    }

    /// A workload's annotation counts, and so does that of its template.
    fn accepted_by_pod(&mut self, pod: &Pod) -> Vec<&'static Rule> {
        let mut accepted = self.accepted_by(&pod.object);
        if let Some(codes) = pod.spec.annotations.get(IGNORE_ANNOTATION) {
            accepted.extend(self.read(&pod.object, codes));
        }
        accepted
    }

    fn read(&mut self, object: &Object, codes: &str) -> Vec<&'static Rule> {
        let mut rules = Vec::new();
        for code in ignored_codes(codes) {
            if let Ok(rule) = by_code(code) {
                rules.push(rule);
            } else {
                self.unknown_codes
                    .insert(UnknownCode { object: object.to_string(), code: code.to_owned() });
            }
        }
        rules
    }
}
