//! Questions that probelens asks a pod, their answers, and what follows from them.
//!
//! An [`Inquiry`] says what each checker would ask one pod. [`Transcript::next`] looks at the
//! answers so far, and gives either the next questions or a [`Conclusion`]. It changes one thing
//! at a time until a failing check passes, so the change that it ends on is both the cause and
//! the proof of the fix. Nothing here does I/O or names a vendor: `sources::probe` sends the
//! questions, and `check` turns conclusions into findings.

mod answer;
mod conclusion;
mod hints;
mod inquiry;
mod observed;
mod question;
mod replay;
mod search;
#[cfg(test)]
mod tests;
mod transcript;

pub use answer::{Answer, Obstacle};
pub use conclusion::{Conclusion, Failure, Solution};
pub use inquiry::Inquiry;
pub use question::{ExtraHeader, Question, Variation};
pub use transcript::{Attempt, Exchange, NextStep, Purpose, Transcript};

/// What the user agent of each of probelens's own questions contains.
pub const OWN_AGENT_MARK: &str = "probelens";

/// Whether a request is one of probelens's own, which no source may count as a check.
/// `agent` is the value of the user agent field, and not a whole log line.
pub fn is_own_agent(agent: &[u8]) -> bool {
    memchr::memmem::find(agent, OWN_AGENT_MARK.as_bytes()).is_some()
}

/// Which backends have their pods asked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ProbeMode {
    /// Those that show a sign of failure, have a finding, or were named
    #[default]
    Auto,
    /// All of them
    Always,
    /// None
    Never,
}
