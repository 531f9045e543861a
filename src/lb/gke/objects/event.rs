//! An Event that may explain why a load balancer is not as predicted.

use jiff::Timestamp;
use serde::Serialize;

use crate::k8s::{Name, Object};

#[derive(Debug, Clone, Serialize)]
pub struct Event {
    pub kind: String,
    pub name: Name,
    pub reason: String,
    pub message: String,
    pub time: Option<Timestamp>,
}

impl Event {
    /// Keeps warnings, and the Normal event that asks for a firewall rule on Shared VPC.
    pub fn read(object: &Object) -> Option<Self> {
        let tree = &object.tree;
        let about = &tree["involvedObject"];
        let time =
            ["lastTimestamp", "eventTime"].iter().find_map(|key| tree[key].text().parse().ok());
        (tree["type"].text() == "Warning" || tree["reason"].text() == "XPN").then(|| Self {
            kind: about["kind"].text(),
            name: object.name.sibling(&about["name"].text()),
            reason: tree["reason"].text(),
            message: tree["message"].text(),
            time,
        })
    }
}
