//! Finds the TCP segment in a packet.

use std::net::SocketAddr;

use etherparse::{IpNumber, LaxIpSlice, TcpSlice};

use crate::decode::tap::{is_client_hello, starts_like_http};

#[derive(Debug, Clone, Copy)]
pub struct Segment<'a> {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub seq: u32,
    pub ack: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub rst: bool,
    /// The start of the payload, as far as it was captured.
    pub payload: &'a [u8],
    /// The length of the payload as it was sent.
    pub length: u32,
    /// Set by a capture that wants only the connections which end on its own host, for a packet that
    /// is on its way out of that host.
    pub leaves_host: bool,
}

impl<'a> Segment<'a> {
    /// `None` for anything but TCP with a whole header. Checksums are not checked, because with
    /// offloading they are filled in only after the point of capture.
    pub fn from_ip(packet: &'a [u8]) -> Option<Self> {
        let (ip, _) = LaxIpSlice::from_slice(packet).ok()?;
        let carried = ip.payload();
        if carried.ip_number != IpNumber::TCP || carried.fragmented {
            return None;
        }
        let tcp = TcpSlice::from_slice(carried.payload).ok()?;
        // A packet that is still to be cut up by the network card may state a length of 0.
        let stated_length = match &ip {
            LaxIpSlice::Ipv4(ip) => usize::from(ip.header().total_len()),
            LaxIpSlice::Ipv6(ip) => {
                ip.header().header_len() + usize::from(ip.header().payload_length())
            }
        };
        let missing = stated_length.saturating_sub(packet.len());
        Some(Self {
            source: SocketAddr::new(ip.source_addr(), tcp.source_port()),
            destination: SocketAddr::new(ip.destination_addr(), tcp.destination_port()),
            seq: tcp.sequence_number(),
            ack: tcp.ack().then(|| tcp.acknowledgment_number()),
            syn: tcp.syn(),
            fin: tcp.fin(),
            rst: tcp.rst(),
            payload: tcp.payload(),
            length: u32::try_from(tcp.payload().len() + missing).ok()?,
            leaves_host: false,
        })
    }

    pub fn opens_connection(&self) -> bool {
        self.syn && self.ack.is_none()
    }

    pub fn is_cut(&self) -> bool {
        self.payload.len() < self.length as usize
    }

    /// Whether a tap could start reading here.
    pub fn starts_request(&self) -> bool {
        let names_version =
            || self.is_cut() || memchr::memmem::find(self.payload, b" HTTP/").is_some();
        is_client_hello(self.payload) || starts_like_http(self.payload).is_some() && names_version()
    }

    /// Whether it looks like the middle of TLS or HTTP/2, where no tap can start.
    pub fn is_opaque(&self) -> bool {
        let is_tls_data = matches!(self.payload, [23, 3, 1..=3, ..]);
        // The header of a frame that is shorter than 64 KiB, and of a known type.
        let is_http2_frame = matches!(self.payload, [0, _, _, 0..=9, _, _, _, _, _, ..]);
        is_tls_data || is_http2_frame
    }
}
