//! Firewalls as the API spells them, judged for a check of port 8080.

use serde_json::{Value, json};

use super::rules::EffectiveFirewalls;
use super::*;
use crate::clouds::gke::compute::firewall::{Admission, CheckFlow, DecidingRule};

fn with(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

fn allow(fields: Value) -> Value {
    let ports = json!([{"IPProtocol": "tcp", "ports": ["80", "8000-8100"]}]);
    with(json!({"name": "allow", "allowed": ports, "sourceRanges": ["35.191.0.0/16"]}), fields)
}

fn deny(fields: Value) -> Value {
    with(json!({"name": "deny", "denied": [{"IPProtocol": "all"}]}), fields)
}

fn rule(priority: u32, action: &str, matcher: Value) -> Value {
    let matcher = with(json!({"layer4Configs": [{"ipProtocol": "all"}]}), matcher);
    json!({"priority": priority, "action": action, "direction": "INGRESS", "match": matcher})
}

fn policy(kind: &str, mut rules: Vec<Value>) -> Value {
    rules.push(rule(2_147_483_647, "goto_next", json!({"srcIpRanges": ["0.0.0.0/0"]})));
    json!({"name": kind, "type": kind, "rules": rules})
}

fn judge(rules: Vec<Value>, policies: Vec<Value>, policies_first: Option<bool>) -> String {
    let effective = json!({"firewalls": rules, "firewallPolicys": policies});
    let node = FirewallTarget {
        instance: Instance { project: "p".into(), zone: "z".into(), name: "n".into() },
        network: Network { project: "p".into(), name: "vpc".into() },
        tags: vec!["gke-node".into()],
        service_accounts: vec!["nodes@example.com".into()],
    };
    let layers = serde_json::from_value::<EffectiveFirewalls>(effective).unwrap().into_layers();
    let sources = "35.191.0.0/16".parse().unwrap();
    let flow = CheckFlow { sources, destination: [10, 8, 0, 5].into(), port: 8080 };
    let name = |decider: DecidingRule| {
        format!("{}{}", decider.layer.name, decider.rule.map_or("", |rule| &rule.name))
    };
    match (Firewall { node, layers, policies_first, proxy_subnets: Vec::new() }).admits(flow) {
        Admission::Admitted => "admitted".into(),
        Admission::Blocked { by, is_partial } => {
            let extent = if is_partial { "partly blocked" } else { "blocked" };
            format!("{extent} by {}", by.map_or("default".into(), name))
        }
        Admission::Unknown(decider) => format!("unknown by {}", name(decider)),
    }
}

#[test]
fn a_vpc_rule_must_match_in_every_way() {
    for (fields, admits) in [
        (json!({}), true),
        (json!({"targetTags": ["other", "gke-node"]}), true),
        (json!({"targetServiceAccounts": ["nodes@example.com"]}), true),
        (json!({"allowed": [{"IPProtocol": "6"}], "sourceRanges": []}), true),
        (json!({"destinationRanges": ["10.8.0.5"]}), true),
        (json!({"sourceRanges": ["35.191.0.0/17", "35.191.128.0/17"]}), true),
        (json!({"targetTags": ["other"]}), false),
        (json!({"targetServiceAccounts": ["other@example.com"]}), false),
        (
            json!({"allowed": [{"IPProtocol": "udp"}, {"IPProtocol": "tcp", "ports": ["80"]}]}),
            false,
        ),
        (json!({"sourceRanges": [], "sourceTags": ["gke-node"]}), false),
        (json!({"sourceRanges": ["130.211.0.0/22", "::/0"]}), false),
        (json!({"destinationRanges": ["10.9.0.0/16"]}), false),
        (json!({"disabled": true}), false),
        (json!({"direction": "EGRESS"}), false),
    ] {
        let want = if admits { "admitted" } else { "blocked by default" };
        assert_eq!(judge(vec![allow(fields.clone())], vec![], Some(false)), want, "{fields}");
    }
}

#[test]
fn the_lowest_priority_decides_and_on_a_tie_the_deny() {
    for (fields, want) in [
        (json!({"priority": 1001}), "admitted"),
        (json!({}), "blocked by deny"),
        (json!({"priority": 0, "sourceRanges": ["35.191.255.255/32"]}), "partly blocked by deny"),
    ] {
        assert_eq!(judge(vec![allow(json!({})), deny(fields)], vec![], Some(false)), want);
    }
}

#[test]
fn policies_apply_in_googles_order() {
    let denying =
        |kind| policy(kind, vec![rule(5, "deny", json!({"srcIpRanges": ["35.0.0.0/8"]}))]);
    for (kind, policies_first, want) in [
        ("HIERARCHY", Some(false), "blocked by HIERARCHY"),
        ("SYSTEM_REGIONAL", Some(false), "blocked by SYSTEM_REGIONAL"),
        ("NETWORK", Some(false), "admitted"),
        ("NETWORK_REGIONAL", Some(true), "blocked by NETWORK_REGIONAL"),
        ("NETWORK", None, "unknown by NETWORK"),
        ("SYSTEM_GLOBAL", Some(false), "unknown by SYSTEM_GLOBAL"),
    ] {
        assert_eq!(judge(vec![allow(json!({}))], vec![denying(kind)], policies_first), want);
    }
    let skipping =
        policy("HIERARCHY", vec![rule(9, "deny", json!({})), rule(1, "goto_next", json!({}))]);
    assert_eq!(judge(vec![allow(json!({}))], vec![skipping], Some(false)), "admitted");
    let elsewhere = json!({"targetResources": ["projects/p/global/networks/other"]});
    let elsewhere = policy("HIERARCHY", vec![with(rule(1, "deny", json!({})), elsewhere)]);
    assert_eq!(judge(vec![allow(json!({}))], vec![elsewhere], Some(false)), "admitted");
}

#[test]
fn a_rule_that_cannot_be_judged_gives_unknown_only_if_it_could_decide() {
    let group = || json!({"srcAddressGroups": ["scanners"]});
    let tagged = with(rule(1, "deny", json!({})), json!({"targetSecureTags": [{"name": "t"}]}));
    for (doubtful, is_allowed, want) in [
        (rule(1, "deny", group()), true, "unknown by HIERARCHY"),
        (rule(1, "deny", group()), false, "blocked by default"),
        (rule(1, "allow", group()), true, "admitted"),
        (rule(1, "allow", group()), false, "unknown by HIERARCHY"),
        (rule(1, "apply_security_profile_group", json!({})), true, "unknown by HIERARCHY"),
        (rule(1, "deny", json!({"srcNetworkContext": "INTERNET"})), true, "unknown by HIERARCHY"),
        (tagged, true, "blocked by HIERARCHY"),
    ] {
        let rules = if is_allowed { vec![allow(json!({}))] } else { vec![] };
        assert_eq!(judge(rules, vec![policy("HIERARCHY", vec![doubtful])], Some(false)), want);
    }
    let withheld = json!({"name": "org", "type": "HIERARCHY"});
    assert_eq!(judge(vec![], vec![withheld], Some(false)), "unknown by org");
}

#[test]
fn policies_of_one_kind_apply_by_the_priority_of_their_association() {
    let associated = |name, priority, action| {
        let fields = json!({"name": name, "priority": priority});
        with(policy("NETWORK_REGIONAL", vec![rule(1, action, json!({}))]), fields)
    };
    let policies = vec![associated("late", 20, "allow"), associated("early", 10, "deny")];
    assert_eq!(judge(vec![], policies, Some(false)), "blocked by early");
}
