//! The evidence that `check` goes and gets: the pods' answers, and Google's live state.

use std::collections::BTreeSet;
use std::env;
use std::sync::Arc;

use anyhow::anyhow;

use crate::check::asking::BackendPods;
use crate::check::{AllEvidence, Report, asking, cloud};
use crate::cli::progress;
use crate::clients::google::{self, BaseUrl};
use crate::clients::kubernetes::ApiClient;
use crate::clouds::gke::compute::CloudError;
use crate::model::requests::AskMode;
use crate::render;
use crate::sources::requests::{PodRoute, ask_backends, hold_connections, note_refusals};

/// Names a stand-in for the Compute Engine API.
const COMPUTE_URL: &str = "PROBELENS_COMPUTE_URL";

#[derive(Debug, clap::Args)]
pub struct AskingFlags {
    /// Whose pods to ask through a port-forward, as each checker would. Never with -f
    #[arg(long, value_enum, value_name = "WHEN", default_value_t)]
    probe: AskMode,

    /// Also read the live check, endpoint health and firewall from Google Cloud, with gcloud's
    /// login
    #[arg(long, conflicts_with = "files")]
    cloud: bool,
}

impl AskingFlags {
    pub fn asks_pods(&self) -> bool {
        self.probe != AskMode::Never
    }

    /// Gives a note for each thing that could not be read.
    pub async fn ask_cloud(
        &self,
        api: &ApiClient,
        report: &Report,
        evidence: &mut AllEvidence,
    ) -> anyhow::Result<Vec<String>> {
        let (true, Some(first)) = (self.cloud, report.backends.first()) else {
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
        Ok(render::cloud::notes(&state, &missing))
    }

    /// False if there was no pod to ask.
    pub async fn ask_pods(
        &self,
        api: &ApiClient,
        report: &Report,
        evidence: &mut AllEvidence,
    ) -> bool {
        let mut backends = asking::plan(report, self.probe);
        let progress =
            progress::of_pods(backends.iter().map(|backend| backend.transcripts.len()).sum());
        ask_backends(&PodRoute::PortForward(api.client().clone()), &mut backends, || {
            progress.inc(1)
        })
        .await;
        progress.finish_and_clear();
        note_refusals(api, backends.iter_mut().flat_map(|backend| &mut backend.transcripts)).await;

        let has_asked = !backends.is_empty();
        for BackendPods { backend, transcripts } in backends {
            evidence.entry(backend).or_default().answers =
                transcripts.into_iter().map(Arc::new).collect();
        }
        has_asked
    }
}

/// False if there was no connection to hold.
pub async fn measure_keep_alive(
    api: &ApiClient,
    report: &Report,
    evidence: &mut AllEvidence,
) -> bool {
    let wanted = BTreeSet::from_iter(asking::to_hold(report));
    let backends = evidence.iter_mut().filter(|(backend, _)| wanted.contains(backend));
    let pods = backends.filter_map(|(_, evidence)| {
        let asked = evidence.answers.iter_mut().find(|asked| asked.request_to_hold().is_some())?;
        Some(Arc::make_mut(asked))
    });
    hold_connections(&PodRoute::PortForward(api.client().clone()), pods.collect()).await;
    !wanted.is_empty()
}
