//! Manifests as people have them, and as they break.

use serde_json::json;

use crate::support::check::{check, report};
use crate::support::command::{binary, finish, probelens};
use crate::support::folder::{add_files, folder_of};
use crate::support::injected::objects;
use crate::support::setup::{findings, web, web_file, yaml};

const FOUND: [&str; 1] = ["warning probe-not-adopted other-port"];

fn broken() -> String {
    web_file().health_port().text()
}

#[test]
fn encodings_and_empty_documents_keep_the_line() {
    let utf16: Vec<u8> =
        format!("\u{feff}{}", broken()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    // Files that were joined with `cat` each bring a byte order mark.
    let joined = web_file().health_port().before(21, "\u{feff}").before(34, "\u{feff}");
    for (bytes, line) in [
        (broken().into_bytes(), 18),
        (format!("\u{feff}{}", broken().replace('\n', "\r\n")).into_bytes(), 18),
        (joined.text().into_bytes(), 18),
        (utf16, 18),
        ([b"# caf\xe9\n", broken().as_bytes()].concat(), 19),
        (format!("---\n# Source: a.yaml\n---\n\n--- # b\n{}...\n---\n", broken()).into_bytes(), 23),
        (format!("%YAML 1.1\n---\n{}", broken()).into_bytes(), 20),
    ] {
        let (code, found) = report(&bytes, &[]);
        assert_eq!((code, findings(&found)), (1, FOUND.map(String::from).to_vec()));
        assert_eq!(found["backends"][0]["findings"][0]["line"], line);
    }
}

#[test]
fn lists_are_read_in_yaml_and_json() {
    let objects = objects(&broken());
    let items = serde_saphyr::to_string(&objects).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let stream: Vec<_> = objects.iter().map(ToString::to_string).collect();
    let tabbed = serde_json::to_string_pretty(&list).unwrap().replace("  ", "\t");
    for text in [
        format!("apiVersion: v1\nitems:\n{items}kind: List\n"),
        list.to_string(),
        tabbed,
        stream.join("\n"),
    ] {
        assert_eq!(findings(&report(&text, &[]).1), FOUND, "{text}");
    }
}

#[test]
fn every_kind_of_workload_is_read() {
    let template = web().get("Deployment.spec.template").to_string();
    let rest = || web().without("Deployment");
    let kinds = [
        "apps/v1 StatefulSet",
        "apps/v1 DaemonSet",
        "apps/v1 ReplicaSet",
        "v1 ReplicationController",
        "batch/v1 Job",
        "argoproj.io/v1alpha1 Rollout",
    ];
    let plain = kinds
        .map(|kind| kind.split_once(' ').unwrap())
        .map(|(api, kind)| rest().and(api, kind, "web", &format!("{{template: {template}}}")));
    let cron = rest().and(
        "batch/v1",
        "CronJob",
        "web",
        &format!("{{jobTemplate: {{spec: {{template: {template}}}}}}}"),
    );
    for manifests in plain.into_iter().chain([cron, web().pod("web").without("Deployment")]) {
        assert_eq!(
            report(&manifests, &[]).1["backends"][0]["lb_check"]["path"],
            "/ready",
            "{manifests}"
        );
    }
}

#[test]
fn anchors_and_merges_are_followed() {
    let manifests = web_file()
        .set(17, "ports: [{containerPort: &port 8080}]")
        .set(18, "livenessProbe: &probe {httpGet: {path: /up, port: *port}}\nreadinessProbe:")
        .set(19, "<<: *probe")
        .text();
    assert_eq!(report(manifests, &[]).1["backends"][0]["lb_check"]["path"], "/up");
}

#[test]
fn a_namespace_is_assumed_only_for_the_report() {
    let bare = web().health_port().remove("*.metadata", "namespace");
    assert_eq!(report(&bare, &[]).1["backends"][0]["service"], "default/web");
    assert!(!check(&bare, &["--print-fix"]).stdout.contains("namespace"));
    let mixed = bare.add("Ingress.metadata", "namespace", "shop");
    let unjudged = check(&mixed, &[]);
    assert!(unjudged.code == 3 && unjudged.stdout.contains("in the namespace default"));
    assert_eq!(
        check(&mixed, &["-n", "shop", "--print-fix"]).stdout.matches("namespace: shop").count(),
        2
    );
}

#[test]
fn a_folder_is_searched_and_a_broken_file_costs_only_itself() {
    let (names, manifests) = (["a/app.yml", "a/b/service.YAML", "ingress.yaml"], broken());
    let folder = folder_of(&Vec::from_iter(names.into_iter().zip(manifests.split("---\n"))));
    add_files(
        &folder,
        &[
            ("values.yaml", "replicas: 2\n"),
            ("README.md", "not: [yaml"),
            (".git/x.yaml", "not: [yaml"),
        ],
    );
    std::os::unix::fs::symlink(folder.path(), folder.path().join("loop")).unwrap();
    let run = || probelens(&["check", "-f", folder.path().to_str().unwrap()]);
    assert_eq!((run().code, run().stderr.as_str()), (1, ""));

    add_files(
        &folder,
        &[
            ("bad.yaml", "apiVersion: v1\na: [\n"),
            ("chart/Chart.yaml", "name: chart\n"),
            ("chart/templates/a.yaml", "{{ x }}"),
        ],
    );
    let finished = run();
    assert!(finished.code == 2 && finished.stdout.contains("a/app.yml:18"), "{finished:?}");
    assert!(
        finished.stderr.contains("bad.yaml:") && finished.stdout.contains("Skipped 1 Helm chart")
    );
}

#[test]
fn broken_input_is_refused_with_its_place_and_cause() {
    let with_line = |number, line| web_file().set(number, line).text();
    for (text, want) in [
        (with_line(20, "----"), ":20: documents are separated by exactly three dashes"),
        (format!("----\n{}", web_file().text()), ":1: documents are separated"),
        (with_line(20, ""), ":21: `kind` appears twice"),
        (with_line(5, "name: {{ .Release.Name }}"), ":5: this is a template"),
        (
            with_line(37, "name: a-{{ .Release.Name }}"),
            ":37: Ingress shop/a-{{ .Release.Name }}: `name` must be a name. This looks like a template",
        ),
        (format!("{{{{- if .Values.on }}}}\n{}", web_file().text()), ":1: this is a template"),
        (
            web_file().remove(14).before(14, "\tcontainers:\n").text(),
            ":14: YAML is indented with spaces",
        ),
        (
            with_line(32, "- {name: web, port: '80', targetPort: 8080}"),
            ":32: Service shop/web: `port` must be a number from 1 to 65535. Take the quotes off",
        ),
        (
            with_line(32, "- {name: web, port: 65536, targetPort: 8080}"),
            ":32: Service shop/web: `port` must be a number",
        ),
        (with_line(32, "- {name: web, port: 80, targetPort: $PORT}"), "This looks like a template"),
        (
            with_line(32, "{name: web, port: 80, targetPort: 8080}"),
            ":31: Service shop/web: `ports` must be a list",
        ),
        (with_line(22, ""), ":21: `kind` is missing"),
        (with_line(34, "apiVersion: v1"), "`apiVersion` must be networking.k8s.io/v1"),
        (with_line(29, "type: *nothing"), ":29: not valid YAML"),
        (String::new(), "<stdin>: it holds no Kubernetes objects"),
        ("Error: chart not found\n".to_owned(), "it holds no Kubernetes objects"),
        ("\x1f\0\0".to_owned(), "NUL bytes"),
    ] {
        let finished = check(&text, &[]);
        assert!(finished.code == 2 && finished.stderr.contains(want), "{want}\n{finished:#?}");
    }
}

#[test]
fn an_unknown_operator_of_a_selector_is_refused() {
    let spec = "{podSelector: {matchExpressions: [{key: tier, operator: in, values: [db]}]}}";
    let finished = check(web().and("networking.k8s.io/v1", "NetworkPolicy", "db", spec), &[]);
    assert!(finished.code == 2 && finished.stderr.contains("must be In, NotIn"), "{finished:?}");
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs: String = (1..30)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1))
        .collect();
    let chain: String =
        (1..300).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
    for (text, want) in [
        (format!("a0: &a0 x\n{laughs}"), "aliases expand to more than 4 MB"),
        (format!("a0: &a0 x\n{chain}"), "nested more than 200 deep"),
        ("[".repeat(100_000), "nested more than 200 deep"),
        ("- ".repeat(100_000), "nested more than 200 deep"),
        (" ".repeat((64 << 20) + 1), "larger than 64 MiB"),
    ] {
        let finished = check(text, &[]);
        assert!(finished.code == 2 && finished.stderr.contains(want), "{want}\n{finished:#?}");
    }
}

