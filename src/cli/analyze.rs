//! `probelens analyze`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use super::log_flags::LogFlags;
use super::output::{self, Exit, Format};
use super::progress::Progress;
use super::verdict_flags::VerdictFlags;
use crate::findings::lb_errors;
use crate::model::lb_log::MAX_BACKENDS;
use crate::model::observation::PodName;
use crate::render::lb_log::{self, LoggedBackend};
use crate::render::traffic;
use crate::sources::saved;
use crate::verdict::analysis::Analysis;
use crate::verdict::{Assessment, MAX_PODS, Verdict};

/// Give the verdict on pods' logs, a load balancer's own log, or packet captures
///
/// Exits 0 if the checkers agree, 1 on a finding, 2 on unreadable input, and 3 if there is too
/// little evidence.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  kubectl logs deploy/web --prefix --since=10m | probelens analyze"
)]
pub struct Args {
    /// Logs or packet captures, folders of them, or - for standard input, which is the default
    #[arg(value_name = "FILE|DIR|-")]
    inputs: Vec<PathBuf>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    verdict: VerdictFlags,

    #[command(flatten)]
    logs: LogFlags,
}

pub fn run(mut args: Args) -> anyhow::Result<Exit> {
    if args.inputs.is_empty() {
        if std::io::stdin().is_terminal() {
            output::print_warning("reading the log from the terminal; paste it, then press Ctrl-D");
        }
        args.inputs.push("-".into());
    }
    let mut settings = args.logs.settings_on(args.verdict.provider());
    settings.skip_counting_lines();
    let config = args.verdict.config();
    let accepts_lb_errors = config.ignored.iter().any(|rule| rule.code == lb_errors::RULE.code);
    let mut analysis = Analysis::new(config, unnamed(&args), args.verdict.workload());

    let mut progress = Progress::new();
    let summary = saved::read(
        &args.inputs,
        &Arc::new(settings),
        &mut |done, total| progress.show(done, total),
        &mut |pod: Option<&PodName>, observation| analysis.observe(pod, observation),
    );
    drop(progress);
    summary.pods.iter().for_each(|pod| analysis.include(pod));
    summary.refusing_pods.iter().for_each(|pod| analysis.include_refusing(pod));

    let has_errors = !summary.errors.is_empty();
    summary.errors.into_iter().for_each(|error| output::print_error(&error.into()));
    summary.warnings.iter().for_each(|warning| output::print_warning(warning));
    output::warn_of_skipped(summary.counts);
    if analysis.has_left_out_pods {
        output::print_warning(&format!("the pods beyond the first {MAX_PODS} were not judged"));
    }
    if summary.lb_log.has_left_out_backends {
        output::print_warning(&format!(
            "the backends beyond the first {MAX_BACKENDS} were not judged"
        ));
    }
    let is_incomplete = analysis.has_left_out_pods || summary.lb_log.has_left_out_backends;
    let backends = lb_log::backends(&summary.lb_log);
    if !summary.has_content && backends.is_empty() {
        if has_errors {
            return Ok(Exit::Trouble);
        }
        output::print_warning(if summary.has_empty_export {
            saved::EMPTY_EXPORT
        } else {
            "the input is empty. In a pipe, see whether the command before it failed"
        });
    }
    let has_only_lb_log = !summary.has_content && !backends.is_empty();
    let targets = if has_only_lb_log { Vec::new() } else { analysis.conclude(summary.profile) };
    print(&targets, &backends, args.format)?;

    let exit = if has_only_lb_log { Exit::Clean } else { exit_for(&targets) };
    Ok(match exit {
        _ if has_errors => Exit::Trouble,
        _ if !accepts_lb_errors && backends.iter().any(LoggedBackend::has_fault) => Exit::Findings,
        Exit::Clean if is_incomplete => Exit::Inconclusive,
        _ => exit,
    })
}

/// Prints assessments, and gives the exit status that they call for.
pub fn report(targets: &[Assessment], format: Format) -> anyhow::Result<Exit> {
    print(targets, &[], format)?;
    Ok(exit_for(targets))
}

fn print(targets: &[Assessment], backends: &[LoggedBackend], format: Format) -> anyhow::Result<()> {
    match format {
        Format::Json => output::print_json(&traffic::Json { targets, backends }),
        Format::Text if backends.is_empty() => output::print(&traffic::text(targets)),
        Format::Text if targets.is_empty() => output::print(&lb_log::text(backends)),
        Format::Text => output::print(&[lb_log::text(backends), traffic::text(targets)].join("\n")),
    }
}

fn exit_for(targets: &[Assessment]) -> Exit {
    // Pods that a rollout has replaced leave no doubt about the others.
    let present = targets.iter().filter(|target| !target.is_replaced());
    match present.map(|target| target.verdict).max() {
        Some(Verdict::Agree) => Exit::Clean,
        Some(Verdict::Diverge | Verdict::Failing) => Exit::Findings,
        Some(Verdict::Unknown) | None => Exit::Inconclusive,
    }
}

/// Without a flag, the first input stands for the pod.
fn unnamed(args: &Args) -> PodName {
    let given = args.verdict.pod();
    if !given.pod().is_empty() {
        return given;
    }
    let file = args.inputs.first().and_then(|input| input.file_name()).filter(|&name| name != "-");
    PodName::standing_for(given.namespace(), &file.map_or("stdin".into(), |f| f.to_string_lossy()))
}
