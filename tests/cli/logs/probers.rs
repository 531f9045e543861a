//! The other load balancers, and the flags for what is not recognised.

use super::{checks, parse, target, values, verdict};
use crate::support::access_log::line;
use crate::support::command::probelens_with_input;
use crate::support::http::KUBE_PROBE;

fn both_get(agent: &str, status: u16) -> String {
    (line(KUBE_PROBE, "/ready", status) + &line(agent, "/ready", status)).repeat(3)
}

#[test]
fn each_load_balancer_is_graded_by_its_own_rule() {
    let cloudflare = "Mozilla/5.0 (compatible; Cloudflare-Traffic-Manager/1.0; \
                      +https://www.cloudflare.com/traffic-manager/; pool-id: 0a1b)";
    for (agent, name, accepted) in [
        ("GoogleHC/1.0", "google-hc", &[200][..]),
        ("ELB-HealthChecker/2.0", "aws-elb", &[200]),
        ("Load Balancer Agent", "azure-lb", &[200]),
        ("Microsoft-Azure-Application-LB/AGC", "azure-agc", &[200]),
        ("Edge Health Probe", "azure-front-door", &[200]),
        ("Envoy/HC", "envoy-hc", &[200]),
        ("Consul Health Check", "consul", &[200, 204]),
        (cloudflare, "cloudflare-lb", &[200]),
        ("SLBHealthCheck", "alibaba-slb", &[200, 204, 302]),
    ] {
        for status in [200, 204, 302] {
            let target = target(&[], both_get(agent, status));
            let want = if accepted.contains(&status) { "agree" } else { "diverge status-mismatch" };
            assert_eq!(verdict(&target), want, "{name} on {status}");
            assert_eq!(checks(&target, &["prober"]), [name, "kube-probe"]);
        }
    }
}

#[test]
fn monitors_and_crawlers_are_not_load_balancers() {
    let agents = [
        "GoogleStackdriverMonitoring-UptimeChecks(https://cloud.google.com/monitoring)",
        "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
        "Mozilla/5.0 (compatible;Cloudflare-Healthchecks/1.0;+https://www.cloudflare.com/)",
        "Amazon Route 53 Health Check Service",
        "Blackbox Exporter/0.25.0",
        "Uptime-Kuma/1.23.0",
    ];
    let log = agents.map(|agent| line(agent, "/", 500).replace("10.0.0.1", "35.191.0.1")).concat();
    assert_eq!(verdict(&target(&[], log.repeat(20))), "unknown no-checks");
}

#[test]
fn a_prober_can_be_added_with_its_rule() {
    let flags = ["--prober", "edge=EdgeCheck/:200-204+301"];
    assert_eq!(target(&[], both_get("EdgeCheck/2", 302))["reason"], "no-load-balancer");
    for (status, want) in [(204, "agree"), (301, "agree"), (302, "diverge status-mismatch")] {
        let target = target(&flags, both_get("EdgeCheck/2", status));
        assert_eq!(verdict(&target), want);
        assert_eq!(checks(&target, &["prober"]), ["edge", "kube-probe"]);
    }
}

#[test]
fn a_built_in_rule_can_be_replaced() {
    let flags = ["--prober", "aws-elb=ELB-HealthChecker/:200-399"];
    assert_eq!(verdict(&target(&flags, both_get("ELB-HealthChecker/2.0", 302))), "agree");
}

#[test]
fn keys_can_be_named_in_json_and_logfmt() {
    let flags = ["path=w", "status=out.n", "user-agent=who", "source=via", "method=how"]
        .map(|key| format!("--log-key={key}"));
    let flags = flags.each_ref().map(String::as_str);
    for log in [
        r#"{"how":"GET","w":"/a","path":"/b","status":200,"out":{"n":403},"who":"GoogleHC/1.0","via":"10.0.0.9"}"#,
        "how=GET w=/a path=/b status=200 out.n=403 who=GoogleHC/1.0 via=10.0.0.9",
    ] {
        let row = &parse(&flags, log)[0];
        let got = values(row, &["prober", "method", "path", "status", "source"]);
        assert_eq!(got, "google-hc GET /a 403 10.0.0.9");
    }
}

#[test]
fn a_checkers_line_that_is_not_understood_is_reported() {
    let report = probelens_with_input(&["analyze"], "GoogleHC/1.0 came by\n");
    assert_eq!(report.code, 3);
    assert!(report.stderr.contains("1 line with a checker's name"), "{}", report.stderr);
}

#[test]
fn a_bad_flag_is_refused_with_its_cause() {
    for (flag, cause) in [
        ("--log-key=status", "FIELD=KEY"),
        ("--log-key=size=b", "one of method, path"),
        ("--prober=edge", "NAME=AGENT"),
        ("--prober=Edge=EdgeCheck", "lower-case"),
        ("--prober=edge=E", "at least three"),
        ("--prober=edge=EdgeCheck:299-200", "200-299+401"),
        ("--prober=kube-probe=kube", "not a load balancer"),
    ] {
        let report = probelens_with_input(&["analyze", flag], "");
        assert!(report.code == 2 && report.stderr.contains(cause), "{flag}: {report:#?}");
    }
}

#[test]
fn probelens_own_questions_are_no_checks_and_hide_no_silence() {
    let questions =
        ["GoogleHC/1.0-probelens", "kube-probe/1.34-probelens", "Load Balancer Agent-probelens"]
            .map(|agent| line(agent, "/", 200).replace("10.0.0.1", "35.191.0.1"));
    let log = questions.concat().repeat(5) + &line(KUBE_PROBE, "/ready", 200);
    let report = probelens_with_input(&["analyze", "--format=json"], &log);
    assert_eq!(verdict(&report.json()["targets"][0]), "unknown no-load-balancer lb-silent");
    assert_eq!(report.stderr, "");
    let named_so = "GET /ok 200 user_agent=GoogleHC/1.0 host=probelens-0\n";
    assert_eq!(parse(&[], named_so)[0]["prober"], "google-hc");
}

#[test]
fn a_200_that_the_app_logs_as_aborted_is_a_slow_check() {
    let log = |message: &str| {
        let request =
            r#""req":{"method":"GET","url":"/ready","headers":{"user-agent":"GoogleHC/1.0"}}"#;
        format!(r#"{{{request},"res":{{"statusCode":200}},"msg":"{message}"}}"#) + "\n"
    };
    let flags = ["--readiness-path=/ready"];
    assert_eq!(verdict(&target(&flags, log("request completed").repeat(3))), "agree");
    assert_eq!(verdict(&target(&flags, log("request aborted").repeat(3))), "failing slow-check");
}
