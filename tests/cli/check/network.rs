//! Meshes and policies between the load balancer and the pods.

use serde_json::json;

use crate::support::check::{check, report, with_fix};
use crate::support::scenarios::Scenario;
use crate::support::setup::{
    CONTAINER, ON_INGRESS, POD, POD_LABELS, POD_METADATA, Setup, findings, web, yaml,
};
use crate::support::unwrapped;

const STRICT: &str = "mtls: {mode: STRICT}";
const FOR_WEB: &str = "selector: {matchLabels: {app: web}}";
const GOOGLE: &str = "[35.191.0.0/16, 130.211.0.0/22]";
const FROM_MESH: &str = "from: [{source: {namespaces: [shop]}}]";
const FROM_PODS: &str = "ingress: [{fromEndpoints: [{}]}]";
const LINKERD_POLICY: &str = "config.linkerd.io/default-inbound-policy";

/// Its check is set by hand, since GKE copies no probe that Istio has rewritten.
fn checked() -> Setup {
    web().health_check("requestPath: /ready")
}

/// The check asks port 9000, and users' requests go to 8080.
fn checked_apart() -> Setup {
    web().health_port().health_check("requestPath: /ready, port: 9000")
}

fn istio() -> Setup {
    checked().with_sidecar()
}

fn behind_alb() -> Setup {
    let annotate = |setup: Setup, key: &str, value: &str| {
        setup.add(ON_INGRESS, &format!("alb.ingress.kubernetes.io/{key}"), value)
    };
    annotate(
        annotate(web().no_neg().class("alb"), "target-type", "ip"),
        "healthcheck-path",
        "/ready",
    )
}

fn linkerd(policy: &str) -> Setup {
    web().on_pods(&format!("linkerd.io/inject: enabled, {LINKERD_POLICY}: {policy}"))
}

impl Setup {
    fn with_sidecar(self) -> Self {
        self.add(POD_LABELS, "sidecar.istio.io/inject", "true")
    }

    fn on_pods(self, annotations: &str) -> Self {
        self.add(POD_METADATA, "annotations", yaml(&format!("{{{annotations}}}")))
    }

    fn on_namespace(self, metadata: &str) -> Self {
        let metadata = yaml(&format!("{{name: shop, {metadata}}}"));
        self.and_object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
    }

    fn peers(self, name: &str, spec: &str) -> Self {
        self.and("security.istio.io/v1", "PeerAuthentication", name, &format!("{{{spec}}}"))
    }

    fn strict(self) -> Self {
        self.peers("default", STRICT)
    }

    fn strict_in(self, namespace: &str) -> Self {
        self.peers("wide", STRICT).set("PeerAuthentication/wide.metadata", "namespace", namespace)
    }

    fn port_mode(self, port: u16, mode: &str) -> Self {
        self.peers("own", &format!("{FOR_WEB}, portLevelMtls: {{'{port}': {{mode: {mode}}}}}"))
    }

    fn authorize(self, action: &str, rules: &str) -> Self {
        let spec = format!("{{{FOR_WEB}, action: {action}, rules: [{rules}]}}");
        self.and("security.istio.io/v1", "AuthorizationPolicy", &action.to_lowercase(), &spec)
    }

    fn cilium(self, rules: &str) -> Self {
        let spec = format!("{{endpointSelector: {{matchLabels: {{app: web}}}}, {rules}}}");
        self.and("cilium.io/v2", "CiliumNetworkPolicy", "guard", &spec)
    }

    /// A policy that admits only pods, for those with a label that Cilium adds.
    fn cilium_selecting(self, label: &str) -> Self {
        let labels = format!("{{'k8s:io.cilium.k8s.{label}': front}}");
        let spec = format!("{{endpointSelector: {{matchLabels: {labels}}}, {FROM_PODS}}}");
        self.and("cilium.io/v2", "CiliumNetworkPolicy", "guard", &spec)
    }
}

pub fn blocked() -> Vec<Scenario> {
    [by_mutual_tls(), by_authorization(), by_linkerd(), by_cilium(), on_serving_port()].concat()
}

