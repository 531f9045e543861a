//! Reads pcap and pcapng, in bytes that arrive in any pieces.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use pcap_file::DataLink;
use pcap_file::pcap::{PcapParseError, PcapParser, PcapTsResolution};
use pcap_file::pcapng::blocks::ENHANCED_PACKET_BLOCK;
use pcap_file::pcapng::{Block, PcapNgParseError, PcapNgParser};

use super::format::{FileError, starts_pcap};
use super::segment::LinkHeader;
use super::targets::Targets;
use super::{PacketCounts, PacketDecoder, Segment};
use crate::decode::logs::Sink;
use crate::model::probers::Probers;
use crate::model::text::count_of;

/// Four times tcpdump's largest packet. A record that claims more is damaged.
const MAX_RECORD_BYTES: usize = 1024 * 1024;
/// The parser keeps each interface's description, so a file must not declare them without end.
const MAX_INTERFACES: usize = 4096;

/// One capture that is being read. Each server address in it is a target.
pub struct CaptureFile {
    format: Option<Format>,
    /// The start of a record whose end has not arrived, and its place in the file.
    partial: Vec<u8>,
    offset: u64,
    packets: u64,
    /// Packets that were cut before the end of their TCP header.
    headless: u64,
    /// Packets of a link type that is not known, and the last such type.
    foreign: Option<(u64, DataLink)>,
    decoder: PacketDecoder,
    targets: Targets,
}

enum Format {
    Pcap(PcapParser),
    PcapNg(PcapNgParser),
}

/// Why a record could not be taken off the input.
enum Halt {
    Incomplete,
    Damaged,
}

struct Packet<'a> {
    link: DataLink,
    since_epoch: Duration,
    frame: &'a [u8],
    original_length: u32,
}

impl CaptureFile {
    pub fn new(probers: Arc<Probers>, origin: Instant) -> Self {
        Self {
            format: None,
            partial: Vec::new(),
            offset: 0,
            packets: 0,
            headless: 0,
            foreign: None,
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
            match self.read_record(rest, sink) {
                Ok(after) => {
                    self.offset += (rest.len() - after.len()) as u64;
                    rest = after;
                }
                Err(Halt::Incomplete) => break,
                Err(Halt::Damaged) if is_closing_summary(rest) => break,
                Err(Halt::Damaged) => {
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
        match self.foreign {
            Some((count, link)) if count == self.packets => {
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
        if snapped + self.headless > 0 {
            let packets = count_of(snapped + self.headless, "packet");
            warnings.push(format!(
                "its snapshot length cuts {packets} too short to read: capture again with `-s 0`"
            ));
        } else if unread > 0 {
            let checks = count_of(unread, "possible check");
            warnings.push(format!("packets are missing from it, so {checks} could not be read"));
        }
        if let Some((count, link)) = self.foreign.filter(|&(count, _)| count < self.packets) {
            warnings.push(format!("skipped {} of link type {link:?}", count_of(count, "packet")));
        }
        warnings
    }

    /// How many packets were of a link type that can be read.
    pub fn packets(&self) -> u64 {
        self.packets - self.foreign.map_or(0, |(count, _)| count)
    }

    pub fn decoder(&self) -> &PacketDecoder {
        &self.decoder
    }

    /// Reads the header or one record, and returns what follows it.
    fn read_record<'a>(&mut self, input: &'a [u8], sink: &mut impl Sink) -> Result<&'a [u8], Halt> {
        // Captures that were joined with `cat` each bring their own header.
        match &mut self.format {
            _ if starts_pcap(input) => {
                let (rest, parser) = PcapParser::new(input)?;
                self.format = Some(Format::Pcap(parser));
                Ok(rest)
            }
            None => {
                let (rest, parser) = PcapNgParser::new(input)?;
                self.format = Some(Format::PcapNg(parser));
                Ok(rest)
            }
            Some(Format::Pcap(parser)) => {
                let header = parser.header();
                let (rest, record) = parser.next_raw_packet(input)?;
                let (fraction, unit) = match header.ts_resolution {
                    PcapTsResolution::MicroSecond => {
                        (Duration::from_micros(record.ts_frac.into()), 1_000_000)
                    }
                    PcapTsResolution::NanoSecond => {
                        (Duration::from_nanos(record.ts_frac.into()), 1_000_000_000)
                    }
                };
                if record.ts_frac > unit
                    || record.incl_len > record.orig_len
                    || record.data.len() > MAX_RECORD_BYTES
                {
                    return Err(Halt::Damaged);
                }
                let since_epoch = Duration::from_secs(record.ts_sec.into()) + fraction;
                let packet = Packet {
                    link: header.datalink,
                    since_epoch,
                    frame: &record.data,
                    original_length: record.orig_len,
                };
                self.read_packet(&packet, sink);
                Ok(rest)
            }
            Some(Format::PcapNg(parser)) => {
                // Other blocks are not decoded, so that one this parser dislikes does no harm.
                let (rest, raw) = parser.next_raw_block(input)?;
                if parser.interfaces().len() > MAX_INTERFACES {
                    return Err(Halt::Damaged);
                }
                if raw.type_ == ENHANCED_PACKET_BLOCK {
                    let Ok(Block::EnhancedPacket(block)) = raw.try_into_block(parser.state())
                    else {
                        return Err(Halt::Damaged);
                    };
                    let link = parser.packet_interface(&block).ok_or(Halt::Damaged)?.linktype;
                    let packet = Packet {
                        link,
                        since_epoch: block.timestamp,
                        frame: &block.data,
                        original_length: block.original_len,
                    };
                    self.read_packet(&packet, sink);
                }
                Ok(rest)
            }
        }
    }

    fn read_packet(&mut self, packet: &Packet, sink: &mut impl Sink) {
        /// A link header, IPv6 and TCP with all its options fit in this.
        const HEADERS_BYTES: usize = 120;
        self.packets += 1;
        let Some(header) = LinkHeader::of(packet.link) else {
            self.foreign = Some((self.foreign.map_or(0, |(count, _)| count) + 1, packet.link));
            return;
        };
        let Some(segment) = header.strip(packet.frame).and_then(Segment::from_ip) else {
            let is_cut = packet.frame.len() < HEADERS_BYTES.min(packet.original_length as usize);
            self.headless += u64::from(is_cut);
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

impl From<PcapParseError> for Halt {
    fn from(error: PcapParseError) -> Self {
        match error {
            PcapParseError::IncompleteBuffer(needed, _) if needed <= MAX_RECORD_BYTES => {
                Self::Incomplete
            }
            _ => Self::Damaged,
        }
    }
}

impl From<PcapNgParseError> for Halt {
    fn from(error: PcapNgParseError) -> Self {
        match error {
            PcapNgParseError::IncompleteBuffer(needed, _) if needed <= MAX_RECORD_BYTES => {
                Self::Incomplete
            }
            _ => Self::Damaged,
        }
    }
}
