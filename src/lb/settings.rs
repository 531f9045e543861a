//! What the user has set of a check by hand, in an object of settings or in annotations.

use super::Spot;
use crate::k8s::Object;
use crate::model::check::CheckFields;

#[derive(Debug, Clone)]
pub struct Settings {
    pub object: Object,
    /// The fields that are set, and valid.
    pub fields: CheckFields,
    pub at: Spots,
}

/// Where each setting is written, or else where it would go.
#[derive(Debug, Clone)]
pub struct Spots {
    pub protocol: Spot,
    pub path: Spot,
    pub port: Spot,
    pub timing: Spot,
}
