//! The OTLP export of `watch`.

use rustix::process::Signal;

use super::{deploy_shop, install, report_health, wait_for_backend};
use crate::cluster::apiserver::ApiServer;
use crate::support::agent::Agent;
use crate::support::otlp::{accept, collector, receive, samples};

#[test]
fn the_export_holds_the_verdict_of_each_backend() {
    let api = ApiServer::start();
    deploy_shop(&api, 8080);
    report_health(&api, "HEALTHY");
    let (listener, url) = collector("http");
    let variables = [
        ("KUBECONFIG", &*install(&api)),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &url),
        ("OTEL_METRIC_EXPORT_INTERVAL", "3600000"),
    ];
    let watch = Agent::of_command("watch", &["--probe=never"], &variables);
    wait_for_backend(&watch, "ok", "");

    watch.process.signal(Signal::TERM);
    let exported = samples(&receive(accept(&listener)));
    let verdicts = exported.matching("probelens_backend_verdict", &[]);
    let labels = &verdicts.iter().find(|sample| sample.value == 1.0).unwrap().labels;
    assert_eq!([&labels["target_service"], &labels["verdict"]], ["web", "ok"]);
}
