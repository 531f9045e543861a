//! Which of a line's unlabelled addresses is the client's.

use std::net::IpAddr;

use super::tokens::Token;
use super::{Around, status};
use crate::value;

/// Servers listen below this port, and few clients connect from there.
const SERVER_PORTS_END: u16 = 10_000;

pub fn find(around: &Around<'_, '_>) -> Option<IpAddr> {
    let introduced = around.after.windows(2).find_map(|pair| {
        matches!(pair[0].text, "from" | "for" | "Client").then(|| address(&pair[1]))?
    });
    let before = around.before.iter().enumerate();
    let before = before.filter(|(_, token)| !token.is_bound || token.onwards.contains(" ["));
    // In formats like the common log format, two `-` fields follow the client's address.
    let has_blanks =
        |at: usize| matches!(&around.before[at + 1..], [a, b, ..] if [a.text, b.text] == ["-"; 2]);
    // Proxies quote the addresses that are not the client's, and put the client's last.
    let after = around.after.iter().rev().filter(|token| !token.is_quoted && !token.is_bound);
    introduced
        .or_else(|| status::w3c_fields(around).and_then(|fields| address(&fields[0])))
        .or_else(|| likeliest(before.map(|(at, token)| (token, has_blanks(at)))))
        .or_else(|| likeliest(after.map(|token| (token, false))))
}

/// The server's own address may stand beside the client's. Among equals, the first wins.
fn likeliest<'t>(candidates: impl Iterator<Item = (&'t Token<'t>, bool)>) -> Option<IpAddr> {
    let doubts = candidates.filter_map(|(token, is_in_place)| {
        let found = address(token)?;
        let port = token.text.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
        let has_server_port = found.is_ipv4() && port.is_some_and(|port| port < SERVER_PORTS_END);
        Some(((!is_in_place, value::is_private(found), has_server_port), found))
    });
    doubts.min_by_key(|&(doubt, _)| doubt).map(|(_, found)| found)
}

/// An address, also after `user@` or grep's `file:`, unless it is the one that was asked.
fn address(token: &Token<'_>) -> Option<IpAddr> {
    let after_prefix = || {
        let (_, rest) = token.text.split_once('@').or_else(|| token.text.rsplit_once(':'))?;
        value::address(rest)
    };
    let found = value::address(token.text).or_else(after_prefix)?;
    (!token.label.is_some_and(|label| label.eq_ignore_ascii_case("host"))).then_some(found)
}
