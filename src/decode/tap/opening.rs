//! Finds out which protocol a connection speaks from the client's first bytes.

use super::Layer;
use super::http1::Http1;
use super::http2::{self, Http2};
use super::reader::{ProtocolReader, Stop, take_up_to};
use super::recorder::Recorder;
use super::tls::{self, TlsHandshake};

const PROXY_V1: &[u8] = b"PROXY ";
const PROXY_V1_MAX_BYTES: usize = 107;
const PROXY_V2: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
const MAX_METHOD_BYTES: usize = 20;
/// Room for the settings that an HTTP/2 server sends before the client has sent anything.
const MAX_GREETING_BYTES: usize = 512;

#[derive(Debug, Default)]
pub struct Opening {
    client: Vec<u8>,
    /// Bytes of a PROXY header that are still to come.
    to_skip: usize,
    /// What the app has sent before the client's protocol was known.
    greeting: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
enum FirstBytes {
    TooShort,
    ProxyHeader { length: usize },
    Http1,
    Http2,
    Tls,
    Other,
}

impl Opening {
    pub fn is_empty(&self) -> bool {
        self.client.is_empty()
    }

    pub fn size(&self) -> usize {
        self.client.capacity() + self.greeting.capacity()
    }

    pub fn app_sent(&mut self, bytes: &[u8]) {
        let room = MAX_GREETING_BYTES - self.greeting.len();
        self.greeting.extend(bytes.iter().take(room));
    }

    /// Once the protocol is known, gives its reader, which has read everything so far.
    pub fn client_sent(
        &mut self,
        bytes: &[u8],
        recorder: &mut Recorder,
    ) -> Result<Option<Box<dyn ProtocolReader>>, Stop> {
        let earlier = std::mem::take(&mut self.client);
        let joined;
        let mut input = bytes;
        if !earlier.is_empty() {
            joined = [&earlier, bytes].concat();
            input = &joined;
        }
        let mut reader: Box<dyn ProtocolReader> = loop {
            self.to_skip -= take_up_to(&mut input, self.to_skip).len();
            match classify(input) {
                FirstBytes::TooShort => {
                    self.client = input.to_vec();
                    return Ok(None);
                }
                FirstBytes::ProxyHeader { length } => self.to_skip = length,
                FirstBytes::Http1 => break Box::<Http1>::default(),
                FirstBytes::Http2 => {
                    input = &input[http2::PREFACE.len()..];
                    break Box::<Http2>::default();
                }
                FirstBytes::Tls => {
                    recorder.layer = Layer::Tls;
                    break Box::<TlsHandshake>::default();
                }
                FirstBytes::Other => return Err(Stop::Done),
            }
        };
        reader.client_sent(input, recorder)?;
        if !self.greeting.is_empty() {
            reader.app_sent(&self.greeting, recorder)?;
        }
        // The rest of the greeting was not kept, so the reader has lost its place.
        if self.greeting.len() == MAX_GREETING_BYTES {
            return Err(Stop::Done);
        }
        Ok(Some(reader))
    }
}

/// Which major version of HTTP a client's first bytes open, if any.
pub fn starts_like_http(bytes: &[u8]) -> Option<http::Version> {
    match classify(bytes) {
        FirstBytes::Http1 => Some(http::Version::HTTP_11),
        FirstBytes::Http2 => Some(http::Version::HTTP_2),
        _ => None,
    }
}

fn classify(bytes: &[u8]) -> FirstBytes {
    let could_become = |whole: &[u8]| bytes.len() < whole.len() && whole.starts_with(bytes);
    if [http2::PREFACE, PROXY_V2, &tls::HANDSHAKE_START].into_iter().any(could_become) {
        FirstBytes::TooShort
    } else if bytes.starts_with(http2::PREFACE) {
        FirstBytes::Http2
    } else if bytes.starts_with(&tls::HANDSHAKE_START) {
        FirstBytes::Tls
    } else if let Some(rest) = bytes.strip_prefix(PROXY_V2) {
        let [_, _, high, low, ..] = *rest else { return FirstBytes::TooShort };
        let addresses = usize::from(u16::from_be_bytes([high, low]));
        FirstBytes::ProxyHeader { length: PROXY_V2.len() + 4 + addresses }
    } else if bytes.starts_with(PROXY_V1) {
        match memchr::memchr(b'\n', bytes) {
            Some(end) => FirstBytes::ProxyHeader { length: end + 1 },
            None if bytes.len() < PROXY_V1_MAX_BYTES => FirstBytes::TooShort,
            None => FirstBytes::Other,
        }
    } else {
        classify_request_line(bytes)
    }
}

fn classify_request_line(bytes: &[u8]) -> FirstBytes {
    let is_method = |byte: &&u8| byte.is_ascii_uppercase() || **byte == b'-';
    let method = bytes.iter().take(MAX_METHOD_BYTES).take_while(is_method).count();
    match &bytes[method..] {
        [] | [b' '] => FirstBytes::TooShort,
        [b' ', b'/' | b'*' | b'h', ..] if method > 0 => FirstBytes::Http1,
        _ => FirstBytes::Other,
    }
}
