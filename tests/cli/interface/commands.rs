//! Commands, flags, variables, exit codes, and the names that `explain` takes.

use super::assert_kept;
use crate::support::access_log::checks;
use crate::support::command::{probelens, probelens_with_input};
use crate::support::fixture;

const CHECKER_FLAGS: &str = "--lb-range --log-key --prober";
const VERDICT_FLAGS: &str = "--readiness-path --expect-lb --window --ignore --target-namespace
    --target-pod --target-workload --provider";
const RUN_FLAGS: &str = "--log --listen --pod-logs --node-name --namespace --exclude-namespace
    --follow-pod --events --proxy --proxy-tls-cert --proxy-tls-key --proxy-client-address
    --proxy-max-connections --proxy-drain --proxy-outlive-app --capture --log-level";
const WATCH_FLAGS: &str = "--listen --expose-page --namespace --exclude-namespace --events --probe --provider --log-level";

const FINDINGS: &str = "status-mismatch path-mismatch protocol-mismatch lb-failing lb-silent
    lb-flapping unready-but-lb-healthy probe-not-adopted no-readiness-probe gateway-default-check
    stale-check timeout-exceeds-interval wrong-check-port invalid-health-check invalid-annotation
    wrong-service-type ignored-ingress invalid-ingress missing-backend-config
    missing-frontend-config missing-service no-pods network-policy-blocks local-traffic-policy
    shared-selector slow-check not-listening probe-only-header firewall-blocks no-drain-delay
    no-health-check no-ready-pods wrong-target-port mesh-blocks pods-failing host-refused
    short-keep-alive short-timeout strict-check lb-errors untrusted-certificate";

/// The reasons for the verdict `unknown`: first of a pod, and then of a backend.
const UNKNOWN_REASONS: &str = "no-checks no-user-agent no-load-balancer no-readiness-path no-status
    tcp-only stale source-stalled starting terminating unready recent-failure ignored mixed-pods
    over-limit tls-unread packets-lost older-connection
    awaiting-load-balancer sync-error not-judged";

fn help(command: &str) -> String {
    probelens(&[command, "--help"]).success()
}

/// The flags that a help text defines, and not those that its prose only mentions.
fn flags(help: &str) -> Vec<&str> {
    let definitions =
        help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    let names = definitions.flat_map(|line| {
        line.split([' ', ',', '['])
            .filter(|word| !word.is_empty())
            .take_while(|word| word.starts_with('-'))
    });
    names.collect()
}

#[test]
fn every_command_keeps_its_flags() {
    let check = "-f --filename -n --namespace -A --all-namespaces --context --kubeconfig --logs
        --health-check --ignore --warn --print-fix --format --probe --cloud --provider --strict --fail-on
        --baseline";
    let released: [(&str, &[&str]); 11] = [
        ("analyze", &["--format", VERDICT_FLAGS, CHECKER_FLAGS]),
        ("capture", &["--duration --format", VERDICT_FLAGS, CHECKER_FLAGS]),
        ("watch", &["-n", WATCH_FLAGS]),
        ("check", &[check, CHECKER_FLAGS]),
        ("probe", &["--readiness-path -H --host --http2 --timeout --provider --format"]),
        ("run", &[RUN_FLAGS, VERDICT_FLAGS, CHECKER_FLAGS]),
        ("inject", &["-f --filename --only --mode --image --log --events --plain-container"]),
        ("parse", &["--all --explain", CHECKER_FLAGS]),
        ("explain", &["-h --help"]),
        ("demo", &["--stay"]),
        ("completions", &["-h --help"]),
    ];
    for (command, groups) in released {
        assert_kept(command, &groups.join(" "), flags(&help(command)));
    }
    assert_kept("probelens", "-h --help -V --version", flags(&probelens(&["--help"]).success()));
}

