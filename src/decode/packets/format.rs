//! Tells a packet capture from a log, and names the forms of one that cannot be read.

use crate::model::phrases::count_of;

/// How far into an input a capture may start, after what tcpdump and kubectl print first.
const MAX_PREAMBLE_BYTES: usize = 2048;

const PCAPNG_MAGIC: &[u8] = b"\x0a\x0d\x0d\x0a";
const PCAPNG_BYTE_ORDERS: [&[u8]; 2] = [b"\x1a\x2b\x3c\x4d", b"\x4d\x3c\x2b\x1a"];
/// Both byte orders, with times in microseconds and in nanoseconds.
const PCAP_MAGICS: [&[u8]; 4] =
    [b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1"];

const OTHER_FORMATS: [(&[u8], &str); 4] = [
    (b"snoop\0\0\0", "snoop"),
    (b"GMBU\0", "Network Monitor"),
    (b"\x34\xcd\xb2\xa1", "modified pcap"),
    (b"\xa1\xb2\xcd\x34", "modified pcap"),
];

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum FileError {
    #[error("it is a {0} capture: convert it with `editcap -F pcap`")]
    OtherFormat(&'static str),
    #[error(
        "it is tcpdump's text, which leaves the requests out: run tcpdump with `-w FILE` or `-w -`"
    )]
    TcpdumpText,
    #[error(
        "it is a packet capture that was saved as text, which destroys it: \
         use tcpdump's `-w FILE`, or a shell whose `>` keeps bytes as they are"
    )]
    SavedAsText,
    #[error(
        "its link type is {0}, and probelens reads Ethernet, raw IP, loopback and `tcpdump -i any`"
    )]
    LinkType(String),
    #[error("the capture is damaged at byte {offset}, after {}. \
         A terminal does that, so leave `-t` out of `kubectl exec` and `kubectl debug`", count_of(*.packets, "packet"))]
    Damaged { offset: u64, packets: u64 },
}

/// Where a capture starts in the first bytes of an input. `None` if the input is something else.
pub fn start_of_capture(head: &[u8]) -> Result<Option<usize>, FileError> {
    let head = &head[..head.len().min(MAX_PREAMBLE_BYTES)];
    let line_starts = memchr::memchr_iter(b'\n', head).map(|newline| newline + 1);
    if let Some(start) = [0].into_iter().chain(line_starts).find(|&start| has_magic(&head[start..]))
    {
        return Ok(Some(start));
    }
    if let Some((_, name)) = OTHER_FORMATS.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(FileError::OtherFormat(name));
    }
    if is_saved_as_text(head) {
        return Err(FileError::SavedAsText);
    }
    if is_tcpdump_text(head) {
        return Err(FileError::TcpdumpText);
    }
    Ok(None)
}

/// Looks for the usual pcap header, as PowerShell and a lossy UTF-8 decoder each leave it.
fn is_saved_as_text(head: &[u8]) -> bool {
    let version_as_utf16 = b"\x02\0\0\0\x04\0\0\0";
    let as_utf16 =
        head.starts_with(b"\xff\xfe") && memchr::memmem::find(head, version_as_utf16).is_some();
    let as_utf8 = head.starts_with("\u{fffd}\u{f2}\u{fffd}\u{2}\0".as_bytes());
    as_utf16 || as_utf8
}

fn is_tcpdump_text(head: &[u8]) -> bool {
    let is_message =
        |line: &[u8]| line.starts_with(b"tcpdump: ") || line.starts_with(b"listening on ");
    let Some(line) = head.split(|&byte| byte == b'\n').find(|line| !is_message(line)) else {
        return false;
    };
    let has = |text: &[u8]| memchr::memmem::find(line, text).is_some();
    line.first().is_some_and(u8::is_ascii_digit) && has(b" IP") && has(b" > ") && has(b": Flags [")
}

fn has_magic(bytes: &[u8]) -> bool {
    let is_pcapng = bytes.starts_with(PCAPNG_MAGIC)
        && bytes.get(8..12).is_some_and(|order| PCAPNG_BYTE_ORDERS.contains(&order));
    is_pcapng || starts_pcap(bytes)
}

pub fn starts_pcap(bytes: &[u8]) -> bool {
    PCAP_MAGICS.iter().any(|magic| bytes.starts_with(magic))
}
