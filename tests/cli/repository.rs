//! `check -f` on a whole repository.

use tempfile::TempDir;

use crate::support::command::{Finished, binary, finish};
use crate::support::folder::folder_of;
use crate::support::http::KUBE_PROBE;
use crate::support::setup::{
    CONTAINER, NEG, ON_SERVICE, access_log, findings, web, web_file, yaml,
};
use crate::support::unwrapped;

fn repository(files: &[(&str, &str)]) -> TempDir {
    let paths = Vec::from_iter(files.iter().map(|(name, _)| format!("in/{name}")));
    folder_of(&Vec::from_iter(paths.iter().zip(files).map(|(path, (_, text))| (&**path, *text))))
}

fn check(root: &TempDir, flags: &[&str]) -> Finished {
    finish(binary().current_dir(root.path()).args(["check", "-f", "in"]).args(flags), "")
}

#[test]
fn a_sound_environment_hides_no_fault_of_another() {
    for (first, second) in [("prod", "staging"), ("staging", "prod")] {
        let root = repository(&[
            (&format!("{first}/app.yaml"), web().health_port().text()),
            (&format!("{second}/app.yaml"), web().text()),
        ]);
        let finished = check(&root, &[]);
        assert_eq!((finished.code, finished.stderr.as_str()), (1, ""));
        assert!(
            finished.stdout.contains(&format!("shop/web:80 in in/{first} is at risk: ")),
            "{finished:?}"
        );
        assert!(finished.stdout.starts_with("1 of 2 backends is at risk"), "{finished:?}");
    }
}

#[test]
fn unrelated_apps_that_share_a_label_are_not_mixed() {
    let other = web().named("blog").set("Ingress.metadata", "name", "blog").set(
        CONTAINER,
        "image",
        "blog-example.com/web:1",
    );
    let root = repository(&[("a/app.yaml", web().text()), ("b/app.yaml", other.text())]);
    let report = check(&root, &["--format=json"]).json();
    assert_eq!(findings(&report), [""; 0], "{report:#}");
}

#[test]
fn an_environment_borrows_its_app_and_its_policies_from_beside_it() {
    let ingress = web().only("Ingress");
    let labelled = ingress.clone().add("Ingress.metadata", "labels", yaml("{a: b}"));
    let root = repository(&[
        ("base/app.yaml", web().without("Ingress").text()),
        ("policies/deny.yaml", web().network_policy("").only("NetworkPolicy").text()),
        ("prod/ingress.yaml", ingress.text()),
        ("staging/ingress.yaml", labelled.text()),
    ]);
    let report = check(&root, &["--format=json"]).json();
    assert_eq!(findings(&report), ["warning network-policy-blocks"; 2], "{report:#}");
    assert_eq!(
        [0, 1].map(|index| report["backends"][index]["folder"].clone()),
        ["in/prod", "in/staging"]
    );

    let fix = check(&root, &["--print-fix"]);
    assert!(
        fix.code == 2 && fix.stdout.is_empty() && fix.stderr.contains("in/prod, in/staging"),
        "{fix:?}"
    );
}

#[test]
fn the_policy_of_one_overlay_does_not_clear_another_and_its_base_is_not_edited() {
    let app = web().gateway().text().to_owned();
    let policy = web().http_policy("requestPath: /ready").only("HealthCheckPolicy");
    let with_staging = |resources| {
        repository(&[
            ("base/kustomization.yaml", "resources: [app.yaml]\n"),
            ("base/app.yaml", &app),
            ("overlays/prod/kustomization.yaml", "resources: [../../base, policy.yaml]\n"),
            ("overlays/prod/policy.yaml", policy.text()),
            ("overlays/staging/kustomization.yaml", resources),
        ])
    };

    let root = with_staging("resources: [../../base]\n");
    let report = check(&root, &["--format=json"]).json();
    let verdicts = [0, 1].map(|index| {
        ["folder", "verdict"].map(|key| report["backends"][index][key].as_str().unwrap())
    });
    assert_eq!(verdicts, [["in/overlays/prod", "ok"], ["in/overlays/staging", "at-risk"]]);

    // A second policy in the base would break prod.
    let finished = check(&root, &["--diff"]);
    assert!(finished.stdout.is_empty() && finished.stderr.contains("several ways"), "{finished:?}");

    assert_eq!(check(&with_staging("resources: [../prod]\n"), &[]).code, 0);
}

