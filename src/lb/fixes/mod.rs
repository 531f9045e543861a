//! Fixes, as changes to the user's own objects. Nothing here touches a cluster.
//!
//! [`Case::remedy`] is the one place that turns an [`Intent`] into edits for a known backend, and
//! [`Placeholders::remedy`] for an unknown one. Both leave the cloud's own objects to its controller. A
//! mistake that only one controller can have, such as a misspelt annotation, carries its correction
//! as an edit. A [`Plan`] adds remedies up.

mod advice;
mod aim;
pub mod likeness;
mod placeholders;
mod plan;
mod remedy;
mod selector;
mod tls;

pub use advice::{Advice, Caution};
pub use placeholders::Placeholders;
pub use plan::{Draft, Plan};
pub use remedy::{Edit, Remedy, free_name, new_object};

use super::{Case, Target};
use crate::model::intent::Intent;
use crate::yaml::Change;

impl Case<'_, '_> {
    pub fn remedy(&self, intent: Intent) -> Remedy {
        let mut remedy = match &intent {
            Intent::SetCheck(change) => self.model.set_check(change),
            Intent::AdmitCheckers => self.model.admit_checkers(),
            Intent::SpeakTls(is_tls) => self.speak_on(self.prediction.checked_port(), *is_tls),
            Intent::CheckHttpPort | Intent::ChangeApp(_) => Remedy::default(),
        };
        remedy.intents.push(intent);
        remedy
    }
}

impl Target<'_> {
    /// Sets a field of the Service's port.
    pub fn set_port_field(&self, key: &str, value: impl Into<serde_json::Value>) -> Remedy {
        let change = Change::set(&["spec", "ports", &self.port.index.to_string(), key], value);
        Remedy::of_edit(&self.service.object, change)
    }
}
