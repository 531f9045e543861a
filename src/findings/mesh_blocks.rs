//! What each mesh admits is in `lb::network`.

use crate::lb::{Facts, Finding, Rule};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "mesh-blocks",
    stage: Stage::Network,
    severity: Severity::Critical,
    summary: "a mesh's policy refuses the checker or users' requests",
    explanation: "A load balancer is outside the mesh, while probes and port-forwards pass by it. \
        The `reason` is Istio's `strict-mtls` or `authorization`, `linkerd`, or `cilium`.",
    fix: "Send the load balancer to the mesh's gateway, or exempt it on the one port. That is \
        Istio's `portLevelMtls` or `ipBlocks`, a Linkerd Server with a NetworkAuthentication, or \
        Cilium's `fromCIDR`. Each takes protection away, so `--print-fix` prints none.",
    conditions: &[is_refused],
    on_pod: None,
};

fn is_refused(facts: &Facts<'_, '_>) -> Option<Finding> {
    let block = facts.network.mesh.as_ref()?;
    let gets_through = block.flow.check.is_some() && facts.real_check_passes() == Some(true);
    let finding = RULE.finding(block.at.clone(), &block.message).reason(block.reason);
    Some(finding.only_info_if(gets_through).fix(block.fix.clone()))
}
