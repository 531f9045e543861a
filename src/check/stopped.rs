//! Notes the backends whose controller has stopped.

use super::{Options, Report};

pub fn note(_report: &mut Report, _options: &Options) {}
