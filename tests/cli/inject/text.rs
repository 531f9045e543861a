//! What becomes of the user's text.

use serde_json::{Value, json};

use super::{named, named_file, refusal};
use crate::support::command::{probelens, probelens_with_input};
use crate::support::injected::{IMAGE, MODES, WORKLOADS, inject, object, objects, sidecar};
use crate::support::repository_file;

#[test]
fn each_mode_prints_what_was_reviewed() {
    for mode in ["log-api", "file", "capture", "proxy"] {
        let finished = inject(named_file().without_ingress().text(), &["--mode", mode]);
        insta::assert_snapshot!(mode, format!("{}\n{}", finished.stderr, finished.stdout));
    }
}

#[test]
fn twice_is_the_same_as_once() {
    for flags in MODES.iter().flat_map(|mode| [[*mode, "--events"], [*mode, "--events=false"]]) {
        let once = inject(WORKLOADS, &flags).success();
        assert_ne!(once, WORKLOADS);
        assert_eq!(inject(&once, &flags).success(), once, "{flags:?}");
    }
}

#[test]
fn a_second_run_changes_the_mode_or_the_image_as_if_it_were_the_first() {
    let manifests = named().probe("httpGet: {path: /ready, port: app}").to_string();
    for (first, second) in MODES.iter().flat_map(|first| MODES.map(|second| (*first, second))) {
        let earlier = probelens_with_input(&["inject", first], &manifests).success();
        let [changed, direct] = [&earlier, &manifests].map(|text| inject(text, &[second]));
        assert_eq!(changed.stderr, direct.stderr);
        assert_eq!(objects(&changed.stdout), objects(&direct.stdout), "{first} then {second}");
    }
    let narrowed = inject(inject(&manifests, &[]).success(), &["--mode=file", "--events=false"]);
    assert_eq!(object(&narrowed.success(), "Role")["rules"], json!([]));
}

#[test]
fn comments_and_other_documents_stay() {
    let documents: Vec<_> = WORKLOADS.split("---\n").collect();
    for mode in MODES {
        let output = inject(WORKLOADS, &[mode]).success();
        let written: Vec<_> = output.split("---\n").collect();
        assert_eq!([0, 2, 4].map(|at| written[at]), [0, 2, 4].map(|at| documents[at]));
        let mut lines = written[1].lines();
        let is_renamed = |line: &str| line.contains(": http") || line.contains("\"http\"");
        for line in documents[1].lines().filter(|line| mode != MODES[2] || !is_renamed(line)) {
            assert!(lines.any(|kept| kept == line), "{mode} lost `{line}`:\n{output}");
        }
        assert!(output.contains("  # the Service knows this name\n"));
    }
}

#[test]
fn an_anchor_that_others_share_is_not_changed_for_them() {
    let manifests = named_file()
        .set(6, "namespace: shop\nlabels: &labels {app: web}")
        .set(9, "matchLabels: *labels")
        .set(12, "labels: *labels")
        .text();
    let finished = inject(manifests, &[]);
    assert!(finished.stdout.contains("matchLabels: *labels"), "{finished:?}");

    let manifests = "# Lost.\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:
  template:\n    metadata:\n      labels: &labels\n        app: web
    spec: {containers: [{name: app, image: app}]}\n  selector: {matchLabels: *labels}\n";
    let finished = inject(manifests, &[]);
    assert!(finished.stderr.contains("without comments or anchors"), "{finished:?}");
    let deployment = object(&finished.stdout, "Deployment");
    assert_eq!(deployment["spec"]["selector"], json!({"matchLabels": {"app": "web"}}));
    assert!(sidecar(&deployment).is_some());
}

#[test]
fn json_stays_json_and_windows_lines_stay_so() {
    let want = objects(&inject(named(), &[]).success());
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects(named().text())});
    let output = inject(list.to_string(), &[]).success();
    let values: Vec<Value> =
        serde_json::Deserializer::from_str(&output).into_iter().map(Result::unwrap).collect();
    assert_eq!([values[0]["items"].as_array().unwrap(), &values[1..]].concat(), want);
    assert_eq!(inject(&output, &[]).success(), output);

    let output = inject(named_file().text().trim_end().replace('\n', "\r\n"), &[]).success();
    assert_eq!(output, inject(named_file().text(), &[]).success().replace('\n', "\r\n"));
}

#[test]
fn the_default_image_is_the_charts_and_comes_with_a_warning() {
    let path = |file| repository_file(file).display().to_string();
    let finished = probelens(&["inject", "-f", &path("tests/fixtures/manifests/web.yaml")]);
    let shipped = std::fs::read_to_string(path("deploy/kustomize/base/rendered.yaml")).unwrap();
    let [injected, shipped] = [(&finished.stdout, "Deployment"), (&shipped, "DaemonSet")]
        .map(|(text, kind)| sidecar(&object(text, kind)).unwrap()["image"].clone());
    assert!(injected == shipped && injected != IMAGE);
    assert!(finished.stderr.contains("no image is published"));
}

#[test]
fn bad_input_gives_its_place_and_no_manifests() {
    let with_line = |number, line| named_file().set(number, line).text();
    for (manifests, want) in [
        (String::new(), "holds no Kubernetes objects"),
        (with_line(22, "kind: service"), "<stdin>:22: `kind` must be Service"),
        (with_line(3, "kind: Deployment."), "<stdin>:3: `kind` must be Deployment"),
        (with_line(3, "kind: \u{ff24}eployment"), "`kind` must be in ASCII letters"),
        (with_line(3, "kind:\u{a0}Deployment"), "<stdin>:3: this line has a no-break space"),
        (with_line(5, ""), "`metadata.name` is missing"),
        (named_file().text() + "---\na: [\n", "<stdin>:51: not valid YAML"),
        (
            with_line(16, "image: web\nvolumeMounts: none"),
            "<stdin>:17: Deployment shop/web: `volumeMounts`",
        ),
        ("apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n".to_owned(), "`containers` is missing"),
    ] {
        let error = refusal(&manifests, &[]);
        assert!(error.contains(want), "{error}");
    }
    assert!(refusal(named(), &["--log=/var/log/a/b.log"]).contains("needs --mode file"));
    assert!(refusal("", &["-f", "/nonexistent"]).contains("cannot read /nonexistent"));
    assert!(probelens(&["inject", "--image=/probelens:1"]).stderr.contains("expected an image"));
}
