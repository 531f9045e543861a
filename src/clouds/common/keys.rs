//! Annotations that look like settings of the check, and that the controller does not read.

use super::Annotation;
use crate::findings::invalid_annotation;
use crate::k8s::Object;
use crate::lb::fixes::likeness::typos;
use crate::lb::{Finding, Fix};
use crate::model::stages::Severity;
use crate::yaml::Node;

/// A key this near to a known one is taken to mean it.
const MAX_TYPOS: usize = 2;

/// The keys that are misspelt, and the values that YAML reads as something other than a string.
pub fn key_findings(object: &Object, prefix: &str, known: &[impl AsRef<str>]) -> Vec<Finding> {
    let known: Vec<_> = known.iter().map(|key| format!("{prefix}{}", key.as_ref())).collect();
    let finding = |(key, node): (&str, &Node)| {
        let annotation = Annotation::on(object, key)?;
        if known.iter().any(|known| known == key) {
            if node.as_str().is_some() {
                return None;
            }
            let message =
                format!("in {object}, {key} is not a string, so Kubernetes refuses the object");
            let fix = Fix::saying("Put its value in quotes.").and(annotation.set(&annotation.text));
            return Some(annotation.invalid("malformed", message).fix(fix));
        }
        let meant = nearest(key, &known)?;
        let (severity, correction) =
            correct(&annotation, object, meant, Annotation::on(object, meant).is_some());
        Some(
            invalid_annotation::misspelt(annotation.spot(), key, meant, correction)
                .severity(severity),
        )
    };
    object.annotations().entries().filter_map(finding).collect()
}

/// An annotation that only something else reads, which should be the key `meant` on `right_object`.
pub fn foreign_key(
    annotation: &Annotation<'_>,
    read_for: &'static str,
    right_object: &Object,
    meant: &str,
    is_meant_set: bool,
) -> Finding {
    let Annotation { key, object, .. } = annotation;
    let advice = if key == meant {
        "Set it there instead.".to_owned()
    } else {
        format!("The key here is {meant}.")
    };
    let (severity, correction) = correct(annotation, right_object, meant, is_meant_set);
    let message = format!("{key} has no effect on {object}: that setting counts only {read_for}");
    annotation
        .invalid("misplaced", message)
        .severity(severity)
        .fix(Fix::saying(advice).and(correction))
}

/// A path is set, and the check only connects.
pub fn path_with_tcp(path: &Annotation<'_>, severity: Severity, correction: Fix) -> Finding {
    let message = format!("the check only opens a TCP connection, so {} has no effect", path.key);
    let fix = Fix::saying("A path needs a check over HTTP or HTTPS.").and(correction);
    path.invalid("ignored", message).severity(severity).fix(fix)
}

/// A key that is not read does no harm where the right one is set too.
fn correct(
    annotation: &Annotation<'_>,
    right_object: &Object,
    meant: &str,
    is_meant_set: bool,
) -> (Severity, Fix) {
    if is_meant_set {
        (Severity::Info, annotation.remove())
    } else {
        (Severity::Warning, annotation.move_to(right_object, meant))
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
