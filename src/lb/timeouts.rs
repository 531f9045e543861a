//! How long a load balancer waits for one backend: on an idle connection, for an answer, and for a
//! pod that is stopping.

/// What is `None` does not apply to this load balancer, is not published, or could not be read.
#[derive(Debug, Clone, Copy, Default)]
pub struct Timeouts {
    /// How long it keeps an idle connection to a pod, to send another request on it.
    pub idle_seconds: Option<i64>,
    /// How long it waits for an answer.
    pub request_seconds: Option<i64>,
    /// That wait also ends a WebSocket that is in use.
    pub ends_busy_websockets: bool,
    /// After how many failed checks in a row it drops a pod.
    pub unhealthy_threshold: Option<i64>,
    pub rollout: RolloutRule,
}

/// What a cloud asks of a pod that stops.
#[derive(Debug, Clone, Copy)]
pub struct RolloutRule {
    /// A shorter delay loses requests, with the draining that is set now.
    pub least_delay_seconds: i64,
    /// The delay of a fix.
    pub delay_seconds: i64,
    /// What a fix leaves of the grace period after the delay, at the least.
    pub shutdown_seconds: i64,
    /// The draining that a fix turns on. `None` if there is some already.
    pub draining_seconds: Option<i64>,
    /// The label by which a namespace asks for a readiness gate, where pods get none by themselves.
    pub gate_label: Option<(&'static str, &'static str)>,
}

/// A change to one of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeoutChange {
    RequestSeconds(i64),
    DrainingSeconds(i64),
    UnhealthyThreshold(i64),
}

/// How to get a backend's errors from the load balancer's own log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RequestLog {
    /// A command that prints them.
    Command(String),
    /// A sentence on what has turned the log off.
    Off(String),
}

/// Where a cloud publishes no figure, any delay counts, and a fix takes a generous one.
impl Default for RolloutRule {
    fn default() -> Self {
        Self {
            least_delay_seconds: 1,
            delay_seconds: 60,
            shutdown_seconds: 30,
            draining_seconds: None,
            gate_label: None,
        }
    }
}
