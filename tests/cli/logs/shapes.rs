//! Every record of `tests/fixtures/shapes`.

use std::fs;

use serde_json::Value;

use super::traffic::{Traffic, combined};
use super::{parse, values};
use crate::support::fixture;

const FIELDS: [&str; 5] = ["prober", "method", "path", "status", "source"];

struct Shape {
    name: String,
    want: String,
    lines: String,
}

fn shapes() -> Vec<Shape> {
    let files = fs::read_dir(fixture("shapes")).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|end| end == "txt"));
    let text: String = files.map(|path| fs::read_to_string(path).unwrap()).collect();
    let shape = |record: &str| {
        let (name, rest) = record.split_once("\n>>> ").unwrap();
        let (want, lines) = rest.split_once('\n').unwrap();
        let lines = lines.trim_end_matches('\n').replace('␛', "\x1b") + "\n";
        Shape { name: name.into(), want: want.into(), lines }
    };
    let shapes: Vec<_> = format!("\n{text}").split("\n=== ").skip(1).map(shape).collect();
    assert!(shapes.len() > 250, "only {} shapes were found", shapes.len());
    shapes
}

fn is_right(want: &str, rows: &[Value]) -> bool {
    let fits = |row: &Value, keys: &[&str]| {
        values(row, keys)
            .split(' ')
            .zip(want.split(' '))
            .all(|(got, want)| want == "?" || got == want)
    };
    let has_no = |key| rows.iter().all(|row| row[key].is_null());
    match want.split(' ').count() {
        _ if want == "none" => has_no("prober") && has_no("mismatch"),
        1 | 2 => rows.iter().any(|row| fits(row, &["mismatch", "source"])),
        _ => has_no("mismatch") && matches!(rows, [row] if fits(row, &FIELDS)),
    }
}

#[test]
fn every_shape_is_read_as_labelled() {
    let miss = |Shape { name, want, lines }| {
        let rows = parse(&["--all"], lines);
        let got: Vec<_> = rows.iter().map(|row| values(row, &FIELDS)).collect();
        (!is_right(&want, &rows)).then(|| format!("{name}: want {want}, got {got:?}"))
    };
    let misses: Vec<_> = shapes().into_iter().filter_map(miss).collect();
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn each_repeat_of_a_check_is_a_request() {
    // Lines with one id and no status are the lines of one request.
    let is_check = |shape: &Shape| {
        let want: Vec<_> = shape.want.split(' ').collect();
        matches!(want[..], [prober, _, _, status, _] if prober != "-" && status != "-")
    };
    let miss = |Shape { name, lines, .. }| {
        let count = parse(&[], lines.repeat(40)).len();
        (count != 40).then(|| format!("{name}: {count}"))
    };
    let checks: Vec<_> = shapes().into_iter().filter(is_check).collect();
    assert!(checks.len() > 100, "only {} shapes are checks", checks.len());
    let misses: Vec<_> = checks.into_iter().filter_map(miss).collect();
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn a_checker_is_found_in_any_shape_while_a_long_log_is_skimmed() {
    let users = Traffic { users_per_second: 20.0, ..Traffic::default() }.only_users(combined);
    assert!(users.len() > 512 * 1024);
    // A line with no status would be taken for the start of a later one on its path.
    let is_named = |shape: &&Shape| {
        shape.lines.lines().count() == 1
            && shape.lines.contains("kube-probe/")
            && shape.want.starts_with("kube-probe")
            && shape.want.split(' ').nth(3) != Some("-")
            && !shape.name.starts_with("wrap-")
            && !shape.name.starts_with("cloud-logging")
    };
    let shapes = shapes();
    let named: Vec<_> = shapes.iter().filter(is_named).collect();
    assert!(named.len() > 10, "only {} shapes name the kubelet", named.len());
    // Far enough apart that none is taken for another's twin.
    let gap: String = users.split_inclusive('\n').take(100).collect();
    let log = named.iter().fold(users.clone(), |log, shape| log + &shape.lines + &gap);
    let rows = parse(&[], log);
    for (shape, row) in named.iter().zip(rows.chunks(1)) {
        assert!(is_right(&shape.want, row), "{}", shape.name);
    }
    assert_eq!(rows.len(), named.len());
}