fn by_mutual_tls() -> Vec<Scenario> {
    let native_sidecar = yaml("[{name: istio-proxy, image: proxyv2, restartPolicy: Always}]");
    let setups = [
        istio().strict(),
        istio().strict_in("istio-system"),
        istio().peers("own", &format!("{FOR_WEB}, {STRICT}")),
        istio().port_mode(8080, "STRICT"),
        // The key is the container's port, and not the Service's.
        istio().strict().port_mode(80, "PERMISSIVE"),
        istio().strict_in("istio-system").peers("default", "mtls: {mode: UNSET}"),
        checked().on_namespace("labels: {istio-injection: enabled}").strict(),
        checked().add(POD, "initContainers", native_sidecar).strict(),
        web().on_namespace("labels: {istio.io/dataplane-mode: ambient}").strict(),
        behind_alb().with_sidecar().strict(),
        // The check passes in each of these, and users get 502.
        checked_apart().with_sidecar().strict().port_mode(9000, "PERMISSIVE"),
        web()
            .health_port()
            .substitute(9000, 15020)
            .health_check("requestPath: /ready, port: 15020")
            .with_sidecar()
            .strict(),
    ];
    setups.map(|setup| (setup, "critical mesh-blocks strict-mtls")).into()
}

fn by_authorization() -> Vec<Scenario> {
    let setups = [
        istio().authorize("ALLOW", ""),
        istio().authorize("ALLOW", &format!("{{{FROM_MESH}}}")),
        behind_alb().with_sidecar().authorize("ALLOW", ""),
        istio().authorize("ALLOW", "{from: [{source: {requestPrincipals: ['*']}}]}"),
        istio().authorize("ALLOW", "{from: [{source: {ipBlocks: [10.0.0.0/8]}}]}"),
        istio().authorize("ALLOW", "{to: [{operation: {paths: ['/api/*']}}]}"),
        istio().authorize("DENY", "{from: [{source: {notPrincipals: ['*']}}]}"),
        istio()
            .authorize("ALLOW", "{}")
            .authorize("DENY", "{to: [{operation: {paths: [/ready]}}]}"),
        checked_apart().with_sidecar().authorize("ALLOW", "{to: [{operation: {ports: ['9000']}}]}"),
    ];
    setups.map(|setup| (setup, "critical mesh-blocks authorization")).into()
}

fn by_linkerd() -> Vec<Scenario> {
    let annotations =
        format!("annotations: {{linkerd.io/inject: enabled, {LINKERD_POLICY}: deny}}");
    let setups = [
        linkerd("deny"),
        linkerd("all-authenticated"),
        linkerd("cluster-unauthenticated"),
        web().on_namespace(&annotations),
    ];
    setups.map(|setup| (setup, "critical mesh-blocks linkerd")).into()
}

fn by_cilium() -> Vec<Scenario> {
    let of_cluster = web().cilium(FROM_PODS).remove("CiliumNetworkPolicy.metadata", "namespace");
    let setups = [
        web().cilium(FROM_PODS),
        web().cilium("ingress: [{}]"),
        web().on_namespace("labels: {tier: front}").cilium_selecting("namespace.labels.tier"),
        web().cilium(&format!(
            "ingress: [{{fromCIDRSet: [{{cidr: 0.0.0.0/0, except: {GOOGLE}}}]}}]"
        )),
        // This entity stands for Cilium's own checks.
        web().cilium("ingress: [{fromEntities: [health]}]"),
        web().cilium("ingress: [{fromEntities: [world], toPorts: [{ports: [{port: '80'}]}]}]"),
        web().cilium("ingress: [{fromEntities: [all]}], ingressDeny: [{fromEntities: [world]}]"),
        web().instance_group().cilium(&format!("ingress: [{{fromCIDR: {GOOGLE}}}]")),
        of_cluster.set("CiliumNetworkPolicy", "kind", "CiliumClusterwideNetworkPolicy"),
    ];
    setups.map(|setup| (setup, "critical mesh-blocks cilium")).into()
}

fn on_serving_port() -> Vec<Scenario> {
    vec![(
        checked_apart().network_policy("{ports: [{port: 9000}]}"),
        "warning network-policy-blocks",
    )]
}

#[test]
fn a_policy_that_keeps_the_load_balancer_out_is_the_one_finding() {
    for (manifests, want) in blocked() {
        let (code, report) = report(&manifests, &[]);
        assert_eq!((code, findings(&report).join(", ").as_str()), (1, want), "\n{manifests}");
        assert_eq!(report["backends"][0]["findings"][0]["stage"], "network");
    }
}

#[track_caller]
fn assert_admitted(setups: impl IntoIterator<Item = Setup>) {
    for manifests in setups {
        let (code, report) = report(&manifests, &[]);
        assert_eq!((code, findings(&report)), (0, vec![]), "\n{manifests}");
        assert!(
            network_summary(&manifests).starts_with("no policy is in the way"),
            "\n{manifests}"
        );
    }
}

fn network_summary(manifests: &Setup) -> String {
    let (_, report) = report(manifests, &[]);
    let stages = report["backends"][0]["stages"].as_array().unwrap();
    let network = stages.iter().find(|stage| stage["stage"] == "network").unwrap();
    network["summary"].as_str().unwrap().to_owned()
}

