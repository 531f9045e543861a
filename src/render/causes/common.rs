//! What several clouds' controllers have in common.

use super::Words;
use crate::k8s::Object;
use crate::lb::ControllerInfo;
use crate::lb::common::{Advice, Cause};
use crate::model::findings::Step;

pub fn words(cause: &Cause, _object: &Object, _info: &ControllerInfo) -> Words {
    match *cause {}
}

pub fn advice(advice: &Advice) -> Vec<Step> {
    match *advice {}
}
