//! `probelens inject`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use clap::ArgAction;
use clap::builder::BoolishValueParser;

use super::output::{self, Exit};
use crate::inject::{InjectOptions, LogGlob, SidecarMode, WorkloadName, inject};
use crate::k8s::Input;
use crate::model::text::shell_word;
use crate::sources::manifests;

/// The same as the chart's.
const DEFAULT_IMAGE: &str = concat!("probelens:", env!("CARGO_PKG_VERSION"));

/// Add the sidecar and its permissions to manifests
///
/// Prints the manifests with the sidecar in each workload, and all else as it was. It contacts no
/// cluster. On any error it prints no manifests, and exits 2.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  probelens inject -f web.yaml --image REGISTRY/probelens:TAG | kubectl apply -f -
  probelens inject -f manifests/ --only deploy/web --mode capture
  helm template ./chart | probelens inject --mode file --log '/var/log/nginx/*.log'")]
pub struct Args {
    /// The manifests, as YAML or JSON, or a folder of them (repeats)
    #[arg(short = 'f', long = "filename", value_name = "FILE|DIR|-", default_value = "-")]
    paths: Vec<PathBuf>,

    /// Change only this workload, such as deploy/web (repeats)
    #[arg(long, value_name = "KIND/NAME", value_delimiter = ',')]
    only: Vec<WorkloadName>,

    /// Where the sidecar finds the health checks
    #[arg(long, value_enum, default_value_t)]
    mode: SidecarMode,

    /// The sidecar's image
    #[arg(long, default_value = DEFAULT_IMAGE, value_parser = image)]
    image: String,

    /// With --mode file: the access log, by its path in the app's container (repeats)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    log: Vec<LogGlob>,

    /// Raise findings as Events on the pod. Without them, only log-api needs permissions
    #[arg(long, value_name = "BOOL", default_value = "true", action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    events: bool,

    /// Add an ordinary container, for Kubernetes before 1.29. The proxy always is one
    #[arg(long)]
    plain_container: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    ensure!(args.log.is_empty() || args.mode == SidecarMode::File, "--log needs --mode file");
    let mut files = Vec::new();
    for path in &args.paths {
        files.extend(read(path)?);
    }
    let errors: Vec<_> = files.iter().flat_map(|file| &file.errors).collect();
    for &error in &errors {
        output::print_error(&error.clone().into());
    }
    if !errors.is_empty() {
        return Ok(Exit::Trouble);
    }

    let options = InjectOptions {
        mode: args.mode,
        image: args.image,
        only: args.only,
        logs: args.log,
        raises_events: args.events,
        is_native: !args.plain_container && args.mode != SidecarMode::Proxy,
    };
    let injected = inject(&files, &options)?;
    injected.warnings.iter().for_each(|warning| output::print_warning(warning));
    if injected.sidecars > 0 && options.image == DEFAULT_IMAGE {
        output::print_warning(&format!(
            "no image is published, and a pod whose node lacks {DEFAULT_IMAGE} will never be Ready. \
             Build and push one, and name it with --image"
        ));
    }
    output::print(&injected.text)?;
    Ok(Exit::Clean)
}

/// The file at a path, or the manifests in a folder.
fn read(path: &Path) -> anyhow::Result<Vec<Input>> {
    if path == Path::new("-") && std::io::stdin().is_terminal() {
        bail!("no manifests: give -f FILE, or pipe them in");
    }
    let files =
        if path.is_dir() { read_folder(path)? } else { vec![manifests::read_file(path, None)] };
    if files.iter().all(|file| file.objects.is_empty() && file.errors.is_empty()) {
        bail!(manifests::unreadable(path, "it holds no Kubernetes objects"));
    }
    Ok(files)
}

/// What is printed gets applied, so a folder that must be rendered first is refused.
fn read_folder(path: &Path) -> anyhow::Result<Vec<Input>> {
    let folder = manifests::read_folder(path, None);
    let skipped = &folder.skipped;
    let shown = |path: &Path| shell_word(&path.to_string_lossy()).to_string();
    if let Some(chart) = skipped.charts.first().map(|chart| shown(chart)) {
        bail!("{chart} is a Helm chart. Render it: `helm template {chart} | probelens inject`");
    }
    if let Some(base) = folder.kustomizations.first().and_then(|it| it.file.parent()).map(shown) {
        bail!(
            "{base} has a kustomization. Render it: `kubectl kustomize {base} | probelens inject`"
        );
    }
    if let Some(template) = skipped.templates.first() {
        bail!(manifests::unreadable(template, "it is a template. Render it first"));
    }
    for file in &skipped.other_files {
        output::print_warning(&format!("{} holds no manifests, and is left out", file.display()));
    }
    let mut files: Vec<_> = folder.files.into_iter().map(|(_, file)| file).collect();
    if !folder.errors.is_empty() {
        files.push(Input { errors: folder.errors, ..Input::default() });
    }
    Ok(files)
}

/// An unset shell variable leaves an image such as `:0.1.0` or `/probelens`.
fn image(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_valid =
        text.starts_with(is_word) && text.ends_with(is_word) && text.chars().all(is_allowed);
    if is_valid {
        Ok(text.to_owned())
    } else {
        Err("expected an image, such as REGISTRY/probelens:TAG")
    }
}
