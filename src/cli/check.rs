//! `probelens check`.

mod evidence;
mod inputs;

use std::path::PathBuf;

use anyhow::{Context, bail};

use super::log_flags::LogFlags;
use super::output::{self, Exit, Format};
use crate::clients::kubernetes::{Access, Api};
use crate::lb::gke::fixes::{Kubectl, Plan};
use crate::lb::gke::{Inventory, Topology, diagnose};
use crate::model::findings::{self, Kind};
use crate::render::check::Report;
use crate::sources::{pod_logs, survey};
use evidence::ForService;

/// Say why a GKE backend is unhealthy, from manifests or the cluster, and print the fix
///
/// Predicts the health check that GKE creates for each backend of an Ingress or a Gateway. It only
/// reads. Exits 0 if all is well, 1 on a finding, 2 on unreadable input, and 3 if there is too
/// little evidence.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  probelens check -n shop ingress/web
  helm template ./chart | probelens check -f -
  probelens check -f k8s/ --logs web=access.log")]
pub struct Args {
    /// Check only these: ingress/NAME, httproute/NAME or grpcroute/NAME
    #[arg(value_name = "KIND/NAME", value_parser = frontend_name)]
    frontends: Vec<(&'static str, String)>,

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

    /// An access log of a Service's pods, to compare with the prediction (repeats)
    #[arg(long, value_name = "[SERVICE=]FILE")]
    logs: Vec<ForService>,

    /// The output of `gcloud compute health-checks describe` or `list`, to compare too (repeats)
    #[arg(long, value_name = "[SERVICE=]FILE")]
    health_check: Vec<ForService>,

    /// Accept the findings with this code (repeats)
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = findings::by_code)]
    ignore: Vec<&'static Kind>,

    /// Print only the corrected objects, as YAML
    #[arg(long, conflicts_with = "format")]
    print_fix: bool,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    log_flags: LogFlags,
}

/// The objects to judge, and where they came from.
struct Source {
    inventory: Inventory,
    /// "the input", or which part of which cluster.
    name: String,
    notes: Vec<String>,
    has_errors: bool,
    api: Option<Api>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let extras = args.logs.iter().chain(&args.health_check).map(|extra| &extra.path);
    if args.files.iter().chain(extras).filter(|path| path.as_os_str() == "-").count() > 1 {
        bail!("standard input can be read only once");
    }
    super::block_on(async {
        let source = if args.files.is_empty() {
            from_cluster(&args).await?
        } else {
            inputs::read(&args.files, args.namespace.as_deref())
        };
        if source.has_errors && source.inventory.frontends.is_empty() {
            return Ok(Exit::Trouble);
        }
        let exit = check(&args, &source).await?;
        Ok(if source.has_errors { Exit::Trouble } else { exit })
    })
}

async fn from_cluster(args: &Args) -> anyhow::Result<Source> {
    let access = Access { kubeconfig: args.kubeconfig.clone(), context: args.context.clone() };
    let api = Api::connect(&access)
        .await
        .context("cannot use a cluster (to check manifests instead, give -f)")?;
    let namespace = (!args.all_namespaces)
        .then(|| args.namespace.as_deref().unwrap_or(api.default_namespace()));
    let named: Vec<_> = args.frontends.iter().map(|(kind, name)| (*kind, name.as_str())).collect();
    let survey = survey::survey(&api, namespace, &named).await?;
    let name = namespace
        .map_or("any namespace".to_owned(), |namespace| format!("the namespace {namespace}"));
    Ok(Source {
        inventory: survey.inventory,
        name,
        notes: survey.gaps,
        has_errors: false,
        api: Some(api),
    })
}

