//! What `fuzz/run packets` feeds with arbitrary bytes. It panics if a promise is broken.

use std::sync::Arc;
use std::time::Instant;

use super::{CaptureFile, start_of_capture};
use crate::model::observation::{Observation, PodName};
use crate::model::probers::Probers;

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
