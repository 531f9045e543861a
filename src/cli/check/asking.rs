//! The evidence that `check` goes and gets: the pods' answers, and Google's live state.

use std::env;

use anyhow::anyhow;

use crate::check::{Evidence, Report, cloud, probing};
use crate::cli::progress;
use crate::clients::google::{self, BaseUrl};
use crate::clients::kubernetes::ApiClient;
use crate::k8s::Store;
use crate::model::cloud::CloudError;
use crate::model::probing::ProbeMode;
use crate::render;
use crate::sources::probe::{PodRoute, ask_pods, note_refusals};

/// Names a stand-in for the Compute Engine API.
const COMPUTE_URL: &str = "PROBELENS_COMPUTE_URL";

#[derive(Debug, clap::Args)]
pub struct AskingFlags {
    /// Whose pods to ask through a port-forward, as each checker would. Never with -f
    #[arg(long, value_enum, value_name = "WHEN", default_value_t)]
    probe: ProbeMode,

    /// Also read the live check, endpoint health and firewall from Google Cloud, with gcloud's login
    #[arg(long, conflicts_with = "files")]
    cloud: bool,
}

impl AskingFlags {
    /// Gives a note for each thing that could not be read.
    pub async fn ask_cloud(
        &self,
        api: &ApiClient,
        report: &Report,
        evidence: &mut Evidence,
    ) -> anyhow::Result<Vec<String>> {
        let Some(first) = report.backends.first().filter(|_| self.cloud) else {
            return Ok(Vec::new());
        };
        let base = match env::var(COMPUTE_URL).ok().filter(|url| !url.is_empty()) {
            Some(url) => url.parse().map_err(|error| anyhow!("{COMPUTE_URL}: {error}"))?,
            None => BaseUrl::default(),
        };
        let state = match google::find_project(api.client(), &first.id.service.namespace).await {
            Some(project) => google::read(base, &project, &cloud::names(report)).await,
            None => google::unread(CloudError::NoProject),
        };
        let missing = cloud::attach(report, &state, evidence);
        Ok(render::causes::cloud::notes(&state, &missing))
    }

    /// `is_named` says that the user chose the report's backends. Gives a note if the flag kept pods
    /// from being asked.
    pub async fn ask_pods(
        &self,
        api: &ApiClient,
        store: &Store,
        report: &Report,
        is_named: bool,
        evidence: &mut Evidence,
    ) -> Option<String> {
        if self.probe == ProbeMode::Never {
            let is_missed = !probing::plan(store, report, ProbeMode::Auto).is_empty();
            return is_missed.then(|| {
                "With `--probe never` the pods were not asked, so no fix is verified.".to_owned()
            });
        }
        let inquiries =
            probing::plan(store, report, if is_named { ProbeMode::Always } else { self.probe });
        let route = PodRoute::PortForward(api.client().clone());
        let progress = progress::of_pods(inquiries.len());
        let mut transcripts =
            ask_pods(&route, inquiries, |done, _| progress.set_position(done as u64)).await;
        progress.finish_and_clear();
        note_refusals(api, &mut transcripts).await;
        probing::attach(report, transcripts, evidence);
        None
    }
}
