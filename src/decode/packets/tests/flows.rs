//! What connections give, whatever is repeated, lost or translated on the way.

use proptest::prelude::*;

use super::*;
use crate::decode::packets::Interest;

const USER: &str = "GET / HTTP/1.1\r\nUser-Agent: GoogleHC/1.0\r\nVia: 1.1 google\r\n\r\n";
const HELLO: [u8; 9] = [22, 3, 1, 0, 4, 1, 0, 0, 0];
const LOST: &str = "192.0.2.7 unread: LostPackets";

#[track_caller]
fn assert_gives(connection: Connection, want: &[&str]) {
    assert_eq!(decode(&connection.packets), want);
    let twice: Vec<_> = connection.packets.iter().flat_map(|it| [it.clone(), it.clone()]).collect();
    assert_eq!(decode(&twice), want, "on two interfaces");
}

/// A packet of some other connection, which lets time pass.
fn later(seconds: u64) -> Vec<Packet> {
    Connection::new("192.0.2.1:1", "192.0.2.2:2", 0).wait(seconds * 1000).flags(CLIENT, ".").packets
}

#[test]
fn each_ending_of_a_check_is_told_apart() {
    let asked = || connection().open().send(CLIENT, CHECK);
    assert_gives(passing_check(connection()), &[PASSED]);
    assert_gives(
        asked().wait(5000).flags(CLIENT, "F.").send(APP, OK),
        &["192.0.2.7 /ready: no answer in time"],
    );
    assert_gives(asked().wait(1000).flags(CLIENT, "R."), &["192.0.2.7 /ready: no answer in time"]);
    assert_gives(asked().flags(CLIENT, "F.").wait(900).send(APP, OK), &[PASSED]);
    for flags in ["F.", "R.", "R"] {
        assert_gives(asked().flags(APP, flags), &["192.0.2.7 /ready: closed without an answer"]);
    }
    assert_gives(asked(), &[]);
    assert_gives(connection().open().close(), &["192.0.2.7 TCP connection"]);
    assert_gives(connection().open().flags(CLIENT, "R."), &["192.0.2.7 TCP connection"]);
    assert_gives(
        connection().flags(CLIENT, "S").flags(APP, "R."),
        &["192.0.2.7 connection refused"],
    );
}

#[test]
fn an_unanswered_syn_counts_only_where_no_reply_can_have_been_lost() {
    let dropped = ["192.0.2.7 connection not answered"];
    let once = connection().flags(CLIENT, "S");
    let repeated = once.clone().wait(1000).repeat_last();
    assert_eq!(decode(&[repeated.packets, later(10)].concat()), dropped);
    assert!(decode(&[once.packets.clone(), later(10)].concat()).is_empty());

    let live = || PacketDecoder::with_known_losses(probers(), Instant::now());
    assert_eq!(feed(&mut live(), &[once.packets.clone(), later(10)].concat()), dropped);
    let mut decoder = live();
    feed(&mut decoder, &once.packets);
    decoder.packets_dropped(1, time_of(&later(1)[0]), &mut |_, _| {});
    assert!(feed(&mut decoder, &later(10)).is_empty());
}

#[test]
fn dropped_packets_are_reported_for_every_known_server() {
    let mut decoder = PacketDecoder::with_known_losses(probers(), Instant::now());
    feed(&mut decoder, &passing_check(connection()).packets);
    let mut seen = Vec::new();
    decoder.packets_dropped(3, time_of(&later(1)[0]), &mut |server, it| {
        seen.push(describe(server, &it))
    });
    assert_eq!(seen, [LOST]);
    assert_eq!(decoder.counts.dropped, 3);
}

#[test]
fn a_lost_packet_costs_one_check_and_the_next_is_read() {
    let next = |connection: Connection| connection.wait(5000).send(CLIENT, CHECK).send(APP, OK);
    assert_gives(
        next(connection().open().send(CLIENT, CHECK).send(APP, OK).lose_last()),
        &[LOST, PASSED],
    );
    assert_gives(
        next(connection().open().send(CLIENT, CHECK).lose_last().send(APP, OK)),
        &[LOST, PASSED],
    );
}

