//! `--diff` and `--fix`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use proptest::prelude::*;
use tempfile::TempDir;

use crate::support::check::check;
use crate::support::command::{Finished, binary, finish};
use crate::support::folder::folder_of;
use crate::support::scenarios::faulty;
use crate::support::setup::{web, web_file};

fn run(folder: &TempDir, args: &[&str]) -> Finished {
    finish(binary().current_dir(folder.path()).arg("check").args(args), "")
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

/// What `--fix` makes of one file.
fn fixed(text: &str) -> (Finished, String) {
    let folder = folder_of(&[("app.yaml", text)]);
    (run(&folder, &["-f", "app.yaml", "--fix"]), read(&folder, "app.yaml"))
}

#[test]
fn every_fix_that_is_written_clears_its_findings_and_is_written_once() {
    let mut written = 0;
    for (manifests, findings) in faulty() {
        let (first, text) = fixed(manifests.text());
        if first.stderr.contains("is left as it is") {
            assert_eq!(first.code, 1, "{findings}: {first:?}");
            assert!(!text.contains("YOUR-"), "{findings}: {text}");
            assert!(!first.stderr.contains("YOUR-"), "{findings} is told twice: {first:?}");
            continue;
        }
        assert_ne!(first.code, 1, "{findings}: {first:?}\n{text}");
        assert_eq!(fixed(&text).1, text, "{findings}");
        written += 1;
    }
    assert!(written > faulty().len() * 2 / 3, "only {written} were written");
}

#[test]
fn of_many_patterns_only_the_one_that_stays_is_said_to_be_left() {
    let paths = ["/*.png".to_owned()].into_iter().chain((0..20).map(|n| format!("/app{n}/*")));
    let setup = paths.fold(web(), |setup, path| setup.prefix(&path, "web"));
    let (run, text) = fixed(setup.text());
    assert_eq!(text.matches('*').count(), 1, "{text}");
    assert_eq!(run.stderr.matches("is left as it is").count(), 1, "{run:?}");
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    /// Comments go between any two lines. They all stay, and so does each line that the fix of the
    /// bare file leaves.
    #[test]
    fn no_line_changes_outside_the_edits(
        scenario in any::<prop::sample::Index>(),
        places in prop::collection::vec(any::<prop::sample::Index>(), 1..12),
        line_end in prop::sample::select(vec!["\n", "\r\n"]),
        mark in prop::sample::select(vec!["", "\u{feff}"]),
    ) {
        // Joining two rules moves their paths, and a value that moves is written anew.
        let mut scenarios = faulty();
        scenarios.retain(|(_, findings)| !findings.contains("duplicate-host"));
        let bare = scenario.get(&scenarios).0.text();
        let bare_fixed = fixed(bare).1;
        // A comment within a value that is removed or moved goes with it.
        let stays = |line: &str| bare_fixed.lines().filter(|it| *it == line).count() >= bare.lines().filter(|it| *it == line).count();
        let mut lines = Vec::from_iter(bare.lines().map(str::to_owned));
        for (number, place) in places.iter().enumerate() {
            let place = place.index(lines.len());
            if stays(&lines[place]) {
                lines.insert(place, format!("# note {number}: \u{e9}"));
            }
        }
        let text = format!("{mark}{}{line_end}", lines.join(line_end));

        let (_, after) = fixed(&text);
        let after = after.strip_prefix(mark).unwrap();
        prop_assert_eq!(after.matches(line_end).count(), after.matches('\n').count());
        let (notes, others): (Vec<_>, Vec<_>) = after.lines().partition(|line| line.starts_with("# note"));
        prop_assert_eq!(others, Vec::from_iter(bare_fixed.lines()));
        prop_assert_eq!(notes, Vec::from_iter(lines.iter().filter(|line| line.starts_with("# note"))));
    }
}

#[test]
fn a_diff_writes_nothing_and_holds_only_the_fix() {
    let text = web_file().health_port().text();
    let folder = folder_of(&[("k8s/app.yaml", &text)]);
    let diff = run(&folder, &["-f", "./k8s", "--diff"]);

    assert_eq!((diff.code, read(&folder, "k8s/app.yaml")), (1, text));
    assert!(diff.stdout.starts_with("--- a/k8s/app.yaml\n+++ b/k8s/app.yaml\n@@ "), "{diff:?}");
    assert!(diff.stdout.contains("\n+kind: BackendConfig\n"), "{diff:?}");
    assert!(!diff.stdout.contains("preStop"), "an info finding is not fixed: {diff:?}");
}

#[test]
fn what_cannot_be_written_is_named_with_its_fix() {
    let faulty = web_file().health_port();
    let rendered = faulty.clone().before(2, "# Source: shop/templates/app.yaml\n").text();
    let faulty = faulty.text();
    let prefixed = "namePrefix: prod-\nresources: [../base]\n";
    let cases: [(&[(&str, &str)], &str); 3] = [
        (&[("base/app.yaml", &rendered)], "shop/templates/app.yaml is a Helm template"),
        (
            &[("base/app.yaml", &faulty), ("prod/kustomization.yaml", prefixed)],
            "prod renames objects",
        ),
        (
            &[("base/app.yaml", &faulty), ("base/other.yaml", "apiVersion: v1\nkind: [")],
            "other.yaml",
        ),
    ];
    for (files, why) in cases {
        let folder = folder_of(files);
        let refused = run(&folder, &["-f", ".", "--fix"]);
        assert!(refused.code != 0 && refused.stderr.contains(why), "{refused:?}");
        assert!(refused.stdout.contains("BackendConfig"), "{refused:?}");
        assert_eq!(read(&folder, "base/app.yaml"), files[0].1);
    }
    assert!(check(&faulty, &["--fix"]).stderr.contains("standard input"));
}

#[test]
fn a_file_is_left_where_a_fix_could_break_what_builds_on_it() {
    let faulty = web().health_port();
    let json =
        serde_json::json!([faulty.get("Deployment"), faulty.get("Service"), faulty.get("Ingress")])
            .to_string();
    let variable = web().health_check("requestPath: '${PATH}'");
    let cases = [
        ("base/app.yaml", faulty.text(), "prod builds on these files"),
        ("base/app.json", &json, "cannot join the JSON"),
        ("base/app.yaml", variable.text(), "has variables"),
    ];
    for (name, text, why) in cases {
        let overlay = ("prod/kustomization.yaml", "resources: [../base]");
        let folder =
            folder_of(&[(name, text), ("base/kustomization.yaml", "resources: []"), overlay]);
        let refused = run(&folder, &["-f", "base", "--fix"]);
        assert!(refused.code == 1 && refused.stderr.contains(why), "{refused:?}");
        assert_eq!(read(&folder, name), text);
    }
}

#[test]
fn a_secret_at_the_end_of_the_file_is_neither_shown_nor_changed() {
    let secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  password: |\n    hunter2";
    let folder = folder_of(&[("app.yaml", &format!("{}{secret}", web().health_port()))]);
    let diff = run(&folder, &["-f", "app.yaml", "--diff"]).stdout;
    assert!(diff.contains("BackendConfig") && !diff.contains("hunter2"), "{diff}");
    run(&folder, &["-f", "app.yaml", "--fix"]).success();
    assert!(read(&folder, "app.yaml").ends_with(secret));
}

#[test]
fn one_file_that_cannot_be_written_keeps_all_as_they_are() {
    let text = web().health_port().to_string();
    let folder = folder_of(&[("a/app.yaml", &text), ("b/app.yaml", &text)]);
    fs::set_permissions(folder.path().join("b/app.yaml"), fs::Permissions::from_mode(0o444))
        .unwrap();
    assert_eq!((run(&folder, &["-f", ".", "--fix"]).code, read(&folder, "a/app.yaml")), (2, text));
}

#[test]
fn a_link_stays_a_link_and_a_file_keeps_its_mode() {
    let folder = folder_of(&[("real.yaml", web().health_port().text())]);
    let [real, link] = ["real.yaml", "link.yaml"].map(|name| folder.path().join(name));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();

    run(&folder, &["-f", "link.yaml", "--fix"]).success();
    assert!(link.is_symlink() && read(&folder, "real.yaml").contains("kind: BackendConfig"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn folders_that_are_deployed_apart_each_get_their_own_fix() {
    let [staging, prod] = ["/up", "/ready"].map(|path| {
        web().health_port().probe(&format!("httpGet: {{path: {path}, port: 9000}}")).to_string()
    });
    let folder = folder_of(&[("staging/app.yaml", &staging), ("prod/app.yaml", &prod)]);
    run(&folder, &["-f", ".", "--fix"]).success();
    assert!(read(&folder, "staging/app.yaml").contains("requestPath: /up"));
    assert!(read(&folder, "prod/app.yaml").contains("requestPath: /ready"));
}

#[test]
fn a_live_objects_owner_is_named() {
    let marks = [
        (
            "annotations",
            "meta.helm.sh/release-name",
            "prod",
            "Helm release prod owns Service shop/web",
        ),
        (
            "annotations",
            "argocd.argoproj.io/tracking-id",
            "shop:/Service:shop/web",
            "Argo CD application shop",
        ),
        ("labels", "kustomize.toolkit.fluxcd.io/name", "apps", "Flux Kustomization apps"),
        ("labels", "helm.toolkit.fluxcd.io/name", "web", "Flux HelmRelease web"),
    ];
    for (field, key, value, owner) in marks {
        let metadata = serde_json::json!({"uid": "1", field: {key: value}});
        let manifests = web().health_port().merge("Service.metadata", &metadata);
        let report = check(&manifests, &[]).stdout;
        assert!(report.contains(owner), "{report}");
    }
}
