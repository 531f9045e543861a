//! The words for each cause of a backend's problem. Each cloud has a file for its own.

pub mod asked;
pub mod aws;
pub mod azure;
pub mod cloud;
pub mod clouds;
pub mod common;
pub mod gke;
pub mod gke_service;
pub mod rollout;

mod settings;
mod shared;

use super::traffic;
use crate::lb::cause::UnusedSettings;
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
        Cause::GkeService(cause) => gke_service::words(cause, &problem.object, info),
        Cause::Aws(cause) => aws::words(cause, &problem.object, info),
        Cause::Azure(cause) => azure::words(cause, &problem.object, info),
        Cause::Rollout(cause) => rollout::words(cause, &problem.object, info),
        Cause::Asked(cause) => asked::words(cause, &problem.object, info),
        Cause::Cloud(cause) => cloud::words(cause, &problem.object, info),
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

/// A sentence to add to a message about a mistake that the controller cannot get past, or nothing.
fn consequence(info: &ControllerInfo) -> String {
    if info.stops_on_error {
        format!(". {} then stops syncing the whole Ingress", info.builder)
    } else {
        String::new()
    }
}

/// A sentence to add to a message, or nothing.
fn hint(unused: Option<&UnusedSettings>) -> String {
    const IF_MEANT: &str = "if it was meant for this one, attach that instead";
    match unused {
        None => String::new(),
        Some(UnusedSettings::NotNamed(object)) => {
            format!(". {object} is named by no Service's annotation: {IF_MEANT}")
        }
        Some(UnusedSettings::WrongTarget(object)) => {
            format!(". {object} targets no Service that was seen: {IF_MEANT}")
        }
        Some(UnusedSettings::OtherController { settings_kind, frontend }) => {
            format!(". A {settings_kind} has no effect behind {frontend}")
        }
    }
}
