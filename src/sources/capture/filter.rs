//! The classic BPF program with which the kernel chooses what to hand over.
//!
//! Of a TCP packet, the program hands over:
//!
//! - a payload of up to 512 bytes, since checks, gRPC's frames and most refusals are that short;
//! - a longer one that starts like a `GET` or `HEAD`, if it is short enough to be a check;
//! - the first 1024 bytes of a longer one that starts like an answer, a TLS handshake or HTTP/2;
//! - otherwise the headers alone if it opens or closes a connection, and else nothing.
//!
//! A muted connection always falls under the last rule. The program keeps no state, so it is built
//! anew whenever the list of those changes.

use std::net::{IpAddr, SocketAddr};

const SHORT_PAYLOAD_BYTES: u32 = 512;
const MAX_REQUEST_BYTES: u32 = 1536;
const ANSWER_EXCERPT_BYTES: u32 = 1024;
/// The longest request, after the longest IP and TCP headers.
pub const MAX_PACKET_BYTES: usize = MAX_REQUEST_BYTES as usize + 120;

pub const REJECT_ALL: [Instruction; 1] = [op(RETURN_CONSTANT, 0)];

/// One instruction. A jump counts the instructions that it skips.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Instruction {
    pub code: u16,
    pub if_true: u8,
    pub if_false: u8,
    pub operand: u32,
}

// The machine has an accumulator, an index register X, and numbered slots of memory.
const LOAD_CONSTANT: u16 = 0x00;
const LOAD_WORD: u16 = 0x20;
const LOAD_HALF: u16 = 0x28;
const LOAD_BYTE: u16 = 0x30;
const LOAD_WORD_AFTER_X: u16 = 0x40;
const LOAD_HALF_AFTER_X: u16 = 0x48;
const LOAD_BYTE_AFTER_X: u16 = 0x50;
const LOAD_SLOT: u16 = 0x60;
const LOAD_LENGTH: u16 = 0x80;
const X_FROM_CONSTANT: u16 = 0x01;
const X_FROM_SLOT: u16 = 0x61;
const X_FROM_IPV4_HEADER_LENGTH: u16 = 0xb1;
const X_FROM_ACCUMULATOR: u16 = 0x07;
const STORE: u16 = 0x02;
const ADD: u16 = 0x04;
const ADD_X: u16 = 0x0c;
const SUBTRACT_X: u16 = 0x1c;
const MULTIPLY: u16 = 0x24;
const MULTIPLY_X: u16 = 0x2c;
const AND: u16 = 0x54;
const SHIFT_RIGHT: u16 = 0x74;
const XOR_X: u16 = 0xac;
const JUMP: u16 = 0x05;
const IF_EQUAL: u16 = 0x15;
const IF_GREATER: u16 = 0x25;
const IF_AT_LEAST: u16 = 0x35;
const IF_ANY_BIT: u16 = 0x45;
const RETURN_CONSTANT: u16 = 0x06;
const RETURN_ACCUMULATOR: u16 = 0x16;

// Loads from these offsets give what the kernel knows about a packet.
const ETHER_TYPE: u32 = 0xffff_f000;
const PACKET_TYPE: u32 = ETHER_TYPE + 4;
const INTERFACE_TYPE: u32 = ETHER_TYPE + 28;

const OUTGOING: u32 = 4;
const LOOPBACK: u32 = 772;
const IPV4: u32 = 0x0800;
const IPV6: u32 = 0x86dd;
const TCP: u32 = 6;
const SYN_FIN_RST: u32 = 0x07;

// The slots of memory.
const ADDRESS_HASH: u32 = 0;
const HEADERS_LENGTH: u32 = 1;
/// How much to hand over of a packet whose payload is not wanted.
const UNWANTED_LENGTH: u32 = 2;
const SOURCE_PORT: u32 = 3;

const HASH_MULTIPLIER: u32 = 0x2545_f491;
/// The kernel needs an extra instruction to compare with a constant that has its top bit set.
const HASH_MASK: u32 = 0x7fff_ffff;
/// The search of the muted connections ends by trying this many in turn.
const LEAF_SIZE: usize = 16;

