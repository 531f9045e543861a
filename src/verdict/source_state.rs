//! What the verdict must know of its evidence, to tell what silence means.

/// How the source of a pod's evidence is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SourceState {
    /// It is failing or far behind, so silence means nothing.
    pub is_stalled: bool,
    /// There is a log to give advice about, and not only the proxy.
    pub has_log: bool,
    /// Its packets are being captured.
    pub has_capture: bool,
    /// Some of those were lost or could not be read.
    pub has_unread_packets: bool,
    /// The proxy relays TLS that it cannot read.
    pub has_unread_tls: bool,
    pub has_requests_with_agent: bool,
    pub has_requests_without_agent: bool,
    /// The log complains of a pod's address in the `Host` header.
    pub refuses_own_address: bool,
    /// How to make this server log user agents.
    pub user_agent_hint: Option<&'static str>,
}

impl SourceState {
    /// The state of a pod's evidence as a whole, from that of each of its sources.
    pub fn merged(states: impl IntoIterator<Item = Self>) -> Self {
        states.into_iter().fold(Self::default(), |all, one| Self {
            is_stalled: all.is_stalled || one.is_stalled,
            has_log: all.has_log || one.has_log,
            has_capture: all.has_capture || one.has_capture,
            has_unread_packets: all.has_unread_packets || one.has_unread_packets,
            has_unread_tls: all.has_unread_tls || one.has_unread_tls,
            has_requests_with_agent: all.has_requests_with_agent || one.has_requests_with_agent,
            has_requests_without_agent: all.has_requests_without_agent
                || one.has_requests_without_agent,
            refuses_own_address: all.refuses_own_address || one.refuses_own_address,
            user_agent_hint: all.user_agent_hint.or(one.user_agent_hint),
        })
    }
}
