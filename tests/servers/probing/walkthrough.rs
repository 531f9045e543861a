//! The manual's walk-through, with its own commands and the output that it quotes.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::apps::App;
use super::cluster::{Backend, Cluster};
use crate::support::command::{Finished, finish};
use crate::support::folder::{add_files, folder_of};
use crate::support::repository_file;
use crate::support::setup::{ON_SERVICE, web};

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(language)?.trim_matches('\n'))).collect()
}

fn run(cluster: &Cluster, command: &str) -> Finished {
    let folder = Path::new(env!("CARGO_BIN_EXE_probelens")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.env("PATH", path).env("KUBECONFIG", cluster.api.admin_kubeconfig());
    finish(shell.env("KUBECACHEDIR", cluster.api.folder()).args(["-c", command]), "")
}

#[test]
fn the_walkthrough_leads_from_unhealthy_to_no_problem() {
    let page = std::fs::read_to_string(repository_file("docs/walkthrough.md")).unwrap();
    let [check, apply, check_again, commit] = blocks(&page, "sh")[..] else {
        panic!("other commands")
    };
    let [cause, fix, waiting, all_clear] = blocks(&page, "text")[..] else {
        panic!("other quotes")
    };
    let mut cluster = Cluster::start();
    let express = App::express();
    let backend = Backend::unhealthy("web", express.port).probed("/ready");
    cluster.add(&backend);

    let report = run(&cluster, check).stdout;
    assert!(run(&cluster, apply).success().contains("web-health-check created"));
    let meanwhile = run(&cluster, check_again);
    assert!(meanwhile.code == 3 && !meanwhile.stdout.contains("critical"), "{meanwhile:?}");

    // No controller runs, so the test records what GKE would.
    let health = json!({backend.neg(): "HEALTHY"});
    let annotation = format!("ingress.kubernetes.io/backends={health}");
    cluster.api.kubectl(&["annotate", "-n", "shop", "ingress/web", "--overwrite", &annotation]);
    let last = run(&cluster, check_again).success();

    let all = [report.as_str(), &meanwhile.stdout, &last].join("\n=====\n");
    assert!(report.contains(cause) && report.contains(fix), "{all}");
    assert!(meanwhile.stdout.contains(waiting) && last.starts_with(all_clear), "{all}");
    assert!(meanwhile.stdout.starts_with("shop/web:80 cannot be judged"), "{all}");
    let repository = folder_of(&[]);
    let in_git = |command: &str| {
        let identity = "git config user.name Test && git config user.email test@example.com";
        let folder = repository.path().display();
        run(&cluster, &format!("cd {folder} && git init -q && {identity} && {command}"))
    };
    let (key, value) = blocks(&page, "yaml")[0].split_once(": ").unwrap();
    let annotated = web().add(ON_SERVICE, key, value.trim_matches('\''));
    add_files(&repository, &[("k8s/web.yaml", annotated.text())]);
    assert_eq!(in_git(commit).code, 1);
    add_files(&repository, &[("k8s/backend-config.yaml", fix)]);
    assert!(in_git(commit).success().contains("2 files changed"));

    let readme = std::fs::read_to_string(repository_file("README.md")).unwrap();
    let (command, shown) = blocks(&readme, "console")[0].split_once('\n').unwrap();
    assert_eq!(command, format!("$ {check}"));
    assert!(shown.split("\n\n").all(|paragraph| report.contains(paragraph)), "{all}");
}
