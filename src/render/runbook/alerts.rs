//! What each alert means.

use super::RunbookEntry;

/// The alerts that stand for one finding, with its code.
pub const OF_FINDINGS: [(&str, &str); 9] = [
    ("ProbelensPathMismatch", "path-mismatch"),
    ("ProbelensStatusMismatch", "status-mismatch"),
    ("ProbelensProtocolMismatch", "protocol-mismatch"),
    ("ProbelensUnreadyButLbHealthy", "unready-but-lb-healthy"),
    ("ProbelensCheckFailing", "lb-failing"),
    ("ProbelensCheckSilent", "lb-silent"),
    ("ProbelensCheckFlapping", "lb-flapping"),
    ("ProbelensCheckSlow", "slow-check"),
    ("ProbelensNotListening", "not-listening"),
];

const CHECK_THE_SERVICE: &str = "Get the cause and the fix, with the real names:

    probelens check -n NAMESPACE svc/NAME";

pub const OTHERS: [RunbookEntry; 5] = [
    RunbookEntry {
        label: "alert",
        name: "ProbelensBackendFailing",
        summary: "`probelens watch` finds a backend failing",
        explanation: "This Service has failed for 3 minutes, at the stage that the alert's \
`stage` label names. Its `reason` label is the code of the finding, which `probelens explain` takes too.",
        fix: CHECK_THE_SERVICE,
    },
    RunbookEntry {
        label: "alert",
        name: "ProbelensBackendAtRisk",
        summary: "`probelens watch` finds a fault in a backend that still passes",
        explanation: "The backend passes now, and has had a finding for 15 minutes, or for 5 \
if some of its pods fail. The alert's `reason` label is the code of that finding, which `probelens explain` takes too.",
        fix: CHECK_THE_SERVICE,
    },
    RunbookEntry {
        label: "alert",
        name: "ProbelensBlind",
        summary: "no pod of a workload has shown a health check for 15 minutes",
        explanation: "No other alert can fire for this workload, since `probelens watch` does not \
judge it either. Many healthy apps log no checks, so the alert ends by itself after an hour.

The `reason` label of `probelens_target_verdict` says why, and `probelens explain` takes that reason too.",
        fix: "Ask the pods directly:

    probelens check -n NAMESPACE deploy/NAME

To see the real checks from now on, turn the access log on, or set `agent.capture=true` in the chart.",
    },
    RunbookEntry {
        label: "alert",
        name: "ProbelensSourceFailing",
        summary: "probelens cannot read one of its sources",
        explanation: "It cannot read a log, capture packets or reach the API server. It keeps \
trying, and reports no silence from a source that it cannot read.",
        fix: "Its own log and `/status` name the place and the cause:

    kubectl port-forward POD 19400 &
    curl -s 127.0.0.1:19400/status",
    },
    RunbookEntry {
        label: "alert",
        name: "ProbelensDown",
        summary: "probelens itself cannot be scraped, or has gone",
        explanation: "Prometheus could scrape this probelens before, and now cannot. Its other \
alerts cannot fire meanwhile.",
        fix: "Look for restarts with `kubectl describe pod`, and for a NetworkPolicy that \
closes port 19400.",
    },
];
