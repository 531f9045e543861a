//! Finds the ports of this network namespace that are open only on a loopback address.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

const TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
const LISTENING: &str = "0A";
/// A flood of refusals must not have the tables read for each.
const FRESH_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Listeners {
    loopback_only: BTreeSet<u16>,
    read_at: Option<Instant>,
}

impl Listeners {
    pub fn is_loopback_only(&mut self, port: u16) -> bool {
        if self.read_at.is_none_or(|at| at.elapsed() >= FRESH_FOR) {
            self.read_at = Some(Instant::now());
            let tables = TABLES.iter().filter_map(|path| File::open(path).ok());
            self.loopback_only =
                loopback_only(tables.flat_map(|table| listeners(BufReader::new(table))));
        }
        self.loopback_only.contains(&port)
    }
}

fn loopback_only(listeners: impl Iterator<Item = SocketAddr>) -> BTreeSet<u16> {
    let (on_loopback, elsewhere): (Vec<_>, Vec<_>) =
        listeners.partition(|it| it.ip().to_canonical().is_loopback());
    let ports = |addresses: Vec<SocketAddr>| {
        addresses.iter().map(SocketAddr::port).collect::<BTreeSet<_>>()
    };
    &ports(on_loopback) - &ports(elsewhere)
}

/// The kernel lists the listening sockets first, so the many others need not be read.
fn listeners(table: impl BufRead) -> impl Iterator<Item = SocketAddr> {
    table.lines().skip(1).map_while(|line| listener(&line.ok()?))
}

fn listener(line: &str) -> Option<SocketAddr> {
    let [_, local, _, LISTENING, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (address, port) = local.split_once(':')?;
    // The address is printed as 32-bit words, each in the machine's byte order.
    let mut bytes = Vec::new();
    for start in (0..address.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let address = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(ipv4) => IpAddr::from(ipv4),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(&bytes[..]).ok()?),
    };
    Some(SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_port_is_loopback_only_while_it_listens_there() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        assert!(Listeners::default().is_loopback_only(port));
        assert!(!Listeners::default().is_loopback_only(0));
    }

    #[test]
    fn a_port_that_also_listens_elsewhere_is_not() {
        let all = ["127.0.0.1:80", "[::]:80", "[::1]:81", "[::ffff:127.0.0.1]:82", "0.0.0.0:83"];
        assert_eq!(loopback_only(all.iter().map(|it| it.parse().unwrap())), [81, 82].into());
    }
}
