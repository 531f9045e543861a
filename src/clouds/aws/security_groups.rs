//! The security groups between a load balancer and its targets, which only AWS's API can show.

use std::net::IpAddr;

use crate::clouds::common::{Annotations, parse_list};
use crate::findings::firewall_blocks;
use crate::lb::{Facts, Finding, Fix, Prediction, Spot, TargetMode};
use crate::model::stages::Severity;
use crate::model::text::shell_word;

pub const GROUPS: &str = "security-groups";
pub const MANAGES_RULES: &str = "manage-backend-security-group-rules";

/// The load balancer has groups of the user's own, so the controller adds no rule to the targets'.
#[derive(Debug, Clone)]
pub struct OwnGroups {
    pub at: Spot,
    /// The edit that has the controller add that rule after all.
    pub repair: Fix,
}

impl OwnGroups {
    /// In an IngressGroup, the groups and the switch for the rules can be on two Ingresses.
    pub fn of(with_groups: &Annotations<'_>, with_switch: &Annotations<'_>) -> Option<Self> {
        let groups = with_groups.get(GROUPS).filter(|it| parse_list(&it.text).next().is_some())?;
        let repair = with_switch.set(MANAGES_RULES, true);
        (!with_switch.is_on(MANAGES_RULES)).then(|| Self { at: groups.spot(), repair })
    }

    /// The user may well have added the rule by hand, so alone this is no fault.
    pub fn finding(&self, facts: &Facts<'_, '_>) -> Option<Finding> {
        if facts.real_check_passes() == Some(true) {
            return None;
        }
        let message = "the load balancer has security groups of your own, so the controller does \
                       not open the targets' groups to it. Unless you have, every check times out";
        let finding = firewall_blocks::RULE.finding(self.at.clone(), message).reason("own-groups");
        let fix = facts.model?.admit_checkers();
        Some(finding.severity(Severity::Info).says_why([&firewall_blocks::RULE]).fix(fix))
    }
}

/// Where no object is known.
pub fn advice() -> Fix {
    Fix::saying(
        "The security groups of the nodes or pods must admit the load balancer to the checked port.",
    )
}

/// What the targets' groups must admit, and the commands that show whether they do.
pub fn admit(prediction: &Prediction<'_>, arn: Option<&str>, own: Option<&OwnGroups>) -> Fix {
    let target = prediction.target;
    let port = match prediction.mode {
        TargetMode::Nodes => prediction.check.port.or(target.port.node_port),
        TargetMode::Pods | TargetMode::Unknown => prediction.checked_port(),
    };
    let port = port.map_or("the checked port".to_owned(), |port| format!("TCP port {port}"));
    let mut fix = Fix::saying(format!(
        "A security group of each target must admit one of the load balancer's to {port}."
    ));
    if let Some(own) = own {
        fix = fix.say("Add that rule, or let the controller manage it.").and(own.repair.clone());
    }
    let Some(arn) = arn else {
        return fix
            .say("This shows the ARN of the target group, for `aws elbv2 describe-target-health`:")
            .kubectl(&target.service.object, &["get", "targetgroupbindings", "-o", "wide"]);
    };
    let pod = target.endpoints().last().filter(|_| prediction.mode != TargetMode::Nodes);
    let address = pod.and_then(|pod| pod.status.addresses.first().copied());
    let fix = fix.say(
        "These show AWS's reason for each target, the load balancer's groups, a target's groups, \
         and what one of those admits:",
    );
    commands(arn, address).into_iter().fold(fix, Fix::run)
}

/// The start of a command about what is in the region of this ARN.
pub fn aws(command: &str, arn: &str) -> String {
    let region = arn.split(':').nth(3).filter(|region| !region.is_empty()).unwrap_or("REGION");
    format!("aws {command} {}", shell_word(&format!("--region={region}")))
}

/// A flag with an ARN as its value. The equals sign keeps any value from being read as a flag.
pub fn flag(name: &str, arn: &str) -> String {
    shell_word(&format!("--{name}={arn}"))
}

fn commands(arn: &str, target: Option<IpAddr>) -> [String; 4] {
    const MORE: &str = " \\\n  ";
    let filter = match target {
        Some(IpAddr::V6(address)) => format!("Name=ipv6-addresses.ipv6-address,Values={address}"),
        Some(address) => format!("Name=addresses.private-ip-address,Values={address}"),
        None => "Name=attachment.instance-id,Values=INSTANCE".to_owned(),
    };
    [
        [aws("elbv2 describe-target-health", arn), flag("target-group-arn", arn)].join(MORE),
        [
            aws("elbv2 describe-load-balancers", arn),
            "--query 'LoadBalancers[].SecurityGroups' --load-balancer-arns".to_owned(),
            format!("$({}", aws("elbv2 describe-target-groups", arn)),
            flag("target-group-arns", arn),
            "--query 'TargetGroups[].LoadBalancerArns[]' --output text)".to_owned(),
        ]
        .join(MORE),
        [
            aws("ec2 describe-network-interfaces", arn),
            format!("--filters {filter} --query 'NetworkInterfaces[].Groups'"),
        ]
        .join(MORE),
        [
            aws("ec2 describe-security-groups", arn),
            "--group-ids GROUP --query 'SecurityGroups[].IpPermissions'".to_owned(),
        ]
        .join(MORE),
    ]
}
