//! The words for what happens to requests while pods stop.

use super::Words;
use crate::k8s::Object;
use crate::lb::ControllerInfo;
use crate::lb::rollout::{Advice, Cause};
use crate::model::findings::Step;

pub fn words(cause: &Cause, _object: &Object, _info: &ControllerInfo) -> Words {
    match *cause {}
}

pub fn advice(advice: &Advice) -> Vec<Step> {
    match *advice {}
}