#[test]
fn a_later_argument_wins_in_every_environment() {
    let broken = web().health_port();
    let root = repository(&[
        ("a/app.yaml", broken.text()),
        ("b/app.yaml", broken.clone().set(CONTAINER, "image", "b-example.com/web:1").text()),
    ]);
    assert_eq!(check(&root, &[]).code, 1);
    std::fs::write(root.path().join("fix.yaml"), web()).unwrap();
    assert_eq!(check(&root, &["-f", "fix.yaml"]).code, 0);
}

#[test]
fn an_object_under_a_kustomize_patch_is_not_judged_unless_the_patch_leaves_its_check_alone() {
    let overlay = |patch: &str| {
        repository(&[
            ("base/kustomization.yaml", "resources: [app.yaml]\n"),
            ("base/app.yaml", web().health_port().text()),
            ("prod/kustomization.yaml", "resources: [../base]\npatches: [{path: ./patch.yaml}]\n"),
            ("prod/patch.yaml", patch),
        ])
    };
    let of_service = "apiVersion: v1\nkind: Service\nmetadata: {name: web, annotations: {a: b}}\n";
    let finished = check(&overlay(of_service), &[]);
    assert_eq!((finished.code, finished.stderr.as_str()), (3, ""));
    assert!(finished.stdout.contains("kustomize in/prod"), "{finished:?}");

    let of_replicas =
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 9}\n";
    let report = check(&overlay(of_replicas), &["--format=json"]).json();
    assert_eq!(findings(&report), ["warning probe-not-adopted other-port"]);
}

#[test]
fn a_kustomization_counts_under_any_of_its_names_and_a_broken_one_is_an_error() {
    let patch = "apiVersion: v1\nkind: Service\nmetadata: {name: web, annotations: {a: b}}\n";
    let run = |name, text| {
        check(&repository(&[("app.yaml", web().text()), (name, text), ("patch.yaml", patch)]), &[])
    };
    let text = "metadata: {name: a}\nresources: [app.yaml]\npatches: [{path: patch.yaml}]\n";
    let finished = run("Kustomization", text);
    assert!(finished.code == 3 && finished.stdout.contains("kustomize in"), "{finished:?}");
    let finished = run("kustomization.yaml", "resources: [app.yaml\npatches: x: y\n");
    assert!(finished.code == 2 && finished.stderr.contains("kustomization.yaml:"), "{finished:?}");
}

#[test]
fn a_folder_with_only_a_standalone_neg_is_judged_and_every_target_must_exist() {
    let wrong_port = r#"{"exposed_ports": {"81": {}}}"#;
    let standalone = web().without("Ingress").set(ON_SERVICE, NEG, wrong_port);
    let root = repository(&[("a/app.yaml", web().text()), ("b/app.yaml", standalone.text())]);
    let finished = check(&root, &[]);
    assert!(finished.code == 1 && finished.stdout.contains("invalid-annotation"), "{finished:?}");
    let finished = check(&root, &["svc/web", "svc/wbe"]);
    assert!(finished.code == 2 && finished.stderr.contains("mean svc/web?"), "{finished:?}");
}

#[test]
fn what_is_no_manifest_is_skipped_in_a_few_lines() {
    let mut files = vec![
        ("app.yaml".to_owned(), web().to_string()),
        ("chart/Chart.yaml".to_owned(), "name: chart\n".to_owned()),
        ("chart/templates/a.yaml".to_owned(), "{{ x }}".to_owned()),
    ];
    for number in 0..50 {
        files.push((
            format!("i18n/{number}.json"),
            r#"{"metadata": {"text": "Details"}, /* a */}"#.to_owned(),
        ));
        files.push((
            format!("ci/{number}.yaml"),
            web_file().set(32, "- {name: web, port: 80, targetPort: $PORT}").text(),
        ));
    }
    let root = repository(&Vec::from_iter(files.iter().map(|(name, text)| (&**name, &**text))));
    let finished = check(&root, &[]);
    assert_eq!((finished.code, finished.stderr.as_str()), (0, ""));
    let text = unwrapped(&finished.stdout);
    for want in ["1 Helm chart", "50 unrendered templates", "50 other YAML or JSON files"] {
        assert!(text.contains(want), "no {want} in {text}");
    }
    let notes = finished.stdout.lines().skip_while(|line| !line.starts_with("note:"));
    assert!(notes.count() < 7, "{}", finished.stdout);
}

#[test]
fn a_log_from_another_cloud_is_pointed_out() {
    let log = access_log(&[("ELB-HealthChecker/2.0", "/", 404), (KUBE_PROBE, "/ready", 200)]);
    let root = repository(&[("app.yaml", web().text()), ("access.log", &log)]);
    let report = check(&root, &["--logs=in/access.log", "--format=json"]).json();
    assert!(report["notes"].to_string().contains("shows ELB-HealthChecker"), "{report:#}");
}
