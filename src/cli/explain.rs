//! `probelens explain`.

use super::output::{self, Exit};
use crate::model::findings::{self, Kind};
use crate::render::runbook;

/// Print the runbook entry of a finding, or list the findings
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A finding's code, such as path-mismatch
    #[arg(value_parser = findings::by_code)]
    code: Option<&'static Kind>,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    output::print(&args.code.map_or_else(runbook::index, runbook::entry))?;
    Ok(Exit::Clean)
}
