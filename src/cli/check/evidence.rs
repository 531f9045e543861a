//! Gives each backend the logs and the live check that the user has supplied for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{bail, ensure};

use crate::cli::output;
use crate::cli::progress::Progress;
use crate::decode::logs::LogSettings;
use crate::lb::gke::objects::LiveCheck;
use crate::lb::gke::{Backend, Topology};
use crate::model::observation::PodName;
use crate::sources::manifests as files;
use crate::sources::saved;
use crate::verdict::analysis::Analysis;
use crate::verdict::{Assessment, Verdict, VerdictConfig};

const MAX_NAMES_IN_ERROR: usize = 10;

/// `[SERVICE=]FILE`, where the Service is `[NAMESPACE/]NAME[:PORT]`.
#[derive(Debug, Clone)]
pub struct ForService {
    service: Option<String>,
    pub path: PathBuf,
}

impl From<&str> for ForService {
    fn from(text: &str) -> Self {
        match text.split_once('=').filter(|_| !Path::new(text).exists()) {
            Some((service, path)) => Self { service: Some(service.to_owned()), path: path.into() },
            None => Self { service: None, path: text.into() },
        }
    }
}

impl ForService {
    /// The places in `backends` of those that it is for: one or more ports of one Service.
    fn choose(&self, backends: &[Backend<'_>], flag: &str) -> anyhow::Result<Vec<usize>> {
        let is_named = |backend: &Backend| {
            let names = [backend.service.name.clone(), backend.service.to_string()];
            let is = |wanted: &String| {
                names
                    .iter()
                    .any(|name| wanted == name || *wanted == format!("{name}:{}", backend.port))
            };
            self.service.as_ref().is_none_or(is)
        };
        let chosen: Vec<_> =
            (0..backends.len()).filter(|&index| is_named(&backends[index])).collect();
        if chosen.iter().map(|&index| &backends[index].service).collect::<BTreeSet<_>>().len() == 1
        {
            return Ok(chosen);
        }
        let all: BTreeSet<_> = backends.iter().map(|backend| backend.service.to_string()).collect();
        ensure!(!all.is_empty(), "{flag} was given, but there is no backend for it to be about");
        let trouble = match &self.service {
            Some(service) if chosen.is_empty() => format!("no backend is named {service}"),
            _ => format!(
                "say which Service it is for, as in {flag} NAMESPACE/NAME={}",
                self.path.display()
            ),
        };
        bail!(
            "{flag}: {trouble}. The backends are {}",
            Vec::from_iter(all.into_iter().take(MAX_NAMES_IN_ERROR)).join(", ")
        )
    }
}

/// Gives a sentence for each log that shows too little.
pub fn attach_logs(
    backends: &mut [Backend<'_>],
    logs: &[ForService],
    settings: &Arc<LogSettings>,
) -> anyhow::Result<Vec<String>> {
    let mut groups: BTreeMap<Vec<usize>, Vec<PathBuf>> = BTreeMap::new();
    for log in logs {
        groups.entry(log.choose(backends, "--logs")?).or_default().push(log.path.clone());
    }
    let mut doubts = Vec::new();
    for (chosen, paths) in groups {
        let traffic =
            judge(&Vec::from_iter(chosen.iter().map(|&index| &backends[index])), &paths, settings)?;
        chosen.iter().for_each(|&index| backends[index].traffic.extend(traffic.iter().cloned()));
        let backend = &backends[chosen[0]];
        let is_blank = backend.seen_checks().next().is_none();
        if is_blank && traffic.iter().all(|pod| pod.verdict == Verdict::Unknown) {
            doubts.push(format!(
                "The log for {} shows none of Google's checks. `probelens analyze` on it says why.",
                backend.service
            ));
        }
    }
    Ok(doubts)
}

fn judge(
    backends: &[&Backend<'_>],
    paths: &[PathBuf],
    settings: &Arc<LogSettings>,
) -> anyhow::Result<Vec<Assessment>> {
    let workloads = backends.iter().flat_map(|backend| backend.workloads());
    let readiness_paths: BTreeSet<_> =
        workloads.flat_map(|workload| workload.readiness_paths()).collect();
    let rules = VerdictConfig {
        readiness_paths: readiness_paths.into_iter().collect(),
        expect_lb: backends.iter().any(|backend| backend.expects_checks_in_log()),
        ..VerdictConfig::default()
    };
    let namespace = backends.first().map_or("", |backend| &backend.service.namespace);
    let mut analysis = Analysis::new(rules, PodName::standing_for(namespace, "log"), None);
    let mut progress = Progress::new();
    let summary = saved::read(
        paths,
        settings,
        &mut |done, total| progress.show(done, total),
        &mut |pod: Option<&PodName>, observation| analysis.observe(pod, observation),
    );
    drop(progress);
    output::warn_of_skipped(summary.counts);
    match summary.errors.into_iter().next() {
        Some(error) => Err(error.into()),
        None => Ok(analysis.conclude(summary.profile)),
    }
}

/// Matches checks to backends by name, unless the user says whose they are. Tells of files that fit none.
pub fn attach_live_checks(
    topology: &mut Topology<'_>,
    given: &[ForService],
) -> anyhow::Result<Vec<String>> {
    let (backends, mut notes) = (&mut topology.backends, Vec::new());
    let among_manifests = &topology.inventory.live_checks;
    if !among_manifests.is_empty() && !attach_by_name(backends, among_manifests, &mut notes) {
        notes.push("No health check in the input has a backend's name. Give it as --health-check SERVICE=FILE.".to_owned());
    }
    for file in given {
        let input = files::read_file(&file.path, None);
        input.errors.into_iter().next().map_or(Ok(()), Err)?;
        let checks = input.objects.into_iter().filter(|object| object.kind == LiveCheck::KIND);
        let checks: Vec<_> = checks.map(LiveCheck::read).collect();
        let shown = file.path.display();
        ensure!(
            !checks.is_empty(),
            "{shown} is not the output of `gcloud compute health-checks describe`"
        );
        if file.service.is_none() && attach_by_name(backends, &checks, &mut notes) {
            continue;
        }
        let chosen = file.choose(backends, "--health-check")?;
        match (&checks[..], &chosen[..]) {
            ([check], &[index]) if file.service.is_some() || !check.names_a_service() => {
                backends[index].live_check = Some(check.clone())
            }
            _ if file.service.is_some()
                && attach_by_name(
                    &mut backends[chosen[0]..=chosen[chosen.len() - 1]],
                    &checks,
                    &mut notes,
                ) => {}
            _ => bail!(
                "no health check in {shown} has a backend's name. To use one anyway, give it alone as --health-check SERVICE:PORT=FILE"
            ),
        }
    }
    Ok(notes)
}

/// True if any name fits. Where several fit one backend, none is used.
fn attach_by_name(
    backends: &mut [Backend<'_>],
    checks: &[LiveCheck],
    notes: &mut Vec<String>,
) -> bool {
    let mut does_any_fit = false;
    for backend in backends {
        let fitting =
            Vec::from_iter(checks.iter().filter(|check| backend.has_check_named(check.name())));
        does_any_fit |= !fitting.is_empty();
        match fitting[..] {
            [] => {}
            [check] => backend.live_check = Some(check.clone()),
            [one, other, ..] => notes.push(format!(
                "Both {} and {} could be the check of {}:{}, so neither is compared. Give only this cluster's.",
                one.name(),
                other.name(),
                backend.service,
                backend.port
            )),
        }
    }
    does_any_fit
}
