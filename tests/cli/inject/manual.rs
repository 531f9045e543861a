//! The sidecar that the manual gives for pasting is the one that `inject` adds.

use serde_json::{Value, json};

use crate::support::injected::{IMAGE, inject, objects};
use crate::support::repository_file;

const BARE: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}
spec: {template: {spec: {serviceAccountName: web, containers: [{name: app, image: app}]}}}\n";

fn read(file: &str) -> String {
    std::fs::read_to_string(repository_file(file)).unwrap()
}

/// The documents of each YAML block in the manual's section.
fn blocks() -> Vec<Vec<Value>> {
    let image = concat!("YOUR-REGISTRY/probelens:", env!("CARGO_PKG_VERSION"));
    let page = read("docs/inject.md").replace(image, IMAGE);
    let (_, section) = page.split_once("\n## A sidecar for your own chart").unwrap();
    let blocks = section.split("```yaml\n").skip(1);
    blocks.map(|rest| objects(rest.split_once("```").unwrap().0)).collect()
}

/// What `inject` adds to the pod's template, and the objects that it adds.
fn added(mode: &str) -> (Value, Vec<Value>) {
    let mut output = objects(&inject(BARE, &[mode]).success());
    let template = output.remove(0)["spec"]["template"].take();
    let mut spec = template["spec"].as_object().unwrap().clone();
    spec.retain(|key, _| key != "serviceAccountName" && key != "containers");
    (json!({"metadata": {"labels": template["metadata"]["labels"]}, "spec": spec}), output)
}

#[test]
fn the_sidecar_to_paste_is_what_inject_adds() {
    let blocks = blocks();
    assert_eq!(added("--mode=log-api"), (blocks[0][0].clone(), blocks[1].clone()));
}

#[test]
fn the_shipped_scrape_objects_find_it() {
    let template = &blocks()[0][0];
    let port = &template["spec"]["initContainers"][0]["ports"][0]["name"];
    for (component, endpoints) in
        [("managed-prometheus", "endpoints"), ("prometheus-operator", "podMetricsEndpoints")]
    {
        let shipped =
            objects(&read(&format!("deploy/kustomize/components/{component}/rendered.yaml")));
        let finds_it = |object: &Value| {
            let spec = &object["spec"];
            spec["selector"]["matchLabels"] == template["metadata"]["labels"]
                && spec[endpoints][0]["port"] == *port
        };
        assert!(shipped.iter().any(finds_it), "{component}");
    }
}
