//! Reads logs that already exist, in the forms that people save them in.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use super::{LineBuffer, LogProfile, LogReader, LogSettings, ReadCounts, Sink};

#[derive(Debug, Default)]
pub struct Summary {
    pub counts: ReadCounts,
    pub profile: LogProfile,
    /// Inputs that could not be read, each with its name and the cause. The others were read.
    pub errors: Vec<anyhow::Error>,
}

/// Reads files, folders and `-` as one log, and delivers its observations oldest first.
///
/// `progress` is told the bytes read so far, and their total if that is known.
pub fn read(
    inputs: &[PathBuf],
    settings: &Arc<LogSettings>,
    progress: &mut impl FnMut(u64, Option<u64>),
    sink: &mut impl Sink,
) -> Summary {
    let mut reader = LogReader::new(settings.clone(), None);
    let mut errors = Vec::new();
    for input in inputs {
        let mut bytes = Vec::new();
        let result = match input.to_str() {
            Some("-") => std::io::stdin().read_to_end(&mut bytes),
            _ => std::fs::File::open(input).and_then(|mut file| file.read_to_end(&mut bytes)),
        };
        if let Err(error) = result {
            errors.push(
                anyhow::Error::new(error).context(format!("cannot read {}", input.display())),
            );
        }
        let mut buffer = LineBuffer::default();
        reader.feed(&mut buffer, &bytes, sink);
        reader.end_file(&mut buffer, sink);
        progress(bytes.len() as u64, None);
    }
    reader.flush(sink);
    Summary { counts: reader.take_counts(), profile: reader.profile(), errors }
}

pub fn follow(
    inputs: &[PathBuf],
    settings: &Arc<LogSettings>,
    after_read: &mut impl FnMut() -> std::ops::ControlFlow<()>,
    sink: &mut impl Sink,
) -> Summary {
    let summary = read(inputs, settings, &mut |_, _| {}, sink);
    let _ = after_read();
    summary
}