#[test]
fn mutual_tls_that_is_not_demanded_of_the_port_is_no_finding() {
    let ambient = || web().on_namespace("labels: {istio.io/dataplane-mode: ambient}");
    let gateway = checked().set(CONTAINER, "name", "istio-proxy");
    assert_admitted([
        istio(),
        checked().strict(),
        istio().strict_in("other"),
        istio().peers("default", "mtls: {mode: PERMISSIVE}").strict_in("istio-system"),
        istio().peers("api", &format!("selector: {{matchLabels: {{app: api}}}}, {STRICT}")),
        istio().strict().port_mode(8080, "PERMISSIVE"),
        istio().port_mode(9090, "STRICT"),
        istio().strict().on_pods("traffic.sidecar.istio.io/excludeInboundPorts: '81,8080'"),
        istio().strict().on_namespace("labels: {istio-injection: disabled}"),
        gateway.with_sidecar().strict(),
        ambient(),
        ambient().strict().add(POD_LABELS, "istio.io/dataplane-mode", "none"),
    ]);
}

#[test]
fn a_ports_mode_is_read_under_a_bare_number_too() {
    let exception = "apiVersion: security.istio.io/v1\nkind: PeerAuthentication
metadata: {name: own, namespace: shop}
spec: {selector: {matchLabels: {app: web}}, portLevelMtls: {8080: {mode: PERMISSIVE}}}";
    check(format!("{}---\n{exception}", istio().strict()), &[]).success();
}

#[test]
fn an_authorization_that_admits_the_load_balancer_is_no_finding() {
    let from_google = format!("{{from: [{{source: {{ipBlocks: {GOOGLE}}}}}]}}");
    let by_token = "{from: [{source: {requestPrincipals: ['*']}}]}";
    let closed = || istio().authorize("ALLOW", "");
    let dry_run = |yes| json!({"istio.io/dry-run": yes});
    assert_admitted([
        istio().authorize("ALLOW", "{}"),
        istio().authorize("ALLOW", &format!("{{{FROM_MESH}}}, {from_google}")),
        istio().authorize(
            "ALLOW",
            &format!("{by_token}, {{to: [{{operation: {{paths: [/ready]}}}}]}}"),
        ),
        istio().authorize("DENY", "{to: [{operation: {paths: ['/admin*']}}]}"),
        istio().authorize("DENY", &format!("{{{FROM_MESH}}}")),
        istio().authorize("AUDIT", "{}"),
        closed().set("AuthorizationPolicy.spec.selector.matchLabels", "app", "api"),
        closed().add("AuthorizationPolicy.metadata", "annotations", dry_run("true")),
        closed().add("AuthorizationPolicy.metadata", "annotations", dry_run("True")),
        checked().authorize("ALLOW", ""),
    ]);
}

#[test]
fn linkerd_and_cilium_are_no_finding_where_they_admit_the_load_balancer() {
    let skipping = "config.linkerd.io/skip-inbound-ports";
    assert_admitted([
        web().on_pods("linkerd.io/inject: enabled"),
        web().on_pods(&format!("{LINKERD_POLICY}: deny")),
        linkerd("all-unauthenticated"),
        linkerd("deny").add(&format!("{POD_METADATA}.annotations"), skipping, "8000-8100"),
        web().cilium("egress: [{}]"),
        web().on_namespace("labels: {tier: back}").cilium_selecting("namespace.labels.tier"),
        web().cilium(&format!(
            "ingress: [{{fromEntities: [all]}}], \
             ingressDeny: [{{fromCIDRSet: [{{cidr: 0.0.0.0/0, except: {GOOGLE}}}]}}]"
        )),
        web().cilium("ingress: [{fromEntities: [world]}]"),
        web().cilium("ingress: [{toPorts: [{ports: [{port: app}]}]}]"),
        web().cilium(&format!("ingress: [{{fromCIDR: {GOOGLE}}}]")),
        web().cilium("ingress: [{fromCIDRSet: [{cidr: 35.191.0.0/16}]}]"),
        web().cilium(&format!("{FROM_PODS}, enableDefaultDeny: {{ingress: false}}")),
        web().instance_group().cilium("ingress: [{fromEntities: [remote-node]}]"),
        // What either kind of policy admits gets in.
        web().cilium(FROM_PODS).network_policy("{}"),
        web().cilium("ingress: [{fromEntities: [world]}]").network_policy(""),
    ]);
}