async fn check(args: &Args, source: &Source) -> anyhow::Result<Exit> {
    let mut topology = Topology::new(&source.inventory);
    narrow(&mut topology, &args.frontends, source)?;
    let settings = std::sync::Arc::new(args.log_flags.settings());
    let mut notes = source.notes.clone();
    notes.extend(evidence::attach_live_checks(&mut topology, &args.health_check)?);
    let doubts = evidence::attach_logs(&mut topology.backends, &args.logs, &settings)?;
    if let Some(api) = &source.api {
        notes.extend(pod_logs::attach(api, &settings, &mut topology.backends).await);
    }

    let kubectl = kubectl(args);
    let diagnosis = diagnose(&topology, &args.ignore, &kubectl);
    let is_inconclusive = !doubts.is_empty() || diagnosis.is_inconclusive(&topology);
    notes.extend(doubts);
    let report = Report {
        topology: &topology,
        diagnosis: &diagnosis,
        kubectl: &kubectl,
        source: &source.name,
        notes,
        is_inconclusive,
    };
    match args.format {
        _ if args.print_fix => print_fix(&report)?,
        Format::Text => output::print(&report.text())?,
        Format::Json => output::print_json(&report.json())?,
    }
    Ok(match diagnosis.faults().next() {
        Some(_) => Exit::Findings,
        None if is_inconclusive => Exit::Inconclusive,
        None => Exit::Clean,
    })
}

fn narrow(
    topology: &mut Topology<'_>,
    wanted: &[(&str, String)],
    source: &Source,
) -> anyhow::Result<()> {
    let frontends = &source.inventory.frontends;
    for (kind, name) in wanted {
        if !frontends.keys().any(|key| (key.1.as_str(), &key.0.name) == (kind, name)) {
            let why: String = source.notes.iter().map(|note| format!("\n{note}")).collect();
            bail!("no {kind} named {name} was found in {}{why}", source.name);
        }
    }
    if !wanted.is_empty() {
        topology.narrow(|frontend| {
            wanted.iter().any(|(kind, name)| {
                frontend.object.kind == *kind && frontend.object.name.name == *name
            })
        });
    }
    Ok(())
}

fn kubectl(args: &Args) -> Kubectl {
    let file = args.kubeconfig.as_ref().map(|file| format!("--kubeconfig={}", file.display()));
    let context = args.context.as_ref().map(|context| format!("--context={context}"));
    Kubectl { flags: file.into_iter().chain(context).collect() }
}

/// Leaves out the fixes for `info`, since they would change what works.
fn print_fix(report: &Report<'_>) -> anyhow::Result<()> {
    let Report { diagnosis, notes, kubectl, .. } = report;
    for problem in diagnosis.faults().filter(|problem| problem.remedy.edits.is_empty()) {
        let code = problem.kind.code;
        output::print_warning(&format!(
            "no manifest fixes {code} on {}; run without --print-fix to see what does",
            problem.object
        ));
    }
    let plan = Plan::new(&Vec::from_iter(diagnosis.faults().map(|problem| &problem.remedy)));
    notes
        .iter()
        .map(String::as_str)
        .chain(plan.cautions.iter().copied())
        .for_each(output::print_warning);
    for (object, command) in plan.removals(kubectl) {
        output::print_warning(&format!(
            "{object} loses a field, which `kubectl apply` removes only if it set it. This always works:\n{command}"
        ));
    }
    output::print(&plan.manifests())
}

fn frontend_name(text: &str) -> Result<(&'static str, String), String> {
    let usage = || {
        "expected ingress/NAME, httproute/NAME or grpcroute/NAME. Manifests go after -f".to_owned()
    };
    let (kind, name) =
        text.split_once('/').filter(|(_, name)| !name.is_empty()).ok_or_else(usage)?;
    // `kubectl get -o name` adds the group.
    let kind = match kind.to_lowercase().split('.').next() {
        Some("ingress" | "ingresses" | "ing") => "Ingress",
        Some("httproute" | "httproutes") => "HTTPRoute",
        Some("grpcroute" | "grpcroutes") => "GRPCRoute",
        _ => return Err(usage()),
    };
    Ok((kind, name.to_owned()))
}
