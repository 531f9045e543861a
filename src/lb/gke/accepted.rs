//! Sets aside the findings that a flag or an annotation accepts.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::problem::Problem;
use crate::k8s::Object;
use crate::k8s::conventions::IGNORE_ANNOTATION;
use crate::model::findings::{Kind, by_code};

pub struct Filter<'a> {
    pub ignored: &'a [&'static Kind],
    pub accepted: usize,
    pub notes: BTreeSet<String>,
}

impl Filter<'_> {
    /// Reads the annotation of an object, or of its pod template.
    pub fn accepted_by(&mut self, object: &Object) -> Vec<&'static Kind> {
        let on_template = object.tree.at(&["spec", "template", "metadata", "annotations"]);
        let text = [object.annotations(), on_template]
            .map(|annotations| annotations[IGNORE_ANNOTATION].text())
            .join(",");
        let codes = text.split(',').map(str::trim).filter(|code| !code.is_empty());
        let mut note = |code, error| {
            self.notes.insert(format!("{object} accepts `{code}` in {IGNORE_ANNOTATION}: {error}."))
        };
        codes.filter_map(|code| by_code(code).map_err(|error| note(code, error)).ok()).collect()
    }

    pub fn apply(
        &mut self,
        mut problems: Vec<Problem>,
        accepted: &[&'static Kind],
    ) -> Vec<Problem> {
        let before = problems.len();
        problems.retain(|problem| {
            let own = self.accepted_by(&problem.object);
            ![self.ignored, accepted, &own].iter().any(|kinds| kinds.contains(&problem.kind))
        });
        self.accepted += before - problems.len();
        problems.sort_by_key(|problem| Reverse(problem.severity));
        problems
    }
}
