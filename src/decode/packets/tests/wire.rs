//! Builds the packets of TCP connections, and the files that hold them.

use std::net::SocketAddr;
use std::time::Duration;

use etherparse::{IpNumber, PacketBuilder};
use pcap_file::DataLink;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapWriter};
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionBlock;

pub const GOOGLE: &str = "35.191.0.9:40000";
pub const POD: &str = "192.0.2.7:8080";
const START: Duration = Duration::from_secs(1_800_000_000);

#[derive(Debug, Clone)]
pub struct Packet {
    pub time: Duration,
    pub ip: Vec<u8>,
}

/// Records what two ends send to each other.
#[derive(Debug, Clone)]
pub struct Connection {
    ends: [SocketAddr; 2],
    next: [u32; 2],
    time: Duration,
    pub packets: Vec<Packet>,
}

pub const CLIENT: usize = 0;
pub const APP: usize = 1;

impl Connection {
    /// `seq` is the client's first sequence number.
    pub fn new(client: &str, server: &str, seq: u32) -> Self {
        let ends = [client.parse().unwrap(), server.parse().unwrap()];
        Self { ends, next: [seq, seq ^ 0x5555], time: START, packets: Vec::new() }
    }

    pub fn open(self) -> Self {
        self.flags(CLIENT, "S").flags(APP, "S.").flags(CLIENT, ".")
    }

    pub fn close(self) -> Self {
        self.flags(CLIENT, "F.").flags(APP, "F.").flags(CLIENT, ".")
    }

    pub fn wait(mut self, millis: u64) -> Self {
        self.time += Duration::from_millis(millis);
        self
    }

    pub fn send(self, side: usize, payload: impl AsRef<[u8]>) -> Self {
        self.segment(side, ".", payload.as_ref())
    }

    /// `flags` are written as tcpdump does, with a dot for ACK.
    pub fn flags(self, side: usize, flags: &str) -> Self {
        self.segment(side, flags, &[])
    }

    pub fn repeat_last(mut self) -> Self {
        let ip = self.packets.last().unwrap().ip.clone();
        self.packets.push(Packet { time: self.time, ip });
        self
    }

    pub fn lose_last(mut self) -> Self {
        self.packets.pop();
        self
    }

    pub fn before_the_capture(mut self) -> Self {
        self.packets.clear();
        self
    }

    fn segment(mut self, side: usize, flags: &str, payload: &[u8]) -> Self {
        let builder = match (self.ends[side], self.ends[1 - side]) {
            (SocketAddr::V4(from), SocketAddr::V4(to)) => {
                PacketBuilder::ipv4(from.ip().octets(), to.ip().octets(), 64)
            }
            (SocketAddr::V6(from), SocketAddr::V6(to)) => {
                PacketBuilder::ipv6(from.ip().octets(), to.ip().octets(), 64)
            }
            _ => panic!("the ends are of different families"),
        };
        let mut tcp =
            builder.tcp(self.ends[side].port(), self.ends[1 - side].port(), self.next[side], 1000);
        for flag in flags.chars() {
            tcp = match flag {
                'S' => tcp.syn(),
                'F' => tcp.fin(),
                'R' => tcp.rst(),
                _ => tcp.ack(self.next[1 - side]),
            };
        }
        let mut ip = Vec::new();
        tcp.write(&mut ip, payload).unwrap();
        let length = payload.len() + usize::from(flags.contains(['S', 'F']));
        self.next[side] = self.next[side].wrapping_add(length as u32);
        self.time += Duration::from_micros(100);
        self.packets.push(Packet { time: self.time, ip });
        self
    }
}

/// The same packets, each after `header` in a UDP datagram between two nodes.
pub fn in_udp(packets: &[Packet], port: u16, header: &[u8]) -> Vec<Packet> {
    let wrap = |packet: &Packet| {
        let mut ip = Vec::new();
        let udp = PacketBuilder::ipv4([192, 0, 2, 1], [192, 0, 2, 2], 64).udp(50_000, port);
        udp.write(&mut ip, &[header, &packet.ip].concat()).unwrap();
        Packet { time: packet.time, ip }
    };
    packets.iter().map(wrap).collect()
}

/// The same packets, each directly inside another.
pub fn in_ip(packets: &[Packet], protocol: IpNumber) -> Vec<Packet> {
    let wrap = |packet: &Packet| {
        let mut ip = Vec::new();
        let outer = PacketBuilder::ipv4([192, 0, 2, 1], [192, 0, 2, 2], 64);
        outer.write(&mut ip, protocol, &packet.ip).unwrap();
        Packet { time: packet.time, ip }
    };
    packets.iter().map(wrap).collect()
}

/// A big-endian pcapng file of raw IP, from the options of its interface and each packet's block.
pub fn pcapng_of_blocks(options: &[u8], packets: impl Iterator<Item = (u32, Vec<u8>)>) -> Vec<u8> {
    let section = (0x0a0d_0d0a, [&[0x1a, 0x2b, 0x3c, 0x4d, 0, 1, 0, 0][..], &[0xff; 8]].concat());
    let interface = (1, [&[0, 101, 0, 0, 0, 0, 0, 0], options].concat());
    let block = |(kind, mut body): (u32, Vec<u8>)| {
        body.resize(body.len().next_multiple_of(4), 0);
        let length = (body.len() as u32 + 12).to_be_bytes();
        [&kind.to_be_bytes()[..], &length, &body, &length].concat()
    };
    [section, interface].into_iter().chain(packets).flat_map(block).collect()
}

/// `link_header` goes before each packet.
pub fn pcap(packets: &[Packet], link: DataLink, link_header: &[u8], snap_length: usize) -> Vec<u8> {
    let header = PcapHeader { datalink: link, snaplen: 262_144, ..PcapHeader::default() };
    let mut writer = PcapWriter::with_header(Vec::new(), header).unwrap();
    for packet in packets {
        let frame = [link_header, &packet.ip].concat();
        let kept = &frame[..frame.len().min(snap_length)];
        writer
            .write_packet(&PcapPacket::new(packet.time, frame.len() as u32, kept).unwrap())
            .unwrap();
    }
    writer.into_inner()
}

pub fn pcapng(packets: &[Packet]) -> Vec<u8> {
    let mut writer = PcapNgWriter::new(Vec::new()).unwrap();
    writer.write_pcapng_block(InterfaceDescriptionBlock::new(DataLink::RAW, 0)).unwrap();
    for packet in packets {
        let block = EnhancedPacketBlock {
            timestamp: packet.time,
            original_len: packet.ip.len() as u32,
            data: packet.ip.as_slice().into(),
            ..EnhancedPacketBlock::default()
        };
        writer.write_pcapng_block(block).unwrap();
    }
    writer.into_inner()
}
