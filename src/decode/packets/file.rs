//! Reads a saved capture, in bytes that arrive in any pieces, and says what it lacks.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use pcap_file::DataLink;

use super::format::FileError;
use super::link::LinkHeader;
use super::records::{RecordError, RecordParser, SavedPacket};
use super::targets::Targets;
use super::{PacketCounts, PacketDecoder, Segment};
use crate::decode::logs::Sink;
use crate::model::phrases::count_of;
use crate::model::probers::Probers;

/// One capture that is being read. Each server address in it is a target.
pub struct CaptureFile {
    records: RecordParser,
    /// The start of a record whose end has not arrived.
    partial: Vec<u8>,
    /// Where in the file `partial` starts.
    offset: u64,
    packets: u64,
    /// Packets that were cut before the end of their TCP header.
    without_headers: u64,
    unknown_link: Option<UnknownLink>,
    decoder: PacketDecoder,
    targets: Targets,
}

/// The packets whose link type cannot be read.
#[derive(Clone, Copy)]
struct UnknownLink {
    packets: u64,
    /// That of the last one.
    link: DataLink,
}

impl CaptureFile {
    pub fn new(probers: Arc<Probers>, origin: Instant) -> Self {
        Self {
            records: RecordParser::default(),
            partial: Vec::new(),
            offset: 0,
            packets: 0,
            without_headers: 0,
            unknown_link: None,
            decoder: PacketDecoder::new(probers.clone(), origin),
            targets: Targets::new(probers),
        }
    }

    /// After an error, only [`Self::finish`] may follow.
    pub fn feed(&mut self, bytes: &[u8], sink: &mut impl Sink) -> Result<(), FileError> {
        let mut input = std::mem::take(&mut self.partial);
        input.extend_from_slice(bytes);
        let mut rest = &input[..];
        loop {
            match self.records.read(rest) {
                Ok((after, packet)) => {
                    if let Some(packet) = packet {
                        self.read_packet(&packet, sink);
                    }
                    self.offset += (rest.len() - after.len()) as u64;
                    rest = after;
                }
                Err(RecordError::Incomplete) => break,
                Err(RecordError::Damaged) if is_closing_summary(rest) => break,
                Err(RecordError::Damaged) => {
                    return Err(FileError::Damaged { offset: self.offset, packets: self.packets });
                }
            }
        }
        input.drain(..input.len() - rest.len());
        self.partial = input;
        Ok(())
    }

    /// Delivers what is left. It fails if nothing in the file was of a link type that can be read.
    pub fn finish(&mut self, sink: &mut impl Sink) -> Result<(), FileError> {
        let targets = &mut self.targets;
        self.decoder.finish(&mut |server, observation| targets.observe(server, observation, sink));
        self.targets.finish(sink);
        match self.unknown_link {
            Some(UnknownLink { packets, link }) if packets == self.packets => {
                Err(FileError::LinkType(format!("{link:?}")))
            }
            _ => Ok(()),
        }
    }

    /// What the file lacks, once all of it has been fed. Each is a sentence about "it".
    pub fn warnings(&self) -> Vec<String> {
        let PacketCounts { unread, snapped, .. } = self.decoder.counts;
        let mut warnings = Vec::new();
        if !self.partial.is_empty() && !is_closing_summary(&self.partial) {
            let packets = count_of(self.packets, "packet");
            warnings.push(format!("it is cut short after {packets}, which were read"));
        }
        if snapped + self.without_headers > 0 {
            let packets = count_of(snapped + self.without_headers, "packet");
            warnings.push(format!(
                "its snapshot length cuts {packets} too short to read: capture again with `-s 0`"
            ));
        } else if unread > 0 {
            let checks = count_of(unread, "possible check");
            warnings.push(format!("packets are missing from it, so {checks} could not be read"));
        }
        if let Some(UnknownLink { packets, link }) = self.unknown_link
            && packets < self.packets
        {
            warnings.push(format!("skipped {} of link type {link:?}", count_of(packets, "packet")));
        }
        warnings
    }

    /// How many packets were of a link type that can be read.
    pub fn packets(&self) -> u64 {
        self.packets - self.unknown_link.map_or(0, |unknown| unknown.packets)
    }

    pub fn decoder(&self) -> &PacketDecoder {
        &self.decoder
    }

    fn read_packet(&mut self, packet: &SavedPacket, sink: &mut impl Sink) {
        /// A link header, IPv6 and TCP with all its options fit in this.
        const HEADERS_BYTES: usize = 120;
        self.packets += 1;
        let Some(header) = LinkHeader::of(packet.link) else {
            let earlier = self.unknown_link.map_or(0, |unknown| unknown.packets);
            self.unknown_link = Some(UnknownLink { packets: earlier + 1, link: packet.link });
            return;
        };
        let Some(segment) = header.strip(&packet.frame).and_then(Segment::from_ip) else {
            let is_cut = packet.frame.len() < HEADERS_BYTES.min(packet.original_length as usize);
            self.without_headers += u64::from(is_cut);
            return;
        };
        if let Ok(time) = Timestamp::UNIX_EPOCH.checked_add(packet.since_epoch) {
            let targets = &mut self.targets;
            self.decoder.feed(&segment, time, &mut |server, observation| {
                targets.observe(server, observation, sink)
            });
        }
    }
}

/// Whether the bytes are the counts that tcpdump prints last, in a stream that has its messages too.
fn is_closing_summary(bytes: &[u8]) -> bool {
    const MAX_SUMMARY_BYTES: usize = 512;
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    bytes.len() <= MAX_SUMMARY_BYTES && bytes.len() > 4 && bytes.iter().all(is_text)
}
