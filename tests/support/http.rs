//! Plain HTTP requests to loopback.

use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

pub const GOOGLE_HC: &str = "GoogleHC/1.0";
pub const KUBE_PROBE: &str = "kube-probe/1.34";
pub const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0";

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub body: String,
}

pub fn client() -> ureq::Agent {
    ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .timeout_global(Some(Duration::from_secs(60)))
        .build()
        .into()
}

/// `None` if there was no answer.
pub fn try_get_as(agent: &str, port: u16, path: &str) -> Option<Response> {
    ask(agent, port, path).ok()
}

#[track_caller]
pub fn get_as(agent: &str, port: u16, path: &str) -> Response {
    ask(agent, port, path).expect("no answer")
}

#[track_caller]
pub fn get(port: u16, path: &str) -> Response {
    get_as(BROWSER, port, path)
}

fn ask(agent: &str, port: u16, path: &str) -> Result<Response, ureq::Error> {
    let request = client().get(format!("http://127.0.0.1:{port}{path}"));
    let mut response = request.header("User-Agent", agent).call()?;
    let body = response.body_mut().read_to_string()?;
    Ok(Response { status: response.status().as_u16(), body })
}

/// The head and body of a request that a test's own server has been sent.
pub fn read_request(stream: impl Read) -> (String, Vec<u8>) {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(reader.read_line(&mut head).unwrap(), 0, "the request ends early");
    }
    let lower = head.to_lowercase();
    let length = lower.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    (head, body)
}
