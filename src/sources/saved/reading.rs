//! Decodes one input, a read at a time.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Instant;

use super::Summary;
use super::files::SavedFile;
use super::open::Content;
use crate::decode::lb_log::LbLogReader;
use crate::decode::logs::{LineBuffer, LogProfile, LogReader, LogSettings, Sink};
use crate::decode::packets::CaptureFile;
use crate::model::lb_log::LbLog;
use crate::model::observation::{Observation, PodName};
use crate::model::phrases::count_of;

pub struct OpenInput<'a> {
    pub input: &'a SavedFile,
    /// Observations that wait to be merged with those of other inputs.
    pub queue: VecDeque<(Option<PodName>, Observation)>,
    pub has_ended: bool,
    has_bytes: bool,
    bytes: Box<dyn Read>,
    decoder: Decoder,
}

enum Decoder {
    Log(Box<LogReader>, LineBuffer),
    Capture(Box<CaptureFile>),
    LbLog(LbLogReader),
}

impl<'a> OpenInput<'a> {
    pub fn new(
        input: &'a SavedFile,
        content: Content,
        bytes: Box<dyn Read>,
        settings: &Arc<LogSettings>,
    ) -> Self {
        let log = |table| {
            let reader = LogReader::new(settings.clone(), input.container.clone());
            Decoder::Log(Box::new(reader.of_rows(table)), LineBuffer::default())
        };
        let decoder = match content {
            Content::Lines(table) => log(table),
            Content::EmptyList => log(None),
            Content::LbLog(table) => Decoder::LbLog(LbLogReader::new(table)),
            Content::Packets => {
                let probers = Arc::new(settings.probers.clone());
                Decoder::Capture(Box::new(CaptureFile::new(probers, Instant::now())))
            }
        };
        Self { input, queue: VecDeque::new(), has_ended: false, has_bytes: false, bytes, decoder }
    }

    /// Reads once, and gives the observations straight to `sink`. What came before an error is
    /// kept.
    pub fn advance(
        &mut self,
        buffer: &mut [u8],
        lb_log: &mut LbLog,
        sink: &mut impl Sink,
    ) -> io::Result<()> {
        let own = self.input.pod.as_ref();
        let mut deliver = |pod: Option<&PodName>, observation| sink(pod.or(own), observation);
        let end = match self.bytes.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            Ok(length @ 1..) => {
                self.has_bytes = true;
                match self.decoder.feed(&buffer[..length], lb_log, &mut deliver) {
                    Ok(()) => return Ok(()),
                    Err(error) => Err(error),
                }
            }
            end => end.map(drop),
        };
        self.has_ended = true;
        end.and(self.decoder.finish(lb_log, &mut deliver))
    }

    /// Like [`Self::advance`], for an input that is merged with others.
    pub fn fill_queue(&mut self, buffer: &mut [u8], lb_log: &mut LbLog) -> io::Result<()> {
        let mut queue = std::mem::take(&mut self.queue);
        // Many queues of a whole read each would add up.
        let size = buffer.len() / 4;
        let result =
            self.advance(&mut buffer[..size], lb_log, &mut |pod: Option<&PodName>, observation| {
                queue.push_back((pod.cloned(), observation));
            });
        self.queue = queue;
        result
    }

    pub fn summarise(self, summary: &mut Summary) {
        match self.decoder {
            Decoder::Log(mut reader, _) => {
                summary.has_content |= self.has_bytes;
                summary.counts += reader.take_counts();
                let profile = reader.profile();
                summary.pods.extend(reader.serving_pods().cloned());
                if profile.has_requests_with_agent {
                    summary.pods.extend(self.input.pod.clone());
                }
                summary.refusing_pods.extend(reader.refusing_pods().cloned());
                if profile.refuses_own_address {
                    summary.refusing_pods.extend(self.input.pod.clone());
                }
                summary.profile += profile;
            }
            Decoder::LbLog(LbLogReader { other_lines: 0, .. }) => {}
            Decoder::LbLog(reader) => summary.warnings.push(format!(
                "{}: left out {} among the load balancer's entries. Give the pods' logs in a \
                file of their own",
                self.input.name().display(),
                count_of(reader.other_lines, "other line")
            )),
            Decoder::Capture(file) => {
                summary.has_content |= file.packets() > 0;
                let warnings = file.warnings();
                summary.profile += LogProfile {
                    is_capture: true,
                    has_unread_packets: file.has_unread_packets(),
                    last_time: file.decoder().time(),
                    ..LogProfile::default()
                };
                let name = self.input.name().display();
                summary.warnings.extend(warnings.iter().map(|it| format!("{name}: {it}")));
            }
        }
    }
}

impl Decoder {
    fn feed(&mut self, bytes: &[u8], lb_log: &mut LbLog, sink: &mut impl Sink) -> io::Result<()> {
        match self {
            Self::LbLog(reader) => reader.feed(bytes, lb_log),
            Self::Log(reader, lines) => reader.feed(lines, bytes, sink),
            Self::Capture(file) => file.feed(bytes, sink).map_err(io::Error::other)?,
        }
        Ok(())
    }

    fn finish(&mut self, lb_log: &mut LbLog, sink: &mut impl Sink) -> io::Result<()> {
        match self {
            Self::LbLog(reader) => reader.finish(lb_log),
            Self::Log(reader, lines) => {
                reader.end_file(lines, sink);
                reader.flush(sink);
            }
            Self::Capture(file) => file.finish(sink).map_err(io::Error::other)?,
        }
        Ok(())
    }
}
