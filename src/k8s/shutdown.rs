//! How long a container goes on serving once its pod is told to stop.

use jiff::SignedDuration;

use super::pod_spec::{Container, variable};
use crate::yaml::Node;

/// What a container's preStop hook does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PreStop {
    /// The kubelet waits for this many seconds.
    Sleep(i64),
    /// A command in the image does nothing but wait for this many seconds.
    ShellSleep(i64),
    /// Anything else, which may well wait too.
    Other,
}

impl PreStop {
    pub(super) fn read(hook: &Node) -> Option<Self> {
        hook.entries().next()?;
        if let Some(seconds) = hook["sleep"]["seconds"].as_int() {
            return (seconds > 0).then_some(Self::Sleep(seconds));
        }

        let command =
            Vec::from_iter(hook["exec"]["command"].items().iter().map(Node::text)).join(" ");
        let words: Vec<_> = command.split_whitespace().collect();
        let seconds = match words[..] {
            [program, time] | [_, "-c", program, time] if program.ends_with("sleep") => {
                time.parse().ok().or_else(|| seconds_of(time))
            }
            _ => None,
        };
        if seconds == Some(0) {
            return None;
        }
        Some(seconds.map_or(Self::Other, Self::ShellSleep))
    }
}

/// How long a proxy that is known to outlast SIGTERM does so. `None` if that depends on its
/// connections.
pub(super) fn drain_seconds(container: &Node) -> Option<i64> {
    const ISTIO_DEFAULT: i64 = 5;
    if container["name"].as_str() == Some("istio-proxy") {
        let variable = |name| variable([container].into_iter(), name);
        if variable("EXIT_ON_ZERO_ACTIVE_CONNECTIONS") == Some("true") {
            return None;
        }
        // The injector writes the mesh's settings and the pod's own into this variable.
        let config: serde_json::Value =
            serde_json::from_str(variable("PROXY_CONFIG").unwrap_or_default()).unwrap_or_default();
        return config["terminationDrainDuration"].as_str().map_or(Some(ISTIO_DEFAULT), seconds_of);
    }

    let arguments = || container["args"].items().iter().filter_map(Node::as_str);
    if arguments().any(|argument| argument == "--proxy-outlive-app") {
        return seconds_of(arguments().find_map(|it| it.strip_prefix("--proxy-drain="))?);
    }
    Some(0)
}

fn seconds_of(duration: &str) -> Option<i64> {
    Some(duration.parse::<SignedDuration>().ok()?.as_secs())
}

impl Container {
    /// The wait of its preStop hook. `None` if the hook does something else.
    pub fn sleep_seconds(&self) -> Option<i64> {
        match self.pre_stop {
            None => Some(0),
            Some(PreStop::Sleep(seconds) | PreStop::ShellSleep(seconds)) => Some(seconds),
            Some(PreStop::Other) => None,
        }
    }

    /// Of probelens's sidecars only the proxy outlasts SIGTERM, since only it carries requests.
    pub fn is_proxy_of_probelens(&self) -> bool {
        self.is_probelens && self.drain_seconds != Some(0)
    }

    /// For how long it is known to go on serving. `None` if the spec does not show.
    pub fn stop_delay_seconds(&self) -> Option<i64> {
        Some(self.sleep_seconds()?.saturating_add(self.drain_seconds?))
    }
}
