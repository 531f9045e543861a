//! What `fuzz/run` feeds with arbitrary bytes. Each function panics if a promise is broken.

use std::io::{Cursor, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::IgnoredAny;

use crate::decode::lb_log::LbLogReader;
use crate::decode::logs::{LineBuffer, LogReader, LogSettings, MAX_LINE_BYTES, Table, lines_in};
use crate::decode::packets::{CaptureFile, start_of_capture};
use crate::decode::tap::{Layer, Tap, TapEvent};
use crate::in_process::with_view;
use crate::k8s::load;
use crate::model::lb_log::LbLog;
use crate::model::observation::{Observation, PodName};
use crate::model::probers::Probers;
use crate::render;
use crate::sources::saved::{blocks, downloads};
use crate::verdict::VerdictConfig;
use crate::verdict::analysis::Analysis;

/// A log gets a report that is safe for a terminal, and where it is cut changes nothing.
pub fn logs(bytes: &[u8]) {
    thread_local! {
        static SETTINGS: Arc<LogSettings> = Arc::new(LogSettings::new(Probers::new(&[])));
    }
    let read = |piece: usize| {
        let mut reader = LogReader::new(SETTINGS.with(Arc::clone), None);
        let (mut buffer, mut seen) = (LineBuffer::default(), Vec::new());
        let mut sink = |pod: Option<&PodName>, one: Observation| seen.push((pod.cloned(), one));
        bytes.chunks(piece).for_each(|piece| reader.feed(&mut buffer, piece, &mut sink));
        reader.end_file(&mut buffer, &mut sink);
        reader.flush(&mut sink);
        (seen, reader.profile())
    };
    let (seen, profile) = read(usize::MAX);
    assert_eq!(read(bytes.len() % 61 + 1).0, seen);

    let mut analysis =
        Analysis::new(VerdictConfig::default(), PodName::standing_for("", "log"), None);
    seen.into_iter().for_each(|(pod, observation)| analysis.observe(pod.as_ref(), observation));
    assert_is_safe_to_print(&render::traffic::text(&analysis.conclude(profile)));
}

/// A load balancer's log gets a report that is safe for a terminal, wherever it is cut.
pub fn lb_log(bytes: &[u8]) {
    let report = |piece: usize| {
        let (mut reader, mut log) = (LbLogReader::new(None), LbLog::default());
        bytes.chunks(piece).for_each(|piece| reader.feed(piece, &mut log));
        reader.finish(&mut log);
        render::lb_log::text(&render::lb_log::backends(&log))
    };
    let whole = report(MAX_LINE_BYTES);
    assert_eq!(report(bytes.len() % 61 + 1), whole);
    assert_is_safe_to_print(&whole);
}

/// Objects and rows give the same lines from either end, and each row gives one entry of JSON.
pub fn downloads(bytes: &[u8]) {
    let Ok(Some(download)) = downloads::recognise(bytes) else { return };
    let text = || Cursor::new(bytes[download.start..].to_vec());
    let (mut forwards, mut backwards) = (Vec::new(), Vec::new());
    let read = blocks::in_order(text(), download.cut())
        .read_to_end(&mut forwards)
        .and_then(|_| blocks::last_first(text(), download.cut())?.read_to_end(&mut backwards));
    assert!(read.is_ok(), "{read:?}");
    assert!(Vec::from_iter(lines_in(&backwards)).into_iter().rev().eq(lines_in(&forwards)));

    let entries = Table::read(download.table.as_deref(), &forwards);
    assert_eq!(lines_in(&entries).count(), lines_in(&forwards).count());
    let is_json = |entry| serde_json::from_slice::<IgnoredAny>(entry).is_ok();
    assert!(download.table.is_none() || lines_in(&entries).all(is_json));
    lb_log(&entries);
    logs(&entries);
}

/// Steps are separated by 0xFE, and each begins with a letter that says what happens.
pub fn tap(script: &[u8]) {
    let mut now = Instant::now();
    let mut tap = Tap::new(Arc::new(Probers::new(&[])), Layer::Plain, now);
    for step in script.split(|&byte| byte == 0xFE) {
        match step {
            [b'c', bytes @ ..] if !bytes.is_empty() => tap.client_sent(bytes, now),
            [b'a', bytes @ ..] if !bytes.is_empty() => tap.app_sent(bytes, now),
            [b'C', ..] => tap.client_closed(now),
            [b'A', ..] => tap.app_closed(),
            [b'R', ..] => tap.app_refused(),
            _ => now += Duration::from_millis(300),
        }
    }
    tap.finish(now);
    for event in tap.take_events() {
        let TapEvent::Exchange(exchange) = event else { continue };
        let path = exchange.request.as_ref().map_or("", |request| request.path.as_str());
        assert!(path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'?'), "{path:?}");
    }
}

/// A capture stays within its bounds, shows no query, and reads the same however it is cut up.
pub fn packets(bytes: &[u8]) {
    let Ok(Some(start)) = start_of_capture(bytes) else { return };
    let probers = Arc::new(Probers::new(&[]));
    let read = |piece: usize| {
        let mut file = CaptureFile::new(probers.clone(), Instant::now());
        let mut seen = Vec::new();
        let mut sink = |pod: Option<&PodName>, one: Observation| seen.push((pod.cloned(), one));
        let _ = bytes[start..].chunks(piece).try_for_each(|piece| file.feed(piece, &mut sink));
        let _ = file.finish(&mut sink);
        assert!(file.decoder().is_within_bounds());
        // Connections that time out together are reported in no set order.
        seen.sort_by_cached_key(|one| format!("{one:?}"));
        seen
    };
    let seen = read(usize::MAX);
    assert_eq!(read(bytes.len() % 61 + 1), seen);
    for path in seen.iter().filter_map(|(_, observation)| observation.path.as_ref()) {
        assert!(
            path.as_str().bytes().all(|byte| byte.is_ascii_graphic() && byte != b'?'),
            "{path}"
        );
    }
}

/// Manifests get a report that is safe for a terminal, and a fix that can be read back.
pub fn manifests(bytes: &[u8]) {
    with_view(bytes, |view| {
        assert_is_safe_to_print(&view.text());
        assert!(serde_json::to_string(&view.json()).is_ok());
        assert!(view.github().lines().all(|line| line.starts_with("::")));

        let fix = render::fix::manifests(view.report, view.kubectl).yaml;
        let errors = load("fix", fix.as_bytes(), None).errors;
        assert!(errors.is_empty(), "{errors:?} in\n{fix}");
    });
}

/// The only escape sequences allowed are the colours that a report sets itself.
fn assert_is_safe_to_print(report: &str) {
    let is_colour = |sequence: &str| {
        let code = sequence.strip_prefix('[').unwrap_or_default();
        code.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('m')
    };
    assert!(report.split('\x1b').skip(1).all(is_colour), "{report:?}");
    assert!(!report.contains(|c: char| c.is_control() && !"\n\x1b".contains(c)), "{report:?}");
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    fn replay(target: &str, run: fn(&[u8])) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/cases").join(target);
        let cases: Vec<_> = folder.read_dir().unwrap().map(|case| case.unwrap().path()).collect();
        assert!(!cases.is_empty());
        for case in cases {
            let bytes = fs::read(&case).unwrap();
            assert!(std::panic::catch_unwind(|| run(&bytes)).is_ok(), "{}", case.display());
        }
    }

    #[test]
    fn every_saved_case_passes() {
        replay("logs", super::logs);
        replay("downloads", super::downloads);
        replay("lb_log", super::lb_log);
        replay("tap", super::tap);
        replay("packets", super::packets);
        replay("manifests", super::manifests);
    }
}
