//! Judges the logs that were supplied for a Service.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::{ForService, SuppliedError, verdict_config};
use crate::check::{AllEvidence, BackendReport, Report};
use crate::decode::logs::{LogSettings, ReadCounts};
use crate::model::observation::PodName;
use crate::sources::saved;
use crate::verdict::analysis::Analysis;
use crate::verdict::{Assessment, Verdict, VerdictConfig};

/// What there is to tell of the logs, beside what they show.
#[derive(Debug, Default)]
pub struct LogsRead {
    pub counts: Vec<ReadCounts>,
    /// Such as of a capture that is cut short.
    pub warnings: Vec<String>,
    /// A sentence for each log that shows too little to judge by.
    pub blank: Vec<String>,
}

pub fn attach_logs(
    report: &Report,
    logs: &[ForService],
    settings: &Arc<LogSettings>,
    progress: &mut dyn FnMut(u64, Option<u64>),
    evidence: &mut AllEvidence,
) -> Result<LogsRead, SuppliedError> {
    let mut groups: BTreeMap<Vec<_>, (Vec<&BackendReport>, Vec<PathBuf>)> = BTreeMap::new();
    for log in logs {
        let backends = log.choose(&report.backends, "--logs")?;
        let ids = backends.iter().map(|backend| &backend.id).collect();
        groups.entry(ids).or_insert((backends, Vec::new())).1.push(log.path.clone());
    }

    let mut read = LogsRead::default();
    for (backends, paths) in groups.into_values() {
        let traffic = judge(&backends, &paths, settings, progress, &mut read)?;
        for backend in &backends {
            evidence
                .entry(backend.id.clone())
                .or_default()
                .traffic
                .extend(traffic.iter().map(Assessment::traffic));
        }
        let Some(BackendReport { id, controller, .. }) = backends.first() else { continue };
        let has_checks =
            evidence.get(id).is_some_and(|one| one.checks_by(controller.prober).next().is_some());
        if !has_checks && traffic.iter().all(|pod| pod.verdict == Verdict::Unknown) {
            read.blank.push(format!(
                "The log for {} shows none of {}'s checks. `probelens analyze` on it says why.",
                id.service, controller.cloud
            ));
        }
    }
    Ok(read)
}

fn judge(
    backends: &[&BackendReport],
    paths: &[PathBuf],
    settings: &Arc<LogSettings>,
    progress: &mut dyn FnMut(u64, Option<u64>),
    read: &mut LogsRead,
) -> Result<Vec<Assessment>, SuppliedError> {
    let readiness_paths: BTreeSet<_> =
        backends.iter().flat_map(|backend| &backend.readiness_paths).collect();
    let config = VerdictConfig {
        readiness_paths: readiness_paths.into_iter().cloned().collect(),
        expect_lb: backends.iter().any(|backend| backend.expects_checks_in_log),
        ..verdict_config(backends)
    };
    let namespace = backends.first().map_or("", |backend| &backend.id.service.namespace);
    let mut analysis = Analysis::new(config, PodName::standing_for(namespace, "log"), None);
    let mut observe = |pod: Option<&PodName>, observation| analysis.observe(pod, observation);
    let summary =
        saved::read(paths, settings, &mut |done, total| progress(done, total), &mut observe);
    read.counts.push(summary.counts);
    read.warnings.extend(summary.warnings);
    match summary.errors.into_iter().next() {
        Some(error) => Err(error.into()),
        None => Ok(analysis.conclude(summary.profile)),
    }
}
