//! Sets aside the findings that an earlier report already had, so that a pull request answers only
//! for its own.
//!
//! A baseline is the output of `check --format json`. A finding is known by its code, its reason,
//! its object, its backend, and the fields and paths that it names. Its line and its other words
//! change with unrelated edits.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::Deserialize;

use super::{AllEvidence, BackendReport, Report};
use crate::lb::Finding;
use crate::model::observation::RequestPath;
use crate::model::stages::Severity;

/// The `version` in a JSON report. A report without one is of the first version too.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("it is not the output of `probelens check --format json`")]
    NotAReport(#[from] serde_json::Error),
    #[error("it has format version {0}, and this probelens reads up to {FORMAT_VERSION}")]
    TooNew(u32),
}

#[derive(Debug, Default)]
pub struct Baseline {
    findings: HashMap<Key, Vec<Known>>,
    /// By backend.
    checks: HashMap<String, Vec<KnownCheck>>,
}

#[derive(Debug)]
struct KnownCheck {
    folder: Option<String>,
    controller: String,
    path: RequestPath,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Key {
    code: String,
    reason: Option<String>,
    object: String,
    /// `None` for a finding about an Ingress or route as a whole.
    backend: Option<String>,
}

#[derive(Debug)]
struct Known {
    folder: Option<String>,
    severity: Severity,
    names: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

#[derive(Deserialize)]
struct SavedReport {
    findings: Vec<SavedFinding>,
    backends: Vec<SavedBackend>,
}

#[derive(Deserialize)]
struct SavedBackend {
    service: String,
    port: serde_json::Value,
    #[serde(default)]
    controller: String,
    folder: Option<String>,
    lb_check: Option<SavedCheck>,
    findings: Vec<SavedFinding>,
}

#[derive(Deserialize)]
struct SavedCheck {
    path: Option<String>,
    origin: String,
}

#[derive(Deserialize)]
struct SavedFinding {
    code: String,
    reason: Option<String>,
    severity: Severity,
    #[serde(default)]
    message: String,
    fix: Option<String>,
    object: String,
    folder: Option<String>,
}

impl Baseline {
    pub fn parse(text: &str) -> Result<Self, BaselineError> {
        let Versioned { version } = serde_json::from_str(text)?;
        if let Some(version) = version.filter(|&version| version > FORMAT_VERSION) {
            return Err(BaselineError::TooNew(version));
        }
        let report: SavedReport = serde_json::from_str(text)?;
        let mut baseline = Self::default();
        baseline.add(report.findings, None, "");
        for SavedBackend { service, port, controller, folder, lb_check, findings } in
            report.backends
        {
            let port = port.as_str().map_or_else(|| port.to_string(), str::to_owned);
            let backend = format!("{service}:{port}");
            let path =
                lb_check.filter(|check| check.origin != "unknown").and_then(|check| check.path);
            baseline.add(findings, Some(&backend), path.as_deref().unwrap_or_default());
            if let Some(path) = path {
                let check = KnownCheck { folder, controller, path: RequestPath::new(&path) };
                baseline.checks.entry(backend).or_default().push(check);
            }
        }
        Ok(baseline)
    }

    /// The baseline is what is deployed, so its checks exist, and some controllers never move one.
    pub fn add_earlier_paths(
        &self,
        report: &Report,
        folder: Option<&str>,
        evidence: &mut AllEvidence,
    ) {
        for backend in &report.backends {
            let mut known = self.checks.get(&backend_name(backend)).into_iter().flatten();
            let known = known.find(|it| {
                it.controller == backend.id.controller
                    && is_same_folder(it.folder.as_deref(), folder)
            });
            let predicted = backend.check.as_ref().and_then(|check| check.path.as_ref());
            if let Some(known) = known
                && predicted != Some(&known.path)
            {
                evidence.entry(backend.id.clone()).or_default().path_before_fix =
                    Some(known.path.clone());
            }
        }
    }

    /// Each known finding excuses one present finding above `info`, unless that has become worse.
    pub fn set_aside(mut self, report: &mut Report) {
        let mut count = 0;
        let mut filter =
            |findings: &mut Vec<Finding>, backend: Option<String>, folder: Option<&str>| {
                let known = findings.extract_if(.., |finding| {
                    finding.is_fault() && self.take(finding, backend.clone(), folder)
                });
                count += known.count();
            };
        for frontend in &mut report.frontends {
            filter(&mut frontend.findings, None, frontend.folder.as_deref());
        }
        for backend in &mut report.backends {
            let name = backend_name(backend);
            filter(&mut backend.findings, Some(name), backend.folder.as_deref());
        }
        report.in_baseline = count;
        report.share_frontend_findings();
    }

    fn add(&mut self, findings: Vec<SavedFinding>, backend: Option<&str>, checked_path: &str) {
        for SavedFinding { code, reason, severity, message, fix, object, folder } in findings {
            let key = Key { code, reason, object, backend: backend.map(str::to_owned) };
            // Another release may have named in its fix what this one names in its message.
            let texts = [&message, fix.as_deref().unwrap_or_default(), checked_path];
            let names = texts.into_iter().flat_map(names_in).collect();
            self.findings.entry(key).or_default().push(Known { folder, severity, names });
        }
    }

    fn take(&mut self, finding: &Finding, backend: Option<String>, folder: Option<&str>) -> bool {
        let key = Key {
            code: finding.rule.code.to_owned(),
            reason: finding.reason.map(str::to_owned),
            object: finding.at.object.to_string(),
            backend,
        };
        let Some(known) = self.findings.get_mut(&key) else { return false };
        let names = BTreeSet::from_iter(names_in(&finding.message));
        let fits = |one: &Known| {
            one.severity >= finding.severity
                && one.names.is_superset(&names)
                && is_same_folder(one.folder.as_deref(), folder)
        };
        known.iter().position(fits).map(|place| known.swap_remove(place)).is_some()
    }
}

fn backend_name(backend: &BackendReport) -> String {
    format!("{}:{}", backend.id.service, backend.id.port)
}

/// A repository that was one set has no folders to compare.
fn is_same_folder(old: Option<&str>, new: Option<&str>) -> bool {
    old.zip(new)
        .is_none_or(|(old, new)| old.trim_start_matches("./") == new.trim_start_matches("./"))
}

/// The paths in a text, and the fields: what is quoted as code, or written in camel case.
fn names_in(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().filter_map(|word| {
        let bare = word.trim_matches(['`', '.', ',', ':', ';', '(', ')']);
        let is_camel_case =
            bare.starts_with(char::is_lowercase) && bare.contains(char::is_uppercase);
        let is_code = word.starts_with('`') && word.matches('`').count() == 2;
        (bare.starts_with('/') || is_code || is_camel_case).then(|| bare.to_owned())
    })
}