#[test]
fn one_ingress_can_be_named() {
    let other =
        "{ingressClassName: gce, defaultBackend: {service: {name: api, port: {number: 80}}}}";
    let manifests = web().and("networking.k8s.io/v1", "Ingress", "other", other);
    assert_eq!(
        ["ingress/front", "ing/other", "ingress/none", "file.yaml"].map(|name| check(
            &manifests,
            &[name]
        )
        .code),
        [0, 1, 2, 2]
    );
}

#[test]
fn with_no_cluster_the_error_points_to_files() {
    let finished = finish(binary().arg("check"), "");
    assert!(finished.code == 2 && finished.stderr.contains("give -f"), "{finished:?}");
}

#[test]
fn a_name_can_be_no_flag_and_no_terminal_control_and_of_any_length() {
    let named = |name: &str| web().health_port().named(name);
    let dashed = check(named("--kubeconfig=x"), &[]);
    assert!(dashed.code == 2 && dashed.stderr.contains("start with a dash"), "{dashed:?}");
    let json = check(named("a\u{9b}"), &["--format=json"]).stdout;
    assert!(json.contains("a\\u009b") && !json.contains('\u{9b}'), "{json}");
    assert_eq!(check(named(&"a".repeat(70_000)), &[]).code, 1);
}

#[test]
fn a_pod_that_only_its_gate_holds_back_is_not_blamed() {
    let pod = |containers: &str| {
        let conditions = format!(
            "[{{type: Ready, status: 'False'}}, {{type: ContainersReady, status: '{containers}'}}]"
        );
        let setup = web()
            .pod("web-0")
            .without("Deployment")
            .add("Pod.spec", "readinessGates", yaml("[{conditionType: g}]"))
            .add("Pod", "status", json!({"phase": "Running", "conditions": yaml(&conditions)}));
        check(setup, &[]).stdout
    };
    assert!(pod("False").contains("no pod is Ready"));
    assert!(!pod("True").contains("no pod is Ready"));
}
