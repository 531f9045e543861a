//! The command line: a file for each command, and one for each group of flags that they share.

mod check;
mod inject;
mod log_flags;
mod output;
mod parse;
mod probe;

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
    Check(check::Args),
    Probe(probe::Args),
    Inject(inject::Args),
    Parse(parse::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Check(args) => check::run(args),
        Command::Probe(args) => probe::run(args),
        Command::Inject(args) => inject::run(args),
        Command::Parse(args) => parse::run(args),
    };
    output::exit_code(result)
}