#[test]
fn a_policy_that_cannot_be_judged_is_named_and_is_no_finding() {
    let server = "{podSelector: {matchLabels: {app: web}}, port: app}";
    let by_header = "{when: [{key: 'request.headers[x-key]', values: [a]}]}";
    for (manifests, name) in [
        (istio().authorize("CUSTOM", "{}"), "AuthorizationPolicy shop/custom"),
        (web().cilium_selecting("namespace.labels.tier"), "CiliumNetworkPolicy shop/guard"),
        (web().cilium_selecting("policy.serviceaccount"), "CiliumNetworkPolicy shop/guard"),
        (istio().authorize("ALLOW", by_header), "AuthorizationPolicy shop/allow"),
        (
            linkerd("deny").and("policy.linkerd.io/v1beta3", "Server", "web", server),
            "Server shop/web",
        ),
    ] {
        let (code, report) = report(&manifests, &[]);
        assert_eq!((code, findings(&report)), (0, vec![]), "\n{manifests}");
        let summary = network_summary(&manifests);
        assert!(summary.contains(name) && summary.contains("cannot be judged"), "{summary}");
    }
}

#[test]
fn a_healthy_backend_clears_a_mesh_of_blocking_the_check_and_not_of_blocking_users() {
    let found = |setup: Setup| findings(&report(setup.reported("HEALTHY"), &[]).1);
    assert_eq!(found(istio().strict()), ["info mesh-blocks strict-mtls"]);
    // Linkerd lets anyone ask for the path of a probe.
    assert_eq!(found(linkerd("deny")), ["critical mesh-blocks linkerd"]);
}

#[test]
fn the_sidecar_accepts_a_tcp_check_so_it_is_users_who_are_refused() {
    let tcp = web().policy("config: {type: TCP, tcpHealthCheck: {}}").with_sidecar();
    let text = unwrapped(&check(tcp.authorize("ALLOW", ""), &[]).stdout);
    assert!(text.contains("users' requests on port 8080"), "{text}");
}

#[test]
fn a_fix_that_takes_protection_away_works_but_is_left_to_the_user() {
    for manifests in [
        istio().strict(),
        checked_apart().with_sidecar().strict(),
        istio().authorize("ALLOW", ""),
        checked_apart().with_sidecar().authorize("ALLOW", ""),
        istio().instance_group().authorize("ALLOW", ""),
    ] {
        assert_eq!(check(&manifests, &["--print-fix"]).stdout, "");
        let (_, found) = report(&manifests, &[]);
        let exception = found["backends"][0]["findings"][0]["manifests"][0].as_str().unwrap();
        check(format!("{manifests}---\n{exception}"), &[]).success();
    }
}

#[test]
fn a_workloads_own_peer_authentication_is_patched_since_a_second_would_not_count() {
    let manifests = istio().strict().port_mode(9090, "PERMISSIVE");
    let (_, found) = report(&manifests, &[]);
    let finding = &found["backends"][0]["findings"][0];
    assert_eq!(finding["manifests"], json!([]), "{finding}");
    assert!(finding["commands"].to_string().contains("patch peerauthentication own"), "{finding}");
}

#[test]
fn a_network_policy_must_admit_the_serving_port_as_well_as_the_checks() {
    let only_checks = checked_apart().network_policy("{ports: [{port: 9000}]}");
    let text = unwrapped(&check(&only_checks, &[]).stdout);
    assert!(text.contains("does not admit users' requests to port 8080"), "{text}");
    let healthy = report(only_checks.clone().reported("HEALTHY"), &[]);
    assert_eq!(findings(&healthy.1), ["warning network-policy-blocks"]);
    check(with_fix(&only_checks, &[]), &[]).success();
    assert_admitted([checked_apart().network_policy("{ports: [{port: 9000}, {port: app}]}")]);
}

#[test]
fn a_new_policy_leaves_out_the_pods_that_no_policy_guards_yet() {
    let guards_stable = |setup: Setup, selector: &str| {
        let canary = web().only("Deployment").set("Deployment.metadata", "name", "web-canary");
        let stable = setup.add(POD_LABELS, "track", "stable").add(selector, "track", "stable");
        let (_, found) = report(stable.and_all(canary), &[]);
        let new_policy = found["backends"][0]["findings"][0]["manifests"][0].as_str().unwrap();
        let labels = Setup::parse(new_policy).get(selector).clone();
        assert_eq!(labels, json!({"app": "web", "track": "stable"}), "{new_policy}");
    };
    guards_stable(
        checked().network_policy("{from: [{podSelector: {}}]}"),
        "NetworkPolicy.spec.podSelector.matchLabels",
    );
    guards_stable(istio().authorize("ALLOW", ""), "AuthorizationPolicy.spec.selector.matchLabels");
}
