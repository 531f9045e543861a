//! Finds the IP packet inside another, as a cluster's network sends it between nodes.

use etherparse::IpNumber;

use super::link::{ETHERNET, LinkHeader};
use super::skipped::Skipped;

const VXLAN_PORT: u16 = 4789;
/// Linux's own default, which Flannel and Cilium keep.
const LINUX_VXLAN_PORT: u16 = 8472;
const GENEVE_PORT: u16 = 6081;
const IPSEC_PORT: u16 = 4500;

const UDP_BYTES: usize = 8;
const VXLAN_BYTES: usize = 8;
/// Without its options.
const GENEVE_BYTES: usize = 8;
const CARRIES_ETHERNET: [u8; 2] = [0x65, 0x58];
const WIREGUARD_DATA: [u8; 4] = [4, 0, 0, 0];

pub fn inner_packet(protocol: IpNumber, payload: &[u8]) -> Result<&[u8], Skipped> {
    match protocol {
        IpNumber::IPV4 | IpNumber::IPV6 => Ok(payload),
        IpNumber::UDP => inside_udp(payload),
        IpNumber::GRE => Err(Skipped::Tunnel("GRE")),
        IpNumber::ENCAPSULATING_SECURITY_PAYLOAD => Err(Skipped::Tunnel("IPsec")),
        _ => Err(Skipped::NotTcp),
    }
}

fn inside_udp(datagram: &[u8]) -> Result<&[u8], Skipped> {
    let (&[_, _, high, low, ..], payload) =
        datagram.split_first_chunk::<UDP_BYTES>().ok_or(Skipped::BadHeader)?;
    match u16::from_be_bytes([high, low]) {
        VXLAN_PORT | LINUX_VXLAN_PORT => {
            ETHERNET.strip(payload.get(VXLAN_BYTES..).ok_or(Skipped::BadHeader)?)
        }
        GENEVE_PORT => inside_geneve(payload),
        IPSEC_PORT => Err(Skipped::Tunnel("IPsec")),
        _ if payload.starts_with(&WIREGUARD_DATA) => Err(Skipped::Tunnel("WireGuard")),
        _ => Err(Skipped::NotTcp),
    }
}

fn inside_geneve(payload: &[u8]) -> Result<&[u8], Skipped> {
    let &[first, _, high, low] = payload.first_chunk().ok_or(Skipped::BadHeader)?;
    let length = GENEVE_BYTES + usize::from(first & 0x3f) * 4;
    if [high, low] == CARRIES_ETHERNET {
        ETHERNET.strip(payload.get(length..).ok_or(Skipped::BadHeader)?)
    } else {
        LinkHeader::Typed { ether_type_at: 2, length }.strip(payload)
    }
}
