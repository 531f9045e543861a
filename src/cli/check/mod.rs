//! `probelens check`.

mod asking;
mod inputs;
mod not_found;
mod report_flags;
mod targets;
mod write;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::log_flags::LogFlags;
use super::output::{self, Exit};
use super::progress::Progress;
use crate::check::{AllEvidence, Baseline, Options, Report, evaluate};
use crate::clients::kubernetes::{Access, ApiClient};
use crate::k8s::Store;
use crate::lb::Rule;
use crate::model::probers::Provider;
use crate::render::fix::Kubectl;
use crate::sources::supplied::{self, ForService};
use crate::sources::{pod_logs, survey};
use crate::{clouds, findings};
use report_flags::{Judged, ReportFlags};

/// Say why a backend is unhealthy, from manifests or the cluster, and print the fix
///
/// Predicts the health check that GKE, AWS or Azure makes for each backend of an Ingress, a route
/// or a LoadBalancer Service. In a cluster it also asks the pods. It changes nothing there. Exits 0
/// if all is well, 1 on a finding, 2 on unreadable input, and 3 if there is too little evidence.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  probelens check -n shop deploy/web
  helm template ./chart | probelens check -f -
  probelens check -f k8s/ --logs web=access.log")]
pub struct Args {
    /// Check only these, such as ingress/NAME, svc/NAME, deploy/NAME, pod/NAME, a host or a URL
    #[arg(value_name = "KIND/NAME")]
    targets: Vec<String>,

    /// Manifests to read in place of a cluster: a file, a folder, or - for standard input (repeats)
    #[arg(short = 'f', long = "filename", value_name = "FILE|DIR|-")]
    files: Vec<PathBuf>,

    /// The namespace to read. With -f, that of the objects which state none
    #[arg(short, long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    namespace: Option<String>,

    /// Read every namespace
    #[arg(short = 'A', long, conflicts_with = "files")]
    all_namespaces: bool,

    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME", conflicts_with = "files")]
    context: Option<String>,

    /// The kubeconfig file to use
    #[arg(long, value_name = "FILE", conflicts_with = "files")]
    kubeconfig: Option<PathBuf>,

    /// An access log of a Service's pods, or the load balancer's own log (repeats)
    #[arg(long, value_name = "[SERVICE=]FILE")]
    logs: Vec<ForService>,

    /// The output of `gcloud compute health-checks describe` or `list`, to compare too (repeats)
    #[arg(long, value_name = "[SERVICE=]FILE")]
    health_check: Vec<ForService>,

    #[command(flatten)]
    asking: asking::AskingFlags,

    /// The cloud, where the input does not tell: gke, aws or azure
    #[arg(long, value_name = "CLOUD")]
    provider: Option<Provider>,

    /// Accept the findings with this code (repeats)
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = findings::by_code)]
    ignore: Vec<&'static Rule>,

    /// Take a risk with this code for a warning, so that its fix is printed or written (repeats)
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = findings::by_code)]
    warn: Vec<&'static Rule>,

    /// With -f, take the input to be everything, so that what it lacks is missing
    #[arg(long, requires = "files")]
    strict: bool,

    #[command(flatten)]
    report: ReportFlags,

    #[command(flatten)]
    log_flags: LogFlags,
}

/// The objects to judge, and where they came from.
struct Input {
    store: Store,
    /// "the input", or which part of which cluster.
    name: String,
    api: Option<ApiClient>,
}

/// What is known beyond the objects.
#[derive(Default)]
struct Gathered {
    evidence: AllEvidence,
    notes: Vec<String>,
    /// A log that the user gave shows too little to judge by.
    has_blank_log: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let judge = || judge_all(&args).unwrap_or_else(|error| Judged::of_error(&error));
    let mut judged = judge();

    // What could not be read might have changed the fix.
    if (args.report.diff || args.report.fix) && judged.errors.is_empty() {
        let files = write::fixed_files(&judged.report, &args)?;
        if args.report.diff {
            let diffs = files.iter().map(write::FixedFile::diff);
            output::print(&diffs.collect::<anyhow::Result<String>>()?)?;
        } else if !files.is_empty() {
            write::write_all(&files)?;
            judged = judge();
        }
    }
    args.report.print(judged, &kubectl(&args))
}

fn judge_all(args: &Args) -> anyhow::Result<Judged> {
    let extras = args.logs.iter().chain(&args.health_check).map(|extra| &extra.path);
    if args.files.iter().chain(extras).filter(|path| path.as_os_str() == "-").count() > 1 {
        bail!("standard input can be read only once");
    }
    if args.report.fix && args.files.iter().any(|path| path.as_os_str() == "-") {
        bail!("--fix cannot write to standard input. Use --print-fix");
    }
    let asks_pods = args.files.is_empty() && args.asking.asks_pods();
    let mut options = Options {
        ignored: args.ignore.clone(),
        warned: args.warn.clone(),
        provider: args.provider,
        asks_pods,
        ..Options::default()
    };
    targets::add_to(&mut options, &args.targets)?;
    let baseline = args.report.baseline()?;
    let mut judged = super::block_on(async {
        if args.files.is_empty() {
            judge(args, &options, &from_cluster(args, &options).await?, &Baseline::default()).await
        } else {
            inputs::judge_files(args, &options, &baseline).await
        }
    })?;
    baseline.set_aside(&mut judged.report);
    Ok(judged)
}

