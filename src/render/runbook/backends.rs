//! The names that only `watch` gives: its reasons for `unknown`, and its Event of recovery.

use super::RunbookEntry;
use crate::check::{AWAITING_LOAD_BALANCER, NOT_JUDGED, SYNC_ERROR};
use crate::render::watch::RECOVERY_REASON;

pub const ALL: [RunbookEntry; 4] = [
    RunbookEntry {
        label: "unknown",
        name: AWAITING_LOAD_BALANCER,
        summary: "the backend has just changed, and the load balancer has yet to report on it",
        explanation: "GKE can take ten minutes to write a backend's health on the Ingress, so its \
                      UNHEALTHY may be from before the change.",
        fix: "Wait. Behind a Gateway, restart the pods, since a readiness gate that has timed out \
                 is never written again.",
    },
    RunbookEntry {
        label: "unknown",
        name: SYNC_ERROR,
        summary: "the controller has reported an error, so the live check may differ",
        explanation: "The objects are right, but the controller may not have applied them. Its \
                      Event can also outlast its cause.",
        fix: "Read the Event and its time, with `kubectl describe` on the Ingress or Gateway.",
    },
    RunbookEntry {
        label: "unknown",
        name: NOT_JUDGED,
        summary: "there is too little evidence to judge the backend",
        explanation: "Its check depends on objects that `watch` may not read, or is set outside \
            the cluster, or a sign of failure has no known cause.",
        fix: "The page names any missing permission. `probelens check --cloud` also reads the \
                 live check.",
    },
    RunbookEntry {
        label: "event",
        name: RECOVERY_REASON,
        summary: "a backend's earlier finding is over",
        explanation: "`watch` has judged the backend again, and found nothing wrong.",
        fix: "Nothing.",
    },
];
