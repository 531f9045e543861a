//! Pairs HTTP/1 requests with their answers.

mod framing;

use std::collections::VecDeque;
use std::mem::MaybeUninit;

use httparse::ParserConfig;

use framing::{Framer, Length, MessagePart};

use super::reader::{MAX_PENDING, ProtocolReader, REQUEST_BYTES, Stop};
use super::recorder::Recorder;
use super::{Side, tls};
use crate::decode::answer::ResponseHead;
use crate::decode::request::{Head, Request, marks_forwarding};
use crate::model::observation::{Mismatch, Outcome, Silence};

const MAX_HEADERS: usize = 128;
pub const ANSWER_START: &[u8] = b"HTTP/";

#[derive(Debug, Default)]
pub struct Http1 {
    requests: Framer,
    answers: Framer,
    pending: VecDeque<Pending>,
    /// A refusal whose body may give its reason.
    refusal: Option<(Box<Request>, ResponseHead)>,
    has_answer: bool,
    has_last_request: bool,
    /// Set if the app's first bytes were not HTTP. It is reported once a request has been read.
    wrong_protocol: Option<Outcome>,
}

#[derive(Debug)]
struct Pending {
    request: Option<Box<Request>>,
    /// The answer to `HEAD` states a length and has no body.
    is_head: bool,
    is_connect: bool,
}

impl ProtocolReader for Http1 {
    fn client_sent(&mut self, mut bytes: &[u8], recorder: &mut Recorder) -> Result<(), Stop> {
        while let Some(piece) = self.requests.next(&mut bytes)? {
            if let MessagePart::Head(head) = piece {
                self.read_request(&head, recorder)?;
            }
        }
        self.report_wrong_protocol(recorder)
    }

    fn app_sent(&mut self, mut bytes: &[u8], recorder: &mut Recorder) -> Result<(), Stop> {
        if !self.has_answer && self.answers.is_between_messages() {
            self.wrong_protocol = self.wrong_protocol.or(wrong_protocol(bytes.trim_ascii_start()));
            if self.wrong_protocol.is_some() {
                return self.report_wrong_protocol(recorder);
            }
        }
        while let Some(piece) = self.answers.next(&mut bytes)? {
            match piece {
                MessagePart::Head(head) => self.read_answer(&head, recorder)?,
                MessagePart::Body(body) => {
                    if let Some((_, answer)) = &mut self.refusal {
                        answer.add_body(body);
                        if !answer.wants_body() {
                            self.report_refusal(recorder);
                        }
                    }
                }
                MessagePart::End => self.report_refusal(recorder),
            }
        }
        Ok(())
    }

    fn abandon(&mut self, silence: Silence, recorder: &mut Recorder) {
        self.report_refusal(recorder);
        self.fail_pending(Outcome::NoAnswer(silence), recorder);
    }

    /// An unfinished request is not read, since a later header could show that it was forwarded.
    fn bytes_missed(&mut self, side: Side, recorder: &mut Recorder) -> Result<(), Stop> {
        if side == Side::App
            && let Some(head) = self.answers.take_unfinished_head()
        {
            self.read_answer(&head, recorder).ok();
        }
        self.report_refusal(recorder);
        let mut requests = self.pending.iter().filter_map(|pending| pending.request.as_deref());
        Err(if requests.any(Request::is_check) { Stop::Lost } else { Stop::Done })
    }

    fn size(&self) -> usize {
        let refusal = self.refusal.as_ref().map_or(0, |(_, answer)| answer.size());
        let buffers = self.requests.size() + self.answers.size();
        size_of::<Self>() + buffers + refusal + self.pending.len() * REQUEST_BYTES
    }

    fn has_last_request(&self) -> bool {
        self.has_last_request
    }

    fn is_idle(&self) -> bool {
        self.pending.is_empty()
            && self.requests.is_between_messages()
            && self.answers.is_between_messages()
    }
}

