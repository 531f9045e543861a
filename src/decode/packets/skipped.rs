//! Why a packet gives no TCP segment.

use std::fmt;

use pcap_file::DataLink;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skipped {
    /// It is no part of a check, as with ARP, DNS and ping.
    NotTcp,
    BadHeader,
    /// The snapshot length cuts it before the end of its headers.
    Snapped,
    Fragment,
    /// It is inside a tunnel of this name, which cannot be read.
    Tunnel(&'static str),
    Link(u32),
}

/// Each follows "3 packets".
impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NotTcp => write!(f, "of other protocols than TCP"),
            Self::BadHeader => write!(f, "with a damaged header"),
            Self::Snapped => write!(f, "too short to read"),
            Self::Fragment => write!(f, "in IP fragments"),
            Self::Tunnel(name) => write!(f, "inside {name}: capture in the pod instead"),
            Self::Link(link) => write!(f, "of link type {:?}", DataLink::from(link)),
        }
    }
}
