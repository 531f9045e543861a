//! Which files are read, and which workloads get a sidecar.

use super::{named, named_file, refusal};
use crate::support::folder::folder_of;
use crate::support::injected::{MODES, inject, object, objects, sidecar};
use crate::support::setup::{Setup, yaml};

fn with_database(setup: Setup) -> Setup {
    let template = "{metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}";
    setup.and("apps/v1", "StatefulSet", "db", &format!("{{template: {template}}}"))
}

fn kinds_with_sidecar(manifests: &str) -> Vec<String> {
    let injected = objects(manifests).into_iter().filter(|one| sidecar(one).is_some());
    injected.map(|one| one["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn only_takes_a_workload_by_any_of_kubectls_names() {
    let input = with_database(named());
    for name in ["deploy/web", "Deployment/web", "deployments/web", "deployment.apps/web"] {
        let output = inject(&input, &["--only", name]).success();
        assert_eq!(kinds_with_sidecar(&output), ["Deployment"], "{name}");
        assert!(!output.contains("probelens-statefulset-db"));
    }
    let both = inject(&input, &["--only=sts/db,deploy/web"]).success();
    assert_eq!(kinds_with_sidecar(&both), ["Deployment", "StatefulSet"]);

    let error = refusal(&input, &["--only=deploy/web", "--only=deploy/db"]);
    assert!(error.contains("deployment/db") && error.contains("deployment/web, statefulset/db"));
    assert!(refusal(&input, &["--only=web"]).contains("expected KIND/NAME"));
    let opted_out =
        named().add("Deployment.metadata", "annotations", yaml("{probelens.io/inject: 'false'}"));
    assert!(inject(opted_out, &["--only=deploy/web"]).stderr.contains("has the annotation"));
}

#[test]
fn a_workload_that_is_left_out_keeps_its_sidecar_and_rights() {
    let once = inject(with_database(named()), &[]).success();
    for mode in MODES {
        let twice = inject(&once, &[mode, "--only=deploy/web"]).success();
        assert_eq!(object(&twice, "StatefulSet"), object(&once, "StatefulSet"));
        assert_eq!(objects(&twice)[8..], objects(&once)[8..]);
    }
}

#[test]
fn workloads_that_nothing_leads_to_get_a_warning() {
    let warning = |setup: Setup, flags: &[&str]| {
        let stderr = inject(setup, flags).stderr;
        stderr.lines().find(|line| line.contains("leads to")).unwrap_or_default().to_owned()
    };
    for exposed in [
        named(),
        named().gateway(),
        named().class("nginx"),
        named().without("Ingress").service_type("LoadBalancer"),
    ] {
        assert_eq!(warning(exposed.clone(), &[]), "");
        let line = warning(with_database(exposed), &[]);
        assert!(line.contains("leads to StatefulSet shop/db, so"), "{line}");
        assert!(line.ends_with("--only deployment/web"), "{line}");
    }
    let alone = named().without("Ingress");
    assert_eq!(warning(alone.clone(), &[]), "");
    assert!(
        warning(with_database(alone), &[]).contains("Deployment shop/web, StatefulSet shop/db")
    );
    assert_eq!(warning(with_database(named()), &["--only=sts/db"]), "");
}

#[test]
fn several_files_and_a_folder_give_what_one_file_gives() {
    let policy = named().network_policy("{ports: [{port: 8080}]}").only("NetworkPolicy");
    let whole = format!("{}---\n{policy}", named_file().text());
    let documents: Vec<_> = whole.split("---\n").collect();
    let names = ["a.yaml", "b/service.json", "c.yml", "d.yaml"];
    let folder = folder_of(&[
        (names[0], documents[0].trim_end()),
        (names[1], &objects(documents[1])[0].to_string()),
        (names[2], &format!("---\n{}", documents[2])),
        (names[3], documents[3]),
        ("package.json", r#"{"name": "shop"}"#),
    ]);
    let paths = names.map(|name| format!("--filename={}", folder.path().join(name).display()));
    for mode in MODES {
        let want = objects(&inject(&whole, &[mode]).success());
        let finished = inject("", &[mode, "-f", folder.path().to_str().unwrap()]);
        assert!(finished.stderr.contains("package.json holds no manifests"), "{finished:?}");
        let of_folder = finished.success();
        assert_eq!(objects(&of_folder), want, "{of_folder}");
        assert!(of_folder.starts_with("# A correct set-up."));
        let flags: Vec<_> = paths.iter().map(String::as_str).chain([mode]).collect();
        assert_eq!(inject("", &flags).success(), of_folder);
    }
}

#[test]
fn a_folder_that_is_not_ready_to_apply_is_refused() {
    let web = named_file().text();
    let template = named_file().set(17, "ports: [{name: app, containerPort: {{ port }}}]").text();
    for (name, text, want) in [
        ("base/kustomization.yaml", "namePrefix: prod-\n", "kubectl kustomize"),
        ("Chart.yaml", "name: shop\n", "helm template"),
        ("more.yaml", &*template, "template"),
        ("more.yaml", "apiVersion: v1\nkind: [\n", "more.yaml"),
    ] {
        let folder = folder_of(&[("templates/web.yaml", &web), (name, text)]);
        let error = refusal("", &["-f", folder.path().to_str().unwrap()]);
        assert!(error.contains(want), "{error}");
    }
    let empty = folder_of(&[]);
    assert!(refusal("", &["-f", empty.path().to_str().unwrap()]).contains("holds no Kubernetes"));
}

#[test]
fn an_object_in_two_files_gets_a_warning() {
    let web = named_file().text();
    let folder = folder_of(&[("prod/web.yaml", &web), ("staging/web.yaml", &web)]);
    let finished = inject("", &["-f", folder.path().to_str().unwrap()]);
    assert!(finished.stderr.contains("prod/web.yaml:2 and again at"), "{finished:?}");
    assert_eq!(kinds_with_sidecar(&finished.success()), ["Deployment", "Deployment"]);
}
