//! The flags of `run` for Kubernetes. Without one that asks for it, no API server is contacted.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use tokio::sync::watch;

use super::SourceContext;
use crate::clients::kubernetes::LazyClient;
use crate::export::events::raise_pod_events;
use crate::model::observation::PodName;
use crate::sources::handle::SourceKind;
use crate::sources::node::follow::follow_own_pod;
use crate::sources::node::logs::PodLogs;
use crate::sources::node::pods::{PodStore, poll_own_pod, watch_node};
use crate::sources::node::{Namespaces, PodFilter};
use crate::sources::tail;

/// Logs are judged better with the pods' facts, so reading waits this long for them.
const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct KubernetesFlags {
    /// Read every pod of this node from the kubelet's log folder, usually /var/log/pods
    #[arg(long, value_name = "DIR", env = "PROBELENS_POD_LOGS")]
    pod_logs: Option<PathBuf>,

    /// Ask the API server about the pods of this node
    #[arg(long, value_name = "NAME", env = "PROBELENS_NODE_NAME")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub node_name: Option<String>,

    /// Read only the pods of this namespace (repeats)
    #[arg(long, value_name = "NAME", env = "PROBELENS_NAMESPACE")]
    #[arg(value_delimiter = ',', value_parser = namespace)]
    namespace: Vec<String>,

    /// Leave out the pods of this namespace (repeats)
    #[arg(long, value_name = "NAME", env = "PROBELENS_EXCLUDE_NAMESPACE")]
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

    /// Whether they choose pods of a node that nothing would read, unless packets are captured.
    pub fn needs_capture(&self) -> bool {
        self.pod_logs.is_none() && self.node_name.is_some()
    }

    /// With `--node-name`, which of the node's pods to judge.
    pub fn node_filter(&self, own_pod: &PodName) -> Option<PodFilter> {
        self.node_name.is_some().then(|| self.filter(own_pod))
    }

    fn filter(&self, own_pod: &PodName) -> PodFilter {
        let namespaces =
            Namespaces { only: self.namespace.clone(), except: self.exclude_namespace.clone() };
        PodFilter { namespaces, own_pod: own_pod.clone() }
    }

    /// Starts the sources that they name, and the Events.
    pub async fn start(self, context: &SourceContext) -> anyhow::Result<()> {
        self.validate(context.monitor.own_pod())?;
        let client = LazyClient::default();
        let mut stores = Vec::new();
        if self.reads_own_pod() {
            stores.push(self.start_own_pod(&client, context));
        }
        self.start_node(&client, context).await?;
        if self.node_name.is_some() {
            stores.push(context.node_store.subscribe());
        }
        if !stores.is_empty() && self.events != Some(false) {
            let events = raise_pod_events(client, stores, context.monitor.clone());
            context.supervisor.spawn(SourceKind::ApiServer, events);
        }
        Ok(())
    }

    fn is_on_node(&self) -> bool {
        self.pod_logs.is_some() || self.node_name.is_some()
    }

    /// Whether a sidecar needs the API server's word on its own pod.
    fn reads_own_pod(&self) -> bool {
        self.follow_pod || (self.events == Some(true) && !self.is_on_node())
    }

    fn validate(&self, own_pod: &PodName) -> anyhow::Result<()> {
        ensure!(
            self.is_on_node() || (self.namespace.is_empty() && self.exclude_namespace.is_empty()),
            "--namespace and --exclude-namespace need --pod-logs DIR, or --capture with --node-name"
        );
        ensure!(
            !self.reads_own_pod() || own_pod.is_real(),
            "outside a pod, --follow-pod and --events need --target-pod NAME"
        );
        ensure!(
            self.events != Some(true) || self.reads_own_pod() || self.node_name.is_some(),
            "with --pod-logs, --events needs --node-name NAME"
        );
        Ok(())
    }

    /// Gives the store that holds the own pod.
    fn start_own_pod(
        &self,
        client: &LazyClient,
        context: &SourceContext,
    ) -> watch::Receiver<PodStore> {
        let (writer, store) = watch::channel(PodStore::default());
        let own_pod = context.monitor.own_pod().clone();
        let poll =
            poll_own_pod(client.clone(), own_pod, writer, context.handle(SourceKind::ApiServer));
        context.supervisor.spawn(SourceKind::ApiServer, poll);
        if self.follow_pod {
            let handle = context.handle(SourceKind::FollowPod);
            let follow =
                follow_own_pod(client.clone(), store.clone(), context.settings.clone(), handle);
            context.supervisor.spawn(SourceKind::FollowPod, follow);
        }
        store
    }

    /// Starts `--node-name` and `--pod-logs`, as far as they are given.
    async fn start_node(&self, client: &LazyClient, context: &SourceContext) -> anyhow::Result<()> {
        let mut store = context.node_store.subscribe();
        // The folders are listed before the pods are, and read after that.
        let list_folders = |root| {
            let filter = self.filter(context.monitor.own_pod());
            let handle = context.handle(SourceKind::PodLogs);
            PodLogs::new(root, filter, store.clone(), context.settings.clone(), handle)
        };
        let logs = self.pod_logs.clone().map(list_folders).transpose()?;
        if let Some(node) = self.node_name.clone() {
            let handle = context.handle(SourceKind::ApiServer);
            let watch = watch_node(client.clone(), node, context.node_store.clone(), handle);
            context.supervisor.spawn(SourceKind::ApiServer, watch);
            let listed = tokio::time::timeout(FIRST_LIST_TIMEOUT, store.changed());
            context.stop.run_until_cancelled(listed).await;
        }
        if let Some(logs) = logs {
            context.supervisor.adopt(SourceKind::PodLogs, tail::follow(logs, context.stop.clone()));
        }
        Ok(())
    }
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err("expected a namespace's name; patterns do not work here");
    }
    Ok(name.to_owned())
}
