//! The forms that a capture is saved in, whole and damaged.

use etherparse::IpNumber;
use pcap_file::DataLink;
use proptest::prelude::*;

use super::wire::{in_ip, in_udp, pcap, pcapng, pcapng_of_blocks};
use super::*;
use crate::decode::packets::format::FileError;
use crate::decode::packets::{CaptureFile, start_of_capture};
use crate::model::observation::PodName;

#[derive(Debug, PartialEq)]
struct Read {
    seen: Vec<String>,
    warnings: Vec<String>,
    error: Option<FileError>,
}

fn read(bytes: &[u8]) -> Read {
    let start = start_of_capture(bytes).unwrap().unwrap();
    let mut file = CaptureFile::new(probers(), Instant::now());
    let mut seen = Vec::new();
    let mut sink = |pod: Option<&PodName>, it| seen.push(describe(pod.unwrap(), &it));
    let error = file.feed(&bytes[start..], &mut sink).and(file.finish(&mut sink)).err();
    Read { seen, warnings: file.warnings(), error }
}

fn clean(seen: &[&str]) -> Read {
    Read { seen: seen.iter().map(ToString::to_string).collect(), warnings: Vec::new(), error: None }
}

fn raw(packets: &[Packet]) -> Vec<u8> {
    pcap(packets, DataLink::RAW, &[], usize::MAX)
}

fn two_checks() -> Vec<Packet> {
    let second = Connection::new("35.191.0.9:40001", POD, 5).wait(5000);
    [passing_check(connection()).packets, passing_check(second).packets].concat()
}

#[test]
fn every_link_header_is_stepped_over() {
    let ipv4 = [8, 0];
    for (link, header) in [
        (DataLink::ETHERNET, [&[0; 12][..], &ipv4].concat()),
        (DataLink::ETHERNET, [&[0; 12][..], &[0x88, 0xa8, 0, 1, 0x81, 0, 0, 2], &ipv4].concat()),
        (DataLink::LINUX_SLL, [&[0; 14][..], &ipv4].concat()),
        (DataLink::LINUX_SLL2, [&ipv4[..], &[0; 18]].concat()),
        (DataLink::NULL, vec![2, 0, 0, 0]),
    ] {
        assert_eq!(
            read(&pcap(&two_checks(), link, &header, usize::MAX)),
            clean(&[PASSED; 2]),
            "{link:?}"
        );
    }
    let ipv6 = passing_check(Connection::new("[2001:db8::1]:5", "[2001:db8::7]:80", 1));
    assert_eq!(read(&pcapng(&ipv6.packets)), clean(&["2001:db8::7 /ready: 200 OK"]));
}

#[test]
fn checks_inside_a_tunnel_count_once_beside_their_plain_copies() {
    let ethernet = [&[0; 12][..], &[8, 0]].concat();
    let vxlan = [&[8, 0, 0, 0, 0, 0, 1, 0], &ethernet[..]].concat();
    let geneve_with_option = [&[1, 0, 0x65, 0x58, 0, 0, 1, 0, 1, 2, 3, 0], &ethernet[..]].concat();
    let plain = two_checks();
    for tunnelled in [
        in_udp(&plain, 4789, &vxlan),
        in_udp(&plain, 8472, &vxlan),
        in_udp(&plain, 6081, &geneve_with_option),
        in_udp(&plain, 6081, &[0, 0, 8, 0, 0, 0, 1, 0]),
        in_ip(&plain, IpNumber::IPV4),
    ] {
        assert_eq!(read(&raw(&tunnelled)), clean(&[PASSED; 2]));
        let both = tunnelled.into_iter().zip(plain.clone()).flat_map(<[Packet; 2]>::from);
        assert_eq!(read(&raw(&Vec::from_iter(both))), clean(&[PASSED; 2]));
    }
}

#[test]
fn skipped_packets_are_counted_unless_they_cannot_be_checks() {
    let plain = two_checks();
    let mut fragments = plain.clone();
    fragments.iter_mut().for_each(|packet| packet.ip[6] = 0x20);
    for (packets, reason) in [
        (in_ip(&plain, IpNumber::GRE), "inside GRE: capture in the pod instead"),
        (in_udp(&plain, 51871, &[4, 0, 0, 0]), "inside WireGuard: capture in the pod instead"),
        (in_udp(&plain, 53, &[]), "of other protocols than TCP"),
        (fragments, "in IP fragments"),
    ] {
        assert_eq!(read(&raw(&packets)).warnings, [format!("skipped 16 packets {reason}")]);
    }
    assert_eq!(read(&raw(&[in_udp(&plain, 53, &[]), plain].concat())), clean(&[PASSED; 2]));
}

#[test]
fn simple_packet_blocks_are_read_and_said_to_have_no_time() {
    let block =
        |packet: Packet| (3, [&(packet.ip.len() as u32).to_be_bytes()[..], &packet.ip].concat());
    let read = read(&pcapng_of_blocks(&[], two_checks().into_iter().map(block)));
    assert_eq!(read.seen, [PASSED; 2]);
    assert!(read.warnings[0].starts_with("it gives no time for 16 packets"), "{read:?}");
}

