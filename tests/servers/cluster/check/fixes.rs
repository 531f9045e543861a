//! The API server takes every fix, and the steps in a report do what `--print-fix` does.

use std::process::Command;

use super::{KINDS, gke};
use crate::support::check::{check, with_health_path};
use crate::support::command::finish;
use crate::support::scenarios::faulty;
use crate::support::setup::{Setup, web};

#[test]
fn every_printed_object_passes_the_published_schemas() {
    let api = gke();
    let validate = |manifests: &str| {
        api.try_kubectl(&["create", "--dry-run=server", "--validate=strict", "-f", "-"], manifests)
    };
    for invalid in [web().health_check("path: /"), web().http_policy("requestPath: /")] {
        assert_eq!(validate(invalid.text()).code, 1, "the schemas must bite");
    }
    let fixes: Vec<_> = faulty()
        .into_iter()
        .map(|(manifests, _)| check(&manifests, &["--print-fix"]).stdout)
        .collect();
    let validated = validate(&fixes.join("---\n"));
    assert_eq!(validated.code, 0, "{}", validated.stderr);
    assert!(validated.stdout.lines().count() >= fixes.len());
}

#[test]
fn pasting_the_steps_of_a_report_clears_its_findings() {
    let api = gke();
    let mut pasted = 0;
    for (manifests, findings) in faulty() {
        // The server refuses some of these mistakes itself.
        if api.try_kubectl(&["create", "-f", "-"], manifests.text()).code == 0 {
            let dump = || api.kubectl(&["get", KINDS, "-n", "shop", "-o", "yaml"]);
            let report = with_health_path(&check(dump(), &[]).stdout, "/healthz");
            for block in report.split("\n\n") {
                if block.starts_with("  apiVersion:") {
                    api.apply(block);
                } else if block.starts_with("  kubectl ") {
                    let mut shell = Command::new("sh");
                    shell
                        .env("KUBECONFIG", api.admin_kubeconfig())
                        .env("KUBECACHEDIR", api.folder().join("cache"));
                    finish(shell.arg("-e"), block).success();
                }
            }
            let after = Setup::parse(&dump()).report_pending();
            let again = check(&after, &[]);
            assert_eq!(
                again.code, 0,
                "{findings}\n{report}\nleft\n{}{}",
                again.stdout, again.stderr
            );
            pasted += 1;
        }
        api.kubectl(&["delete", KINDS, "-n", "shop", "--all", "--wait=false"]);
    }
    assert!(pasted > faulty().len() * 3 / 4, "only {pasted} were tried");
}
