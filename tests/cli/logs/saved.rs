//! Files as people save them.

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::traffic::{Traffic, combined, common};
use super::{checks, target, verdict};
use crate::support::command::{probelens, probelens_with_input};
use crate::support::fixture;

/// The fault in it is fixed halfway, so the order of its lines matters.
fn clean() -> String {
    fs::read_to_string(fixture("cases/auth-wall/fixed.log")).unwrap()
}

/// All but the name of a target, and the container that a wrapper may add.
fn essence(target: &Value) -> Value {
    let checks = checks(target, &["prober", "path", "status", "count", "current", "last_seen"]);
    json!([verdict(target), checks, target["resolved"].as_array().unwrap().len()])
}

#[track_caller]
fn assert_same_verdict(form: &str, saved: &[u8], clean: &str) {
    let want = essence(&target(&[], clean));
    assert_eq!(essence(&target(&[], saved)), want, "{form}, piped");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, saved).unwrap();
    assert_eq!(essence(&target(&[file.path().to_str().unwrap()], "")), want, "{form}");
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

fn newest_first(log: &str) -> String {
    log.split_inclusive('\n').rev().collect()
}

#[test]
fn encodings_and_layouts_change_nothing() {
    let without_agents = Traffic::default().log(common);
    for log in [clean(), without_agents] {
        let windows = format!("\u{feff}{}", log.replace('\n', "\r\n"));
        let (first, second) = log.split_at(log.len() / 2);
        let forms: [(&str, Vec<u8>); 14] = [
            ("CRLF and a BOM", windows.clone().into()),
            ("CR", log.replace('\n', "\r").into()),
            ("UTF-16", utf16(&windows, u16::to_le_bytes)),
            ("UTF-16, big-endian", utf16(&windows, u16::to_be_bytes)),
            ("UTF-16 with no BOM", utf16(&log, u16::to_le_bytes)),
            ("gzip", gzip(&log)),
            ("gzip in two members", [gzip(first), gzip(second)].concat()),
            ("gzip of UTF-16", gzip(utf16(&windows, u16::to_le_bytes))),
            ("a prompt", format!("me@box:~$ kubectl logs web-0 | grep GoogleHC/\n{log}$ ").into()),
            ("empty lines", log.replace('\n', "\n\n \n").into()),
            (
                "indented",
                log.lines().flat_map(|line| ["    ", line, "\n"]).collect::<String>().into(),
            ),
            ("no final newline", log.trim_end().into()),
            ("newest first", newest_first(&log).into()),
            ("newest first, no final newline", newest_first(&log).trim_end().into()),
        ];
        forms.iter().for_each(|(form, saved)| assert_same_verdict(form, saved, &log));
    }
}

#[test]
fn a_long_log_is_turned_round_too() {
    let log = Traffic { users_per_second: 40.0, ..Traffic::default() }.log(combined);
    assert!(log.len() > 1536 * 1024);
    assert_same_verdict("newest first", newest_first(&log).as_bytes(), &log);
}

#[test]
fn a_time_with_no_date_still_shows_the_order() {
    let log = |status, from: u32| {
        let line = |second: u32| {
            format!("I0312 08:{from}:{second:02}.1 1 a.go:1] GET / {status} \"GoogleHC/1.0\"\n")
        };
        (0..60).step_by(5).map(line).collect::<String>()
    };
    let broken = log(200, 14) + &log(503, 15);
    assert_eq!(verdict(&target(&[], newest_first(&broken))), "failing lb-failing");
}

