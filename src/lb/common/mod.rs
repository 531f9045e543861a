//! What several clouds' controllers have in common.

use crate::model::findings::Kind;

#[derive(Debug, Clone)]
pub enum Cause {}

#[derive(Debug, Clone)]
pub enum Advice {}

impl Cause {
    pub fn kind(&self) -> &'static Kind {
        match *self {}
    }

    pub fn reason(&self) -> Option<&'static str> {
        match *self {}
    }
}
