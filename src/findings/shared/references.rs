//! Words for an object that is named and is not there. Files may be only a part of the whole.

use serde_json::Value as Json;

use crate::k8s::{Name, Object};
use crate::lb::{Finding, Fix, Rule, Spot, Use};
use crate::model::stages::Severity;
use crate::yaml::Change;

/// "is not in the input" or "was not seen". Only files are an input that the user could add to.
pub fn unseen(referrer: &Object) -> &'static str {
    if referrer.file.is_some() { "is not in the input" } else { "was not seen" }
}

/// How to let probelens see an object of this kind and name.
pub fn make_it_seen(referrer: &Object, kind: &str, name: &Name) -> Fix {
    Fix::saying(if referrer.file.is_some() {
        format!("Include the {kind} {name} in the input.")
    } else {
        format!("Run this again with RBAC that lets you list {kind}s in {}.", name.namespace)
    })
}

/// Nothing has the name that is written, and an unused object has one like it.
pub struct Misnamed<'a> {
    pub kind: &'static str,
    pub written: &'a str,
    pub meant: &'a str,
    /// The input holds every object of that kind.
    pub is_sure: bool,
}

impl Misnamed<'_> {
    /// Files seldom hold an unused object of a like name by chance, so even there it is a warning.
    pub fn finding(&self, rule: &'static Rule, at: Spot, renaming: Fix) -> Finding {
        let Self { kind, written, meant, is_sure } = *self;
        let object = &at.object;
        let absent = if is_sure { "does not exist" } else { unseen(object) };
        let message = format!(
            "{object} names the {kind} {written}, which {absent}. {kind} {} has a like name, and \
             is likely the one that is meant",
            object.name.sibling(meant)
        );
        rule.finding(at, message)
            .reason("like-name")
            .severity(if is_sure { Severity::Critical } else { Severity::Warning })
            .fix(Fix::saying(format!("Name {meant} in place of {written}.")).and(renaming))
    }
}

/// Corrects the reference of a path, or else every one of the frontend that is written like this.
pub fn correct(one: &Use<'_>, correction: impl Fn(&mut Json)) -> Fix {
    // A route's `parentRefs` can be written just like a backend, and must stay.
    let is_route = !one.frontend.gateways.is_empty();
    let within: &[&str] = if is_route { &["spec", "rules"] } else { &["spec"] };
    let written = &one.reference.written;
    if !written.is_map() {
        return Fix::saying("It is named in the text of an annotation, so change it there.");
    }
    // A mirror names the same backend, but with no weight or filters.
    let bare = written.changed(&[Change::remove(&["weight"]), Change::remove(&["filters"])]);

    let mut fix = Fix::default();
    for old in [written.to_json(), bare.to_json()] {
        let mut new = old.clone();
        correction(&mut new);
        let change = match one.reference.path_place {
            Some(place) => place.change(Change::substitute(&["backend"], old, new)),
            None => Change::substitute(within, old, new),
        };
        fix = fix.edit_last(&one.frontend.object, change);
    }
    fix
}
