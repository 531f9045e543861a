//! The words for each cause of a backend's problem. Each cloud has a file for its own.

pub mod asked;
pub mod aws;
pub mod azure;
pub mod cloud;
pub mod common;
pub mod gke;
pub mod gke_service;
pub mod rollout;

mod phrases;
mod settings;
mod shared;
#[cfg(test)]
mod tests;

use super::traffic;
use crate::lb::{Cause, ControllerInfo, Problem};

pub struct Words {
    /// What is wrong. It starts in lower case, and has no full stop.
    pub message: String,
    /// The sentence that leads the fix, where that follows from the cause alone.
    pub correction: Option<String>,
}

pub fn words(problem: &Problem, info: &ControllerInfo) -> Words {
    match &problem.cause {
        Cause::InTraffic { diagnosis, .. } => Words::of(traffic::message(diagnosis)),
        Cause::InvalidSetting(flaw) => settings::words(flaw, &problem.object),
        Cause::Gke(cause) => gke::words(cause, &problem.object, info),
        Cause::Common(cause) => common::words(cause, &problem.object, info),
        Cause::GkeService(cause) => gke_service::words(cause, &problem.object),
        Cause::Aws(cause) => aws::words(cause, &problem.object),
        Cause::Azure(cause) => azure::words(cause, &problem.object),
        Cause::Rollout(cause) => rollout::words(cause, &problem.object, info),
        Cause::Asked(cause) => asked::words(cause, info),
        Cause::Cloud(cause) => cloud::words(cause),
        Cause::Shared(cause) => shared::words(cause, &problem.object, info),
    }
}

impl Words {
    fn of(message: impl Into<String>) -> Self {
        Self { message: message.into(), correction: None }
    }

    fn then(self, correction: impl Into<String>) -> Self {
        Self { correction: Some(correction.into()), ..self }
    }
}
