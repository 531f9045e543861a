//! What the user has set of a check by hand, such as in a BackendConfig.

use std::ops::RangeInclusive;

use serde_json::Value as Json;

use crate::k8s::Object;
use crate::model::protocol::Protocol;
use crate::yaml::Change;

#[derive(Debug, Clone)]
pub struct Settings {
    pub object: Object,
    pub overrides: Overrides,
    pub flaws: Vec<Flaw>,
}

/// The fields that are set, and valid.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub protocol: Option<Protocol>,
    /// As written, with any query.
    pub path: Option<String>,
    pub port: Option<u16>,
    pub host: Option<String>,
    pub grpc_service: Option<String>,
    pub response: Option<String>,
    pub interval_seconds: Option<i64>,
    pub timeout_seconds: Option<i64>,
    pub lines: Lines,
}

/// Where each setting is written, or else where it would go.
#[derive(Debug, Clone, Default)]
pub struct Lines {
    pub protocol: u32,
    pub path: u32,
    pub port: u32,
    pub timing: u32,
}

/// A field that is unknown or has a bad value.
#[derive(Debug, Clone)]
pub struct Flaw {
    pub line: u32,
    /// The keys that lead to the field.
    pub field: Vec<String>,
    pub fault: FieldFault,
    pub repair: Change,
}

#[derive(Debug, Clone)]
pub enum FieldFault {
    /// It is no field, and belongs at these keys.
    Misplaced {
        belongs_at: Vec<String>,
    },
    /// It is no field, and like none of these.
    Unknown {
        fields: Vec<String>,
    },
    Required,
    RequiredWith(Protocol),
    NotOneOf {
        allowed: &'static [&'static str],
        written: Option<Json>,
    },
    OutOfRange {
        range: RangeInclusive<i64>,
        written: Json,
    },
    /// Its value needs another field, which is absent.
    Needs {
        value: &'static str,
        field: &'static str,
    },
    /// Its value rules out another field, which is present.
    Forbids {
        value: &'static str,
        field: &'static str,
    },
    /// It cannot be set together with another field.
    Conflicts {
        field: &'static str,
    },
    NoLeadingSlash,
    /// It still holds the placeholder of an earlier fix.
    Placeholder,
}

impl Flaw {
    pub fn is_placeholder(&self) -> bool {
        matches!(self.fault, FieldFault::Placeholder)
    }

    /// Whether the controller refuses the settings, and does not only ignore the field.
    pub fn is_fatal(&self) -> bool {
        !matches!(
            self.fault,
            FieldFault::Misplaced { .. } | FieldFault::Unknown { .. } | FieldFault::Placeholder
        )
    }
}
