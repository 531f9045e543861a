//! A stand-in for a kubelet's log endpoint, so that the real API server can serve `pods/log`.
//!
//! A real kubelet would take over the host, so only the suite `node` has one.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};

use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use super::apiserver::ApiServer;

#[derive(Default)]
struct State {
    /// By `NAMESPACE/POD/CONTAINER`.
    logs: HashMap<String, Vec<(Timestamp, String)>>,
    requests: Vec<String>,
    /// A stream ends when this changes.
    generation: u64,
    is_stopped: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

/// Serves the logs of the pods whose `nodeName` is this node's name.
pub struct Node {
    shared: Arc<Shared>,
    port: u16,
}

impl Node {
    pub fn start(api: &ApiServer, name: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::new(Shared::default());
        let (tls, for_thread) = (tls_config(), shared.clone());
        std::thread::spawn(move || {
            let is_running = |_: &TcpStream| !for_thread.state.lock().unwrap().is_stopped;
            for socket in listener.incoming().flatten().take_while(is_running) {
                let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
                let shared = for_thread.clone();
                std::thread::spawn(move || answer(stream, &shared).ok());
            }
        });
        api.add_node(name, json!({}), port);
        Self { shared, port }
    }

    /// Adds lines to the log of `NAMESPACE/POD/CONTAINER`, written now.
    pub fn log(&self, container: &str, lines: &str) {
        lines.lines().for_each(|line| self.log_at(container, Timestamp::now(), line));
    }

    pub fn log_at(&self, container: &str, time: Timestamp, line: &str) {
        self.change(|state| {
            state.logs.entry(container.to_owned()).or_default().push((time, line.to_owned()));
        });
    }

    /// Ends every open stream, as a kubelet does on rotation or when a container exits.
    pub fn end_streams(&self) {
        self.change(|state| state.generation += 1);
    }

    /// The target of each request so far, with its query.
    pub fn requests(&self) -> Vec<String> {
        self.shared.state.lock().unwrap().requests.clone()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.shared.state.lock().unwrap());
        self.shared.changed.notify_all();
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.change(|state| state.is_stopped = true);
        self.end_streams();
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}

fn tls_config() -> Arc<ServerConfig> {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[expect(deprecated, reason = "ring is what the program itself uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider);
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap())
}

fn answer(mut stream: StreamOwned<ServerConnection, TcpStream>, shared: &Shared) -> io::Result<()> {
    let head = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
    let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let container = path.trim_start_matches("/containerLogs/");
    let query: HashMap<_, _> = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
    let number = |key| query.get(key).map(|value| value.parse::<usize>().unwrap());
    // The API server passes `sinceTime` on in whole seconds, so a reader sees repeats.
    let since = query.get("sinceTime").map(|time| time.replace("%3A", ":").parse().unwrap());
    let ago = |seconds| Timestamp::now() - SignedDuration::from_secs(seconds as i64);
    let since = since.or(number("sinceSeconds").map(ago)).unwrap_or(Timestamp::MIN);

    let mut state = shared.state.lock().unwrap();
    state.requests.push(target.to_owned());
    let generation = state.generation;
    let length = |state: &State| state.logs.get(container).map_or(0, Vec::len);
    let mut next = number("tailLines").map_or(0, |tail| length(&state).saturating_sub(tail));
    let mut budget = number("limitBytes").unwrap_or(usize::MAX);
    let mut bytes = b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n".to_vec();
    loop {
        let lines = state.logs.get(container).into_iter().flatten().skip(next);
        for (time, line) in lines.filter(|(time, _)| *time >= since) {
            let stamp = query.contains_key("timestamps").then(|| format!("{time:.9} "));
            let line = format!("{}{line}\n", stamp.unwrap_or_default());
            bytes.extend(line.bytes().take(budget));
            budget = budget.saturating_sub(line.len());
        }
        next = length(&state);
        let goes_on = query.contains_key("follow") && state.generation == generation && budget > 0;
        drop(state);
        stream.write_all(&std::mem::take(&mut bytes))?;
        if !goes_on {
            stream.conn.send_close_notify();
            return stream.flush();
        }
        stream.flush()?;
        let is_idle = |state: &mut State| length(state) == next && state.generation == generation;
        state = shared.changed.wait_while(shared.state.lock().unwrap(), is_idle).unwrap();
    }
}
