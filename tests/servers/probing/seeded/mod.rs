//! `check` is held to the truth about generated backends. `PROBELENS_TEST_SEED` chooses others.

mod sites;

use serde_json::{Value, json};

use super::cluster::{Cluster, PORT, faults};
use crate::cluster::apiserver::definition;
use crate::nginx::Nginx;
use sites::{Kind, Site};

/// The most that any pod gets. Only the one that is searched for a fix comes near it.
const MAX_REQUESTS: usize = 25;
/// The check and a user's request. One pod of a backend also gets the readiness probe.
const REQUESTS_WHEN_HEALTHY: usize = 2;

fn start_apps(sites: &[Site]) -> Nginx {
    let mut servers = vec!["log_format ports $server_port;".to_owned()];
    for site in sites {
        servers.extend(site.pods.iter().map(|pod| site.nginx_server(pod)));
    }
    Nginx::start(sites[0].pods[0].app_port, &servers.join("\n"))
}

fn deploy(cluster: &mut Cluster, sites: &[Site]) {
    let mut pods = Vec::new();
    for site in sites {
        for pod in &site.pods {
            pods.push(site.pod_object(pod));
            cluster.connect(&format!("shop/{}:{PORT}", pod.name), Some(pod.app_port));
            if site.kind != Kind::LocalhostOnly {
                cluster.connect(&format!("{}:{PORT}", pod.address), Some(pod.app_port));
            }
        }
    }
    let api = &cluster.api;
    api.install_crds(&definition("security.istio.io/v1", "PeerAuthentication", "Namespaced", None));
    let send = |verb: &[&str], items: &[Value]| {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
        api.try_kubectl(&[verb, &["--validate=false", "-f", "-"]].concat(), &list).success();
    };
    send(&["create"], &Vec::from_iter(sites.iter().flat_map(Site::objects)));
    send(&["create"], &pods);
    send(&["replace", "--subresource=status"], &pods);
}

/// The code that names what is wrong with a site of this kind.
fn cause_of(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Plain | Kind::KnowsExactAgent => None,
        Kind::SomePodsFail => Some("pods-failing"),
        Kind::WrongTargetPort => Some("wrong-target-port"),
        Kind::LocalhostOnly => Some("not-listening"),
        Kind::PolicyBlocks => Some("network-policy-blocks"),
        Kind::MeshBlocks => Some("mesh-blocks"),
        Kind::NoReadyPods => Some("no-ready-pods"),
        Kind::HostRefused => Some("host-refused"),
    }
}

fn wrong_answer(site: &Site, backend: &Value, fixed_path: &str) -> Option<&'static str> {
    let found = faults(backend);
    let is_verified = found.iter().any(|fault| fault.ends_with("verified"));
    // Behind a wrong path, a second fault may show only once that is fixed.
    let cause = cause_of(site.kind).filter(|_| site.checked_path == site.health_path);
    if site.works() {
        (backend["verdict"] != "ok" || !found.is_empty()).then_some("a false alarm")
    } else if backend["verdict"] == "ok" {
        Some("a false all-clear")
    } else if found.is_empty() {
        // An app that turns probelens away may let the real check in.
        (site.kind != Kind::KnowsExactAgent).then_some("a missed fault")
    } else if is_verified && !site.works_with(fixed_path) {
        Some("a verified fix that leaves the outage")
    } else if site.kind == Kind::Plain && !is_verified {
        Some("no verified fix for a wrong path")
    } else {
        cause.is_some_and(|code| found != [code]).then_some("another cause")
    }
}

fn has_too_many_requests(site: &Site, log: &str) -> bool {
    let count_on = |port: u16| log.lines().filter(|line| *line == port.to_string()).count();
    let counts = Vec::from_iter(site.pods.iter().map(|pod| count_on(pod.app_port)));
    if site.kind == Kind::Plain && site.works() {
        counts.iter().sum::<usize>() > counts.len() * REQUESTS_WHEN_HEALTHY + 1
    } else {
        counts.iter().any(|&count| count > MAX_REQUESTS)
    }
}

#[test]
fn no_all_clear_alarm_or_verified_fix_is_false_and_requests_are_few() {
    let seed = std::env::var("PROBELENS_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let sites = sites::generate(seed);
    let nginx = start_apps(&sites);
    let mut cluster = Cluster::start();
    deploy(&mut cluster, &sites);

    let report = cluster.check(&["--format=json"]).json();
    let log = std::fs::read_to_string(nginx.folder().join("ports.log")).unwrap();
    cluster.api.apply(&cluster.check(&["--print-fix"]).stdout);
    let kinds = "backendconfigs,services,ingresses";
    let fixed = cluster.api.try_kubectl(&["get", kinds, "-n", "shop", "-o", "json"], "").json();

    let mut mistakes = Vec::new();
    for site in &sites {
        let mut backends = report["backends"].as_array().unwrap().iter();
        let backend = backends.find(|it| it["service"] == format!("shop/{}", site.name)).unwrap();
        let fixed_path = site.path_in(fixed["items"].as_array().unwrap());
        if let Some(mistake) = wrong_answer(site, backend, fixed_path) {
            mistakes.push(format!("{mistake}: {site:?}\n{backend}"));
        }
        if has_too_many_requests(site, &log) {
            mistakes.push(format!("too many requests: {site:?}\n{}", backend["probes"]));
        }
    }
    assert!(mistakes.is_empty(), "with seed {seed}:\n{}", mistakes.join("\n\n"));
}