#[test]
fn odd_options_harm_no_packet_and_those_of_time_are_applied() {
    let comment_in_latin1 = [0, 1, 0, 1, 0xe9, 0, 0, 0];
    let short_speed = [0, 8, 0, 2, 1, 1, 0, 0];
    let milliseconds = [0, 9, 0, 1, 3, 0, 0, 0];
    let a_minute_later = [0, 14, 0, 8, 0, 0, 0, 0, 0, 0, 0, 60];
    let options = [&comment_in_latin1[..], &short_speed, &milliseconds, &a_minute_later].concat();
    // The enhanced block, and the obsolete one.
    for kind in [6, 2] {
        let block = |packet: Packet| {
            let ticks = (packet.time.as_millis() as u64).to_be_bytes();
            let length = (packet.ip.len() as u32).to_be_bytes();
            (kind, [&[0; 4][..], &ticks, &length, &length, &packet.ip].concat())
        };
        let bytes = pcapng_of_blocks(&options, two_checks().into_iter().map(block));
        assert_eq!(read(&bytes), clean(&[PASSED; 2]));

        let mut file = CaptureFile::new(probers(), Instant::now());
        file.feed(&bytes, &mut |_: Option<&PodName>, _| {}).unwrap();
        assert_eq!(file.decoder().time().unwrap().as_second(), 1_800_000_065);
    }
}

#[test]
fn a_link_type_may_say_that_frames_have_a_checksum() {
    let with_checksum = DataLink::from(0x2400_0001);
    let ethernet = [&[0; 12][..], &[8, 0]].concat();
    let mut packets = two_checks();
    packets.iter_mut().for_each(|packet| packet.ip.extend([0xaa; 4]));
    assert_eq!(read(&pcap(&packets, with_checksum, &ethernet, usize::MAX)), clean(&[PASSED; 2]));
}

#[test]
fn tcpdumps_messages_and_joined_files_change_nothing() {
    let before = "tcpdump: listening on any\n";
    let after = "18 packets captured\n0 packets dropped by kernel\n";
    let packets = two_checks();
    let (first, second) = packets.split_at(4);
    for format in [raw, pcapng] {
        let noisy = [before.as_bytes(), &format(&packets), after.as_bytes()].concat();
        assert_eq!(read(&noisy), clean(&[PASSED; 2]));
        assert_eq!(read(&[format(first), format(second)].concat()), clean(&[PASSED; 2]));
    }
}

#[test]
fn only_servers_that_a_checker_reached_are_targets() {
    let refused = |client, server| {
        Connection::new(client, server, 1).flags(CLIENT, "S").flags(APP, "R.").packets
    };
    let database = refused("192.0.2.7:50000", "192.0.2.99:5432");
    let kubelet = refused("192.0.2.1:50000", POD);
    let all = [database, kubelet.clone(), passing_check(connection()).packets].concat();
    assert_eq!(read(&raw(&all)), clean(&["192.0.2.7 connection refused", PASSED]));
    assert_eq!(read(&raw(&kubelet)), clean(&["192.0.2.7 connection refused"]));
}

#[test]
fn a_short_snapshot_is_named_and_fails_no_check() {
    for length in [30, 40, 68, 96] {
        let read = read(&pcap(&two_checks(), DataLink::RAW, &[], length));
        assert!(read.warnings[0].contains("`-s 0`"), "{length}: {read:?}");
        assert!(read.seen.iter().all(|line| line.contains("unread")), "{length}: {read:?}");
    }
}

#[test]
fn a_foreign_link_type_is_named() {
    let read = read(&pcap(&two_checks(), DataLink::IEEE802_11, &[], usize::MAX));
    assert_eq!(read.error, Some(FileError::LinkType("IEEE802_11".into())));
}

#[test]
fn a_record_of_absurd_length_is_damage_and_what_came_before_is_kept() {
    let bytes = [raw(&two_checks()), vec![0xf0; 64]].concat();
    let read = read(&bytes);
    assert_eq!(read.seen, [PASSED; 2]);
    assert_eq!(
        read.error,
        Some(FileError::Damaged { offset: bytes.len() as u64 - 64, packets: 16 })
    );
}

proptest! {
    #[test]
    fn a_file_cut_anywhere_gives_the_checks_before_the_cut(is_pcapng: bool, cut: prop::sample::Index) {
        let format = if is_pcapng { pcapng } else { raw };
        let packets = two_checks();
        let whole = format(&packets);
        let cut = 12 + cut.index(whole.len() - 12);
        let read = read(&whole[..cut]);
        let answers = [5, 13].iter().filter(|&&count| format(&packets[..count]).len() <= cut);
        prop_assert_eq!(read.seen, vec![PASSED; answers.count()]);
        prop_assert_eq!(read.error, None);
        let is_between_packets = (1..packets.len()).any(|count| format(&packets[..count]).len() == cut);
        if cut > format(&packets[..1]).len() {
            prop_assert_eq!(read.warnings.is_empty(), is_between_packets);
        }
    }

    #[test]
    fn a_damaged_file_keeps_the_promises_of_the_fuzz_target(
        is_pcapng: bool,
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..8),
    ) {
        let mut bytes = if is_pcapng { pcapng(&two_checks()) } else { raw(&two_checks()) };
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        crate::fuzzing::packets(&bytes);
    }
}
