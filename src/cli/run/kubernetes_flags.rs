//! The flags of `run` for Kubernetes. Without one that asks for it, no API server is contacted.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use tokio::sync::watch::{self, Receiver};
use tokio::task::JoinHandle;

use super::Wiring;
use crate::export::events::raise_events;
use crate::sources::node::Link;
use crate::sources::node::follow::follow_own_pod;
use crate::sources::node::logs::{Namespaces, PodLogs};
use crate::sources::node::pods::{Roster, poll_own_pod, watch_node};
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

    /// Starts the sources. Their tasks end soon after `wiring.stop`.
    pub async fn start(self, wiring: &Wiring) -> anyhow::Result<Vec<JoinHandle<()>>> {
        let Wiring { monitor, settings, stop } = wiring;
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
        let (mut tasks, mut rosters) = (Vec::new(), Vec::<Receiver<Roster>>::new());

        if is_sidecar {
            let (writer, roster) = watch::channel(Roster::default());
            tasks.push(spawn(wiring, poll_own_pod(link.clone(), writer, monitor.clone())));
            if self.follow_pod {
                let follow =
                    follow_own_pod(link.clone(), roster.clone(), settings.clone(), monitor.clone());
                tasks.push(spawn(wiring, follow));
            }
            rosters.push(roster);
        }
        if let Some(root) = self.pod_logs {
            let (writer, mut roster) = watch::channel(Roster::default());
            let namespaces = Namespaces { only: self.namespace, except: self.exclude_namespace };
            let logs =
                PodLogs::new(root, namespaces, roster.clone(), settings.clone(), monitor.clone())?;
            if let Some(node) = self.node_name {
                tasks.push(spawn(wiring, watch_node(link.clone(), node, writer, monitor.clone())));
                let listed = tokio::time::timeout(FIRST_LIST_PATIENCE, roster.changed());
                stop.run_until_cancelled(listed).await;
                rosters.push(roster);
            }
            tasks.push(tail::follow(logs, stop.clone()));
        }
        if !rosters.is_empty() && self.events != Some(false) {
            tasks.push(spawn(wiring, raise_events(link, rosters, monitor.clone())));
        }
        Ok(tasks)
    }
}

fn spawn(wiring: &Wiring, work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    let work = wiring.stop.clone().run_until_cancelled_owned(work);
    tokio::spawn(async { work.await.unwrap_or_default() })
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_valid = !name.is_empty() && name.chars().all(is_allowed);
    is_valid
        .then(|| name.to_owned())
        .ok_or("expected a namespace's name; patterns do not work here")
}
