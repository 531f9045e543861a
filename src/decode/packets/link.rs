//! Finds the IP packet in a saved frame.

use pcap_file::DataLink;

use super::skipped::Skipped;

const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86dd;
const MPLS: u16 = 0x8847;
const PPPOE: u16 = 0x8864;
const ETHER_TYPES_OF_VLAN: [u16; 3] = [0x8100, 0x88a8, 0x9100];

pub const ETHERNET: LinkHeader = LinkHeader::Typed { ether_type_at: 12, length: 14 };

/// What comes before the IP header.
#[derive(Debug, Clone, Copy)]
pub enum LinkHeader {
    /// A header that names the next protocol, which may be a VLAN tag.
    Typed {
        ether_type_at: usize,
        length: usize,
    },
    Untyped {
        length: usize,
    },
}

impl LinkHeader {
    #[inline]
    pub fn of(link: DataLink) -> Result<Self, Skipped> {
        // The BSDs write their own numbers for raw IP.
        const BSD_RAW: [u32; 2] = [12, 14];
        match link {
            DataLink::ETHERNET => Ok(ETHERNET),
            DataLink::LINUX_SLL => Ok(Self::Typed { ether_type_at: 14, length: 16 }),
            DataLink::LINUX_SLL2 => Ok(Self::Typed { ether_type_at: 0, length: 20 }),
            DataLink::NULL | DataLink::LOOP => Ok(Self::Untyped { length: 4 }),
            DataLink::RAW | DataLink::IPV4 | DataLink::IPV6 => Ok(Self::Untyped { length: 0 }),
            _ if BSD_RAW.contains(&link.into()) => Ok(Self::Untyped { length: 0 }),
            _ => Err(Skipped::Link(link.into())),
        }
    }

    /// The IP packet in a frame.
    #[inline]
    pub fn strip(self, frame: &[u8]) -> Result<&[u8], Skipped> {
        match self.split(frame).ok_or(Skipped::BadHeader)? {
            (IPV4 | IPV6, packet) => Ok(packet),
            (MPLS, _) => Err(Skipped::Tunnel("MPLS")),
            (PPPOE, _) => Err(Skipped::Tunnel("PPPoE")),
            _ => Err(Skipped::NotTcp),
        }
    }

    /// The protocol that follows this header and any VLAN tags, and its bytes.
    #[inline]
    fn split(self, frame: &[u8]) -> Option<(u16, &[u8])> {
        let (ether_type_at, length) = match self {
            Self::Typed { ether_type_at, length } => (ether_type_at, length),
            // An IP header states its own version.
            Self::Untyped { length } => return Some((IPV4, frame.get(length..)?)),
        };
        let mut ether_type = u16::from_be_bytes(*frame.get(ether_type_at..)?.first_chunk()?);
        let mut rest = frame.get(length..)?;
        while ETHER_TYPES_OF_VLAN.contains(&ether_type) {
            let (&[_, _, high, low], after_tag) = rest.split_first_chunk()?;
            ether_type = u16::from_be_bytes([high, low]);
            rest = after_tag;
        }
        Some((ether_type, rest))
    }
}
