//! Findings that only the cloud's own API can show.

use super::{Kind, Severity};

pub static ALL: &[&Kind] = &[&FIREWALL_BLOCKS];

pub static FIREWALL_BLOCKS: Kind = Kind {
    code: "firewall-blocks",
    severity: Severity::Critical,
    summary: "the effective firewall does not admit Google's health checkers",
    explanation: "Google's checks come from 35.191.0.0/16, and a VPC denies whatever no rule allows. GKE makes \
the rule itself, but cannot in a Shared VPC without rights in the host project. A deny rule or a firewall policy \
can also come before it.

Only `probelens check --cloud` reports this. Where a rule that could decide cannot be judged, the finding is \
`info`, with the reason `unknown`.",
    remedy: "Add a rule that admits the checkers to the checked port, ahead of any rule that denies them. \
`probelens check --cloud` prints the command with your project, network, tags and port. In a Shared VPC, \
someone with rights in the host project must run it.",
};
