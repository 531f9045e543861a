//! An Event that may explain why a load balancer is not as predicted.

use jiff::Timestamp;
use serde::Serialize;

use super::conventions::OWN_CONTAINER;
use super::{Name, Object};

#[derive(Debug, Clone, Serialize)]
pub struct Event {
    pub kind: String,
    pub name: Name,
    pub reason: String,
    pub message: String,
    pub time: Option<Timestamp>,
}

impl Event {
    /// The field selector that leaves out the Events of pods, which are most of a cluster's.
    pub const NOT_OF_PODS: &str = "involvedObject.kind!=Pod";

    /// The field selector for the Events of pods that have this reason.
    pub fn of_pods(reason: &str) -> String {
        format!("involvedObject.kind=Pod,reason={reason}")
    }

    /// `None` for an Event that only tells of progress.
    pub fn read(object: &Object) -> Option<Self> {
        if Self::is_warning(object) { Self::read_any(object) } else { None }
    }

    pub fn is_warning(object: &Object) -> bool {
        object.tree["type"].text() == "Warning"
    }

    /// `watch` raises Events too, and they are not the controller's word.
    pub fn is_own(object: &Object) -> bool {
        object.tree["source"]["component"].as_str() == Some(OWN_CONTAINER)
    }

    /// Reads an Event of any type.
    pub(super) fn read_any(object: &Object) -> Option<Self> {
        let tree = &object.tree;
        let about = &tree["involvedObject"];
        let time =
            ["lastTimestamp", "eventTime"].iter().find_map(|key| tree[key].text().parse().ok());
        (!Self::is_own(object)).then(|| Self {
            kind: about["kind"].text(),
            name: object.name.sibling(&about["name"].text()),
            reason: tree["reason"].text(),
            message: tree["message"].text(),
            time,
        })
    }
}
