//! Answers that a real API server gives only now and then, from a stand-in that gives them at once.

use std::io::Write;
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use serde_json::json;
use tempfile::TempDir;

use crate::support::agent::Agent;
use crate::support::command::{binary, finish};
use crate::support::http::read_request;
use crate::support::wait_for;

struct StandIn {
    folder: TempDir,
    /// The first line of each request.
    requests: Receiver<String>,
}

impl StandIn {
    fn start(answer: impl Fn(&str) -> Option<(u16, String)> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = mpsc::channel();
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let request = read_request(&mut stream).0.lines().next().unwrap().to_owned();
                sender.send(request.clone()).ok();
                match answer(&request) {
                    Some((status, body)) => {
                        write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{body}\n")
                            .ok();
                    }
                    None => unanswered.push(stream),
                }
            }
        });
        let config = json!({
            "current-context": "a",
            "clusters": [{"name": "a", "cluster": {"server": server}}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        });
        let this = Self { folder: tempfile::tempdir().unwrap(), requests };
        std::fs::write(this.kubeconfig(), config.to_string()).unwrap();
        this
    }

    fn kubeconfig(&self) -> String {
        self.folder.path().join("kubeconfig").display().to_string()
    }

    fn agent(&self) -> Agent {
        let args = ["--pod-logs", self.folder.path().to_str().unwrap(), "--node-name=node-1"];
        Agent::with_env(&args, &[("KUBECONFIG", &self.kubeconfig())])
    }
}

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
