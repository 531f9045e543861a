//! Sets aside the findings that an earlier report already had, so that a pull request answers only
//! for its own.
//!
//! A baseline is the output of `check --format json`. A finding is known by its code, its reason,
//! its object and its backend, and never by its line or its words, which change with unrelated
//! edits.

use foldhash::HashMap;
use serde::Deserialize;

use super::Report;
use crate::lb::Finding;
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
pub struct Baseline(HashMap<Key, Vec<Known>>);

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
    findings: Vec<SavedFinding>,
}

#[derive(Deserialize)]
struct SavedFinding {
    code: String,
    reason: Option<String>,
    severity: Severity,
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
        baseline.add(report.findings, None);
        for SavedBackend { service, port, findings } in report.backends {
            let port = port.as_str().map_or_else(|| port.to_string(), str::to_owned);
            baseline.add(findings, Some(&format!("{service}:{port}")));
        }
        Ok(baseline)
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
            filter(
                &mut backend.findings,
                Some(format!("{}:{}", backend.id.service, backend.id.port)),
                backend.folder.as_deref(),
            );
        }
        report.in_baseline = count;
        report.share_frontend_findings();
    }

    fn add(&mut self, findings: Vec<SavedFinding>, backend: Option<&str>) {
        for SavedFinding { code, reason, severity, object, folder } in findings {
            let key = Key { code, reason, object, backend: backend.map(str::to_owned) };
            self.0.entry(key).or_default().push(Known { folder, severity });
        }
    }

    fn take(&mut self, finding: &Finding, backend: Option<String>, folder: Option<&str>) -> bool {
        let key = Key {
            code: finding.rule.code.to_owned(),
            reason: finding.reason.map(str::to_owned),
            object: finding.at.object.to_string(),
            backend,
        };
        let Some(known) = self.0.get_mut(&key) else { return false };
        // A repository that was one set has no folders to compare.
        let fits = |one: &Known| {
            one.severity >= finding.severity
                && one.folder.as_deref().zip(folder).is_none_or(|(old, new)| old == new)
        };
        known.iter().position(fits).map(|place| known.swap_remove(place)).is_some()
    }
}
