//! Reads the opening of a TLS handshake, which is the only part in the clear.

use super::Side;
use super::reader::{ProtocolReader, Stop, append_bounded};
use super::recorder::Recorder;
use crate::model::observation::{Mismatch, Outcome, Silence};

pub const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;
pub const HANDSHAKE_START: [u8; 2] = [HANDSHAKE, 3];

// The level and the description of an alert.
const WARNING: u8 = 1;
const NO_APPLICATION_PROTOCOL: u8 = 120;

// The numbers of extensions.
const ALPN: usize = 16;
const SUPPORTED_VERSIONS: usize = 43;

#[derive(Debug, Default)]
pub struct TlsHandshake {
    from_client: Vec<u8>,
    from_app: Vec<u8>,
    /// Some of the client's hello was missed. The app's reply still shows whether it speaks TLS.
    is_hello_cut: bool,
}

impl ProtocolReader for TlsHandshake {
    fn client_sent(&mut self, bytes: &[u8], _: &mut Recorder) -> Result<(), Stop> {
        if !self.is_hello_cut && first_record(&self.from_client).is_none() {
            append_bounded(&mut self.from_client, bytes).map_err(|_| Stop::Done)?;
        }
        Ok(())
    }

    fn app_sent(&mut self, bytes: &[u8], recorder: &mut Recorder) -> Result<(), Stop> {
        append_bounded(&mut self.from_app, bytes).map_err(|_| Stop::Done)?;
        let failure = match (self.from_app.first(), first_record(&self.from_app)) {
            (None, _) | (Some(&(ALERT | HANDSHAKE)), None) => return Ok(()),
            (Some(&ALERT), Some([_, NO_APPLICATION_PROTOCOL])) if self.needs_http2() => {
                Some(Outcome::Protocol(Mismatch::NoHttp2))
            }
            // A warning, such as one about the server's name, comes before a proper answer.
            (Some(&ALERT), Some([WARNING, _])) => None,
            (Some(&ALERT), _) => Some(Outcome::NoAnswer(Silence::Closed)),
            (Some(&HANDSHAKE), Some(hello)) => {
                recorder.app_speaks_this_layer();
                let lacks_http2 = self.needs_http2() && shows_no_protocol(hello) == Some(true);
                lacks_http2.then_some(Outcome::Protocol(Mismatch::NoHttp2))
            }
            _ => Some(Outcome::Protocol(Mismatch::TlsToPlain)),
        };
        if let Some(outcome) = failure {
            recorder.ended(None, outcome);
        }
        Err(Stop::Done)
    }

    fn bytes_missed(&mut self, side: Side, recorder: &mut Recorder) -> Result<(), Stop> {
        if side == Side::Client {
            self.is_hello_cut = true;
            return Ok(());
        }
        if self.from_app.starts_with(&HANDSHAKE_START) {
            recorder.app_speaks_this_layer();
        }
        Err(Stop::Done)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.from_client.capacity() + self.from_app.capacity()
    }

    fn abandon(&mut self, silence: Silence, recorder: &mut Recorder) {
        recorder.ended(None, Outcome::NoAnswer(silence));
    }
}

impl TlsHandshake {
    fn needs_http2(&self) -> bool {
        let offers = first_record(&self.from_client).and_then(offered_protocols);
        offers.is_some_and(|offers| offers_only_http2(&offers))
    }
}

pub fn is_client_hello(bytes: &[u8]) -> bool {
    const CLIENT_HELLO: u8 = 1;
    matches!(bytes, [HANDSHAKE, 3, _, _, _, CLIENT_HELLO, ..])
}

/// Whether a client with these ALPN offers has nothing to fall back on.
pub fn offers_only_http2(offers: &[impl AsRef<[u8]>]) -> bool {
    let has = |protocol: &[u8]| offers.iter().any(|offer| offer.as_ref() == protocol);
    has(b"h2") && !has(b"http/1.1")
}

fn first_record(bytes: &[u8]) -> Option<&[u8]> {
    Some(TlsCursor(bytes).skip(3)?.vector(2)?.0)
}

fn offered_protocols(client_hello: &[u8]) -> Option<Vec<&[u8]>> {
    let mut hello = after_session_id(client_hello)?;
    let _ciphers = hello.vector(2)?;
    let _compressions = hello.vector(1)?;
    let mut offers = hello.extension(ALPN)?.vector(2)?;
    Some(std::iter::from_fn(|| offers.vector(1)).map(|offer| offer.0).collect())
}

/// TLS 1.3 encrypts the choice of protocol, so only older versions can show that there was none.
fn shows_no_protocol(server_hello: &[u8]) -> Option<bool> {
    let hello = after_session_id(server_hello)?.skip(3)?;
    Some(hello.extension(SUPPORTED_VERSIONS).or(hello.extension(ALPN)).is_none())
}

fn after_session_id(hello: &[u8]) -> Option<TlsCursor<'_>> {
    const VERSION_AND_RANDOM: usize = 2 + 32;
    let mut body = TlsCursor(hello).skip(1)?.vector(3)?.skip(VERSION_AND_RANDOM)?;
    body.vector(1)?;
    Some(body)
}

/// The unread part of a TLS structure.
#[derive(Clone, Copy)]
struct TlsCursor<'a>(&'a [u8]);

impl TlsCursor<'_> {
    fn skip(self, bytes: usize) -> Option<Self> {
        self.0.get(bytes..).map(Self)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        let digits = self.0.split_off(..width)?;
        Some(digits.iter().fold(0, |number, &digit| number << 8 | usize::from(digit)))
    }

    /// Bytes that follow their own length.
    fn vector(&mut self, length_width: usize) -> Option<Self> {
        let length = self.number(length_width)?;
        self.0.split_off(..length).map(Self)
    }

    fn extension(mut self, wanted: usize) -> Option<Self> {
        let mut extensions = self.vector(2)?;
        std::iter::from_fn(|| Some((extensions.number(2)?, extensions.vector(2)?)))
            .find_map(|(kind, content)| (kind == wanted).then_some(content))
    }
}
