//! What an Event says.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::ledger::Topic;
use crate::model::findings::Severity;
use crate::model::observation::PodName;
use crate::render::traffic::event;
use crate::sources::node::pods::PodRecord;
use crate::verdict::{Assessment, Verdict};

/// Leaves room for a suffix in an object's name.
const MAX_NAME_CHARS: usize = 200;

#[derive(Debug)]
pub struct Notice {
    pub pod: PodName,
    pub uid: String,
    pub topic: Topic,
    pub since: Timestamp,
    node: String,
    message: String,
}

/// All that could be said of a pod now, the worst first.
pub fn notices(assessment: &Assessment, pod: &PodName, record: &PodRecord) -> Vec<Notice> {
    let notice = |topic, since, message| Notice {
        pod: pod.clone(),
        uid: record.uid.clone(),
        topic,
        since,
        node: record.node.clone(),
        message,
    };
    if assessment.verdict == Verdict::Agree {
        let period = assessment.timeline.last().filter(|period| period.verdict == Verdict::Agree);
        let summary = || event::of_agreement(assessment);
        return Vec::from_iter(period.map(|p| notice(Topic::Agreement, p.since, summary())));
    }
    let serious = assessment.findings.iter().filter(|d| d.severity > Severity::Info);
    serious
        .filter_map(|d| Some(notice(Topic::Finding(d.kind.code), d.since?, event::of_finding(d))))
        .collect()
}

impl Notice {
    pub fn event(&self, now: Timestamp) -> Value {
        let (kind, reason) = match self.topic {
            Topic::Finding(code) => ("Warning", event::reason(code)),
            Topic::Agreement => ("Normal", event::AGREEMENT_REASON.to_owned()),
        };
        let namespace = self.pod.namespace();
        let pod = self.pod.pod();
        let prefix = format!("{pod:.MAX_NAME_CHARS$}");
        let name = format!("{}.{:x}", prefix.trim_end_matches(['-', '.']), now.as_nanosecond());
        let time = format!("{now:.0}");
        json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": namespace, "name": name},
            // `kubectl describe` finds Events by the uid.
            "involvedObject": {
                "apiVersion": "v1", "kind": "Pod",
                "namespace": namespace, "name": pod, "uid": self.uid,
            },
            "type": kind,
            "reason": reason,
            "message": self.message,
            "source": {"component": "probelens", "host": self.node},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        })
    }
}
