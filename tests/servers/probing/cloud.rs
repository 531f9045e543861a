//! `check --cloud`, with stand-ins for gcloud and for the Compute Engine API.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::apps::App;
use super::cluster::{Backend, Cluster, POD_ADDRESS, PORT, VERIFIED, faults};
use crate::support::command::{Finished, finish};
use crate::support::process::{Process, free_port};
use crate::support::setup::findings;
use crate::support::{repository_file, unwrapped};

const TOKEN: &str = "stand-in-token";
const LINKS: &str = "https://www.googleapis.com/compute/v1/projects";
const LIST: &str = "projects/shop-project/aggregated/backendServices";
const SECOND_PAGE: &str = "projects/shop-project/aggregated/backendServices?a/b+c=";
const NODE: &str = "projects/shop-project/zones/zone-a/instances/gke-main-pool-1-abcd";
const FIREWALLS: &str =
    "projects/shop-project/zones/zone-a/instances/gke-main-pool-1-abcd/getEffectiveFirewalls";

struct Google {
    api: Process,
    port: u16,
    /// It is the whole PATH of probelens, so that no real gcloud can be found.
    folder: TempDir,
}

impl Google {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = free_port();
        let mut command = Command::new("python3");
        command.arg(repository_file("tests/servers/probing/compute_api.py"));
        command.arg(port.to_string()).arg(folder.path().join("scenario.json"));
        let this = Self { api: Process::serve(&mut command, port), port, folder };
        this.set_gcloud(&format!("[ \"$*\" = 'auth print-access-token --quiet' ] && echo {TOKEN}"));
        this
    }

    fn set_gcloud(&self, script: &str) {
        let path = self.folder.path().join("gcloud");
        std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    fn check(&self, cluster: &Cluster, answers: &Value, flags: &[&str]) -> Finished {
        let scenario = json!({"token": TOKEN, "answers": answers});
        std::fs::write(self.folder.path().join("scenario.json"), scenario.to_string()).unwrap();
        let mut command = cluster.command();
        command.env("PATH", self.folder.path());
        command.env("PROBELENS_COMPUTE_URL", format!("http://127.0.0.1:{}", self.port));
        let finished = finish(command.arg("--cloud").args(flags), "");
        assert!(!self.api.output().contains("INVALID"), "{}", self.api.output());
        assert!(!format!("{finished:?}").contains(TOKEN), "{finished:#?}");
        finished
    }

    #[track_caller]
    fn faults(&self, cluster: &Cluster, answers: &Value) -> Vec<String> {
        faults(&self.check(cluster, answers, &["--format=json"]).json()["backends"][0])
    }

    #[track_caller]
    fn assert_says(&self, cluster: &Cluster, answers: &Value, wanted: &[&str]) {
        let report = self.check(cluster, answers, &[]).stdout;
        let text = unwrapped(&report.replace("\\\n", ""));
        for want in wanted {
            assert!(text.contains(want), "no `{want}` in\n{report}");
        }
    }
}

/// A project whose second page of backend services has the one for this backend.
fn project(backend: &Backend, scope: &str, service: &str, path: &str, health: &str) -> Value {
    let base = format!("{LINKS}/shop-project");
    let group = format!("{base}/zones/zone-a/networkEndpointGroups/{}", backend.neg());
    let other =
        json!({"name": "other", "selfLink": format!("{base}/global/backendServices/other")});
    let ours = json!({
        "name": service, "selfLink": format!("{base}/{scope}/backendServices/{service}"),
        "backends": [{"group": group, "balancingMode": "RATE"}],
        "healthChecks": [format!("{base}/{scope}/healthChecks/{service}")],
    });
    let allow = json!({
        "name": "k8s-fw-l7--01234567", "direction": "INGRESS", "priority": 1000,
        "sourceRanges": ["130.211.0.0/22", "35.191.0.0/16"], "targetTags": ["gke-main-1234-node"],
        "allowed": [{"IPProtocol": "tcp", "ports": [PORT.to_string()]}],
    });
    json!({
        LIST: {"nextPageToken": "a/b+c=", "items": {
            "global": {"backendServices": [other]},
            "regions/empty": {"warning": {"code": "NO_RESULTS_ON_PAGE"}},
        }},
        SECOND_PAGE: {"items": {scope: {"backendServices": [ours]}}},
        format!("projects/shop-project/{scope}/healthChecks/{service}"): {
            "id": "1", "name": service, "type": "HTTP", "checkIntervalSec": 15, "timeoutSec": 15,
            "httpHealthCheck": {"portSpecification": "USE_SERVING_PORT", "requestPath": path},
        },
        format!("projects/shop-project/{scope}/backendServices/{service}/getHealth"): {
            "healthStatus": [{
                "healthState": health, "ipAddress": POD_ADDRESS, "port": PORT,
                "instance": format!("https://www.googleapis.com/compute/v1/{NODE}"),
            }],
        },
        NODE: {
            "tags": {"items": ["gke-main-1234-node"]},
            "serviceAccounts": [{"email": "nodes@example.com"}],
            "networkInterfaces": [{"name": "nic0", "network": format!("{LINKS}/host-project/global/networks/shared")}],
        },
        FIREWALLS: {"firewalls": [allow]},
    })
}

