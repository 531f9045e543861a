//! Which workloads get a sidecar.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::str::FromStr;

use super::label_index::stated_namespace;
use super::workload::{Workload, is_derived, name_of};
use super::{InjectError, InjectOptions, SidecarMode, capture};
use crate::k8s::Object;
use crate::k8s::pod_spec::template_path;
use crate::model::phrases::listed;

/// kubectl's short names, and the kinds that they stand for.
const SHORT_KINDS: [(&str, &str); 8] = [
    ("deploy", "deployment"),
    ("sts", "statefulset"),
    ("ds", "daemonset"),
    ("rs", "replicaset"),
    ("rc", "replicationcontroller"),
    ("po", "pod"),
    ("cj", "cronjob"),
    ("ro", "rollout"),
];

/// A message names no more workloads than this.
pub const MOST_LISTED: usize = 8;

/// `KIND/NAME`, as kubectl takes it. It stands for that workload in every namespace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkloadName {
    /// In lower case, and singular or plural.
    kind: String,
    name: String,
}

impl FromStr for WorkloadName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected KIND/NAME, such as deploy/web";
        let (kind, name) = text.trim().split_once('/').ok_or(EXPECTED)?;
        // `kubectl get -o name` prints `deployment.apps/web`.
        let kind = kind.split_once('.').map_or(kind, |(kind, _group)| kind).to_lowercase();
        if kind.is_empty() || name.is_empty() {
            return Err(EXPECTED);
        }
        let long = SHORT_KINDS.iter().find(|(short, _)| *short == kind).map(|&(_, long)| long);
        Ok(Self { kind: long.unwrap_or(&kind).to_owned(), name: name.to_owned() })
    }
}

impl WorkloadName {
    pub(super) fn of(object: &Object) -> Self {
        Self { kind: object.kind.to_lowercase(), name: name_of(object).to_owned() }
    }

    fn names(&self, object: &Object) -> bool {
        let is_kind = |kind: &str| kind.eq_ignore_ascii_case(&object.kind);
        self.name == name_of(object)
            && (is_kind(&self.kind) || self.kind.strip_suffix('s').is_some_and(is_kind))
    }
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// The workloads that are the user's to change, or only the named ones.
pub fn workloads<'a>(
    objects: &[&'a Object],
    only: &[WorkloadName],
) -> Result<Vec<Workload<'a>>, InjectError> {
    let is_workload = |object: &Object| template_path(object).is_some() && !is_derived(object);
    let candidates = || objects.iter().copied().filter(|object| is_workload(object));
    if let Some(missing) = only.iter().find(|name| !candidates().any(|one| name.names(one))) {
        let names: BTreeSet<_> = candidates().map(WorkloadName::of).collect();
        let known =
            if names.is_empty() { "none".to_owned() } else { listed(names.iter(), MOST_LISTED) };
        return Err(InjectError::NoSuchWorkload { name: missing.to_string(), known });
    }
    let mut chosen = Vec::new();
    for (position, &object) in objects.iter().enumerate() {
        let is_wanted = only.is_empty() || only.iter().any(|name| name.names(object));
        if is_wanted && is_workload(object) {
            chosen.push(Workload::read(object, position)?);
        }
    }
    Ok(chosen)
}

/// Leaves out the workloads that a sidecar would harm, or could not run in.
pub fn without_obstacles<'a>(
    objects: &[&Object],
    mut workloads: Vec<Workload<'a>>,
    options: &InjectOptions,
    warnings: &mut Vec<String>,
) -> Vec<Workload<'a>> {
    let refusing = objects.iter().filter(|object| capture::is_refused_by(object));
    let refusing_capture: HashSet<_> = refusing.map(|object| object.name.name.as_str()).collect();
    workloads.retain(|workload| {
        // An opt-out needs a warning only where the workload was named.
        if workload.is_opted_out && options.only.is_empty() {
            return false;
        }
        let is_refused = options.mode == SidecarMode::Capture
            && stated_namespace(workload.object).is_some_and(|one| refusing_capture.contains(one));
        let obstacle = if workload.is_opted_out {
            Some("it has the annotation probelens.io/inject: \"false\"")
        } else if is_refused {
            Some(
                "its namespace enforces a Pod Security level that refuses NET_RAW. Use another \
                 mode",
            )
        } else {
            workload.obstacle(options)
        };
        if let Some(obstacle) = obstacle {
            warnings.push(format!("{} gets no sidecar: {obstacle}", workload.object));
        }
        obstacle.is_none()
    });
    workloads
}
