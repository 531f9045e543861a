//! Questions that probelens asks a pod, and their answers.

/// What the user agent of each of probelens's own questions contains.
pub const OWN_AGENT_MARK: &str = "probelens";

/// Whether a request is one of probelens's own, which no source may count as a check.
/// `agent` is the value of the user agent field, and not a whole log line.
pub fn is_own_agent(agent: &[u8]) -> bool {
    memchr::memmem::find(agent, OWN_AGENT_MARK.as_bytes()).is_some()
}
