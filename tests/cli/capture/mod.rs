//! Saved packet captures. The fixtures are described in their folder's README.

use std::io::Write;

use flate2::write::GzEncoder;

use crate::support::agent::codes;
use crate::support::command::{probelens, probelens_with_input};
use crate::support::fixture;

fn bytes_of(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("capture/{name}"))).unwrap()
}

#[test]
fn pcap_pcapng_gzip_and_a_pipe_give_the_same_report() {
    let want = probelens(&["analyze", &fixture("capture/auth-wall.pcap")]);
    assert_eq!((want.code, &*want.stderr), (1, ""));
    assert!(
        want.stdout.contains("192.0.2.11") && want.stdout.contains("redirects to /login"),
        "{}",
        want.stdout
    );
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&bytes_of("auth-wall.pcap")).unwrap();
    for input in [bytes_of("auth-wall.pcap"), bytes_of("auth-wall.pcapng"), gzip.finish().unwrap()]
    {
        let got = probelens_with_input(&["analyze"], input);
        assert_eq!((got.code, &got.stdout, &*got.stderr), (1, &want.stdout, ""));
    }
}

#[test]
fn parse_lists_each_check_once_and_nothing_of_a_user() {
    let parsed = probelens(&["parse", "--all", &fixture("capture/auth-wall.pcap")]);
    assert!(parsed.stderr.contains("gives only its checks"), "{parsed:?}");
    let rows = parsed.stdout;
    assert_eq!(rows.matches(r#""prober":"google-hc""#).count(), 6, "{rows}");
    assert_eq!(rows.matches(r#""prober":"kube-probe""#).count(), 6, "{rows}");
    assert!(!rows.contains("shop") && !rows.contains("secret"), "{rows}");
}

#[test]
fn a_cut_file_is_reported_with_a_warning() {
    let whole = bytes_of("auth-wall.pcap");
    let cut = probelens_with_input(&["analyze", "--format", "json"], &whole[..whole.len() - 10]);
    assert!(cut.stderr.contains("standard input: it is cut short after"), "{}", cut.stderr);
    assert_eq!(codes(&cut.json()["targets"][0]["findings"]), ["path-mismatch", "status-mismatch"]);
}

#[test]
fn a_snapped_file_says_how_to_capture_and_is_no_verdict() {
    let snapped = probelens(&["analyze", "--expect-lb", &fixture("capture/snapped.pcap")]);
    assert_eq!(snapped.code, 3, "{snapped:?}");
    assert!(snapped.stderr.contains("capture again with `-s 0`"), "{}", snapped.stderr);
}

#[test]
fn skipped_packets_are_never_taken_for_a_silent_checker() {
    let header = b"\xa1\xb2\xc3\xd4\0\x02\0\x04\0\0\0\0\0\0\0\0\0\0\xff\xff\0\0\0\x65";
    let record = b"\x6b\0\0\0\0\0\0\0\0\0\0\x18\0\0\0\x18";
    let gre = b"\x45\0\0\x18\0\0\0\0\x40\x2f\0\0\xc0\0\x02\x01\xc0\0\x02\x02\0\0\x08\0";
    let got = probelens_with_input(&["analyze"], [&header[..], record, gre].concat());
    assert!(got.stderr.contains("skipped 1 packet inside GRE"), "{got:?}");
    assert!(got.code == 3 && got.stdout.contains("lost or skipped"), "{got:?}");
    assert!(!got.stdout.contains("No checker"), "{got:?}");
}

#[test]
fn what_only_looks_like_a_capture_is_named() {
    let pcap = bytes_of("auth-wall.pcap");
    let through_terminal =
        pcap.iter().flat_map(|&byte| if byte == b'\n' { vec![b'\r', byte] } else { vec![byte] });
    let through_powershell =
        [0xff, 0xfe].into_iter().chain(pcap.iter().flat_map(|&byte| [byte, 0]));
    let text =
        "12:00:01.000100 IP 198.51.100.10.40000 > 192.0.2.11.8080: Flags [S], seq 1, length 0\n";
    for (input, want) in [
        (through_terminal.collect(), "leave `-t` out"),
        (through_powershell.collect(), "saved as text"),
        (String::from_utf8_lossy(&pcap).as_bytes().to_vec(), "saved as text"),
        (text.into(), "run tcpdump with `-w FILE`"),
        (b"snoop\0\0\0\0\0\0\x02".to_vec(), "editcap"),
    ] {
        let refused = probelens_with_input(&["analyze"], input);
        assert_eq!(refused.code, 2, "{want}: {refused:?}");
        assert!(refused.stderr.contains(want), "{want}: {}", refused.stderr);
    }
}

#[test]
fn check_takes_a_capture_as_it_does_a_log() {
    let manifests = fixture("capture/web.yaml");
    let report =
        probelens(&["check", "-f", &manifests, "--logs", &fixture("capture/auth-wall.pcap")]);
    assert_eq!(report.code, 1, "{report:?}");
    assert!(report.stdout.contains("302"), "{}", report.stdout);
    assert!(!probelens(&["check", "-f", &manifests]).stdout.contains("302"));
}
