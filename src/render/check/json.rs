//! The report of `check` as JSON.

use serde::{Serialize, Serializer};

use super::View;
use crate::check::{BackendReport, FORMAT_VERSION, FrontendReport};
use crate::k8s::{Event, Name};
use crate::lb::{Check, ControllerInfo, Health, Origin, Problem};
use crate::model::findings::Finding;
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;
use crate::render::fix;
use crate::render::probing::table::{self, ProbeJson};
use crate::yaml::Port;

#[derive(Serialize)]
pub struct Json<'a> {
    version: u32,
    findings: Vec<Located<'a>>,
    #[serde(serialize_with = "each_backend")]
    backends: &'a View<'a>,
    ingresses: Vec<Ingress<'a>>,
    events: &'a [Event],
    notes: Vec<String>,
    errors: &'a [String],
}

#[derive(Serialize)]
struct Backend<'a> {
    service: &'a Name,
    port: &'a Port,
    controller: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    folder: Option<&'a str>,

    behind: Vec<String>,
    health: Option<Health>,
    lb_check: Option<LbCheck<'a>>,
    probes: Vec<ProbeJson<'a>>,
    findings: Vec<Located<'a>>,
}

#[derive(Serialize)]
struct LbCheck<'a> {
    protocol: Protocol,
    path: Option<&'a RequestPath>,
    origin: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<u16>,
}

#[derive(Serialize)]
struct Located<'a> {
    #[serde(flatten)]
    finding: Finding,
    object: String,
    file: Option<&'a str>,
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    folder: Option<&'a str>,

    verified: Option<bool>,
}

#[derive(Serialize)]
struct Ingress<'a> {
    name: &'a Name,
    backends: Vec<StatusEntry<'a>>,
}

#[derive(Serialize)]
struct StatusEntry<'a> {
    name: &'a str,
    health: Health,
    service: Option<&'a Name>,
    port: Option<&'a Port>,
}

impl<'a> View<'a> {
    pub fn json(&'a self) -> Json<'a> {
        let report = self.report;
        let of_frontends = report
            .frontends
            .iter()
            .flat_map(|one| self.located(&one.problems, one.controller, one.folder.as_deref()));
        let with_status = report.frontends.iter().filter(|one| !one.status.entries.is_empty());
        Json {
            version: FORMAT_VERSION,
            findings: of_frontends.collect(),
            backends: self,
            ingresses: with_status.map(ingress).collect(),
            events: &report.events,
            notes: self.all_notes(),
            errors: self.errors,
        }
    }

    fn backend(&self, backend: &'a BackendReport) -> Backend<'a> {
        Backend {
            service: &backend.id.service,
            port: &backend.id.port,
            controller: backend.id.controller,
            folder: backend.folder.as_deref(),
            behind: backend.frontends.iter().map(ToString::to_string).collect(),
            health: backend.reported.health,
            lb_check: backend.check.as_ref().map(|check| lb_check(check, backend.controller)),
            probes: table::json(&backend.observed.probes),
            findings: self.located(
                &backend.problems,
                backend.controller,
                backend.folder.as_deref(),
            ),
        }
    }

    fn located(
        &self,
        problems: &'a [Problem],
        info: &ControllerInfo,
        folder: Option<&'a str>,
    ) -> Vec<Located<'a>> {
        let locate = |problem: &'a Problem| Located {
            finding: fix::finding(problem, info, self.kubectl),
            object: problem.object.to_string(),
            folder,
            file: problem.place.as_ref().map(|place| &*place.file),
            line: problem.place.as_ref().map(|place| place.line),
            verified: problem.verified,
        };
        problems.iter().map(locate).collect()
    }
}

/// Each is put into words only when its turn comes, so that one at a time is in memory.
fn each_backend<S: Serializer>(view: &View<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(view.report.backends.iter().map(|backend| view.backend(backend)))
}

fn lb_check<'a>(check: &'a Check, info: &ControllerInfo) -> LbCheck<'a> {
    let origin = match check.origin {
        Origin::Default => "default",
        Origin::ReadinessProbe => "readiness-probe",
        Origin::LivenessProbe => "liveness-probe",
        Origin::Settings => info.settings_origin,
        Origin::Unknown => "unknown",
    };
    LbCheck { protocol: check.protocol, path: check.path.as_ref(), origin, port: check.port }
}

fn ingress(frontend: &FrontendReport) -> Ingress<'_> {
    let backends = frontend.status.entries.iter().map(|entry| StatusEntry {
        name: &entry.name,
        health: entry.health,
        service: entry.backend.as_ref().map(|(service, _)| service),
        port: entry.backend.as_ref().map(|(_, port)| port),
    });
    Ingress { name: &frontend.object.name, backends: backends.collect() }
}
