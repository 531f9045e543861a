//! Finds pods by label without looking at them all, so that joining stays linear.

use std::collections::HashMap;

use super::{Labels, Pod};

type Label<'a> = (&'a String, &'a String);

#[derive(Debug)]
pub struct PodIndex<'a> {
    /// By namespace and label. With no label, the whole namespace.
    lists: HashMap<(&'a str, Option<Label<'a>>), Vec<&'a Pod>>,
}

impl<'a> PodIndex<'a> {
    pub fn new(pods: impl Iterator<Item = &'a Pod>) -> Self {
        let mut lists: HashMap<_, Vec<_>> = HashMap::new();
        for pod in pods {
            for label in pod.spec.labels.iter().map(Some).chain([None]) {
                lists.entry((pod.object.name.namespace.as_str(), label)).or_default().push(pod);
            }
        }
        Self { lists }
    }

    pub fn select(&self, namespace: &'a str, selector: &'a Labels) -> Vec<&'a Pod> {
        let list = |label| self.lists.get(&(namespace, label)).map_or(&[][..], Vec::as_slice);
        let lists = selector.iter().map(Some).chain([None]).map(list);
        let shortest = lists.min_by_key(|list| list.len()).unwrap_or_default();
        shortest.iter().copied().filter(|pod| pod.has_labels(selector)).collect()
    }
}
