//! Finds the IP packet in a saved frame.

use pcap_file::DataLink;

const ETHER_TYPES_OF_IP: [u16; 2] = [0x0800, 0x86dd];
const ETHER_TYPES_OF_VLAN: [u16; 3] = [0x8100, 0x88a8, 0x9100];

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
    pub fn of(link: DataLink) -> Option<Self> {
        // The BSDs write their own numbers for raw IP.
        const BSD_RAW: [u32; 2] = [12, 14];
        match link {
            DataLink::ETHERNET => Some(Self::Typed { ether_type_at: 12, length: 14 }),
            DataLink::LINUX_SLL => Some(Self::Typed { ether_type_at: 14, length: 16 }),
            DataLink::LINUX_SLL2 => Some(Self::Typed { ether_type_at: 0, length: 20 }),
            DataLink::NULL | DataLink::LOOP => Some(Self::Untyped { length: 4 }),
            DataLink::RAW | DataLink::IPV4 | DataLink::IPV6 => Some(Self::Untyped { length: 0 }),
            _ if BSD_RAW.contains(&link.into()) => Some(Self::Untyped { length: 0 }),
            _ => None,
        }
    }

    /// The IP packet in a frame, if it holds one.
    pub fn strip(self, frame: &[u8]) -> Option<&[u8]> {
        let (ether_type_at, length) = match self {
            Self::Typed { ether_type_at, length } => (ether_type_at, length),
            Self::Untyped { length } => return frame.get(length..),
        };
        let mut ether_type = u16::from_be_bytes(*frame.get(ether_type_at..)?.first_chunk()?);
        let mut rest = frame.get(length..)?;
        while ETHER_TYPES_OF_VLAN.contains(&ether_type) {
            let (&[_, _, high, low], after_tag) = rest.split_first_chunk()?;
            ether_type = u16::from_be_bytes([high, low]);
            rest = after_tag;
        }
        if ETHER_TYPES_OF_IP.contains(&ether_type) { Some(rest) } else { None }
    }
}
