//! A running proxy, and the socket behind it.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::SockRef;

use crate::support::agent::Agent;
use crate::support::process::free_port;
use crate::support::{wait_for, wait_until};

pub const FAILURES: &str = "probelens_proxy_failures_total";
pub const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

pub fn request(agent: &str, path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: 10.0.0.7\r\nUser-Agent: {agent}\r\n\r\n")
}

pub struct Rig {
    pub agent: Agent,
    pub port: u16,
    app_port: u16,
    app: Option<TcpListener>,
}

impl Rig {
    pub fn start(flags: &[&str]) -> Self {
        let app_port = free_port();
        Self::with_app(app_port, Some(listen(app_port)), flags)
    }

    pub fn without_app() -> Self {
        Self::with_app(free_port(), None, &[])
    }

    fn with_app(app_port: u16, app: Option<TcpListener>, flags: &[&str]) -> Self {
        let port = free_port();
        let route = format!("127.0.0.1:{port}=127.0.0.1:{app_port}");
        let agent = Agent::start(&[&["--proxy", &route], flags].concat());
        // An answer, unlike an open port, shows that start-up is over.
        agent.metrics();
        Self { agent, port, app_port, app }
    }

    pub fn start_app(&mut self) {
        self.app = Some(listen(self.app_port));
        self.wait_for_gauge("probelens_proxy_upstream_up", 1.0);
    }

    pub fn stop_app(&mut self) {
        // A child that another test is starting may hold a copy of the socket for a moment.
        SockRef::from(&self.app.take().unwrap()).shutdown(std::net::Shutdown::Both).ok();
    }

    pub fn dial(&self) -> Peer {
        Peer::new(wait_for("the proxy to accept", || self.try_dial()))
    }

    pub fn try_dial(&self) -> Option<TcpStream> {
        TcpStream::connect(("127.0.0.1", self.port)).ok()
    }

    pub fn accept(&self) -> Peer {
        // Waking at once matters to the tests that open hundreds of connections.
        let listener = self.app.as_ref().unwrap();
        let patience = Timespec { tv_sec: 1, tv_nsec: 0 };
        poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&patience)).ok();
        Peer::new(wait_for("a connection to the app", || self.try_accept()))
    }

    pub fn try_accept(&self) -> Option<TcpStream> {
        self.app.as_ref().unwrap().accept().ok().map(|(stream, _)| stream)
    }

    /// The client's end and the app's end of a new connection.
    pub fn connect(&self) -> (Peer, Peer) {
        (self.dial(), self.accept())
    }

    /// One request and its answer, on a connection that stays open.
    pub fn exchange(&self, request: &str, answer: &str) -> (Peer, Peer) {
        let (mut client, mut app) = self.connect();
        client.pass(request, &mut app);
        app.pass(answer, &mut client);
        (client, app)
    }

    pub fn wait_for_gauge(&self, name: &str, want: f64) {
        wait_until(name, || self.agent.metrics().sum(name, &[]) == want);
    }
}

pub fn listen(port: u16) -> TcpListener {
    // A child that another test is starting may still hold the socket that found the port free.
    let listener = wait_for("the port", || TcpListener::bind(("127.0.0.1", port)).ok());
    listener.set_nonblocking(true).unwrap();
    listener
}

pub struct Peer(pub TcpStream);

impl Peer {
    pub fn new(stream: TcpStream) -> Self {
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        Self(stream)
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).unwrap();
    }

    #[track_caller]
    pub fn expect(&mut self, want: impl AsRef<[u8]>) {
        let mut got = vec![0; want.as_ref().len()];
        self.0.read_exact(&mut got).unwrap();
        assert_eq!(got.escape_ascii().to_string(), want.as_ref().escape_ascii().to_string());
    }

    /// Sends bytes, and requires exactly those to come out at the other end.
    #[track_caller]
    pub fn pass(&mut self, bytes: impl AsRef<[u8]>, to: &mut Self) {
        self.send(&bytes);
        to.expect(bytes);
    }

    pub fn read_head(&mut self) -> Option<String> {
        let (mut head, mut byte) = (Vec::new(), [0]);
        while !head.ends_with(b"\r\n\r\n") {
            self.0.read_exact(&mut byte).ok()?;
            head.extend(byte);
        }
        String::from_utf8(head).ok()
    }

    pub fn half_close(&self) {
        self.0.shutdown(std::net::Shutdown::Write).unwrap();
    }

    pub fn reset(self) {
        SockRef::from(&self.0).set_linger(Some(Duration::ZERO)).unwrap();
    }

    #[track_caller]
    pub fn expect_close(&mut self) {
        assert_eq!(self.0.read(&mut [0]).map_err(|error| error.kind()), Ok(0));
    }

    #[track_caller]
    pub fn expect_reset(&mut self) {
        assert_eq!(
            self.0.read(&mut [0]).map_err(|error| error.kind()),
            Err(ErrorKind::ConnectionReset)
        );
    }
}