#[test]
fn an_answer_counts_once_its_status_is_known() {
    let head = "HTTP/1.1 302 Found\r\nLocation: /login\r\nContent-Sec";
    let cut =
        connection().open().send(CLIENT, CHECK).send(APP, head).send(APP, "urity").lose_last();
    assert_gives(cut.clone().close(), &["192.0.2.7 /ready: 302 Found"]);

    let mut decoder = PacketDecoder::new(probers(), Instant::now());
    let mut durations = Vec::new();
    for packet in &cut.wait(15_000).send(CLIENT, CHECK).packets {
        decoder.feed(
            &Segment::from_ip(&packet.ip).unwrap(),
            Some(time_of(packet)),
            &mut |_, it| durations.push(it.duration),
        );
    }
    assert_eq!(durations, [Some(std::time::Duration::from_micros(100))]);
}

#[test]
fn an_older_connection_is_picked_up_at_a_request_or_said_to_be_unread() {
    let older = || connection().open().send(CLIENT, CHECK).before_the_capture();
    assert_gives(older().send(APP, OK).send(CLIENT, CHECK).send(APP, OK).close(), &[PASSED]);
    assert_gives(older().send(CLIENT, CHECK).send(APP, "the end of a body"), &[LOST]);
    let http2_frame = [0, 0, 1, 1, 5, 0, 0, 0, 9, 0x82];
    assert_gives(older().send(CLIENT, http2_frame).close(), &["192.0.2.7 unread: OlderConnection"]);
}

#[test]
fn tls_is_unread_for_as_long_as_it_is_in_use() {
    let handshake = connection().open().send(CLIENT, HELLO).send(APP, [22, 3, 3, 0, 1, 2]);
    let in_use = handshake.wait(10_000).send(CLIENT, [23, 3, 3, 0, 1, 0]);
    assert_gives(in_use.close(), &["192.0.2.7 unread: Tls"; 2]);
    let long_hello = connection().open().send(CLIENT, [22, 3, 1, 7, 0, 1]).send(CLIENT, [0; 900]);
    assert_gives(long_hello.lose_last().send(APP, OK), &["192.0.2.7 TLS on a plain HTTP port"]);
}

#[test]
fn a_user_cannot_pose_as_a_check() {
    assert_gives(connection().open().send(CLIENT, USER).send(APP, OK).close(), &[]);
    let upload = "POST / HTTP/1.1\r\nVia: 1.1 google\r\nContent-Length: 9999\r\n\r\n";
    let after_gap = connection().open().send(CLIENT, upload).send(CLIENT, [0; 900]).lose_last();
    assert_gives(after_gap.send(CLIENT, CHECK).send(APP, OK), &[]);
}

#[test]
fn a_check_through_nat_counts_once_for_the_pod_and_keeps_its_source() {
    let outer = passing_check(Connection::new(GOOGLE, "192.0.2.1:30080", 7)).packets;
    let inner = passing_check(Connection::new("192.0.2.1:5555", POD, 7)).packets;
    // With Cilium, only the pod's own packets show on its side.
    for shows_requests_inside in [true, false] {
        let mut decoder = PacketDecoder::new(probers(), Instant::now());
        let mut seen = Vec::new();
        for (outer, inner) in outer.iter().zip(&inner) {
            let is_request = Segment::from_ip(&outer.ip).unwrap().source.port() == 40000;
            let copies = match (is_request, shows_requests_inside) {
                (true, true) => vec![outer, inner, inner],
                (true, false) => vec![outer],
                (false, _) => vec![inner, inner, outer],
            };
            for copy in copies {
                decoder.feed(
                    &Segment::from_ip(&copy.ip).unwrap(),
                    Some(time_of(copy)),
                    &mut |server, it| {
                        seen.push((describe(server, &it), it.source.unwrap().to_string()));
                    },
                );
            }
        }
        assert_eq!(seen, [(PASSED.to_owned(), "35.191.0.9".to_owned())]);
    }
}

#[test]
fn the_copy_that_a_sidecar_passes_on_does_not_count() {
    let inner = passing_check(Connection::new("127.0.0.6:5555", POD, 99)).packets;
    assert_eq!(decode(&inner), [PASSED]);
    let outer = passing_check(connection()).packets;
    assert_eq!(decode(&[&outer[..4], &inner, &outer[4..]].concat()), [PASSED]);
}

#[test]
fn only_a_busy_connection_with_no_check_is_unwanted() {
    for (request, want) in [(USER, Interest::Unwanted), (CHECK, Interest::Wanted)] {
        let busy =
            (0..20).fold(connection().open(), |it, _| it.send(CLIENT, request).send(APP, OK));
        let mut decoder = PacketDecoder::new(probers(), Instant::now());
        let interests = busy.packets.iter().map(|packet| {
            decoder.feed(
                &Segment::from_ip(&packet.ip).unwrap(),
                Some(time_of(packet)),
                &mut |_, _| {},
            )
        });
        let interests: Vec<_> = interests.collect();
        assert_eq!((interests[10], interests[42]), (Interest::Wanted, want));
    }
}

