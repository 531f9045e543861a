//! The requests that probelens sends to a pod, their answers, and what follows from them.
//!
//! A [`RequestPlan`] says what each checker would ask the pods of a backend.
//! [`Transcript::advance`] looks at one pod's answers so far, and gives the next requests until it
//! has a [`Conclusion`]. On one failing pod it changes one thing at a time until the check passes,
//! so the change that it ends on is both the cause and the proof of the fix. Nothing here does I/O
//! or names a vendor: `sources::requests` sends the requests.

mod answer;
mod conclusion;
mod hints;
mod plan;
mod replay;
mod request;
mod reuse;
mod routine;
mod search;
mod symptoms;
#[cfg(test)]
mod tests;
mod transcript;

pub use answer::{Answer, Certificate, Obstacle};
pub use conclusion::{Conclusion, Failure, Solution};
pub use hints::is_harmless;
pub use plan::{Abilities, AskedPod, RequestPlan};
pub use request::{ExtraHeader, Request, Signature, Variation};
pub use reuse::{Announced, IDLE_HOLD, Idle, Reuse};
pub use transcript::{Attempt, Exchange, Purpose, Transcript};

/// What the user agent of probelens's own requests contains.
pub const OWN_AGENT_MARK: &str = "probelens";

/// Whether a request is one of probelens's own, which no source may count as a check. `agent` is
/// the value of the user agent field, and not a whole log line.
pub fn is_own_agent(agent: &[u8]) -> bool {
    memchr::memmem::find(agent, OWN_AGENT_MARK.as_bytes()).is_some()
}

/// Which backends have their pods asked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum AskMode {
    /// Up to 50 pods of every backend
    #[default]
    Auto,
    /// Every pod of every backend
    Always,
    /// None
    Never,
}