/// The same for both directions of a connection, and the same as the program computes.
pub fn flow_hash(one: SocketAddr, other: SocketAddr) -> u32 {
    let low_bits = |end: SocketAddr| match end.ip() {
        IpAddr::V4(address) => address.to_bits(),
        IpAddr::V6(address) => address.to_bits() as u32,
    };
    let addresses = (low_bits(one) ^ low_bits(other)).wrapping_mul(HASH_MULTIPLIER);
    let ports = u32::from(one.port()) * u32::from(other.port());
    addresses.wrapping_add(ports) & HASH_MASK
}

/// `muted` holds the [`flow_hash`] of each muted connection, in ascending order.
pub fn program(muted: &[u32], ignores_loopback: bool) -> Vec<Instruction> {
    let mut program = skip_loopback(ignores_loopback);
    program.extend(find_tcp());
    program.extend(measure_headers());
    program.extend(compute_hash());
    program.extend(reject_muted(muted, 0));
    program.extend(choose_by_payload());
    program
}

/// Loopback shows each packet twice, so the outgoing copy is always rejected.
fn skip_loopback(entirely: bool) -> Vec<Instruction> {
    vec![
        op(LOAD_WORD, INTERFACE_TYPE),
        branch(IF_EQUAL, LOOPBACK, 0, 3),
        op(LOAD_WORD, PACKET_TYPE),
        branch(IF_EQUAL, OUTGOING, 0, (!entirely).into()),
        op(RETURN_CONSTANT, 0),
    ]
}

/// Rejects all but TCP. Leaves the offset of its header in X, and fills `ADDRESS_HASH`.
///
/// The loads are at offsets in the IP header. Of an IPv6 address, only the last word is hashed.
fn find_tcp() -> Vec<Instruction> {
    let hash_addresses = |source, destination| {
        [
            op(LOAD_WORD, source),
            op(X_FROM_ACCUMULATOR, 0),
            op(LOAD_WORD, destination),
            op(XOR_X, 0),
            op(MULTIPLY, HASH_MULTIPLIER),
            op(STORE, ADDRESS_HASH),
        ]
    };
    let mut ipv6 = require(IPV6).to_vec();
    ipv6.push(op(LOAD_BYTE, 6));
    ipv6.extend(require(TCP));
    ipv6.extend(hash_addresses(20, 36));
    ipv6.push(op(X_FROM_CONSTANT, 40));

    let mut ipv4 = vec![op(LOAD_BYTE, 9)];
    ipv4.extend(require(TCP));
    // A later fragment has no TCP header.
    ipv4.extend([op(LOAD_HALF, 6), op(AND, 0x1fff)]);
    ipv4.extend(require(0));
    ipv4.extend(hash_addresses(12, 16));
    ipv4.extend([op(X_FROM_IPV4_HEADER_LENGTH, 0), op(JUMP, ipv6.len() as u32)]);

    let choose = vec![op(LOAD_WORD, ETHER_TYPE), branch(IF_EQUAL, IPV4, 0, ipv4.len() as u8)];
    [choose, ipv4, ipv6].concat()
}

/// Fills `HEADERS_LENGTH` and `UNWANTED_LENGTH`, and keeps X. Byte 12 of a TCP header has its
/// length, and byte 13 its flags.
fn measure_headers() -> [Instruction; 10] {
    [
        op(LOAD_BYTE_AFTER_X, 12),
        op(AND, 0xf0),
        op(SHIFT_RIGHT, 2),
        op(ADD_X, 0),
        op(STORE, HEADERS_LENGTH),
        op(STORE, UNWANTED_LENGTH),
        op(LOAD_BYTE_AFTER_X, 13),
        branch(IF_ANY_BIT, SYN_FIN_RST, 2, 0),
        op(LOAD_CONSTANT, 0),
        op(STORE, UNWANTED_LENGTH),
    ]
}

