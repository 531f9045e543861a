//! The parts of sentences that several causes share.

use std::ops::RangeInclusive;

use crate::k8s::{Name, Object};
use crate::lb::ControllerInfo;
use crate::lb::cause::UnusedSettings;
use crate::model::probers::google_ranges;

/// "A, B or C".
pub fn one_of(values: &[&str]) -> String {
    match values.split_last() {
        Some((last, [])) => (*last).to_owned(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
        None => String::new(),
    }
}

/// "a whole number from 1 to 10", or "a whole number from 1 up".
pub fn whole_number(range: &RangeInclusive<i64>) -> String {
    match *range.end() {
        i64::MAX => format!("a whole number from {} up", range.start()),
        end => format!("a whole number from {} to {end}", range.start()),
    }
}

/// The ranges of Google's checkers, as gcloud takes a list.
pub fn checker_ranges() -> String {
    Vec::from_iter(google_ranges().map(|range| range.to_string())).join(",")
}

/// What to say of something that `referrer` names, and that may exist out of sight. Only files are
/// an input that the user could add to.
pub fn unseen(referrer: &Object) -> &'static str {
    if referrer.file.is_some() { "is not in the input" } else { "was not seen" }
}

/// How to let probelens see an object of this kind and name.
pub fn make_it_seen(referrer: &Object, kind: &str, name: &Name) -> String {
    if referrer.file.is_some() {
        format!("Include the {kind} {name} in the input.")
    } else {
        format!("Run this again with the right to list {kind}s in {}.", name.namespace)
    }
}

/// A sentence to add to a message about a mistake that the controller cannot get past, or nothing.
pub fn stops_sync(info: &ControllerInfo) -> String {
    if info.stops_on_error {
        format!(". {} then stops syncing the whole Ingress", info.builder)
    } else {
        String::new()
    }
}

/// A sentence to add to a message, about settings that look meant for the backend, or nothing.
pub fn unused_settings(unused: Option<&UnusedSettings>) -> String {
    const IF_MEANT: &str = "if it was meant for this one, attach that instead";
    match unused {
        None => String::new(),
        Some(UnusedSettings::NotNamed(object)) => {
            format!(". {object} is named by no Service's annotation: {IF_MEANT}")
        }
        Some(UnusedSettings::WrongTarget(object)) => {
            format!(". {object} targets no Service that was seen: {IF_MEANT}")
        }
        Some(UnusedSettings::OtherController { settings_kind, frontend }) => {
            format!(". A {settings_kind} has no effect behind {frontend}")
        }
    }
}
