//! Judges the logs that were supplied: those of a Service's pods, and a load balancer's own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::{ForService, SuppliedError, lb_log, verdict_config};
use crate::check::{AllEvidence, BackendReport, Report};
use crate::decode::logs::{LogSettings, ReadCounts};
use crate::k8s::Store;
use crate::model::observation::PodName;
use crate::sources::saved::{self, Summary};
use crate::verdict::analysis::Analysis;
use crate::verdict::{Assessment, Verdict, VerdictConfig};

/// What there is to tell of the logs, beside what they show.
#[derive(Debug, Default)]
pub struct LogsRead {
    pub counts: Vec<ReadCounts>,
    /// Such as of a capture that is cut short.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// Some log shows too little to judge by.
    pub has_blank: bool,
}

/// The logs that were given for the same backends.
#[derive(Default)]
struct Group<'a> {
    backends: Vec<&'a BackendReport>,
    paths: Vec<PathBuf>,
    is_named: bool,
    /// Only a load balancer's log says whose it is, so this is an error for any other.
    unassigned: Option<SuppliedError>,
}

pub fn attach_logs(
    store: &Store,
    report: &Report,
    logs: &[ForService],
    settings: &Arc<LogSettings>,
    progress: &mut dyn FnMut(u64, Option<u64>),
    evidence: &mut AllEvidence,
) -> Result<LogsRead, SuppliedError> {
    let mut read = LogsRead::default();
    for group in groups(report, logs)? {
        let (traffic, mut summary) = judge(&group, settings, progress);
        if let Some(error) = summary.errors.drain(..).next() {
            return Err(error.into());
        }
        read.counts.push(summary.counts);
        read.warnings.extend(summary.warnings);

        if !summary.lb_log.backends.is_empty() {
            let is_unnamed = summary.lb_log.backends.contains_key("");
            let named = if group.is_named || is_unnamed { &group.backends[..] } else { &[] };
            lb_log::attach(store, report, named, &summary.lb_log, evidence, &mut read);
        } else if summary.has_empty_export {
            read.notes.push(saved::EMPTY_EXPORT.to_owned());
            read.has_blank = true;
        }
        let is_only_of_load_balancer =
            !summary.lb_log.backends.is_empty() || summary.has_empty_export;
        if is_only_of_load_balancer && !summary.has_content {
            continue;
        }
        if let Some(error) = group.unassigned {
            return Err(error);
        }
        if let Some(note) = attach_traffic(&group.backends, &traffic, evidence) {
            read.notes.push(note);
            read.has_blank = true;
        }
    }
    Ok(read)
}

fn groups<'a>(report: &'a Report, logs: &[ForService]) -> Result<Vec<Group<'a>>, SuppliedError> {
    let mut groups: BTreeMap<Vec<_>, Group> = BTreeMap::new();
    for log in logs {
        let (backends, unassigned) = match log.choose(&report.backends, "--logs") {
            Err(error @ SuppliedError::SeveralServices { .. }) => (Vec::new(), Some(error)),
            chosen => (chosen?, None),
        };
        let ids = backends.iter().map(|backend| &backend.id).collect();
        let group = groups.entry(ids).or_insert(Group { backends, unassigned, ..Group::default() });
        group.paths.push(log.path.clone());
        group.is_named |= log.service.is_some();
    }
    Ok(groups.into_values().collect())
}

fn judge(
    Group { backends, paths, .. }: &Group<'_>,
    settings: &Arc<LogSettings>,
    progress: &mut dyn FnMut(u64, Option<u64>),
) -> (Vec<Assessment>, Summary) {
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
    let mut summary =
        saved::read(paths, settings, &mut |done, total| progress(done, total), &mut observe);
    (analysis.conclude(std::mem::take(&mut summary.profile)), summary)
}

/// Gives a sentence if the traffic shows too little to judge by.
fn attach_traffic(
    backends: &[&BackendReport],
    traffic: &[Assessment],
    evidence: &mut AllEvidence,
) -> Option<String> {
    for backend in backends {
        let known = &mut evidence.entry(backend.id.clone()).or_default().traffic;
        known.extend(traffic.iter().map(Assessment::traffic));
    }

    let BackendReport { id, controller, .. } = backends.first()?;
    let has_checks = evidence.get(id)?.checks_by(controller.prober).next().is_some();
    (!has_checks && traffic.iter().all(|pod| pod.verdict == Verdict::Unknown)).then(|| {
        format!(
            "The log for {} shows none of {}'s checks. `probelens analyze` on it says why.",
            id.service, controller.cloud
        )
    })
}