/// Leaves the connection's [`flow_hash`] in the accumulator.
fn compute_hash() -> [Instruction; 8] {
    [
        op(LOAD_HALF_AFTER_X, 0),
        op(STORE, SOURCE_PORT),
        op(LOAD_HALF_AFTER_X, 2),
        op(X_FROM_SLOT, SOURCE_PORT),
        op(MULTIPLY_X, 0),
        op(X_FROM_SLOT, ADDRESS_HASH),
        op(ADD_X, 0),
        op(AND, HASH_MASK),
    ]
}

/// A binary search for the accumulator. A miss goes on `distance` instructions after this block.
fn reject_muted(muted: &[u32], distance: usize) -> Vec<Instruction> {
    if muted.len() <= LEAF_SIZE {
        let skips_to_reject = (1..=muted.len() as u8).rev();
        let tests =
            muted.iter().zip(skips_to_reject).map(|(&hash, skip)| branch(IF_EQUAL, hash, skip, 0));
        let miss = op(JUMP, (UNWANTED.len() + distance) as u32);
        return tests.chain([miss]).chain(UNWANTED).collect();
    }
    let (lower, upper) = muted.split_at(muted.len() / 2);
    let above = reject_muted(upper, distance);
    let below = reject_muted(lower, above.len() + distance);
    // A conditional jump reaches only 255 instructions ahead.
    let choose = vec![branch(IF_AT_LEAST, upper[0], 0, 1), op(JUMP, below.len() as u32)];
    [choose, below, above].concat()
}

const UNWANTED: [Instruction; 2] = [op(LOAD_SLOT, UNWANTED_LENGTH), op(RETURN_ACCUMULATOR, 0)];

fn choose_by_payload() -> Vec<Instruction> {
    let whole = [op(RETURN_CONSTANT, MAX_PACKET_BYTES as u32)];
    let excerpt =
        [op(LOAD_SLOT, HEADERS_LENGTH), op(ADD, ANSWER_EXCERPT_BYTES), op(RETURN_ACCUMULATOR, 0)];
    let payload_length = [op(LOAD_LENGTH, 0), op(SUBTRACT_X, 0)];
    let first_word = op(LOAD_WORD_AFTER_X, 0);
    let word = |text: &[u8; 4]| u32::from_be_bytes(*text);

    let mut program = vec![op(X_FROM_SLOT, HEADERS_LENGTH)];
    program.extend(payload_length);
    program.extend(when_equal(0, &UNWANTED));
    program.push(branch(IF_GREATER, SHORT_PAYLOAD_BYTES, 1, 0));
    program.extend(whole);

    program.push(first_word);
    program.extend(when_equal(word(b"HTTP"), &excerpt));
    program.extend(when_equal(word(b"PRI "), &excerpt));
    // A TLS handshake record.
    program.push(op(SHIFT_RIGHT, 16));
    program.extend(when_equal(0x1603, &excerpt));
    // An HTTP/2 frame of headers or settings, which is shorter than 64 KiB.
    program.extend([first_word, op(AND, 0xff00_00ff)]);
    program.extend(when_equal(1, &excerpt));
    program.extend(when_equal(4, &excerpt));

    program.extend(payload_length);
    program.push(branch(IF_GREATER, MAX_REQUEST_BYTES, 0, UNWANTED.len() as u8));
    program.extend(UNWANTED);
    program.push(first_word);
    program.extend(when_equal(word(b"GET "), &whole));
    program.extend(when_equal(word(b"HEAD"), &whole));
    program.extend(UNWANTED);
    program
}

/// Runs `block`, which must return, if the accumulator has this value.
fn when_equal(value: u32, block: &[Instruction]) -> Vec<Instruction> {
    [&[branch(IF_EQUAL, value, 0, block.len() as u8)], block].concat()
}

/// Rejects the packet unless the accumulator has this value.
fn require(value: u32) -> [Instruction; 2] {
    [branch(IF_EQUAL, value, 1, 0), op(RETURN_CONSTANT, 0)]
}

const fn op(code: u16, operand: u32) -> Instruction {
    branch(code, operand, 0, 0)
}

const fn branch(code: u16, operand: u32, if_true: u8, if_false: u8) -> Instruction {
    Instruction { code, if_true, if_false, operand }
}
