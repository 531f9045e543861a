//! Decides which requests without a checker's user agent are checks all the same.

use jiff::Timestamp;

use crate::observation::{Evidence, Observation, RequestPath, Sender};

/// An observation that is believed to be a check.
#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    pub sender: Sender,
    /// When it counts as having happened. `None` in a log with no times.
    pub at: Option<Timestamp>,
    pub observation: Observation,
}

/// The doubtful requests of one pod, in bounded memory.
#[derive(Debug, Default)]
pub struct Inference {}

impl Inference {
    /// Calls `believe` for a check. A doubtful request is held back until it has proved itself,
    /// and then its earlier sightings are released too, oldest first.
    pub fn admit(
        &mut self,
        observation: Observation,
        at: Option<Timestamp>,
        _readiness_paths: &[RequestPath],
        believe: &mut impl FnMut(Check),
    ) {
        if let Some(sender) = observation.sender
            && sender.evidence == Evidence::UserAgent
        {
            believe(Check { sender, at, observation });
        }
    }
}