#[test]
fn a_flood_stays_within_bounds_and_evicts_no_check() {
    let check = connection().open().send(CLIENT, CHECK).wait(900).send(APP, OK).packets;
    let mut decoder = PacketDecoder::new(probers(), Instant::now());
    feed(&mut decoder, &check[..4]);
    let endless_head = format!("GET / HTTP/1.1\r\nCookie: {}", "a".repeat(1400));
    let mut refusals = 0;
    for number in 1..10_000u32 {
        let client = format!("198.51.100.{}:{number}", number % 250);
        let flooder = |server: &str| Connection::new(&client, server, number * 9000).wait(1);
        let flood = match number % 3 {
            0 => flooder(POD).flags(CLIENT, "S"),
            1 => flooder(POD).open().send(CLIENT, &endless_head),
            _ => flooder(&format!("192.0.2.7:{number}")).flags(CLIENT, "S").flags(APP, "R."),
        };
        for packet in &flood.packets {
            decoder.feed(
                &Segment::from_ip(&packet.ip).unwrap(),
                Some(time_of(packet)),
                &mut |_, _| refusals += 1,
            );
        }
        assert!(number % 100 != 0 || decoder.is_within_bounds());
    }
    assert_eq!(refusals, 200);
    assert_eq!(feed(&mut decoder, &check[4..]), [PASSED]);
}

#[test]
fn short_connections_of_users_do_not_push_an_unanswered_check_out() {
    let mut packets = connection().flags(CLIENT, "S").packets;
    for number in 1..5000u32 {
        let user = Connection::new(&format!("198.51.100.1:{number}"), POD, number * 9000).wait(1);
        packets.extend(user.open().send(CLIENT, USER).send(APP, OK).close().packets);
    }
    packets.extend(later(10));
    let mut decoder = PacketDecoder::with_known_losses(probers(), Instant::now());
    assert_eq!(feed(&mut decoder, &packets), ["192.0.2.7 connection not answered"]);
}

/// Passing checks, each cut into two segments at its place, on one connection or on one each.
fn healthy_traffic(cuts: &[usize], keeps_alive: bool) -> Vec<Packet> {
    let ask = |connection: Connection, &cut: &usize| {
        let asked = connection.send(CLIENT, &CHECK[..cut]).send(CLIENT, &CHECK[cut..]).wait(200);
        asked.send(APP, &OK[..cut % 30 + 1]).send(APP, &OK[cut % 30 + 1..]).wait(200)
    };
    if keeps_alive {
        return cuts.iter().fold(connection().open(), ask).close().packets;
    }
    let own_connection = |(index, cut): (usize, _)| {
        let connection =
            Connection::new(GOOGLE, POD, index as u32 * 100_000).wait(index as u64 * 7000);
        ask(connection.open(), cut).close().packets
    };
    cuts.iter().enumerate().flat_map(own_connection).collect()
}

proptest! {
    #[test]
    fn repeated_packets_change_nothing(
        cuts in prop::collection::vec(1..CHECK.len(), 1..5),
        keeps_alive: bool,
        repeats in prop::collection::vec(any::<(prop::sample::Index, bool)>(), 0..12),
    ) {
        let mut packets = healthy_traffic(&cuts, keeps_alive);
        for (place, is_late) in repeats {
            let place = place.index(packets.len());
            let is_syn = Segment::from_ip(&packets[place].ip).unwrap().syn;
            let delay = if is_late && !is_syn && keeps_alive { 3 } else { 1 };
            packets.insert((place + delay).min(packets.len()), packets[place].clone());
        }
        prop_assert_eq!(decode(&packets), vec![PASSED; cuts.len()]);
    }

    #[test]
    fn lost_packets_never_make_a_check_fail_or_count_twice(
        cuts in prop::collection::vec(1..CHECK.len(), 1..5),
        keeps_alive: bool,
        kept in prop::collection::vec(prop::bool::weighted(0.75), 50),
    ) {
        let packets = healthy_traffic(&cuts, keeps_alive).into_iter().zip(kept);
        let packets: Vec<_> = packets.filter(|(_, is_kept)| *is_kept).map(|(packet, _)| packet).collect();
        let seen = decode(&[packets, later(60)].concat());
        prop_assert!(seen.iter().all(|line| line == PASSED || line == LOST), "{seen:?}");
        prop_assert!(seen.iter().filter(|line| *line == PASSED).count() <= cuts.len());
    }
}
