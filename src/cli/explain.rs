//! `probelens explain`.

use super::output::{self, Exit};
use crate::render::runbook::{self, RunbookEntry};

/// Explain a finding, an alert, an Event or an unknown verdict, or list the findings
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A finding's code, an alert's name, an Event's reason or a reason for `unknown`, such as
    /// path-mismatch, ProbelensBlind, LbSilent or no-checks
    #[arg(value_parser = runbook::find)]
    code: Option<RunbookEntry>,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    output::print(&args.code.map_or_else(runbook::index, runbook::entry))?;
    Ok(Exit::Clean)
}
