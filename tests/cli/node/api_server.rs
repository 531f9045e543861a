//! Answers that a real API server gives only now and then, from a stand-in that gives them at once.

use serde_json::json;

use crate::support::command::{binary, finish};
use crate::support::stand_in::StandIn;
use crate::support::wait_for;

#[test]
fn a_watch_resumes_from_a_bookmark_without_a_new_list() {
    let bookmark = json!({"type": "BOOKMARK", "object": {
        "kind": "Pod", "apiVersion": "v1", "metadata": {"resourceVersion": "12"},
        "spec": {"containers": null}, "status": {},
    }});
    let list = json!({"metadata": {"resourceVersion": "7"}, "items": []});
    let server = StandIn::start(move |request| match request {
        _ if request.contains("resourceVersion=12") => None,
        _ if request.contains("watch=true") => Some((200, bookmark.to_string())),
        _ => Some((200, list.to_string())),
    });
    let _agent = server.agent();

    let requests = [(); 3].map(|()| wait_for("a request", || server.requests.try_recv().ok()));
    assert!(!requests[0].contains("watch=true"), "{requests:#?}");
    assert!(requests[1].contains("resourceVersion=7"), "{requests:#?}");
    assert!(requests[2].contains("resourceVersion=12"), "{requests:#?}");
}

#[test]
fn a_503_is_shown_with_its_message_and_no_request_is_repeated() {
    let status = json!({"kind": "Status", "code": 503, "message": "etcd has no leader"});
    let server = StandIn::start(move |_| Some((503, status.to_string())));

    let checked = finish(binary().env("KUBECONFIG", server.kubeconfig()).arg("check"), "");
    assert!(format!("{checked:?}").contains("etcd has no leader"), "{checked:#?}");
    let mut requests: Vec<_> = server.requests.try_iter().collect();
    requests.sort();
    assert!(requests.windows(2).all(|pair| pair[0] != pair[1]), "{requests:#?}");

    let sources = server.agent().status()["sources"].to_string();
    assert!(sources.contains("etcd has no leader (status 503)"), "{sources}");
}

#[test]
fn a_list_of_services_that_fails_is_not_taken_for_no_load_balancers() {
    let status = json!({"kind": "Status", "code": 500, "message": "etcd timed out"});
    let list = json!({"metadata": {"resourceVersion": "7"}, "items": []});
    let server = StandIn::start(move |request| match request {
        _ if request.contains("/services") => Some((500, status.to_string())),
        _ => Some((200, list.to_string())),
    });

    let checked = finish(binary().env("KUBECONFIG", server.kubeconfig()).arg("check"), "");
    assert!(format!("{checked:?}").contains("etcd timed out"), "{checked:#?}");
}

#[test]
fn a_list_that_fails_keeps_the_other_backends_from_an_all_clear() {
    let list_of = |spec| {
        let object = json!({"metadata": {"name": "web", "namespace": "default"}, "spec": spec});
        Some((200, json!({"items": [object]}).to_string()))
    };
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let service = json!({"type": "NodePort", "selector": {"app": "web"}, "ports": [{"port": 80}]});
    let server = StandIn::start(move |request| match request {
        _ if request.contains("/httproutes") => Some((500, json!({"code": 500}).to_string())),
        _ if request.contains("/ingresses") => list_of(json!({"defaultBackend": backend})),
        _ if request.contains("/services") => list_of(service.clone()),
        _ => Some((200, json!({"items": []}).to_string())),
    });

    let mut check = binary();
    check.env("KUBECONFIG", server.kubeconfig()).args([
        "check",
        "--ignore=no-pods",
        "--probe=never",
    ]);
    let checked = finish(&mut check, "");
    assert_eq!(checked.code, 3, "{checked:#?}");
    assert!(checked.stdout.contains("Cannot tell: the httproutes"), "{checked:#?}");
}
