//! The flags that say how `check` gives its report, and what makes it fail.

use std::collections::BTreeSet;
use std::io::Read;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use jiff::Timestamp;

use crate::check::{Baseline, Report};
use crate::cli::output::{self, Exit};
use crate::model::stages::Severity;
use crate::render::check::View;
use crate::render::fix::{self, Kubectl};

#[derive(Debug, clap::Args)]
pub struct ReportFlags {
    /// Print only the corrected objects, as YAML
    #[arg(long, conflicts_with = "format")]
    print_fix: bool,

    /// With -f, print the fixes as a patch for `git apply`
    #[arg(long, requires = "files", conflicts_with_all = ["format", "print_fix", "fix"])]
    pub diff: bool,

    /// With -f, write the fixes into the files, and report what is left
    #[arg(long, requires = "files", conflicts_with_all = ["print_fix", "logs", "health_check"])]
    pub fix: bool,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// The least severity of a finding that makes the exit status 1
    #[arg(long, value_enum, value_name = "SEVERITY", default_value_t)]
    fail_on: FailOn,

    /// Set aside the findings that this earlier output of --format json has too
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// For code scanning
    Sarif,
    /// Annotations in a GitHub Actions job
    Github,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
enum FailOn {
    #[default]
    Warning,
    Critical,
}

/// A report, with what was learnt on the way to it.
pub struct Judged {
    pub report: Report,
    /// "the input", or which part of which cluster.
    pub source: String,
    pub notes: Vec<String>,
    /// The kubeconfig's context, and when the cluster was read. `None` for files.
    pub context: Option<String>,
    pub time: Option<Timestamp>,
    /// What could not be read. Each has been printed to standard error.
    pub errors: Vec<String>,
}

impl Judged {
    pub fn of(report: Report, source: &str) -> Self {
        Self {
            report,
            source: source.to_owned(),
            notes: Vec::new(),
            context: None,
            time: None,
            errors: Vec::new(),
        }
    }

    /// For a run that got no report, since a program that reads one still needs a document.
    pub fn of_error(error: &anyhow::Error) -> Self {
        output::print_error(error);
        Self { errors: vec![format!("{error:#}")], ..Self::of(Report::default(), "the input") }
    }
}

impl ReportFlags {
    pub fn baseline(&self) -> anyhow::Result<Baseline> {
        let Some(path) = &self.baseline else { return Ok(Baseline::default()) };
        read_baseline(path).with_context(|| format!("cannot use the baseline {}", path.display()))
    }

    pub fn print(&self, judged: Judged, kubectl: &Kubectl) -> anyhow::Result<Exit> {
        // As with the objects, the end of the process frees it.
        let report = &*ManuallyDrop::new(judged.report);
        let view = View {
            report,
            kubectl,
            source: &judged.source,
            notes: judged.notes,
            errors: &judged.errors,
            context: judged.context.as_deref(),
            time: judged.time,
        };
        let has_only_errors = !judged.errors.is_empty() && report.frontends.is_empty();
        match self.format {
            Format::Json => output::print_json(&view.json())?,
            Format::Sarif => output::print_json(&view.sarif())?,
            Format::Github => output::print(&view.github())?,
            Format::Text if has_only_errors => {}
            Format::Text if self.diff => warn_if_inconclusive(&view, "--diff"),
            Format::Text if self.print_fix => print_fix(&view)?,
            Format::Text => output::print(&view.text())?,
        }

        let least = match self.fail_on {
            FailOn::Warning => Severity::Warning,
            FailOn::Critical => Severity::Critical,
        };
        Ok(if !judged.errors.is_empty() {
            Exit::Trouble
        } else if report.faults().any(|finding| finding.severity >= least) {
            Exit::Findings
        } else if report.inconclusive().is_some() {
            Exit::Inconclusive
        } else {
            Exit::Clean
        })
    }
}

fn read_baseline(path: &Path) -> anyhow::Result<Baseline> {
    // PowerShell redirects output as UTF-16.
    let file = std::fs::File::open(path)?;
    let mut text = String::new();
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(file)
        .read_to_string(&mut text)?;
    Ok(Baseline::parse(&text)?)
}

/// In a pipe the exit status is lost, and no output would pass for good news.
fn warn_if_inconclusive(view: &View<'_>, flag: &str) {
    if view.report.inconclusive().is_some() && !view.report.has_faults() {
        output::print_warning(&format!("{}. Run this without {flag} to see why", view.summary().1));
    }
}

fn print_fix(view: &View<'_>) -> anyhow::Result<()> {
    let report = view.report;
    let of_backends = report.backends.iter().filter(|one| one.has_fault()).map(|one| &one.folder);
    let of_frontends = report.frontends.iter().filter(|one| one.has_fault()).map(|one| &one.folder);
    let folders: BTreeSet<&str> =
        of_backends.chain(of_frontends).filter_map(Option::as_deref).collect();
    ensure!(
        folders.len() < 2,
        "these folders are deployed apart, so their fixes cannot be applied together. Give one at \
         a time: {}",
        Vec::from_iter(folders).join(", ")
    );

    let manifests = fix::manifests(report, view.kubectl);
    warn_if_inconclusive(view, "--print-fix");
    for warning in view.gap_notes().iter().chain(&manifests.warnings) {
        output::print_warning(warning);
    }
    output::print(&manifests.yaml)
}