#[test]
fn cloud_loggings_downloads_are_read() {
    let log = clean();
    let entry = |line: &str| {
        let labels = json!({"namespace_name": "shop", "pod_name": "web-0"});
        json!({"insertId": "a1", "resource": {"labels": labels}, "textPayload": line})
    };
    let entries = Value::from_iter(log.lines().rev().map(entry));
    let columns = ["httpRequest.status", "resource.labels.pod_name", "textPayload"];
    let retyped = ["Http Request Status", "RESOURCE.LABELS.POD_NAME", " Text Payload"];
    let csv = |delimiter, columns: [&str; 3]| {
        let mut csv = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        csv.write_record(columns).unwrap();
        log.lines().rev().for_each(|line| csv.write_record(["", "web-0", line]).unwrap());
        csv.into_inner().unwrap()
    };
    for (form, saved, name) in [
        ("a JSON array", format!("{entries:#}").into_bytes(), "shop/web-0"),
        ("the API's answer", format!("{:#}", json!({"entries": entries})).into(), "shop/web-0"),
        ("on one line", entries.to_string().into_bytes(), "shop/web-0"),
        ("below a prompt", format!("$ gcloud logging read\n{entries:#}\n").into(), "shop/web-0"),
        ("CSV", csv(b',', columns), "web-0"),
        ("CSV from a spreadsheet", [&b"\xef\xbb\xbf"[..], &csv(b';', retyped)].concat(), "web-0"),
    ] {
        assert_same_verdict(form, &saved, &log);
        assert_eq!(target(&[], saved)["name"], name, "{form}");
    }
}

#[test]
fn a_log_that_only_starts_like_a_download_is_read_whole() {
    let log = clean();
    for start in [
        "{\n  \"port\": 8080\n}\n",
        "routes:\n[{\"path\": \"/\"}]\n",
        "HTTP request logging is on\n",
        "JSON payload limit is 1 MB, and gzip is on\n",
    ] {
        assert_same_verdict(start, format!("{start}{log}").as_bytes(), &log);
    }
}

#[test]
fn a_folder_of_rotated_files_is_one_log() {
    let (log, folder) = (clean(), tempfile::tempdir().unwrap());
    let lines: Vec<_> = log.split_inclusive('\n').collect();
    let parts: Vec<_> = lines.chunks(lines.len().div_ceil(4)).map(<[_]>::concat).collect();
    for (name, bytes) in [
        ("access.log.10.gz", gzip(&parts[0])),
        ("access.log.2.gz", gzip(&parts[1])),
        // logrotate has compressed this one, and not yet removed it.
        ("access.log.1.gz", gzip(&parts[2])),
        ("access.log.1", parts[2].clone().into()),
        ("access.log", parts[3].clone().into()),
    ] {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    std::os::unix::fs::symlink("access.log", folder.path().join("current")).unwrap();
    let found = target(&[folder.path().to_str().unwrap()], "");
    assert_eq!(essence(&found), essence(&target(&[], log)));
}

#[test]
fn a_form_that_cannot_be_read_is_named() {
    for (saved, cause) in [
        (&b"PK\x03\x04rest"[..], "zip archive: unpack it first"),
        (b"\x28\xb5\x2f\xfdrest", "zstd archive"),
        (b"---\ninsertId: a\nlogName: b\n", "--format=json"),
    ] {
        let report = probelens_with_input(&["analyze"], saved);
        assert!(report.code == 2 && report.stderr.contains(cause), "{report:#?}");
    }
}

#[test]
fn an_empty_pipe_is_named_as_such() {
    let report = probelens_with_input(&["analyze"], "");
    assert!(report.code == 3 && report.stderr.contains("the input is empty"), "{report:#?}");
    assert_eq!(probelens_with_input(&["analyze"], "starting\n").stderr, "");
}

#[test]
fn what_precedes_the_cut_in_an_archive_is_kept() {
    let (whole, file) =
        (gzip(Traffic::default().log(combined)), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, &whole[..whole.len() / 2]).unwrap();
    let name = file.path().to_str().unwrap();
    let report = probelens(&["analyze", name]);
    assert_eq!(report.code, 2);
    assert!(
        report.stderr.contains(name) && report.stdout.contains("status-mismatch"),
        "{report:#?}"
    );
}
