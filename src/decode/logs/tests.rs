//! Properties of the reader, on the shape fixtures and on damaged copies of them.

use std::sync::{Arc, LazyLock};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::model::observation::{Observation, PodName};
use crate::model::probers::Probers;
use crate::verdict::VerdictConfig;
use crate::verdict::analysis::Analysis;

static RECORDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let pattern = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/shapes/*.txt");
    let files = glob::glob(pattern).unwrap().map(|path| std::fs::read_to_string(path.unwrap()));
    let text = files.map(Result::unwrap).collect::<String>().replace('␛', "\x1b");
    let lines = |record: &str| format!("{}\n", record.splitn(3, '\n').last().unwrap()).into_bytes();
    text.split("\n=== ").map(lines).collect()
});

/// What parsers cut at, and characters of several bytes to be cut through.
const SPLINTERS: [&str; 24] = [
    "\"",
    "'",
    "\\",
    "\\u",
    "{",
    "}",
    "[",
    "]",
    "(",
    ":",
    "=",
    ",",
    "/",
    " ",
    "\t",
    "\n",
    "\x1b[",
    "é",
    "→",
    "😀",
    "GET ",
    "99999999999999999999",
    "-",
    "@",
];

type Reading = (Vec<(Option<PodName>, Observation)>, ReadCounts, LogProfile);

fn settings(wants_every_request: bool) -> Arc<LogSettings> {
    static BOTH: LazyLock<[Arc<LogSettings>; 2]> = LazyLock::new(|| {
        let [checks, mut all] = [(); 2].map(|()| LogSettings::new(Probers::new(&[])));
        all.want_every_request();
        [checks.into(), all.into()]
    });
    BOTH[usize::from(wants_every_request)].clone()
}

/// Reads `log` in pieces of these sizes, over and over.
fn read(log: &[u8], sizes: &[usize], wants_every_request: bool) -> Reading {
    let mut reader = LogReader::new(settings(wants_every_request), None);
    let mut buffer = LineBuffer::default();
    let mut found = Vec::new();
    let mut rest = log;
    let mut sink = |pod: Option<&PodName>, observation| found.push((pod.cloned(), observation));
    for &size in sizes.iter().cycle() {
        let Some(piece) = rest.split_off(..size.min(rest.len())).filter(|p| !p.is_empty()) else {
            break;
        };
        reader.feed(&mut buffer, piece, &mut sink);
    }
    reader.end_file(&mut buffer, &mut sink);
    reader.flush(&mut sink);
    (found, reader.take_counts(), reader.profile())
}

fn record() -> impl Strategy<Value = Vec<u8>> {
    any::<Index>().prop_map(|index| index.get(&RECORDS).clone())
}

fn damaged_record() -> impl Strategy<Value = Vec<u8>> {
    let edit = (any::<Index>(), 0..6usize, select(&SPLINTERS[..]));
    (record(), prop::collection::vec(edit, 1..6)).prop_map(|(mut record, edits)| {
        for (place, length, splinter) in edits {
            let start = place.index(record.len());
            record.splice(start..record.len().min(start + length), splinter.bytes());
        }
        record
    })
}

fn any_lines() -> impl Strategy<Value = Vec<u8>> {
    let junk = prop::collection::vec(any::<u8>(), 0..80);
    let splinters = prop::collection::vec(select(&SPLINTERS[..]), 0..30);
    let splinters = splinters.prop_map(|parts| parts.concat().into_bytes());
    let piece = prop_oneof![3 => record(), 6 => damaged_record(), 1 => junk, 1 => splinters];
    prop::collection::vec(piece, 1..20).prop_map(|pieces| pieces.concat())
}

/// Enough users' requests that what follows is skimmed.
fn busy_start() -> Vec<u8> {
    let line = "35.191.0.1 - - [11/Mar/2025:08:14:07 +0000] \"POST /a HTTP/1.1\" 200 1 \"-\" \"curl/8.5\"\n";
    line.repeat(3300).into_bytes()
}

fn part(usual: &'static [&str], odd: &'static [&str]) -> impl Strategy<Value = &'static str> {
    prop_oneof![60 => select(usual), 1 => select(odd)]
}

/// A line of JSON with no user agent, or with one part that is a little off.
fn json_line() -> impl Strategy<Value = String> {
    let parts = [
        part(&[r#"{"time":""#], &[r#"{"ts":""#, r#"{ "time":""#]),
        part(
            &["2025-03-11T08:14:07Z", "2025-03-11T08:14:09.25+09:00", "1741724047"],
            &["-", "5ms"],
        ),
        part(&[r#"","msg":"request done","ip":""#], &[r#"","msg":"request aborted","ip":""#]),
        part(&["35.191.0.1", "10.56.2.1:4000", "[::1]:80"], &["", "[::1]:80,1.1.1.1", "x"]),
        part(
            &[r#"","req":{"method":"GET"#, r#"","req":{"method":"HEAD"#],
            &[r#"","req":{"method":"get"#],
        ),
        part(&[r#"","url":"/"#], &[r#"","url":""#, r#"","url":"\/"#, r#"","url":"//10.0.0.1:80/"#]),
        part(&["", "healthz", "a/b?q=1", "é b"], &["\\u0026", "\"", "\x1b[0m", "\0"]),
        part(
            &[r#""},"status":200"#, r#""},"status":503"#],
            &[r#""},"status":400"#, r#""},"status":2"#],
        ),
        part(
            &[r#","took_ms":1.5"#, r#","took_ms":20"#],
            &[r#","took_ms":null"#, r#","took_ms":1e+3"#],
        ),
        part(&[r#","request_id":"a1"#, r#","request_id":"b2"#], &[r#","request_id":""#]),
        part(&[r#"","referer":"-"#], &[r#"","referer":"https://a/"#]),
        part(&[r#"","xff":""#], &[r#"","xff":"8.8.8.8, 1.1.1.1"#]),
        part(
            &[r#"","c":"web"#, r#"","c":"/x"#],
            &[r#"","c":"GoogleHC/1.0"#, r#"","c":"Mozilla/5"#],
        ),
        part(&["\"}\n", "\"}\r\n"], &["\"} \n", "\"\n", "\"}"]),
    ];
    parts.prop_map(|parts| parts.concat())
}

/// A line in the common format, or with one part that is a little off.
fn common_line() -> impl Strategy<Value = String> {
    let parts = [
        part(
            &["35.191.0.1", "10.56.2.1", "130.211.3.254", "8.8.8.8"],
            &["1.2.3.256", "1.2.3.4:80", "::1", "001.2.3.4", "1.2.3.4444", "\0", " 1.1.1.1"],
        ),
        part(&[" - - ["], &[" - ann [", "  - - ["]),
        part(
            &["11/Mar/2025:08:14:07 +0000", "11/Mar/2025:08:14:09 +0900", "11/Mar/2025 08:14:08"],
            &["31/Feb/2025:08:14:07 +0000", "11/Mar/2025:08:14:07 +0000 x", "-"],
        ),
        part(&["] \"GET ", "] \"HEAD "], &["] \"POST ", "] \"GET  ", "] \"get "]),
        part(
            &["/", "/healthz", "/a/rather/long/path/of/many/parts?q=1", "/a;b", "/<b>"],
            &["//10.0.0.1:80/a", "http://h/a", "/é", "/a\\\"", "/\"", "/a b", "/\x1b[0m", "*", ""],
        ),
        part(&[" HTTP/1.1\" ", " HTTP/2.0\" "], &["\" ", " HTTP/1\"1\" ", " HTTP/1.\\\" "]),
        part(&["200", "302", "404", "503"], &["400", "497", "000", "600", "20", "-"]),
        part(
            &[" 0", " 19999", " -"],
            &["", " 1x", " 1 \"-\" \"GoogleHC/1.0\"", " 1 \"-\" \"curl/8\"", " 1 3ms", " --"],
        ),
        part(&["\n", "\r\n"], &[" \n", "\r\r\n", ""]),
    ];
    parts.prop_map(|parts| parts.concat())
}

/// Runs of one format, in various wrappers, between lines of other kinds.
fn mostly_runs() -> impl Strategy<Value = Vec<u8>> {
    let prefix = select(
        &[
            "",
            "",
            "[pod/web-0/app] ",
            "[pod/web-1/app] ",
            "[pod/web-0/app]",
            "[pod/web-0/app] 2025-03-11T09:00:00.5Z ",
            "2025-03-11T09:00:00.123456789+01:00 stdout F ",
            "2025-03-11T09:00:01Z stderr F ",
            "2025-03-11T09:00:01Z stdout P ",
            "2025-03-11T09:00:01 stdout F ",
        ][..],
    );
    let other = prop_oneof![
        Just(Vec::new()),
        record(),
        damaged_record(),
        Just(b"Invalid HTTP_HOST header\n".to_vec())
    ];
    let lines = prop_oneof![
        prop::collection::vec(common_line(), 0..120),
        prop::collection::vec(json_line(), 0..120),
    ];
    let run = (prefix, lines, other).prop_map(|(prefix, lines, other)| {
        let text = [other, lines.concat().into_bytes()].concat();
        let lines = text.split_inclusive(|&byte| byte == b'\n');
        lines.flat_map(|line| [prefix.as_bytes(), line].concat()).collect::<Vec<_>>()
    });
    prop::collection::vec(run, 1..6).prop_map(|runs| runs.concat())
}

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn no_input_panics_and_every_line_is_counted(log in any_lines()) {
        let (found, counts, profile) = read(&log, &[usize::MAX], true);
        prop_assert_eq!(counts.lines, log.split_inclusive(|&byte| byte == b'\n').count() as u64);
        let mut analysis = Analysis::new(VerdictConfig::default(), PodName::new("", ""), None);
        found.into_iter().for_each(|(pod, observation)| analysis.observe(pod.as_ref(), observation));
        prop_assert!(!analysis.conclude(profile).is_empty());
    }
}

proptest! {
    #![proptest_config(config(150))]

    /// A run never goes on past the end of a buffer.
    #[test]
    fn a_run_gives_what_its_lines_do_one_by_one(
        log in mostly_runs(),
        wants_every_request in any::<bool>(),
    ) {
        let lines: Vec<_> = log.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::len).collect();
        prop_assert_eq!(
            read(&log, &[usize::MAX], wants_every_request),
            read(&log, &lines, wants_every_request)
        );
    }

    #[test]
    fn where_a_buffer_is_cut_changes_nothing(
        (first, second) in (any_lines(), any_lines()),
        is_busy in any::<bool>(),
        long_line in prop::option::weighted(0.2, MAX_LINE_BYTES - 2..MAX_LINE_BYTES + 2),
        sizes in prop::collection::vec(prop_oneof![1..8usize, 1..400usize, 1..40_000usize], 1..8),
    ) {
        let start = if is_busy { busy_start() } else { Vec::new() };
        let long_line = long_line.map_or(String::new(), |length| format!("\n{}\n", "x".repeat(length)));
        let log = [start, first, long_line.into_bytes(), second].concat();
        prop_assert_eq!(read(&log, &sizes, false), read(&log, &[usize::MAX], false));
    }
}

#[test]
fn a_line_cut_short_anywhere_shows_no_query() {
    for record in RECORDS.iter().filter(|record| record.contains(&b'?')) {
        for end in 0..record.len() {
            let (found, ..) = read(&record[..end], &[usize::MAX], true);
            let mut paths = found.iter().filter_map(|(_, observation)| observation.path.as_ref());
            assert!(paths.all(|path| !path.as_str().contains(['?', '='])), "{found:?}");
        }
    }
}

#[test]
fn a_container_speaks_only_for_its_own_pod() {
    let mut reader =
        LogReader::of_container(settings(false), &PodName::new("shop", "web-0"), "app".into());
    let line = |pod: &str| format!("[pod/{pod}/app] GET /{pod} 200 \"GoogleHC/1.0\"\n");
    let log = line("web-1") + &line("web-0");
    let mut paths = Vec::new();
    let mut sink =
        |_: Option<&PodName>, seen: Observation| paths.push(seen.path.unwrap().to_string());
    reader.feed(&mut LineBuffer::default(), log.as_bytes(), &mut sink);
    assert_eq!(paths, ["/web-0"]);
}

#[test]
fn unfinished_lines_of_many_pods_are_given_up_and_counted() {
    let piece =
        |n| format!("[pod/web-{n}/app] 2026-03-11T08:14:07Z stdout P {}\n", "x".repeat(15_000));
    let log: String = (0..400).map(piece).collect();
    let (_, counts, _) = read(log.as_bytes(), &[usize::MAX], false);
    assert!(counts.skipped_bytes >= 400 * 15_000 - 1_100_000, "{counts:?}");
}

#[test]
fn a_prefixed_log_is_skimmed_without_losing_a_check_or_a_pod() {
    let line = |pod: usize, path: &str, agent: &str| {
        let request = format!("[11/Mar/2025:08:14:07 +0000] \"GET {path} HTTP/1.1\" 200 1");
        format!("[pod/web-{pod}/app] 10.0.0.1 - - {request}{agent}\n")
    };
    let mut log = String::new();
    for number in 0..12_000 {
        let pod = if number < 6000 { number / 2000 } else { number % 3 };
        log += &match number % 101 {
            0 => line(pod, "/ok", " \"-\" \"GoogleHC/1.0\""),
            _ => line(pod, "/page", " \"-\" \"curl/8\""),
        };
    }
    // A late pod with another format, and a skimmed one whose format changes.
    log += &(line(7, "/ok", "") + &line(0, "/healthz", "") + &line(0, "/ok", ""));

    let whole = read(log.as_bytes(), &[usize::MAX], false);
    let (mut every_request, ..) = read(log.as_bytes(), &[usize::MAX], true);
    every_request.retain(|(_, request)| request.ruled_out.is_none());
    assert_eq!(whole.0.len(), 119 + 3);
    assert_eq!(whole.0, every_request);
    assert_eq!(read(log.as_bytes(), &[1000, 37, 70_000], false), whole);
}

#[test]
fn merged_logs_are_skimmed_without_losing_a_check_a_complaint_or_a_pod() {
    type Wrap = fn(&str, &str) -> String;
    let cloud_logging: Wrap = |pod, text| {
        let labels = json!({"namespace_name": "shop", "pod_name": pod, "container_name": "app"});
        json!({"textPayload": text, "resource": {"labels": labels}}).to_string()
    };
    let row: Wrap = |pod, text| format!("\"{}\",{pod}", text.replace('"', "\"\""));
    let stern: Wrap = |pod, text| format!("{pod} app {text}");
    let table = Table::of_header(b"textPayload,resource.labels.pod_name").map(Arc::new);

    let access = |rest: &str| format!("10.0.0.1 - - [11/Mar/2025:08:14:07 +0000] {rest}");
    let text = |number: usize| match number {
        2500 => "Invalid character found in method name [0x160x030x01 ]".to_owned(),
        2501 | 2804 => access("\"-\" 400 435"),
        2999 => access("\"GET /ok HTTP/1.1\" 200 1"),
        _ if number.is_multiple_of(101) => {
            access("\"GET / HTTP/1.1\" 200 1 \"-\" \"GoogleHC/1.0\"")
        }
        _ => access("\"GET /page HTTP/1.1\" 200 1 \"-\" \"curl/8\""),
    };
    let pod = |number| ["web-0", "web-1", "web-2"][if number == 2999 { 2 } else { number / 2500 }];
    for (wrap, table) in [(cloud_logging, None), (row, table), (stern, None)] {
        let log: String = (0..3000).map(|number| wrap(pod(number), &text(number)) + "\n").collect();
        let read = |wants_every_request| {
            let mut reader =
                LogReader::new(settings(wants_every_request), None).of_rows(table.clone());
            let mut found = Vec::new();
            let mut sink = |pod: Option<&PodName>, seen| found.push((pod.cloned(), seen));
            reader.feed(&mut LineBuffer::default(), log.as_bytes(), &mut sink);
            reader.flush(&mut sink);
            found.retain(|(_, seen): &(_, Observation)| seen.ruled_out.is_none());
            found
        };
        assert_eq!(read(false).len(), 30 + 2 + 1);
        assert_eq!(read(false), read(true));
    }
}
