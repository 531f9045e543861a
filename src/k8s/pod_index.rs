//! Finds pods by label without looking at them all, so that joining stays linear.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Labels, Pod};

type Label<'a> = (&'a String, &'a String);

#[derive(Debug)]
pub struct PodIndex<'a> {
    pods: Vec<&'a Pod>,
    /// Runs of replicas in `pods`, by namespace and label. With no label, the whole namespace.
    runs: HashMap<(&'a str, Option<Label<'a>>), Vec<Range<usize>>>,
}

impl<'a> PodIndex<'a> {
    pub fn new(pods: impl Iterator<Item = &'a Pod>) -> Self {
        let pods = Vec::from_iter(pods);
        let mut runs: HashMap<_, Vec<_>> = HashMap::default();
        let mut start = 0;
        // Only pods of one namespace share a spec.
        for replicas in pods.chunk_by(|one, other| Arc::ptr_eq(&one.spec, &other.spec)) {
            let run = start..start + replicas.len();
            start = run.end;
            let Pod { object, spec, .. } = replicas[0];
            for label in spec.labels.iter().map(Some).chain([None]) {
                runs.entry((object.name.namespace.as_str(), label)).or_default().push(run.clone());
            }
        }
        Self { pods, runs }
    }

    pub fn select(&self, namespace: &'a str, selector: &'a Labels) -> Vec<&'a Pod> {
        let runs_of = |label| self.runs.get(&(namespace, label)).map_or(&[][..], Vec::as_slice);
        let candidates = selector.iter().map(Some).chain([None]).map(runs_of);
        let fewest = candidates.min_by_key(|runs| runs.len()).unwrap_or_default();
        let selected = fewest.iter().filter(|run| self.pods[run.start].has_labels(selector));
        selected.flat_map(|run| &self.pods[run.clone()]).copied().collect()
    }
}
