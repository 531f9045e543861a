//! Settles the fixes that move the check.

use crate::lb::{Case, Problem};

pub fn settle(_problems: &mut Vec<Problem>, _case: &Case<'_, '_>) {}
