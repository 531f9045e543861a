//! The command line: a file for each command, and one for each group of flags that they share.

mod analyze;
mod capture;
mod check;
mod completions;
mod demo;
mod explain;
mod inject;
mod log_flags;
mod output;
mod parse;
mod probe;
mod process;
mod progress;
mod run;
mod verdict_flags;
mod watch;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use output::Exit;

/// Shows why a load balancer calls a pod unhealthy while Kubernetes calls it Ready
#[derive(Debug, Parser)]
#[command(name = "probelens", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Analyze(analyze::Args),
    Check(check::Args),
    Probe(probe::Args),
    Capture(capture::Args),
    Watch(watch::Args),
    Run(Box<run::Args>),
    Inject(inject::Args),
    Parse(parse::Args),
    Explain(explain::Args),
    Demo(demo::Args),
    Completions(completions::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let result = match Cli::parse_from(arguments()).command {
        Command::Analyze(args) => analyze::run(args),
        Command::Capture(args) => capture::run(&args),
        Command::Demo(args) => demo::run(&args),
        Command::Run(args) => run::run(*args),
        Command::Watch(args) => watch::run(args),
        Command::Explain(args) => explain::run(&args),
        Command::Completions(args) => completions::run(&args),
        Command::Check(args) => check::run(args),
        Command::Probe(args) => probe::run(args),
        Command::Inject(args) => inject::run(args),
        Command::Parse(args) => parse::run(args),
    };
    output::exit_code(result)
}

/// Installed as `kubectl-probelens`, the program is a kubectl plugin whose default command is `check`.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let program = arguments.first().and_then(|program| Path::new(program).file_stem());
    if program.is_some_and(|program| program == "kubectl-probelens") {
        arguments[0] = "kubectl probelens".into();
        let first = arguments.get(1).and_then(|first| first.to_str()).unwrap_or_default();
        if !Command::has_subcommand(first) && !["help", "-V", "--version"].contains(&first) {
            arguments.insert(1, "check".into());
        }
    }
    arguments
}

/// It has one thread, however many cores the node has.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = runtime()?;
    let result = runtime.block_on(work);
    // After an error, a source may still be running.
    runtime.shutdown_background();
    result
}
