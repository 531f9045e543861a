//! Reads a saved capture, in bytes that arrive in any pieces, and says what it lacks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use pcap_file::DataLink;

use super::format::FileError;
use super::link::LinkHeader;
use super::records::{RecordError, RecordParser, SavedPacket};
use super::skipped::Skipped;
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
    skipped: BTreeMap<Skipped, u64>,
    decoder: PacketDecoder,
    targets: Targets,
}

impl CaptureFile {
    pub fn new(probers: Arc<Probers>, origin: Instant) -> Self {
        Self {
            records: RecordParser::default(),
            partial: Vec::new(),
            offset: 0,
            packets: 0,
            skipped: BTreeMap::new(),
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
        match self.skipped.last_key_value() {
            Some((&Skipped::Link(link), _)) if self.packets() == 0 => {
                Err(FileError::LinkType(format!("{:?}", DataLink::from(link))))
            }
            _ => Ok(()),
        }
    }

    /// What the file lacks, once all of it has been fed. Each is a sentence about "it".
    pub fn warnings(&self) -> Vec<String> {
        let PacketCounts { untimed, unread, snapped, .. } = self.decoder.counts;
        let mut warnings = Vec::new();
        if !self.partial.is_empty() && !is_closing_summary(&self.partial) {
            let packets = count_of(self.packets, "packet");
            warnings.push(format!("it is cut short after {packets}, which were read"));
        }
        let snapped = snapped + self.skipped.get(&Skipped::Snapped).unwrap_or(&0);
        if snapped > 0 {
            let packets = count_of(snapped, "packet");
            warnings.push(format!(
                "its snapshot length cuts {packets} too short to read: capture again with `-s 0`"
            ));
        } else if unread > 0 {
            let checks = count_of(unread, "possible check");
            warnings.push(format!("packets are missing from it, so {checks} could not be read"));
        }
        let is_told_elsewhere = |reason| reason == Skipped::Snapped || self.packets() == 0;
        for (reason, count) in self.unread().filter(|&(reason, _)| !is_told_elsewhere(reason)) {
            warnings.push(format!("skipped {} {reason}", count_of(count, "packet")));
        }
        if untimed > 0 {
            let packets = count_of(untimed, "packet");
            warnings.push(format!(
                "it gives no time for {packets}, so slow and unanswered checks may not show"
            ));
        }
        warnings
    }

    /// Whether a check could be in it that was not seen.
    pub fn has_unread_packets(&self) -> bool {
        self.unread().next().is_some() || self.decoder.counts.untimed > 0
    }

    /// The skipped packets that could be part of a check. In a file with no TCP at all that is any
    /// of them, since they may be of a tunnel that is not known.
    fn unread(&self) -> impl Iterator<Item = (Skipped, u64)> {
        let skipped = self.skipped.iter().map(|(&reason, &count)| (reason, count));
        skipped
            .filter(|&(reason, _)| reason != Skipped::NotTcp || self.decoder.counts.segments == 0)
    }

    /// How many packets were of a link type that can be read.
    pub fn packets(&self) -> u64 {
        let foreign = self.skipped.iter().filter(|(reason, _)| matches!(reason, Skipped::Link(_)));
        self.packets - foreign.map(|(_, count)| count).sum::<u64>()
    }

    pub fn decoder(&self) -> &PacketDecoder {
        &self.decoder
    }

    fn read_packet(&mut self, packet: &SavedPacket, sink: &mut impl Sink) {
        self.packets += 1;
        let ip = LinkHeader::of(packet.link).and_then(|header| header.strip(packet.frame));
        let reason = match ip.and_then(Segment::from_ip) {
            Ok(segment) => {
                let time = packet.since_epoch.and_then(|since| {
                    let nanos = since.subsec_nanos().cast_signed();
                    Timestamp::new(since.as_secs().try_into().ok()?, nanos).ok()
                });
                let targets = &mut self.targets;
                self.decoder.feed(&segment, time, &mut |server, observation| {
                    targets.observe(server, observation, sink)
                });
                return;
            }
            Err(Skipped::BadHeader) if packet.frame.len() < packet.original_length as usize => {
                Skipped::Snapped
            }
            Err(reason) => reason,
        };
        *self.skipped.entry(reason).or_default() += 1;
    }
}

/// Whether the bytes are the counts that tcpdump prints last, in a stream that has its messages too.
fn is_closing_summary(bytes: &[u8]) -> bool {
    const MAX_SUMMARY_BYTES: usize = 512;
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    bytes.len() <= MAX_SUMMARY_BYTES && bytes.len() > 4 && bytes.iter().all(is_text)
}
