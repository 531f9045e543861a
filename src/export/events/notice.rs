//! What an Event says.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::ledger::Topic;
use crate::model::findings::{Finding, Severity, Step};
use crate::model::observation::PodName;
use crate::sources::node::pods::PodRecord;
use crate::verdict::{Assessment, Verdict};

/// Events have 1,024 bytes for their message.
const MAX_PROSE_BYTES: usize = 900;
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
    let notice = |topic, since, message| {
        let (uid, node) = (record.uid.clone(), record.node.clone());
        Notice { pod: pod.clone(), uid, topic, since, node, message }
    };
    if assessment.verdict == Verdict::Agree {
        let period = assessment.timeline.last().filter(|period| period.verdict == Verdict::Agree);
        let summary = || capitalised(&assessment.summary);
        return Vec::from_iter(period.map(|p| notice(Topic::Agreement, p.since, summary())));
    }
    let serious = assessment.findings.iter().filter(|d| d.finding.severity > Severity::Info);
    serious
        .filter_map(|d| {
            Some(notice(Topic::Finding(d.finding.kind.code), d.since?, explain(&d.finding)))
        })
        .collect()
}

fn explain(finding: &Finding) -> String {
    let mut prose = format!("{}.", capitalised(&finding.message));
    if let Some(Step::Say(advice)) = finding.fix.0.first() {
        // What follows a colon is YAML or a command, for which an Event has no room.
        prose = format!("{prose} Fix: {}.", advice.trim_end_matches([':', '.']));
    }
    prose.truncate(prose.floor_char_boundary(MAX_PROSE_BYTES));
    format!("{prose} More: probelens explain {}", finding.kind.code)
}

fn capitalised(text: &str) -> String {
    let mut text = text.to_owned();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

impl Notice {
    pub fn event(&self, now: Timestamp) -> Value {
        let (kind, reason) = match self.topic {
            Topic::Finding(code) => ("Warning", code.split('-').map(capitalised).collect()),
            Topic::Agreement => ("Normal", "CheckersAgree".to_owned()),
        };
        let (namespace, pod) = (self.pod.namespace(), self.pod.pod());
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
