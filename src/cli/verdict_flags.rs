//! The flags that `analyze`, `capture` and `run` share: what to expect of a pod, and what to call
//! it.

use std::sync::Arc;

use jiff::SignedDuration;

use crate::findings;
use crate::lb::Rule;
use crate::model::observation::{PodName, RequestPath};
use crate::model::probers::Provider;
use crate::model::text::printable;
use crate::verdict::VerdictConfig;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The verdict")]
pub struct VerdictFlags {
    /// The readiness probe's path. Without it, any path of the kubelet's counts (repeats)
    #[arg(long, value_name = "PATH", env = "PROBELENS_READINESS_PATH", value_delimiter = ',')]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    readiness_path: Vec<String>,

    /// A load balancer should be checking, so its silence is a fault
    #[arg(long, env = "PROBELENS_EXPECT_LB", value_parser = clap::builder::BoolishValueParser::new())]
    expect_lb: bool,

    /// The cloud whose load balancer is expected, where traffic does not tell: gke, aws or azure
    #[arg(long, value_name = "CLOUD", env = "PROBELENS_PROVIDER")]
    provider: Option<Provider>,

    /// How long a path stays current while its rhythm is unknown
    #[arg(long, value_name = "DURATION", env = "PROBELENS_WINDOW", default_value = "5m")]
    #[arg(value_parser = window)]
    window: SignedDuration,

    /// Accept the findings with this code (repeats)
    #[arg(long, value_name = "CODE", env = "PROBELENS_IGNORE", value_delimiter = ',')]
    #[arg(value_parser = findings::by_code)]
    ignore: Vec<&'static Rule>,

    /// The pod's namespace, where the input does not name it
    #[arg(long, value_name = "NAME", env = "PROBELENS_TARGET_NAMESPACE")]
    target_namespace: Option<String>,

    /// The pod's name, where the input does not name it
    #[arg(long, value_name = "NAME", env = "PROBELENS_TARGET_POD")]
    target_pod: Option<String>,

    /// The name of the pod's Deployment or other workload
    #[arg(long, value_name = "NAME", env = "PROBELENS_TARGET_WORKLOAD")]
    target_workload: Option<String>,
}

impl VerdictFlags {
    pub fn config(&self) -> VerdictConfig {
        VerdictConfig {
            readiness_paths: self.readiness_path.iter().map(RequestPath::new).collect(),
            expect_lb: self.expect_lb,
            provider: self.provider,
            window: self.window,
            ignored: self.ignore.clone(),
            ..VerdictConfig::default()
        }
    }

    pub fn provider(&self) -> Option<Provider> {
        self.provider
    }

    /// Its parts are empty where no flag gives them.
    pub fn pod(&self) -> PodName {
        let part = |flag: &Option<String>| flag.clone().unwrap_or_default();
        PodName::new(&part(&self.target_namespace), &part(&self.target_pod))
    }

    pub fn workload(&self) -> Option<Arc<str>> {
        let name = self.target_workload.as_deref().filter(|name| !name.is_empty())?;
        Some(printable(name).into())
    }
}

fn window(text: &str) -> Result<SignedDuration, String> {
    let allowed = SignedDuration::from_secs(1)..=SignedDuration::from_hours(24 * 365);
    let window = text.parse().ok().filter(|window| allowed.contains(window));
    window.ok_or_else(|| "expected 1s to 8760h, with a unit, such as 90s or 5m".to_owned())
}
