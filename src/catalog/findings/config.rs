//! Findings that come from configuration.

use super::Kind;

pub static ALL: &[&Kind] = &[];
