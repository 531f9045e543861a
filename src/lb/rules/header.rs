//! A probe that sends a header which the check cannot.

use crate::lb::{Case, Problem};

pub fn problem(_case: &Case<'_, '_>) -> Option<Problem> {
    None
}
