//! Completes a fix with what would be found once it is applied.

use super::{Evidence, Options, Report};
use crate::k8s::Store;

pub fn complete(_report: &mut Report, _store: &Store, _evidence: &Evidence, _options: &Options) {}
