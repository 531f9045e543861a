//! Proxy mode prints nothing that the input's NetworkPolicies cut off.

use serde_json::Value;

use super::{named, refusal};
use crate::support::check::{check, report};
use crate::support::injected::{inject, object};
use crate::support::setup::{Setup, findings};

const PROXY: &[&str] = &["--mode=proxy"];

fn with_policy(setup: Setup, spec: &str) -> Setup {
    setup.and("networking.k8s.io/v1", "NetworkPolicy", "guard", spec)
}

/// The ports that the policy's rules gain, as words. A second run must add no more.
#[track_caller]
fn gained(setup: &Setup) -> String {
    let finished = inject(setup, PROXY);
    let is_told = finished.stderr.contains("rule of NetworkPolicy shop/guard now also admits");
    let output = finished.success();
    assert_eq!(inject(&output, PROXY).success(), output);

    let [before, after] = [setup.text(), &output].map(|text| object(text, "NetworkPolicy"));
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut gained = Vec::new();
    for direction in ["ingress", "egress"] {
        for (index, rule) in list(&after["spec"][direction]).iter().enumerate() {
            let old = list(&before["spec"][direction][index]["ports"]);
            let new = list(&rule["ports"]);
            assert!(new.starts_with(&old));
            gained.extend(
                new[old.len()..].iter().map(|one| one["port"].to_string().replace('"', "")),
            );
        }
    }
    assert_eq!(is_told, !gained.is_empty());
    assert_eq!(before == after, gained.is_empty());
    gained.join(" ")
}

/// Adds a load-balanced Deployment with one port.
fn with_neighbour(setup: Setup, port_name: &str, port: u16) -> Setup {
    let container = format!("{{name: a, ports: [{{name: {port_name}, containerPort: {port}}}]}}");
    let pod =
        format!("{{metadata: {{labels: {{app: admin}}}}, spec: {{containers: [{container}]}}}}");
    let service =
        format!("{{selector: {{app: admin}}, ports: [{{port: 80, targetPort: {port_name}}}]}}");
    setup
        .and("apps/v1", "Deployment", "admin", &format!("{{template: {pod}}}"))
        .and("v1", "Service", "admin", &service)
        .rule("{host: a, http: {paths: [{backend: {service: {name: admin, port: {number: 80}}}}]}}")
}

#[test]
fn an_ingress_rule_that_admitted_the_port_admits_both_of_its_successors() {
    for (rules, want) in [
        ("{ports: [{port: 8080}]}", "19401"),
        ("{ports: [{port: 8000, endPort: 9000}]}", "19401"),
        ("{ports: [{port: app}]}", "direct-8080"),
        (
            "{ports: [{port: 8080}], from: [{podSelector: {}}]}, {ports: [{port: 8080}]}",
            "19401 19401",
        ),
        ("{ports: [{port: 8080}, {port: 19401, protocol: UDP}]}", "19401"),
        ("{ports: [{port: 8080}, {port: app}]}", ""),
        ("{ports: [{port: 1, endPort: 65535}]}", ""),
        ("{ports: [{protocol: TCP}]}", ""),
        ("{ports: [{port: 8080, protocol: UDP}]}", ""),
        ("{ports: [{port: 9090}]}", ""),
        ("{}", ""),
    ] {
        assert_eq!(gained(&named().network_policy(rules)), want, "{rules}");
    }
}

#[test]
fn only_a_policy_that_applies_to_the_pod_changes() {
    for (head, want) in [
        ("podSelector: {}", "19401"),
        ("podSelector: {matchExpressions: [{key: app, operator: In, values: [db, web]}]}", "19401"),
        ("podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [web]}]}", ""),
        ("podSelector: {matchLabels: {app: db}}", ""),
        ("podSelector: {}, policyTypes: [Egress]", ""),
    ] {
        let spec = format!("{{{head}, ingress: [{{ports: [{{port: 8080}}]}}]}}");
        assert_eq!(gained(&with_policy(named(), &spec)), want, "{head}");
    }
    let guarded = || named().network_policy("{ports: [{port: 8080}]}");
    let opens = |setup: Setup| inject(setup, PROXY).stderr.contains("now also admits port 19401");
    assert!(!opens(guarded().set("NetworkPolicy.metadata", "namespace", "other")));
    assert!(opens(guarded().remove("NetworkPolicy.metadata", "namespace")));
}

#[test]
fn a_clients_egress_rule_is_opened_if_it_may_lead_to_the_pod() {
    for (peers, want) in [
        ("", "19401"),
        ("{podSelector: {matchLabels: {app: web}}}", "19401"),
        ("{namespaceSelector: {}}", "19401"),
        ("{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}", "19401"),
        ("{ipBlock: {cidr: 10.8.0.0/14}}", "19401"),
        ("{podSelector: {matchLabels: {app: db}}}", ""),
        ("{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}}", ""),
        ("{ipBlock: {cidr: 10.0.0.5/32}}", ""),
        ("{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16]}}", ""),
    ] {
        let rule = format!("{{to: [{peers}], ports: [{{port: 8080}}]}}");
        let spec = format!("{{podSelector: {{matchLabels: {{app: client}}}}, egress: [{rule}]}}");
        assert_eq!(gained(&with_policy(named(), &spec)), want, "{peers}");
    }
}

#[test]
fn no_port_of_another_pod_is_opened() {
    let shared = |port_name, port| {
        let spec = "{podSelector: {}, ingress: [{ports: [{port: 8080}]}]}";
        with_policy(with_neighbour(named(), port_name, port), spec)
    };
    assert_eq!(gained(&shared("admin", 8080)), "19401");
    // The neighbour's proxy has port 19401 too.
    assert_eq!(gained(&shared("admin", 9000)), "app");
    let error = refusal(shared("app", 9000), PROXY);
    assert!(error.contains("would open a port of other pods"), "{error}");
}

#[test]
fn the_load_balancer_is_still_admitted() {
    let from = "from: [{ipBlock: {cidr: 35.191.0.0/16}}, {ipBlock: {cidr: 130.211.0.0/22}}]";
    let guarded = |port| named().network_policy(&format!("{{{from}, ports: [{{port: {port}}}]}}"));
    let is_blocked = |text: &str| {
        let (_, report) = report(text, &[]);
        findings(&report).iter().any(|finding| finding.contains("network-policy-blocks"))
    };
    for setup in [guarded("8080"), guarded("app").health_check("port: 8080")] {
        let output = inject(&setup, PROXY).success();
        assert!(!is_blocked(&output), "{output}");
        assert!(is_blocked(&format!("{output}---\n{}", object(setup.text(), "NetworkPolicy"))));
    }
}

#[test]
fn rules_that_cannot_be_read_are_not_passed_over() {
    let unrendered =
        with_policy(named(), "{policyTypes: [Egress], egress: [{ports: [{port: $PORT}]}]}");
    assert!(refusal(&unrendered, PROXY).contains("NetworkPolicy shop/guard: `port`"));
    assert_eq!(check(&unrendered, &[]).code, 0);

    for (ports, warns) in [("{port: '8080'}", true), ("{port: '8080'}, {port: '19401'}", false)] {
        let spec = format!("{{ingress: [{{toPorts: [{{ports: [{ports}]}}]}}]}}");
        let setup = named().and("cilium.io/v2", "CiliumNetworkPolicy", "guard", &spec);
        assert_eq!(inject(setup, PROXY).stderr.contains("does not change that kind"), warns);
    }
}
