mod files;
mod flows;
mod wire;

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use super::{PacketDecoder, Segment};
use crate::model::observation::{Observation, Outcome};
use crate::model::probers::Probers;
use wire::{APP, CLIENT, Connection, GOOGLE, POD, Packet};

const CHECK: &str =
    "GET /ready?key=secret HTTP/1.1\r\nHost: 192.0.2.7\r\nUser-Agent: GoogleHC/1.0\r\n\r\n";
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
const PASSED: &str = "192.0.2.7 /ready: 200 OK";

fn probers() -> Arc<Probers> {
    Arc::new(Probers::new(&[]))
}

fn connection() -> Connection {
    // Its sequence numbers wrap around within the first request.
    Connection::new(GOOGLE, POD, u32::MAX - 20)
}

fn passing_check(connection: Connection) -> Connection {
    connection.open().send(CLIENT, CHECK).send(APP, OK).close()
}

fn describe(server: impl std::fmt::Display, observation: &Observation) -> String {
    match (&observation.path, observation.outcome) {
        (_, Outcome::Unread(reason)) => format!("{server} unread: {reason:?}"),
        (Some(path), outcome) => format!("{server} {path}: {outcome}"),
        (None, outcome) => format!("{server} {outcome}"),
    }
}

fn time_of(packet: &Packet) -> Timestamp {
    Timestamp::UNIX_EPOCH + packet.time
}

fn feed(decoder: &mut PacketDecoder, packets: &[Packet]) -> Vec<String> {
    let mut seen = Vec::new();
    let mut sink = |server, observation| seen.push(describe(server, &observation));
    for packet in packets {
        decoder.feed(&Segment::from_ip(&packet.ip).unwrap(), Some(time_of(packet)), &mut sink);
    }
    decoder.finish(&mut sink);
    seen
}

fn decode(packets: &[Packet]) -> Vec<String> {
    feed(&mut PacketDecoder::new(probers(), Instant::now()), packets)
}
