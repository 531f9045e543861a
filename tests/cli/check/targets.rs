//! A host name or a URL as the target, as a pager gives it.

use serde_json::{Value, json};

use crate::support::check::{check, report};
use crate::support::setup::{Setup, web, yaml};

/// `shop.example.com` leads to the Service `web`, and this host to `api`.
fn with_api_at(host: &str) -> Setup {
    let backend = "{service: {name: api, port: {number: 80}}}";
    web().rule(&format!("{{host: '{host}', http: {{paths: [{{backend: {backend}}}]}}}}"))
}

#[track_caller]
fn services(manifests: &Setup, target: &str) -> Vec<Value> {
    let (_, report) = report(manifests, &[target]);
    report["backends"].as_array().unwrap().iter().map(|it| it["service"].clone()).collect()
}

#[test]
fn a_workload_with_no_pods_is_found_by_its_services_name() {
    let manifests = web().without("Deployment");
    assert_eq!(services(&manifests, "deploy/web"), ["shop/web"]);
    let other = check(&manifests, &["deploy/storefront"]);
    assert!(other.code == 2 && other.stderr.contains("svc/NAME"), "{}", other.stderr);
}

#[test]
fn a_host_or_a_url_picks_the_backends_of_its_rules() {
    let manifests = with_api_at("api.example.com");
    for target in [
        "shop.example.com",
        "Shop.Example.COM.",
        "shop.example.com:8443",
        "shop.example.com/cart",
        "https://shop.example.com/cart?id=1#top",
    ] {
        assert_eq!(services(&manifests, target), ["shop/web"], "{target}");
    }
    assert_eq!(services(&manifests, "http://api.example.com"), ["shop/api"]);
}

#[test]
fn a_wildcard_stands_for_the_names_below_it() {
    let manifests = with_api_at("*.api.example.com");
    assert_eq!(services(&manifests, "eu.api.example.com"), ["shop/api"]);
    assert_eq!(check(&manifests, &["api.example.com"]).code, 2);
}

#[test]
fn a_route_is_found_by_its_own_names_or_else_by_its_gateways() {
    let own = web().gateway().add("HTTPRoute.spec", "hostnames", json!(["shop.example.com"]));
    let inherited = web().gateway().add("Gateway.spec.listeners.0", "hostname", "shop.example.com");
    for manifests in [own, inherited] {
        assert_eq!(services(&manifests, "shop.example.com"), ["shop/web"]);
        assert_eq!(check(&manifests, &["other.example.com"]).code, 2);
    }
}

#[test]
fn a_rule_with_no_host_is_found_by_its_certificates_names() {
    let tls = yaml("[{hosts: [shop.example.com], secretName: shop}]");
    let manifests = web().remove("Ingress.spec.rules.0", "host").add("Ingress.spec", "tls", tls);
    assert_eq!(services(&manifests, "shop.example.com"), ["shop/web"]);
}

#[test]
fn the_load_balancers_address_picks_all_of_its_backends() {
    let status = yaml("{loadBalancer: {ingress: [{ip: 127.0.0.9}]}}");
    let manifests = with_api_at("api.example.com").add("Ingress", "status", status);
    assert_eq!(services(&manifests, "127.0.0.9"), ["shop/api", "shop/web"]);
}

#[test]
fn a_fault_counts_only_for_the_host_that_it_affects() {
    let api = web().named("api").only("Service");
    let manifests = with_api_at("api.example.com").and_all(api);
    let manifests = manifests.annotate("app-protocols", r#"{"web":"HTTPS"}"#);
    assert_eq!(check(&manifests, &["shop.example.com"]).code, 1);
    assert_eq!(check(&manifests, &["api.example.com"]).code, 0);
}

#[test]
fn an_unknown_host_gets_the_nearest_and_its_query_is_not_shown() {
    let refused = check(web(), &["https://shop.exmaple.com/?token=hunter2"]);
    assert_eq!(refused.code, 2);
    assert!(refused.stderr.contains("did you mean shop.example.com?"), "{refused:?}");
    assert!(!refused.stderr.contains("hunter2"), "{refused:?}");
}

#[test]
fn nothing_is_sent_to_the_url() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://localhost:{}/", listener.local_addr().unwrap().port());
    let manifests = web().set("Ingress.spec.rules.0", "host", "localhost");
    assert_eq!(services(&manifests, &url), ["shop/web"]);
    assert!(listener.accept().is_err());
}
