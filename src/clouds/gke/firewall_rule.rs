//! The command that lets Google's checkers in, where the firewall has not been read.

use crate::k8s::Name;
use crate::lb::{Fix, Prediction, TargetMode};
use crate::model::phrases::joined;
use crate::model::probers::GOOGLE_HC;
use crate::model::text::shell_word;

const MAX_RULE_NAME_CHARS: usize = 63;
const UNKNOWN_PORT: &str = "tcp:PORT";

pub fn for_backend(prediction: &Prediction<'_>) -> Fix {
    let target = prediction.target;
    let port_in = |mode: &TargetMode| {
        let (port, unknown) = match mode {
            TargetMode::Nodes => (target.port.node_port, "tcp:30000-32767"),
            TargetMode::Pods | TargetMode::Unknown => (target.serving_port(), UNKNOWN_PORT),
        };
        prediction.check.port.or(port).map_or(unknown.to_owned(), |port| format!("tcp:{port}"))
    };
    let Name { namespace, name } = &target.service.object.name;
    let ports = joined(prediction.possible_modes().iter().map(port_in), ",");
    Fix::saying(
        "Let Google's checkers through the firewall. Put the cluster's VPC network in \
        place of NETWORK, and on Shared VPC run this in the host project:",
    )
    .run(command(&format!("allow-checks-{namespace}-{name}"), &ports))
}

/// For a pod that only traffic has shown.
pub fn with_placeholders() -> Fix {
    Fix::default().run(command("allow-health-checks", UNKNOWN_PORT)).say(
        "If the firewall is open, `probelens check` finds a NetworkPolicy or a wrong port, \
            and in a cluster also a protocol error that leaves no log line.",
    )
}

/// A name that Google accepts for a rule, as one word of a command.
pub fn rule_name(wanted: &str) -> String {
    shell_word(format!("{wanted:.MAX_RULE_NAME_CHARS$}").trim_end_matches('-'))
}

/// The ranges of Google's checkers, as gcloud takes a list.
pub fn checker_ranges() -> String {
    joined(GOOGLE_HC.ipv4_ranges(), ",")
}

fn command(name: &str, ports: &str) -> String {
    let lines = [
        format!("gcloud compute firewall-rules create {} --network=NETWORK", rule_name(name)),
        format!("--source-ranges={} --allow={ports}", checker_ranges()),
    ];
    lines.join(" \\\n  ")
}
