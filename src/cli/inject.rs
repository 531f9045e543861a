//! `probelens inject`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use clap::ArgAction;
use clap::builder::BoolishValueParser;

use super::output::{self, Exit};
use crate::inject::{LogGlob, Mode, Options, inject};
use crate::sources::manifests as files;

/// The chart's.
const DEFAULT_IMAGE: &str = concat!("probelens:", env!("CARGO_PKG_VERSION"));

/// Add the sidecar and its rights to manifests
///
/// Prints the manifests with the sidecar in each workload, and all else as it was. It contacts no
/// cluster. On any error it prints no manifests, and exits 2.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  probelens inject -f web.yaml --image REGISTRY/probelens:TAG | kubectl apply -f -
  helm template ./chart | probelens inject --mode file --log '/var/log/nginx/*.log'")]
pub struct Args {
    /// The manifests, as YAML or JSON
    #[arg(short = 'f', long = "filename", value_name = "FILE|-", default_value = "-")]
    file: PathBuf,

    /// Where the sidecar finds the health checks
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,

    /// The sidecar's image
    #[arg(long, default_value = DEFAULT_IMAGE, value_parser = image)]
    image: String,

    /// With --mode file: the access log, by its path in the app's container (repeats)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    log: Vec<LogGlob>,

    /// Raise findings as Events on the pod. Without them, only log-api needs any rights
    #[arg(long, value_name = "BOOL", default_value = "true", action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    events: bool,

    /// Add an ordinary container, for Kubernetes before 1.29. The proxy always is one
    #[arg(long)]
    plain_container: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    ensure!(args.log.is_empty() || args.mode == Mode::File, "--log needs --mode file");
    if args.file.as_os_str() == "-" && std::io::stdin().is_terminal() {
        bail!("no manifests: give -f FILE, or pipe them in");
    }
    let input = files::read_file(&args.file, None);
    if !input.errors.is_empty() {
        input.errors.into_iter().for_each(|error| output::print_error(&error.into()));
        return Ok(Exit::Trouble);
    }
    if input.objects.is_empty() {
        bail!(files::unreadable(&args.file, "it holds no Kubernetes objects"));
    }
    let options = Options {
        mode: args.mode,
        image: args.image,
        logs: args.log,
        raises_events: args.events,
        is_native: !args.plain_container && args.mode != Mode::Proxy,
    };
    let injected = inject(&input, &options)?;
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

/// An unset shell variable leaves an image such as `:0.1.0` or `/probelens`.
fn image(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_valid =
        text.starts_with(is_word) && text.ends_with(is_word) && text.chars().all(is_allowed);
    is_valid.then(|| text.to_owned()).ok_or("expected an image, such as REGISTRY/probelens:TAG")
}
