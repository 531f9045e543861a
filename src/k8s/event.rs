//! An Event that may explain why a load balancer is not as predicted.

use jiff::Timestamp;
use serde::Serialize;

use super::{Name, Object};

/// The reasons of Normal events by which a controller asks the user to act, or says that it has let
/// a pod through unchecked.
const REQUESTS_FOR_ACTION: [&str; 2] = ["XPN", "LoadBalancerNegWithoutHealthCheck"];

#[derive(Debug, Clone, Serialize)]
pub struct Event {
    pub kind: String,
    pub name: Name,
    pub reason: String,
    pub message: String,
    pub time: Option<Timestamp>,
}

impl Event {
    /// `None` for an Event that only tells of progress.
    pub fn read(object: &Object) -> Option<Self> {
        let tree = &object.tree;
        let about = &tree["involvedObject"];
        let time =
            ["lastTimestamp", "eventTime"].iter().find_map(|key| tree[key].text().parse().ok());
        let is_warning = tree["type"].text() == "Warning";
        let is_request = REQUESTS_FOR_ACTION.contains(&tree["reason"].text().as_str());
        (is_warning || is_request).then(|| Self {
            kind: about["kind"].text(),
            name: object.name.sibling(&about["name"].text()),
            reason: tree["reason"].text(),
            message: tree["message"].text(),
            time,
        })
    }
}
