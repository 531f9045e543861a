//! Which findings are causes, and which only follow from one.

use super::cause::{Circumstances, causes};
use super::*;
use crate::k8s::load;
use crate::lb::{Basis, Spot};

fn found(rule: &'static Rule, severity: Severity, basis: Basis) -> Finding {
    let manifest = b"{apiVersion: v1, kind: Service, metadata: {name: web}}";
    let service = load("web.yaml", manifest, None).objects.remove(0);
    rule.finding(Spot::new(&service, 0), rule.code).severity(severity).basis(basis)
}

fn critical(rule: &'static Rule, basis: Basis) -> Finding {
    found(rule, Severity::Critical, basis)
}

fn codes_given(findings: &[Finding], circumstances: Circumstances) -> Vec<&'static str> {
    causes(findings.to_vec(), circumstances).iter().map(|cause| cause.rule.code).collect()
}

fn codes(findings: &[Finding]) -> Vec<&'static str> {
    codes_given(findings, Circumstances::default())
}

#[test]
fn independent_faults_all_stay_the_worst_first_and_then_by_stage() {
    let findings = [
        found(&invalid_annotation::RULE, Severity::Warning, Basis::Objects),
        critical(&status_mismatch::RULE, Basis::Seen),
        critical(&network_policy_blocks::RULE, Basis::Objects),
    ];
    assert_eq!(
        codes(&findings),
        ["network-policy-blocks", "status-mismatch", "invalid-annotation"]
    );
}

#[test]
fn a_chain_leaves_its_first_cause_as_severe_as_its_worst_link() {
    let findings = vec![
        critical(&status_mismatch::RULE, Basis::Seen).follows([&path_mismatch::RULE]),
        found(&path_mismatch::RULE, Severity::Warning, Basis::Seen)
            .follows([&invalid_annotation::RULE]),
        found(&invalid_annotation::RULE, Severity::Warning, Basis::Objects),
    ];
    let left = causes(findings, Circumstances::default());
    let left = Vec::from_iter(left.iter().map(|cause| (cause.rule.code, cause.severity)));
    assert_eq!(left, [("invalid-annotation", Severity::Critical)]);
}

#[test]
fn findings_that_follow_from_each_other_both_stay() {
    let findings = [
        critical(&status_mismatch::RULE, Basis::Seen).follows([&path_mismatch::RULE]),
        critical(&path_mismatch::RULE, Basis::Seen).follows([&status_mismatch::RULE]),
    ];
    assert_eq!(codes(&findings), ["status-mismatch", "path-mismatch"]);
}

#[test]
fn an_info_finding_explains_nothing() {
    let findings = [
        found(&network_policy_blocks::RULE, Severity::Info, Basis::Objects),
        critical(&lb_silent::RULE, Basis::Unexplained).follows([&network_policy_blocks::RULE]),
    ];
    assert_eq!(codes(&findings), ["lb-silent", "network-policy-blocks"]);
}

#[test]
fn a_guess_gives_way_to_a_policy_that_blocks_and_outranks_a_bare_failure() {
    let guess = critical(&stale_check::RULE, Basis::Guess);
    let policy = critical(&network_policy_blocks::RULE, Basis::Objects);
    assert_eq!(codes(&[guess.clone(), policy]), ["network-policy-blocks"]);
    assert_eq!(codes(&[critical(&lb_failing::RULE, Basis::Unexplained), guess]), ["stale-check"]);
}

#[test]
fn a_warning_explains_a_failure_only_if_the_pods_may_fail() {
    let findings = [
        found(&probe_not_adopted::RULE, Severity::Warning, Basis::Objects),
        critical(&lb_failing::RULE, Basis::Unexplained),
    ];
    assert_eq!(codes(&findings), ["probe-not-adopted"]);
    let pods_pass = Circumstances { pods_pass: true, ..Circumstances::default() };
    assert_eq!(codes_given(&findings, pods_pass), ["lb-failing", "probe-not-adopted"]);
}

#[test]
fn a_later_stage_never_explains_a_failing_check() {
    let findings = [
        critical(&host_refused::RULE, Basis::Seen),
        critical(&lb_failing::RULE, Basis::Unexplained),
    ];
    assert_eq!(codes(&findings), ["lb-failing", "host-refused"]);
}

#[test]
fn a_fault_elsewhere_accounts_only_for_what_is_not_known() {
    let of_frontend = Circumstances { has_frontend_fault: true, ..Circumstances::default() };
    let accepted = Circumstances { has_accepted_fault: true, ..Circumstances::default() };
    for (basis, beside_frontends, beside_accepted) in [
        (Basis::Objects, 1, 1),
        (Basis::Seen, 1, 1),
        (Basis::Guess, 0, 1),
        (Basis::Unexplained, 0, 0),
    ] {
        let findings = [critical(&lb_failing::RULE, basis)];
        assert_eq!(codes_given(&findings, of_frontend).len(), beside_frontends, "{basis:?}");
        assert_eq!(codes_given(&findings, accepted).len(), beside_accepted, "{basis:?}");
    }
}

#[test]
fn a_failure_that_was_seen_takes_over_the_sentence_that_says_why() {
    let why = found(&probe_not_adopted::RULE, Severity::Warning, Basis::Objects)
        .says_why([&status_mismatch::RULE]);
    let findings = vec![why, critical(&status_mismatch::RULE, Basis::Seen)];
    let left = causes(findings, Circumstances::default());
    assert_eq!(left[0].message, "status-mismatch. Probe-not-adopted");
}
