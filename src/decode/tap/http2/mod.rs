//! Pairs HTTP/2 requests with their answers, and reads gRPC's health service.

mod frames;
mod hpack;
mod huffman;

use frames::{FrameEvent, Frames, StreamId};

use super::reader::{MAX_PENDING, ProtocolReader, REQUEST_BYTES, Stop};
use super::recorder::Recorder;
use super::{Side, http1, tls};
use crate::decode::answer::ResponseHead;
use crate::decode::request::{Head, Request, marks_forwarding};
use crate::model::observation::{Mismatch, Outcome, Silence};

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// Longer values are cut, which loses nothing that is shown.
const MAX_VALUE_BYTES: usize = 512;
/// An uncompressed `HealthCheckResponse` of two bytes, whose first field is `SERVING`.
const GRPC_SERVING: [u8; 7] = [0, 0, 0, 0, 2, 0x08, 1];
const GRPC_COMPRESSED: u8 = 1;

#[derive(Debug, Default)]
pub struct Http2 {
    from_client: Frames,
    from_app: Frames,
    streams: Streams,
    has_answer: bool,
}

#[derive(Debug, Default)]
struct Streams {
    watched: Vec<WatchedStream>,
    /// Headers on a stream up to this one are trailers.
    latest: StreamId,
    fields: HeaderFields,
}

#[derive(Debug)]
struct WatchedStream {
    id: StreamId,
    request: Request,
    answer: Option<ResponseHead>,
    grpc_message: Vec<u8>,
    grpc_status: Vec<u8>,
}

/// The fields of one header block that the tap has a use for.
#[derive(Debug, Default)]
struct HeaderFields {
    method: Vec<u8>,
    path: Vec<u8>,
    host: Vec<u8>,
    agent: Vec<u8>,
    forwarded: bool,
    status: Vec<u8>,
    location: Vec<u8>,
    grpc_status: Vec<u8>,
}

impl ProtocolReader for Http2 {
    fn client_sent(&mut self, bytes: &[u8], recorder: &mut Recorder) -> Result<(), Stop> {
        self.from_client.read(bytes, &mut |event| self.streams.on_client_event(event, recorder))
    }

    fn app_sent(&mut self, bytes: &[u8], recorder: &mut Recorder) -> Result<(), Stop> {
        if !self.has_answer {
            self.has_answer = true;
            // The first frame is SETTINGS, which is short, so its length starts with a zero.
            let mismatch = match bytes.first() {
                Some(&tls::ALERT) => Some(Mismatch::PlainToTls),
                first if first == http1::ANSWER_START.first() => Some(Mismatch::NoHttp2),
                _ => None,
            };
            if let Some(mismatch) = mismatch {
                let request = self.streams.watched.pop().map(|stream| stream.request);
                recorder.ended(request, Outcome::Protocol(mismatch));
                return Err(Stop::Done);
            }
            recorder.app_speaks_this_layer();
        }
        self.from_app.read(bytes, &mut |event| self.streams.on_app_event(event, recorder))
    }

    /// The header tables are now unknown, so every later check on the connection is lost too.
    fn bytes_missed(&mut self, _: Side, recorder: &mut Recorder) -> Result<(), Stop> {
        for stream in self.streams.watched.drain(..).filter(|stream| !stream.is_grpc_answer()) {
            stream.report(recorder);
        }
        Err(if recorder.has_check { Stop::Lost } else { Stop::Done })
    }

    fn size(&self) -> usize {
        let stream_size = |stream: &WatchedStream| {
            REQUEST_BYTES + stream.answer.as_ref().map_or(0, ResponseHead::size)
        };
        let streams: usize = self.streams.watched.iter().map(stream_size).sum();
        size_of::<Self>() + self.from_client.size() + self.from_app.size() + streams
    }

    fn abandon(&mut self, silence: Silence, recorder: &mut Recorder) {
        // A gRPC client sends no request until it has the server's settings.
        if !self.has_answer && self.streams.latest == 0 {
            recorder.ended(None, Outcome::NoAnswer(silence));
        }
        for stream in self.streams.watched.drain(..) {
            stream.report_unfinished(silence, recorder);
        }
    }
}

impl Streams {
    fn on_client_event(&mut self, event: FrameEvent, recorder: &mut Recorder) {
        match event {
            FrameEvent::Field(name, value) => self.fields.add(name, value),
            FrameEvent::Headers(id) => {
                if id > self.latest && self.watched.len() < MAX_PENDING {
                    let request = recorder.request(&self.fields.head());
                    self.watched.extend(request.map(|request| WatchedStream::new(id, request)));
                }
                self.latest = self.latest.max(id);
                self.fields.clear();
            }
            FrameEvent::Promise => self.fields.clear(),
            FrameEvent::Reset(id) => {
                if let Some(stream) = self.remove(id) {
                    stream.report_unfinished(Silence::GaveUp, recorder);
                }
            }
            FrameEvent::Data(..) | FrameEvent::End(_) => {}
        }
    }