impl Http1 {
    fn read_request(&mut self, bytes: &[u8], recorder: &mut Recorder) -> Result<(), Stop> {
        let mut headers = [MaybeUninit::uninit(); MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut []);
        let status = parsed.parse_with_uninit_headers(bytes, &mut headers);
        if !status.is_ok_and(|status| status.is_complete()) || self.pending.len() == MAX_PENDING {
            return Err(Stop::Lost);
        }
        let mut head = Head {
            method: parsed.method.unwrap_or_default().as_bytes(),
            target: parsed.path.unwrap_or_default().as_bytes(),
            ..Head::default()
        };
        let mut asks_to_close = false;
        for header in parsed.headers.iter() {
            if header.name.eq_ignore_ascii_case("user-agent") {
                head.agent = header.value;
            } else if header.name.eq_ignore_ascii_case("host") {
                head.host = header.value;
            } else if header.name.eq_ignore_ascii_case("connection") {
                asks_to_close = header.value.eq_ignore_ascii_case(b"close");
            } else {
                head.forwarded |= marks_forwarding(header.name.as_bytes());
            }
        }
        let length = Length::of(parsed.headers)?;
        // Some clients send a stray line break after a body.
        self.has_last_request = asks_to_close && length.is_none();
        self.requests.expect(length.unwrap_or(Length::Exact(0)));
        self.pending.push_back(Pending {
            request: recorder.request(&head).map(Box::new),
            is_head: head.method == b"HEAD",
            is_connect: head.method == b"CONNECT",
        });
        Ok(())
    }

    fn report_wrong_protocol(&mut self, recorder: &mut Recorder) -> Result<(), Stop> {
        if recorder.has_request
            && let Some(outcome) = self.wrong_protocol
        {
            self.fail_pending(outcome, recorder);
            return Err(Stop::Done);
        }
        Ok(())
    }

    fn read_answer(&mut self, bytes: &[u8], recorder: &mut Recorder) -> Result<(), Stop> {
        let mut headers = [MaybeUninit::uninit(); MAX_HEADERS];
        let mut parsed = httparse::Response::new(&mut []);
        ParserConfig::default()
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_multiple_spaces_in_response_status_delimiters(true)
            .ignore_invalid_headers_in_responses(true)
            .parse_response_with_uninit_headers(&mut parsed, bytes, &mut headers)
            .map_err(|_| Stop::Lost)?;
        let status = parsed.code.ok_or(Stop::Lost)?;
        // A TLS port answers 400 in plain text, so that status does not show the port's layer.
        if !self.has_answer && status != 400 {
            recorder.app_speaks_this_layer();
        }
        self.has_answer = true;
        if matches!(status, 100 | 102..200) {
            return Ok(());
        }
        // A server that answers with no request pending, as with a 408, closes the connection next.
        let pending = self.pending.pop_front().ok_or(Stop::Done)?;
        if let Some(request) = pending.request {
            let location =
                parsed.headers.iter().find(|it| it.name.eq_ignore_ascii_case("location"));
            let answer = ResponseHead::new(status, location.map(|header| header.value));
            if answer.wants_body() {
                self.refusal = Some((request, answer));
            } else {
                recorder.answered(*request, &answer);
            }
        }
        if status == 101 || (pending.is_connect && status < 300) {
            return Err(Stop::Done);
        }
        self.answers.expect(if pending.is_head || matches!(status, 204 | 304) {
            Length::Exact(0)
        } else {
            Length::of(parsed.headers)?.unwrap_or(Length::UntilClose)
        });
        Ok(())
    }

    fn report_refusal(&mut self, recorder: &mut Recorder) {
        if let Some((request, answer)) = self.refusal.take() {
            recorder.answered(*request, &answer);
        }
    }

    fn fail_pending(&mut self, outcome: Outcome, recorder: &mut Recorder) {
        for request in self.pending.drain(..).filter_map(|pending| pending.request) {
            recorder.ended(Some(*request), outcome);
        }
    }
}

fn wrong_protocol(first_bytes: &[u8]) -> Option<Outcome> {
    match first_bytes.first()? {
        _ if first_bytes.iter().zip(ANSWER_START).all(|(got, want)| got == want) => None,
        &tls::ALERT => Some(Outcome::Protocol(Mismatch::PlainToTls)),
        _ => Some(Outcome::NoAnswer(Silence::NotHttp)),
    }
}
