//! Standard output, standard error and the exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use anstyle::AnsiColor;
use anyhow::Context;
use serde::Serialize;

use crate::decode::logs::{MAX_LINE_BYTES, ReadCounts};
use crate::model::phrases::count_of;
use crate::model::text::{printable, printable_json};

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
    write_result(anstream::stdout().lock(), text)
}

/// JSON has no colours, so it need not be searched for any.
pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    let json = serde_json::to_string_pretty(value)? + "\n";
    write_result(io::stdout().lock(), &printable_json(&json))
}

/// A closed pipe is no error.
fn write_result(mut stdout: impl Write, text: &str) -> anyhow::Result<()> {
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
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