    fn on_app_event(&mut self, event: FrameEvent, recorder: &mut Recorder) {
        match event {
            FrameEvent::Field(name, value) if !self.watched.is_empty() => {
                self.fields.add(name, value)
            }
            FrameEvent::Field(..) => {}
            FrameEvent::Promise => self.fields.clear(),
            FrameEvent::Headers(id) => {
                if let Some(stream) = self.watched.iter_mut().find(|stream| stream.id == id) {
                    stream.add_headers(&self.fields);
                }
                self.fields.clear();
                self.report_if_known(id, recorder);
            }
            FrameEvent::Data(id, data) => {
                if let Some(stream) = self.watched.iter_mut().find(|stream| stream.id == id) {
                    stream.add_data(data);
                }
                self.report_if_known(id, recorder);
            }
            FrameEvent::End(id) => {
                if let Some(stream) = self.remove(id) {
                    stream.report(recorder);
                }
            }
            FrameEvent::Reset(id) => {
                if let Some(stream) = self.remove(id) {
                    stream.report_unfinished(Silence::Closed, recorder);
                }
            }
        }
    }

    fn report_if_known(&mut self, id: StreamId, recorder: &mut Recorder) {
        let is_known = |stream: &mut WatchedStream| stream.id == id && !stream.needs_more();
        self.watched.extract_if(.., is_known).for_each(|stream| stream.report(recorder));
    }

    fn remove(&mut self, id: StreamId) -> Option<WatchedStream> {
        self.watched.extract_if(.., |stream| stream.id == id).next()
    }
}

impl WatchedStream {
    fn new(id: StreamId, request: Request) -> Self {
        Self { id, request, answer: None, grpc_message: Vec::new(), grpc_status: Vec::new() }
    }

    fn add_headers(&mut self, fields: &HeaderFields) {
        self.grpc_status.clone_from(&fields.grpc_status);
        let status = http::StatusCode::from_bytes(&fields.status).ok();
        if let Some(status) = status.filter(|status| !status.is_informational()) {
            let location = Some(&fields.location[..]).filter(|location| !location.is_empty());
            self.answer = Some(ResponseHead::new(status.as_u16(), location));
        }
    }

    fn add_data(&mut self, data: &[u8]) {
        let room = GRPC_SERVING.len() - self.grpc_message.len();
        self.grpc_message.extend(data.iter().take(room));
        if let Some(answer) = &mut self.answer {
            answer.add_body(data);
        }
    }

    fn is_grpc_answer(&self) -> bool {
        self.request.is_grpc_check() && self.answer.as_ref().is_some_and(|it| it.status == 200)
    }

    fn needs_more(&self) -> bool {
        self.is_grpc_answer() || self.answer.as_ref().is_none_or(ResponseHead::wants_body)
    }

    fn report(self, recorder: &mut Recorder) {
        if self.is_grpc_answer() {
            let outcome = match (&self.grpc_status[..], self.grpc_message.first()) {
                (b"0", Some(&GRPC_COMPRESSED)) => Outcome::NotLogged,
                (b"0", _) => Outcome::Grpc { serving: self.grpc_message == GRPC_SERVING },
                _ => Outcome::Grpc { serving: false },
            };
            recorder.ended(Some(self.request), outcome);
        } else if let Some(answer) = &self.answer {
            recorder.answered(self.request, answer);
        }
    }

    fn report_unfinished(self, silence: Silence, recorder: &mut Recorder) {
        if self.answer.is_none() || self.is_grpc_answer() {
            recorder.ended(Some(self.request), Outcome::NoAnswer(silence));
        } else {
            self.report(recorder);
        }
    }
}

impl HeaderFields {
    fn add(&mut self, name: &[u8], value: &[u8]) {
        let field = match name {
            b":method" => &mut self.method,
            b":path" => &mut self.path,
            b":authority" | b"host" => &mut self.host,
            b"user-agent" => &mut self.agent,
            b":status" => &mut self.status,
            b"location" => &mut self.location,
            b"grpc-status" => &mut self.grpc_status,
            _ => {
                self.forwarded |= marks_forwarding(name);
                return;
            }
        };
        if field.is_empty() {
            field.extend_from_slice(&value[..value.len().min(MAX_VALUE_BYTES)]);
        }
    }

    fn head(&self) -> Head<'_> {
        let Self { method, path, host, agent, forwarded, .. } = self;
        Head { method, target: path, host, agent, forwarded: *forwarded }
    }

    /// Keeps the buffers, since a busy connection fills them for every request.
    fn clear(&mut self) {
        let Self { method, path, host, agent, forwarded, status, location, grpc_status } = self;
        [method, path, host, agent, status, location, grpc_status].into_iter().for_each(Vec::clear);
        *forwarded = false;
    }
}
