//! What each mesh admits is in `lb::network`.

use crate::lb::{Facts, Finding, Rule};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "mesh-blocks",
    stage: Stage::Network,
    severity: Severity::Critical,
    summary: "a mesh's policy refuses the checker or users' requests",
    explanation: "A load balancer is outside the mesh, so it speaks no mutual TLS and has no \
        identity. The kubelet's probes and a port-forward pass by the mesh, so the pods look \
        healthy. The `reason` is `strict-mtls` for Istio's PeerAuthentication, `authorization` \
        for its AuthorizationPolicy, `linkerd` for Linkerd's default policy, and `cilium` for a \
        CiliumNetworkPolicy. It is only `info` where the real check is known to pass the port in \
        question.",
    fix: "Send the load balancer to the mesh's own gateway, or exempt it on the one port. With \
        Istio that is `portLevelMtls` in PERMISSIVE mode, or an ALLOW rule with `ipBlocks`. With \
        Linkerd it is a Server with a NetworkAuthentication, and with Cilium `fromCIDR`. Each \
        takes protection away, so `--print-fix` prints none of them.",
    conditions: &[is_refused],
    on_pod: None,
};

fn is_refused(facts: &Facts<'_, '_>) -> Option<Finding> {
    let block = facts.network.mesh.as_ref()?;
    let gets_through = block.flow.check.is_some() && facts.real_check_passes() == Some(true);
    let finding = RULE.finding(block.at.clone(), &block.message).reason(block.reason);
    Some(finding.only_info_if(gets_through).fix(block.fix.clone()))
}
