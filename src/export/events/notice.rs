//! Something that could be said in an Event, and the Event that says it.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::rate_limiter::Topic;
use crate::k8s::{Name, Resource};

/// Leaves room for a suffix in an object's name.
const MAX_NAME_CHARS: usize = 200;

/// The object that an Event is raised on.
#[derive(Debug, Clone)]
pub struct InvolvedObject {
    pub resource: &'static Resource,
    pub name: Name,
    /// `kubectl describe` finds Events by this.
    pub uid: String,
    /// The part that is meant, such as one backend of an Ingress. Empty for the whole.
    pub part: String,
}

impl InvolvedObject {
    /// What the rate limiter knows it by.
    pub fn key(&self) -> String {
        Self::key_of(&self.uid, &self.part)
    }

    pub fn key_of(uid: &str, part: &str) -> String {
        format!("{uid}{part}")
    }
}

#[derive(Debug)]
pub struct Notice {
    pub subject: InvolvedObject,
    pub topic: Topic,
    pub since: Timestamp,
    pub reason: String,
    pub message: String,
    /// The node that it was seen from, if any.
    pub host: String,
}

impl Notice {
    pub fn event(&self, now: Timestamp) -> Value {
        let InvolvedObject { resource, name: Name { namespace, name }, uid, part } = &self.subject;
        let prefix = format!("{name:.MAX_NAME_CHARS$}");
        let event_name =
            format!("{}.{:x}", prefix.trim_end_matches(['-', '.']), now.as_nanosecond());
        let time = format!("{now:.0}");
        json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": namespace, "name": event_name},
            "involvedObject": {
                "apiVersion": resource.api_version, "kind": resource.kind,
                "namespace": namespace, "name": name, "uid": uid, "fieldPath": part,
            },
            "type": if self.topic == Topic::Recovery { "Normal" } else { "Warning" },
            "reason": self.reason,
            "message": self.message,
            "source": {"component": "probelens", "host": self.host},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        })
    }
}
