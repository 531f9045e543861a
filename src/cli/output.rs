//! Standard output, standard error and the exit status.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anstyle::AnsiColor;
use anyhow::Context;
use serde::Serialize;

use crate::decode::logs::{MAX_LINE_BYTES, ReadCounts};
use crate::model::phrases::count_of;
use crate::model::text::{printable, printable_json};

const JSON_BUFFER_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// No finding above `info`.
    Clean = 0,
    Findings = 1,
    /// Bad usage or unreadable input.
    Trouble = 2,
    /// No finding, but too little evidence.
    Inconclusive = 3,
}

/// Prints a result. Its colours are kept only on a terminal.
pub fn print(text: &str) -> anyhow::Result<()> {
    write_result(anstream::stdout().lock(), |stdout| stdout.write_all(text.as_bytes()))
}

/// JSON has no colours, so it need not be searched for any. It is written as it is made, since a
/// large cluster's takes many megabytes.
pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    let buffered = BufWriter::with_capacity(JSON_BUFFER_BYTES, PrintableJson(io::stdout().lock()));
    write_result(buffered, |stdout| {
        serde_json::to_writer_pretty(&mut *stdout, value)?;
        stdout.write_all(b"\n")
    })
}

/// A closed pipe is no error.
fn write_result<W: Write>(
    mut stdout: W,
    write: impl FnOnce(&mut W) -> io::Result<()>,
) -> anyhow::Result<()> {
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Each write must be whole characters. serde_json's are, and a `BufWriter` only joins them.
struct PrintableJson<W>(W);

impl<W: Write> Write for PrintableJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let json = str::from_utf8(bytes).map_err(io::Error::other)?;
        self.0.write_all(printable_json(json).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn warn_of_skipped(counts: ReadCounts) {
    for (count, what) in [
        (counts.overlong_lines, &*format!("longer than {} KiB", MAX_LINE_BYTES / 1024)),
        (counts.invalid_lines, "of binary data or invalid UTF-8"),
        (counts.not_understood, "with a checker's name but no request"),
    ] {
        if count > 0 {
            print_warning(&format!("skipped {} {what}", count_of(count, "line")));
        }
    }
}

pub fn print_error(error: &anyhow::Error) {
    print_to_stderr("error", AnsiColor::Red, &format!("{error:#}"));
}

pub fn print_warning(message: &str) {
    print_to_stderr("warning", AnsiColor::Yellow, message);
}

pub fn print_note(message: &str) {
    print_to_stderr("note", AnsiColor::Green, message);
}

fn print_to_stderr(label: &str, colour: AnsiColor, message: &str) {
    let style = colour.on_default().bold();
    let lines: Vec<_> = message.lines().map(printable).collect();
    // If standard error is closed, this failure cannot be reported either.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", lines.join("\n"));
}

pub fn exit_code(result: anyhow::Result<Exit>) -> ExitCode {
    let exit = result.unwrap_or_else(|error| {
        print_error(&error);
        Exit::Trouble
    });
    ExitCode::from(exit as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_escaped_alike_wherever_the_buffer_fills() {
        let value = ["é\u{202e}\"€".repeat(9), "\u{7f}".to_owned()];
        let whole = serde_json::to_string_pretty(&value).unwrap();
        for capacity in 1..40 {
            let mut written = Vec::new();
            let buffered = BufWriter::with_capacity(capacity, PrintableJson(&mut written));
            serde_json::to_writer_pretty(buffered, &value).unwrap();
            assert_eq!(written, printable_json(&whole).as_bytes());
        }
    }
}
