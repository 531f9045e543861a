//! The flags of `run` for Kubernetes. Without one that asks for it, no API server is contacted.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use tokio::sync::watch;

use super::Wiring;
use crate::export::events::raise_events;
use crate::sources::handle::SourceKind;
use crate::sources::node::Link;
use crate::sources::node::follow::follow_own_pod;
use crate::sources::node::logs::PodLogs;
use crate::sources::node::pods::{PodStore, poll_own_pod, watch_node};
use crate::sources::node::{Namespaces, PodFilter};
use crate::sources::tail;

/// Logs are judged better with the pods' facts, so reading waits this long for them.
const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct KubernetesFlags {
    /// Read every pod of this node from the kubelet's log folder, usually /var/log/pods
    #[arg(long, value_name = "DIR", env = "PROBELENS_POD_LOGS")]
    pod_logs: Option<PathBuf>,

    /// Ask the API server about the pods of this node
    #[arg(long, value_name = "NAME", env = "PROBELENS_NODE_NAME", requires = "pod_logs")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    node_name: Option<String>,

    /// Read only the pods of this namespace (repeats)
    #[arg(long, value_name = "NAME", env = "PROBELENS_NAMESPACE", requires = "pod_logs")]
    #[arg(value_delimiter = ',', value_parser = namespace)]
    namespace: Vec<String>,

    /// Leave out the pods of this namespace (repeats)
    #[arg(long, value_name = "NAME", env = "PROBELENS_EXCLUDE_NAMESPACE", requires = "pod_logs")]
    #[arg(value_delimiter = ',', value_parser = namespace)]
    exclude_namespace: Vec<String>,

    /// Read the standard output of this pod's other containers through the API server
    #[arg(long, env = "PROBELENS_FOLLOW_POD", value_parser = BoolishValueParser::new())]
    follow_pod: bool,

    /// Raise findings as Events on their pods [default: on with --node-name or --follow-pod]
    #[arg(long, value_name = "BOOL", env = "PROBELENS_EVENTS", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    events: Option<bool>,
}

impl KubernetesFlags {
    /// Whether they name a source.
    pub fn is_given(&self) -> bool {
        self.pod_logs.is_some() || self.follow_pod
    }

    /// Starts the sources that they name.
    pub async fn start(self, wiring: &Wiring) -> anyhow::Result<()> {
        let Wiring { monitor, settings, stop, supervisor } = wiring;
        let is_sidecar = self.follow_pod || (self.events == Some(true) && self.pod_logs.is_none());
        ensure!(
            !is_sidecar || monitor.own_pod().is_real(),
            "outside a pod, --follow-pod and --events need --target-pod NAME"
        );
        ensure!(
            self.events != Some(true) || is_sidecar || self.node_name.is_some(),
            "with --pod-logs, --events needs --node-name NAME"
        );
        let link = Link::default();
        let own_pod = monitor.own_pod();
        let api_handle = wiring.handle(SourceKind::ApiServer);
        let mut stores = Vec::new();

        if is_sidecar {
            let (writer, store) = watch::channel(PodStore::default());
            let poll = poll_own_pod(link.clone(), own_pod.clone(), writer, api_handle.clone());
            supervisor.spawn(SourceKind::ApiServer, poll);
            if self.follow_pod {
                let handle = wiring.handle(SourceKind::FollowPod);
                let follow = follow_own_pod(link.clone(), store.clone(), settings.clone(), handle);
                supervisor.spawn(SourceKind::FollowPod, follow);
            }
            stores.push(store);
        }
        if let Some(root) = self.pod_logs {
            let (writer, mut store) = watch::channel(PodStore::default());
            let namespaces = Namespaces { only: self.namespace, except: self.exclude_namespace };
            let filter = PodFilter { namespaces, own_pod: own_pod.clone() };
            let handle = wiring.handle(SourceKind::PodLogs);
            let logs = PodLogs::new(root, filter, store.clone(), settings.clone(), handle)?;
            if let Some(node) = self.node_name {
                let watch = watch_node(link.clone(), node, writer, api_handle);
                supervisor.spawn(SourceKind::ApiServer, watch);
                let listed = tokio::time::timeout(FIRST_LIST_PATIENCE, store.changed());
                stop.run_until_cancelled(listed).await;
                stores.push(store);
            }
            supervisor.adopt(SourceKind::PodLogs, tail::follow(logs, stop.clone()));
        }
        if !stores.is_empty() && self.events != Some(false) {
            supervisor.spawn(SourceKind::ApiServer, raise_events(link, stores, monitor.clone()));
        }
        Ok(())
    }
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_valid = !name.is_empty() && name.chars().all(is_allowed);
    is_valid
        .then(|| name.to_owned())
        .ok_or("expected a namespace's name; patterns do not work here")
}
