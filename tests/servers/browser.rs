//! Headless Chromium, driven over its DevTools protocol.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use tungstenite::stream::MaybeTlsStream;
use tungstenite::{Message, WebSocket};

use crate::support::process::{Process, free_port};
use crate::support::{http, wait_for, wait_until};

pub struct Browser {
    tab: WebSocket<MaybeTlsStream<TcpStream>>,
    calls: u64,
    /// Every URL that the page has asked for.
    pub requests: Vec<String>,
    _process: Process,
    _profile: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let (profile, port) = (tempfile::tempdir().unwrap(), free_port());
        let mut command = Command::new("chromium");
        command.args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--log-level=3",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            &format!("--remote-debugging-port={port}"),
            &format!("--user-data-dir={}", profile.path().display()),
            "about:blank",
        ]);
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let process = Process::serve(&mut command, port);
        let address = wait_for("a tab", || {
            let tabs: Vec<Value> = serde_json::from_str(&http::get(port, "/json").body).ok()?;
            let tab = tabs.iter().find(|tab| tab["type"] == "page")?;
            Some(tab["webSocketDebuggerUrl"].as_str()?.to_owned())
        });
        let (tab, _) = tungstenite::connect(address).unwrap();
        let mut browser =
            Self { tab, calls: 0, requests: Vec::new(), _process: process, _profile: profile };
        browser.call("Network.enable", json!({}));
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser.call("Page.navigate", json!({"url": url}));
        browser.wait_until("location.protocol == 'http:' && document.readyState == 'complete'");
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let call = json!({"id": self.calls, "method": method, "params": params});
        self.tab.send(Message::text(call.to_string())).unwrap();
        loop {
            let mut message: Value =
                serde_json::from_slice(&self.tab.read().unwrap().into_data()).unwrap();
            if message["method"] == "Network.requestWillBeSent" {
                self.requests.push(message["params"]["request"]["url"].as_str().unwrap().into());
            }
            if message["id"] == self.calls {
                assert_eq!(message["error"], Value::Null, "{method}");
                return message["result"].take();
            }
        }
    }

    /// Runs JavaScript as if the user had set it off.
    pub fn eval(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true, "userGesture": true});
        let mut result = self.call("Runtime.evaluate", params);
        assert_eq!(result["exceptionDetails"], Value::Null, "{expression}");
        result["result"]["value"].take()
    }

    /// Saves what the screen shows, if `PROBELENS_SCREENSHOTS` names a folder.
    pub fn save_screenshot(&mut self, name: &str) {
        let Some(folder) = std::env::var_os("PROBELENS_SCREENSHOTS") else { return };
        let picture = self.call("Page.captureScreenshot", json!({}));
        let decode = format!("[...atob({})].map(byte => byte.charCodeAt())", picture["data"]);
        let bytes: Vec<u8> = serde_json::from_value(self.eval(&decode)).unwrap();
        std::fs::write(Path::new(&folder).join(format!("{name}.png")), bytes).unwrap();
    }

    pub fn wait_until(&mut self, condition: &str) {
        wait_until(condition, || self.eval(condition) == true);
    }
}
