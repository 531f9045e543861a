//! Takes the records of pcap and pcapng off the front of some bytes.

use std::borrow::Cow;
use std::time::Duration;

use pcap_file::DataLink;
use pcap_file::pcap::{PcapParseError, PcapParser, PcapTsResolution};
use pcap_file::pcapng::blocks::ENHANCED_PACKET_BLOCK;
use pcap_file::pcapng::{Block, PcapNgParseError, PcapNgParser};

use super::format::starts_pcap;

/// Four times tcpdump's largest packet. A record that claims more is damaged.
const MAX_RECORD_BYTES: usize = 1024 * 1024;
/// The parser keeps each interface's description, so a file must not declare them without end.
const MAX_INTERFACES: usize = 4096;

#[derive(Default)]
pub enum RecordParser {
    #[default]
    BeforeHeader,
    Pcap(PcapParser),
    PcapNg(PcapNgParser),
}

pub enum RecordError {
    Incomplete,
    Damaged,
}

pub struct SavedPacket<'a> {
    pub link: DataLink,
    pub since_epoch: Duration,
    pub frame: Cow<'a, [u8]>,
    pub original_length: u32,
}

/// The bytes after a record, and its packet if it holds one.
type RecordResult<'a> = Result<(&'a [u8], Option<SavedPacket<'a>>), RecordError>;

impl RecordParser {
    /// Reads a file's header or one record.
    pub fn read<'a>(&mut self, input: &'a [u8]) -> RecordResult<'a> {
        // Captures that were joined with `cat` each bring their own header.
        if starts_pcap(input) {
            let (rest, parser) = PcapParser::new(input)?;
            *self = Self::Pcap(parser);
            return Ok((rest, None));
        }
        match self {
            Self::BeforeHeader => {
                let (rest, parser) = PcapNgParser::new(input)?;
                *self = Self::PcapNg(parser);
                Ok((rest, None))
            }
            Self::Pcap(parser) => read_pcap(parser, input),
            Self::PcapNg(parser) => read_pcapng(parser, input),
        }
    }
}

fn read_pcap<'a>(parser: &mut PcapParser, input: &'a [u8]) -> RecordResult<'a> {
    let header = parser.header();
    let (rest, record) = parser.next_raw_packet(input)?;
    let fraction = match header.ts_resolution {
        PcapTsResolution::MicroSecond => Duration::from_micros(record.ts_frac.into()),
        PcapTsResolution::NanoSecond => Duration::from_nanos(record.ts_frac.into()),
    };
    if fraction > Duration::from_secs(1)
        || record.incl_len > record.orig_len
        || record.data.len() > MAX_RECORD_BYTES
    {
        return Err(RecordError::Damaged);
    }
    let packet = SavedPacket {
        link: header.datalink,
        since_epoch: Duration::from_secs(record.ts_sec.into()) + fraction,
        frame: record.data,
        original_length: record.orig_len,
    };
    Ok((rest, Some(packet)))
}

fn read_pcapng<'a>(parser: &mut PcapNgParser, input: &'a [u8]) -> RecordResult<'a> {
    let (rest, raw) = parser.next_raw_block(input)?;
    if parser.interfaces().len() > MAX_INTERFACES {
        return Err(RecordError::Damaged);
    }
    // Other blocks are not decoded, so that one which this parser would refuse does no harm.
    if raw.type_ != ENHANCED_PACKET_BLOCK {
        return Ok((rest, None));
    }
    let Ok(Block::EnhancedPacket(block)) = raw.try_into_block(parser.state()) else {
        return Err(RecordError::Damaged);
    };
    let packet = SavedPacket {
        link: parser.packet_interface(&block).ok_or(RecordError::Damaged)?.linktype,
        since_epoch: block.timestamp,
        frame: block.data,
        original_length: block.original_len,
    };
    Ok((rest, Some(packet)))
}

impl From<PcapParseError> for RecordError {
    fn from(error: PcapParseError) -> Self {
        match error {
            PcapParseError::IncompleteBuffer(needed, _) if needed <= MAX_RECORD_BYTES => {
                Self::Incomplete
            }
            _ => Self::Damaged,
        }
    }
}

impl From<PcapNgParseError> for RecordError {
    fn from(error: PcapNgParseError) -> Self {
        match error {
            PcapNgParseError::IncompleteBuffer(needed, _) if needed <= MAX_RECORD_BYTES => {
                Self::Incomplete
            }
            _ => Self::Damaged,
        }
    }
}
