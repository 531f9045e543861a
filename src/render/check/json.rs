//! The report of `check` as JSON.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::View;
use crate::check::{
    BackendReport, BackendVerdict, FORMAT_VERSION, FrontendReport, Judgement, PodReport,
    StageReport,
};
use crate::k8s::{Event, Name};
use crate::lb::{Finding, Health};
use crate::model::check::Origin;
use crate::model::observation::RequestPath;
use crate::model::phrases::status_range;
use crate::model::protocol::Protocol;
use crate::render::requests::RequestJson;
use crate::render::{FindingText, requests};
use crate::yaml::Port;

#[derive(Serialize)]
pub struct Json<'a> {
    version: u32,
    probelens_version: &'static str,
    summary: String,
    context: Option<&'a str>,
    time: Option<Timestamp>,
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
    verdict: BackendVerdict,
    summary: String,
    stages: Vec<StageReport>,
    health: Option<Health>,
    lb_check: Option<LbCheck>,
    pods: &'a [PodReport],
    probes: Vec<RequestJson<'a>>,
    findings: Vec<Located<'a>>,
}

/// The predicted check. Its query is left out, since it can hold a secret.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LbCheck {
    protocol: Protocol,
    path: Option<RequestPath>,
    origin: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<u16>,
    host: Option<String>,
    interval_seconds: i64,
    timeout_seconds: i64,
    /// Such as `200` or `200-399`.
    statuses: Vec<String>,
}

#[derive(Serialize)]
struct Located<'a> {
    #[serde(flatten)]
    finding: FindingText,
    object: String,
    file: Option<Arc<str>>,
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
            .flat_map(|one| self.located(&one.findings, one.folder.as_deref()));
        let with_status = report.frontends.iter().filter(|one| !one.status.entries.is_empty());
        Json {
            version: FORMAT_VERSION,
            probelens_version: env!("CARGO_PKG_VERSION"),
            summary: self.summary().1,
            context: self.context,
            time: self.time,
            findings: of_frontends.collect(),
            backends: self,
            ingresses: with_status.map(ingress).collect(),
            events: &report.events,
            notes: self.all_notes(),
            errors: self.errors,
        }
    }

    fn backend(&self, backend: &'a BackendReport) -> Backend<'a> {
        let Judgement { verdict, summary, stages, .. } = backend.judge();
        Backend {
            verdict,
            summary,
            stages,
            pods: &backend.pods,
            service: &backend.id.service,
            port: &backend.id.port,
            controller: backend.id.controller,
            folder: backend.folder.as_deref(),
            behind: backend.frontends.iter().map(ToString::to_string).collect(),
            health: backend.reported.health,
            lb_check: LbCheck::of(backend),
            probes: requests::json(&backend.evidence.answers),
            findings: self.located(&backend.findings, backend.folder.as_deref()),
        }
    }

    fn located(&self, findings: &'a [Finding], folder: Option<&'a str>) -> Vec<Located<'a>> {
        let locate = |finding: &'a Finding| {
            let (file, line) = finding.at.place().map(|place| (place.file, place.line)).unzip();
            let object = finding.at.object.to_string();
            Located {
                finding: FindingText::of(finding, self.kubectl),
                object,
                folder,
                file,
                line,
                verified: finding.verified,
            }
        };
        findings.iter().map(locate).collect()
    }
}

/// Each is put into words only when its turn comes, so that one at a time is in memory.
fn each_backend<S: Serializer>(view: &View<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(view.report.backends.iter().map(|backend| view.backend(backend)))
}

impl LbCheck {
    pub fn of(backend: &BackendReport) -> Option<Self> {
        let check = backend.check.as_ref()?;
        let origin = match check.origin {
            Origin::Default => "default",
            Origin::ReadinessProbe => "readiness-probe",
            Origin::LivenessProbe => "liveness-probe",
            Origin::Settings => backend.controller.settings_origin,
            Origin::Unknown => "unknown",
        };
        Some(Self {
            protocol: check.protocol,
            path: check.shown_path().cloned(),
            origin,
            port: check.port,
            host: check.host.clone(),
            interval_seconds: check.timing.interval_seconds,
            timeout_seconds: check.timing.timeout_seconds,
            statuses: check.shown_statuses().iter().map(status_range).collect(),
        })
    }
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