fn with(answers: &Value, path: &str, answer: Value) -> Value {
    let mut answers = answers.clone();
    answers[path] = answer;
    answers
}

fn error(code: u16, reason: &str, message: &str) -> Value {
    json!({"error": {"code": code, "message": message, "errors": [{"reason": reason}]}})
}

#[test]
fn the_live_check_and_the_firewall_settle_what_the_cluster_cannot() {
    let mut cluster = Cluster::start();
    let google = Google::start();
    let express = App::express();
    let backend = Backend::unhealthy("web", express.port).probed("/ready");
    cluster.add(&backend);
    let live = |path, health| project(&backend, "global", &backend.neg(), path, health);

    assert_eq!(google.faults(&cluster, &live("/", "UNHEALTHY")), ["stale-check verified"]);
    google.assert_says(&cluster, &live("/", "UNHEALTHY"), &["the live check asks for /"]);

    // The annotation is minutes old, and Google's own word outweighs it.
    google.check(&cluster, &live("/ready", "HEALTHY"), &[]).success();

    let failing = live("/ready", "UNHEALTHY");
    let no_rule = with(&failing, FIREWALLS, json!({}));
    assert_eq!(google.faults(&cluster, &no_rule), ["firewall-blocks"]);
    let command = [
        "gcloud compute firewall-rules create",
        "--project=host-project",
        "--network=shared",
        "--target-tags=gke-main-1234-node",
        "--allow=tcp:8080",
    ];
    google.assert_says(&cluster, &no_rule, &command);

    let mut denied = failing.clone();
    let deny = json!({"name": "lockdown", "priority": 900, "denied": [{"IPProtocol": "all"}]});
    denied[FIREWALLS]["firewalls"].as_array_mut().unwrap().push(deny);
    google.assert_says(&cluster, &denied, &["firewall-blocks", "lockdown", "--priority=899"]);

    let policy = |sources: Value| {
        let mut rule =
            json!({"priority": 10, "action": "deny", "direction": "INGRESS", "match": sources});
        rule["match"]["layer4Configs"] = json!([{"ipProtocol": "tcp"}]);
        let mut answers = failing.clone();
        answers[FIREWALLS]["firewallPolicys"] =
            json!([{"name": "4711", "type": "HIERARCHY", "rules": [rule]}]);
        answers
    };
    let command = ["firewall-policies rules create 9", "--firewall-policy=4711"];
    google.assert_says(&cluster, &policy(json!({"srcIpRanges": ["0.0.0.0/0"]})), &command);
    let opaque = policy(json!({"srcAddressGroups": ["scanners"]}));
    assert_eq!(google.faults(&cluster, &opaque), ["lb-failing"]);
    google.assert_says(&cluster, &opaque, &["is unknown", "4711"]);
    let report = google.check(&cluster, &opaque, &["--format=json"]).json();
    assert!(findings(&report).contains(&"info firewall-blocks unknown".to_owned()), "{report:#}");
}

#[test]
fn a_gateways_regional_backend_service_is_found_through_its_neg() {
    let mut cluster = Cluster::start();
    let google = Google::start();
    let express = App::express();
    let backend = Backend::unhealthy("web", express.port).probed("/ready").behind_gateway();
    cluster.add(&backend);
    let answers =
        project(&backend, "regions/region-a", "gkegw1-ab12-shop-web-80-x", "/", "UNHEALTHY");
    google.assert_says(
        &cluster,
        &answers,
        &["0 of 1 HEALTHY", "gkegw1-ab12-shop-web-80-x", VERIFIED],
    );
}

