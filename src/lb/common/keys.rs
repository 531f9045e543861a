//! Annotations that look like settings of the check, and that the controller does not read.

use super::{Annotation, Cause};
use crate::k8s::Object;
use crate::lb::Problem;
use crate::lb::fixes::likeness::typos;
use crate::model::findings::Severity;
use crate::yaml::Node;

/// A key this near to a known one is taken to mean it.
const MAX_TYPOS: usize = 2;

/// The keys that are misspelt, and the values that YAML reads as something other than a string.
pub fn key_problems(object: &Object, prefix: &str, known: &[impl AsRef<str>]) -> Vec<Problem> {
    let known: Vec<_> = known.iter().map(|key| format!("{prefix}{}", key.as_ref())).collect();
    let problem = |(key, node): (&str, &Node)| {
        let annotation = Annotation::on(object, key)?;
        let key = key.to_owned();
        if known.contains(&key) {
            let problem = annotation.problem(Cause::NotAString { key });
            return node.as_str().is_none().then(|| problem.fix(annotation.set(&annotation.text)));
        }
        let meant = nearest(&key, &known)?;
        let cause = Cause::Misspelt { key, meant: meant.clone() };
        Some(unread(&annotation, cause, object, meant, Annotation::on(object, meant).is_some()))
    };
    object.annotations().entries().filter_map(problem).collect()
}

/// An annotation that only something else reads, which should be the key `meant` on `right_object`.
pub fn foreign_key(
    annotation: &Annotation<'_>,
    read_for: &'static str,
    right_object: &Object,
    meant: &str,
    is_meant_set: bool,
) -> Problem {
    let cause = Cause::Foreign { key: annotation.key.clone(), read_for, meant: meant.to_owned() };
    unread(annotation, cause, right_object, meant, is_meant_set)
}

/// It does no harm where the right key is set too.
fn unread(
    annotation: &Annotation<'_>,
    cause: Cause,
    right_object: &Object,
    meant: &str,
    is_meant_set: bool,
) -> Problem {
    let problem = annotation.problem(cause);
    if is_meant_set {
        problem.severity(Severity::Info).fix(annotation.remove())
    } else {
        problem.severity(Severity::Warning).fix(annotation.move_to(right_object, meant))
    }
}

fn nearest<'k>(key: &str, known: &'k [String]) -> Option<&'k String> {
    // The keys of two ports differ by little more than a digit.
    let digits = |key: &str| String::from_iter(key.chars().filter(char::is_ascii_digit));
    let lower = key.to_lowercase();
    let candidates = known.iter().filter(|known| known.len().abs_diff(key.len()) <= MAX_TYPOS);
    let candidates = candidates.filter(|known| digits(known) == digits(key));
    let distances = candidates.map(|known| (typos(known, &lower), known));
    distances.filter(|&(distance, _)| distance <= MAX_TYPOS).min().map(|(_, known)| known)
}
