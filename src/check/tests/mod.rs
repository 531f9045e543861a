//! What `evaluate` does with running pods, which manifests alone cannot show.

mod answers;
mod asking;

use serde_json::{Value, json};

use super::Options;
use crate::clouds::add_to;
use crate::k8s::{Store, load};

fn ready_pod(app: &str, number: usize) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": format!("{app}-{number}"), "labels": {"app": app}},
        "spec": {"containers": [{"name": "app", "ports": [{"containerPort": 8080}]}]},
        "status": {
            "phase": "Running",
            "podIP": "192.0.2.7",
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    })
}

fn store_of(objects: &[Value]) -> Store {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let input = load("test", list.to_string().as_bytes(), None);
    assert_eq!(input.errors, []);
    let mut store = Store::default();
    for object in input.objects {
        add_to(&mut store, object).unwrap();
    }
    store
}

fn asking_options() -> Options {
    Options { asks_pods: true, ..Options::default() }
}
