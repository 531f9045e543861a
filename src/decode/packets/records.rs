//! Takes the records of pcap and pcapng off the front of some bytes.

use std::time::Duration;

use pcap_file::DataLink;
use pcap_file::pcap::{PcapParseError, PcapParser, PcapTsResolution};

use super::format::starts_pcap;
use super::pcapng::Section;

/// Four times tcpdump's largest packet. A record that claims more is damaged.
pub const MAX_RECORD_BYTES: usize = 1024 * 1024;

pub enum RecordParser {
    Pcap(PcapParser, DataLink),
    PcapNg(Section),
}

pub enum RecordError {
    Incomplete,
    Damaged,
}

pub struct SavedPacket<'a> {
    pub link: DataLink,
    pub since_epoch: Option<Duration>,
    pub frame: &'a [u8],
    pub original_length: u32,
}

/// The bytes after a record, and its packet if it holds one.
pub type RecordResult<'a> = Result<(&'a [u8], Option<SavedPacket<'a>>), RecordError>;

impl Default for RecordParser {
    fn default() -> Self {
        Self::PcapNg(Section::default())
    }
}

impl RecordParser {
    /// Reads a file's header or one record.
    #[inline]
    pub fn read<'a>(&mut self, input: &'a [u8]) -> RecordResult<'a> {
        // Captures that were joined with `cat` each bring their own header.
        if starts_pcap(input) {
            let (rest, parser) = PcapParser::new(input)?;
            let link = link_of(parser.header().datalink.into());
            *self = Self::Pcap(parser, link);
            return Ok((rest, None));
        }
        match self {
            Self::Pcap(parser, link) => read_pcap(parser, *link, input),
            Self::PcapNg(section) => section.read(input),
        }
    }
}

/// The upper half of the field says whether frames end in a checksum.
pub fn link_of(field: u32) -> DataLink {
    DataLink::from(field & 0xffff)
}

#[inline]
fn read_pcap<'a>(parser: &mut PcapParser, link: DataLink, input: &'a [u8]) -> RecordResult<'a> {
    let resolution = parser.header().ts_resolution;
    let (rest, record) = parser.next_raw_packet(input)?;
    let nanos = match resolution {
        PcapTsResolution::MicroSecond => record.ts_frac.saturating_mul(1000),
        PcapTsResolution::NanoSecond => record.ts_frac,
    };
    if nanos > 1_000_000_000
        || record.incl_len > record.orig_len
        || record.data.len() > MAX_RECORD_BYTES
    {
        return Err(RecordError::Damaged);
    }
    let end = input.len() - rest.len();
    let packet = SavedPacket {
        link,
        since_epoch: Some(Duration::new(record.ts_sec.into(), nanos)),
        frame: &input[end - record.data.len()..end],
        original_length: record.orig_len,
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