#[test]
fn every_command_keeps_its_variables() {
    let released: [(&str, &[&str]); 6] = [
        ("capture", &[VERDICT_FLAGS, CHECKER_FLAGS]),
        ("watch", &[WATCH_FLAGS]),
        ("analyze", &[VERDICT_FLAGS, CHECKER_FLAGS]),
        ("check", &[CHECKER_FLAGS]),
        ("run", &[RUN_FLAGS, VERDICT_FLAGS, CHECKER_FLAGS]),
        ("parse", &[CHECKER_FLAGS]),
    ];
    for (command, groups) in released {
        let variables = groups.join(" ").replace("--", "PROBELENS_").replace('-', "_");
        let help = help(command);
        let present = help.split_whitespace().filter_map(|word| word.strip_suffix("=]"));
        assert_kept(command, &variables.to_uppercase(), present);
    }
}

#[test]
fn every_choice_keeps_its_values() {
    for (command_line, values) in [
        ("analyze --format", "text json"),
        ("capture --format", "text json"),
        ("check --format", "text json sarif github"),
        ("check --fail-on", "warning critical"),
        ("check --probe", "auto always never"),
        ("watch --probe", "auto always never"),
        ("watch --log-level", "error warn info debug"),
        ("run --log-level", "error warn info debug"),
        ("probe --format", "text json"),
        ("inject --mode", "log-api file proxy capture"),
        ("run --proxy-client-address", "proxy-protocol x-forwarded-for"),
        ("completions", "bash elvish fish powershell zsh"),
    ] {
        let args: Vec<_> = command_line.split(' ').chain(["no-such-value"]).collect();
        let refusal = probelens(&args).stderr;
        let (_, offered) = refusal.split_once("possible values:").expect(command_line);
        assert_kept(command_line, values, offered.split([' ', ',', ']', '\n']));
    }
}

#[test]
fn every_provider_keeps_its_name() {
    let manifests = fixture("manifests/web.yaml");
    for provider in ["gke", "aws", "azure"] {
        let checked = probelens(&["check", "-f", &manifests, "--provider", provider]);
        assert_ne!(checked.code, 2, "{}", checked.stderr);
    }
}

#[test]
fn exit_codes_keep_their_meanings() {
    let analyze = |log: String| probelens_with_input(&["analyze"], log).code;
    assert_eq!(analyze(checks("/ready", 200).repeat(4)), 0);
    assert_eq!(probelens(&["analyze", &fixture("cases/auth-wall/broken.log")]).code, 1);
    assert_eq!(probelens(&["analyze", "--no-such-flag"]).code, 2);
    assert_eq!(analyze("the app has started\n".to_owned()), 3);

    let check = |file| probelens(&["check", "-f", &fixture(file)]).code;
    assert_eq!(check("manifests/web.yaml"), 0);
    assert_eq!(check("cases/tls-port/manifests.yaml"), 1);
    assert_eq!(check("absent.yaml"), 2);
    let no_backend = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";
    assert_eq!(probelens_with_input(&["check", "-f", "-"], no_backend).code, 3);
}

#[test]
fn every_finding_code_is_explained_and_can_be_ignored() {
    for code in FINDINGS.split_whitespace() {
        assert!(probelens(&["explain", code]).success().contains(&format!("[{code}]")));
    }
    let all = FINDINGS.split_whitespace().collect::<Vec<_>>().join(",");
    let manifests = fixture("cases/auth-wall/manifests.yaml");
    let checked = probelens(&["check", "-f", &manifests, "--ignore", &all]);
    assert_ne!(checked.code, 2, "{}", checked.stderr);
}

#[test]
fn every_reason_of_a_verdict_or_an_event_is_explained() {
    let capitalized = |word: &str| word[..1].to_uppercase() + &word[1..];
    let of_findings =
        FINDINGS.split_whitespace().map(|code| code.split('-').map(capitalized).collect());
    let others = UNKNOWN_REASONS.split_whitespace().chain(["BackendHealthy", "CheckersAgree"]);
    for reason in of_findings.chain(others.map(String::from)) {
        let explained = probelens(&["explain", &reason]);
        assert_eq!(explained.code, 0, "{reason}: {}", explained.stderr);
    }
}
