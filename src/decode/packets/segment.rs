//! Finds the TCP segment in a packet.

use std::net::SocketAddr;
use std::sync::LazyLock;

use etherparse::{IpNumber, LaxIpSlice, TcpSlice};
use memchr::memmem::Finder;

use super::skipped::Skipped;
use super::tunnel;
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
    /// The segment in a packet, or in the tunnels inside it. Checksums are not checked, because
    /// with offloading they are filled in only after the point of capture.
    #[inline(always)]
    pub fn from_ip(mut packet: &'a [u8]) -> Result<Self, Skipped> {
        loop {
            let (ip, _) = LaxIpSlice::from_slice(packet).map_err(|_| Skipped::BadHeader)?;
            let carried = ip.payload();
            match carried.ip_number {
                IpNumber::TCP | IpNumber::UDP if carried.fragmented => {
                    return Err(Skipped::Fragment);
                }
                IpNumber::TCP => return Self::of_tcp(&ip, packet.len()).ok_or(Skipped::BadHeader),
                protocol => packet = tunnel::inner_packet(protocol, carried.payload)?,
            }
        }
    }

    #[inline(always)]
    fn of_tcp(ip: &LaxIpSlice<'a>, captured_length: usize) -> Option<Self> {
        let tcp = TcpSlice::from_slice(ip.payload().payload).ok()?;
        // A packet that is still to be cut up by the network card may state a length of 0.
        let (source, destination, stated_length) = match ip {
            LaxIpSlice::Ipv4(ip) => {
                let header = ip.header();
                let source = (header.source(), tcp.source_port()).into();
                let destination = (header.destination(), tcp.destination_port()).into();
                (source, destination, usize::from(header.total_len()))
            }
            LaxIpSlice::Ipv6(ip) => {
                let header = ip.header();
                let source = (header.source(), tcp.source_port()).into();
                let destination = (header.destination(), tcp.destination_port()).into();
                (source, destination, header.header_len() + usize::from(header.payload_length()))
            }
        };
        let missing = stated_length.saturating_sub(captured_length);
        Some(Self {
            source,
            destination,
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
    #[inline]
    pub fn starts_request(&self) -> bool {
        static VERSION: LazyLock<Finder> = LazyLock::new(|| Finder::new(" HTTP/"));
        if self.payload.is_empty() {
            return false;
        }
        let names_version = || self.is_cut() || VERSION.find(self.payload).is_some();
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
