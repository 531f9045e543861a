//! The report of `check` as JSON.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Report;
use crate::k8s::Name;
use crate::lb::gke::objects::Event;
use crate::lb::gke::{Check, Health, IngressStatus, Problem};
use crate::model::findings::Finding;
use crate::yaml::Port;

#[derive(Serialize)]
pub struct Json<'a> {
    findings: Vec<Located<'a>>,
    backends: Vec<Backend<'a>>,
    ingresses: &'a [IngressStatus],
    events: &'a [&'a Event],
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Backend<'a> {
    service: &'a Name,
    port: &'a Port,
    behind: BTreeSet<String>,
    health: Option<Health>,
    lb_check: Option<&'a Check>,
    findings: Vec<Located<'a>>,
}

#[derive(Serialize)]
struct Located<'a> {
    #[serde(flatten)]
    finding: Finding,
    object: String,
    file: Option<&'a str>,
    line: Option<u32>,
}

impl<'a> Report<'a> {
    pub fn json(&self) -> Json<'a> {
        let locate = |problem: &'a Problem| Located {
            finding: problem.finding(self.kubectl),
            object: problem.object.to_string(),
            file: problem.place.as_ref().map(|place| &*place.file),
            line: problem.place.as_ref().map(|place| place.line),
        };
        let backends = self.diagnosis.backends.iter().map(|examined| Backend {
            service: &examined.backend.service,
            port: &examined.backend.port,
            behind: examined.backend.frontend_names(),
            health: examined.backend.health(),
            lb_check: examined.check.as_ref(),
            findings: examined.problems.iter().map(locate).collect(),
        });
        Json {
            findings: self.diagnosis.problems.iter().map(locate).collect(),
            backends: backends.collect(),
            ingresses: &self.diagnosis.ingresses,
            events: &self.diagnosis.events,
            notes: self.all_notes(),
        }
    }
}