async fn from_cluster(args: &Args, options: &Options) -> anyhow::Result<Input> {
    let access = Access { kubeconfig: args.kubeconfig.clone(), context: args.context.clone() };
    let api = ApiClient::connect(&access)
        .await
        .context("cannot use a cluster (to check manifests instead, give -f)")?;
    let namespace = (!args.all_namespaces)
        .then(|| args.namespace.as_deref().unwrap_or(api.default_namespace()));
    let store = survey::survey(&api, namespace, options).await?;
    let name = namespace.map_or("any namespace".to_owned(), |name| format!("the namespace {name}"));
    Ok(Input { store, name, api: Some(api) })
}

async fn judge(
    args: &Args,
    options: &Options,
    input: &Input,
    baseline: &Baseline,
) -> anyhow::Result<Judged> {
    let mut report = evaluate(&input.store, &AllEvidence::new(), options);
    let hint = namespace_hint(args, input).await;
    if let Err(error) = not_found::ensure_targets(options, &[&input.store], &input.name) {
        bail!("{error}{}", hint.map(|hint| format!("\n{hint}")).unwrap_or_default());
    }
    let mut gathered = gather(args, input, &report).await?;
    gathered.notes.extend(hint);
    baseline.add_earlier_paths(&report, None, &mut gathered.evidence);
    report = with_evidence(report, &input.store, &gathered.evidence, options);
    // What the logs and the cloud show decides whose pods are asked, and what.
    if let Some(api) = &input.api
        && args.asking.ask_pods(api, &report, &mut gathered.evidence).await
    {
        report = evaluate(&input.store, &gathered.evidence, options);
        if asking::measure_keep_alive(api, &report, &mut gathered.evidence).await {
            report = evaluate(&input.store, &gathered.evidence, options);
        }
    }
    if input.api.is_some() && !options.asks_pods && report.has_faults() {
        gathered.notes.push(
            "With `--probe never` the pods were not asked, so no fix is verified.".to_owned(),
        );
    }
    report.has_blank_log = gathered.has_blank_log;
    Ok(Judged {
        notes: gathered.notes,
        context: input.api.as_ref().map(|api| api.context().to_owned()),
        time: input.store.read_at,
        ..Judged::of(report, &input.name)
    })
}

/// `report` is that of the objects alone, which stands if there is no evidence.
fn with_evidence(
    report: Report,
    store: &Store,
    evidence: &AllEvidence,
    options: &Options,
) -> Report {
    if evidence.is_empty() { report } else { evaluate(store, evidence, options) }
}

async fn gather(args: &Args, input: &Input, report: &Report) -> anyhow::Result<Gathered> {
    let mut gathered = Gathered::default();
    let Gathered { evidence, notes, has_blank_log } = &mut gathered;
    let settings = Arc::new(args.log_flags.settings());
    notes.extend(supplied::attach_live_checks(&input.store, report, &args.health_check, evidence)?);

    let mut progress = Progress::new();
    let show = &mut |done, total| progress.show(done, total);
    let logs = supplied::attach_logs(&input.store, report, &args.logs, &settings, show, evidence)?;
    drop(progress);
    logs.warnings.iter().for_each(|warning| output::print_warning(warning));
    logs.counts.into_iter().for_each(output::warn_of_skipped);

    if let Some(api) = &input.api {
        let gaps = pod_logs::gather(api, &settings, &input.store, report, evidence).await;
        notes.extend(gaps.iter().map(ToString::to_string));
        notes.extend(args.asking.ask_cloud(api, report, evidence).await?);
    }
    *has_blank_log = logs.has_blank;
    notes.extend(logs.notes);
    Ok(gathered)
}

async fn namespace_hint(args: &Args, input: &Input) -> Option<String> {
    let api = input.api.as_ref()?;
    let is_empty = !clouds::has_frontends(&input.store) && input.store.coverage.gaps().is_empty();
    if args.all_namespaces || !is_empty {
        return None;
    }
    let namespace = args.namespace.as_deref().unwrap_or(api.default_namespace());
    Some(not_found::namespace_hint(api, namespace).await)
}

fn kubectl(args: &Args) -> Kubectl {
    let file = args.kubeconfig.as_ref().map(|file| format!("--kubeconfig={}", file.display()));
    let context = args.context.as_ref().map(|context| format!("--context={context}"));
    Kubectl {
        flags: file.into_iter().chain(context).collect(),
        is_for_files: !args.files.is_empty(),
    }
}
