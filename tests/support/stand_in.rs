//! A stand-in for an API server, whose answers a test chooses.

use std::io::Write;
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::agent::Agent;
use super::http::read_request;

pub struct StandIn {
    folder: TempDir,
    /// The first line of each request.
    pub requests: Receiver<String>,
}

impl StandIn {
    /// `answer` gets the first line of each request. With `None` the request is left waiting.
    pub fn start(answer: impl Fn(&str) -> Option<(u16, String)> + Send + 'static) -> Self {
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

    /// It lists each object under its kind, and leaves every watch open.
    pub fn holding(objects: Vec<Value>) -> Self {
        Self::start(move |request| {
            let is_asked_for = |object: &&Value| {
                let kind = object["kind"].as_str().unwrap().to_lowercase();
                ["s", "es"].iter().any(|plural| request.contains(&format!("/{kind}{plural}?")))
            };
            let items = Vec::from_iter(objects.iter().filter(is_asked_for));
            let list = json!({"metadata": {"resourceVersion": "1"}, "items": items});
            (!request.contains("watch=true")).then(|| (200, list.to_string()))
        })
    }

    pub fn kubeconfig(&self) -> String {
        self.folder.path().join("kubeconfig").display().to_string()
    }

    pub fn agent(&self) -> Agent {
        let args = ["--pod-logs", self.folder.path().to_str().unwrap(), "--node-name=node-1"];
        Agent::with_env(&args, &[("KUBECONFIG", &self.kubeconfig())])
    }
}
