//! GKE's load balancers for Services.

use super::Words;
use crate::k8s::Object;
use crate::lb::ControllerInfo;
use crate::lb::gke::service::{Advice, Cause};
use crate::model::findings::Step;

pub fn words(cause: &Cause, _object: &Object, _info: &ControllerInfo) -> Words {
    match *cause {}
}

pub fn advice(advice: &Advice) -> Vec<Step> {
    match *advice {}
}