#[test]
fn each_thing_that_cannot_be_read_narrows_the_answer_by_name() {
    let mut cluster = Cluster::start();
    let google = Google::start();
    let express = App::express();
    let backend = Backend::unhealthy("web", express.port).probed("/ready");
    cluster.add(&backend);
    let answers = project(&backend, "global", &backend.neg(), "/", "UNHEALTHY");
    let required = |permission, project| {
        error(
            403,
            "forbidden",
            &format!("Required '{permission}' permission for 'projects/{project}/x'"),
        )
    };
    let disabled = json!({"error": {"code": 403, "details": [
        {"@type": "type.googleapis.com/google.rpc.Help"},
        {"reason": "SERVICE_DISABLED", "metadata": {"consumer": "projects/1234"}},
    ]}});
    for (path, answer, want) in [
        (LIST, json!({}), "no backend service"),
        (
            LIST,
            required("compute.backendServices.list", "shop-project"),
            "compute.backendServices.list",
        ),
        (LIST, disabled, "API is disabled in project 1234"),
        (LIST, json!({"unreachables": ["regions/far"]}), "could not reach regions/far"),
        (LIST, error(500, "backendError", &format!("no use for {TOKEN}")), "status 500"),
        (SECOND_PAGE, error(403, "rateLimitExceeded", "Rate Limit Exceeded"), "rate limit"),
        (NODE, required("compute.instances.get", "shop-project"), "compute.instances.get"),
        (FIREWALLS, required("compute.networks.get", "host-project"), "Shared VPC"),
    ] {
        let wanted = [want, "stale-check", "requestPath: /ready"];
        google.assert_says(&cluster, &with(&answers, path, answer), &wanted);
    }

    google.set_gcloud("echo expired");
    google.assert_says(&cluster, &answers, &["gcloud auth login"]);
    google.set_gcloud("echo 'ERROR: no active account' >&2; exit 1");
    google.assert_says(&cluster, &answers, &["no active account"]);
    std::fs::remove_file(google.folder.path().join("gcloud")).unwrap();
    google.assert_says(&cluster, &answers, &["not on the PATH"]);
}

#[test]
fn the_proxy_only_subnet_and_ipv6_checkers_must_be_admitted_too() {
    const SCOPE: &str = "regions/zone";
    const SERVICE: &str = "gkegw1-ab12-shop-web-80-x";
    let mut cluster = Cluster::start();
    let google = Google::start();
    let express = App::express();
    let backend = Backend::unhealthy("web", express.port).probed("/ready").behind_gateway();
    cluster.add(&backend);
    cluster.api.apply(&cluster.check(&["--print-fix"]).stdout);
    let healthy = project(&backend, SCOPE, SERVICE, "/ready", "HEALTHY");
    let with_field = |key: &str, value: &str| {
        let mut answers = healthy.clone();
        answers[SECOND_PAGE]["items"][SCOPE]["backendServices"][0][key] = value.into();
        answers
    };

    let mut regional = with_field("loadBalancingScheme", "INTERNAL_MANAGED");
    let subnet = |network: &str, range: &str| {
        let network = format!("{LINKS}/host-project/global/networks/{network}");
        json!({"network": network, "purpose": "REGIONAL_MANAGED_PROXY", "ipCidrRange": range})
    };
    regional[format!("projects/host-project/{SCOPE}/subnetworks")] =
        json!({"items": [subnet("other", "10.1.0.0/23"), subnet("shared", "10.129.0.0/23")]});
    let wanted =
        ["proxy-only subnet 10.129.0.0/23", "--source-ranges=10.129.0.0/23 --allow=tcp:8080"];
    google.assert_says(&cluster, &regional, &wanted);
    regional[FIREWALLS]["firewalls"][0]["sourceRanges"][0] = "10.129.0.0/23".into();
    assert_eq!(google.faults(&cluster, &regional), [""; 0]);

    let mut ipv6 = with_field("ipAddressSelectionPolicy", "IPV6_ONLY");
    let health = format!("projects/shop-project/{SCOPE}/backendServices/{SERVICE}/getHealth");
    let status = &mut ipv6[health]["healthStatus"][0];
    status["ipv6Address"] = "2001:db8::5".into();
    status["ipv6HealthState"] = "UNHEALTHY".into();
    google.assert_says(
        &cluster,
        &ipv6,
        &["0 of 1 HEALTHY", "--source-ranges=2600:2d00:1:b029::/64"],
    );
    assert!(google.api.output().contains("returnPartialSuccess=true"));
}
