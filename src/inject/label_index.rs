//! Finds what a selector selects without looking at everything, so that time stays linear.
//!
//! A manifest that names no namespace may be applied to any, so it is found in each.

use std::collections::HashMap;

use crate::k8s::network_policy::{Operator, Selector};
use crate::k8s::{Labels, Object};

/// A label's key and value.
type Label<'a> = (&'a str, &'a str);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Namespaces<'a> {
    Namespace(&'a str),
    NoNamespace,
    Everywhere,
}

#[derive(Debug, Default)]
pub struct LabelIndex<'a> {
    labels: Vec<&'a Labels>,
    /// Indexes into `labels`. The list with no label holds the whole scope.
    lists: HashMap<(Namespaces<'a>, Option<Label<'a>>), Vec<usize>>,
}

/// `None` where the manifest leaves it to kubectl.
pub fn stated_namespace(object: &Object) -> Option<&str> {
    object.has_namespace.then_some(&object.name.namespace)
}

impl<'a> LabelIndex<'a> {
    /// Each item is a workload, and the labels of its pods.
    pub fn new(workloads: impl Iterator<Item = (&'a Object, &'a Labels)>) -> Self {
        let mut index = Self::default();
        for (object, labels) in workloads {
            let own =
                stated_namespace(object).map_or(Namespaces::NoNamespace, Namespaces::Namespace);
            let pairs = labels.iter().map(|(key, value)| Some((key.as_str(), value.as_str())));
            for label in pairs.chain([None]) {
                for scope in [own, Namespaces::Everywhere] {
                    index.lists.entry((scope, label)).or_default().push(index.labels.len());
                }
            }
            index.labels.push(labels);
        }
        index
    }

    /// The indexes of the workloads that may be selected, in order. With no namespace, all count.
    pub fn select(&self, namespace: Option<&str>, selector: &Selector) -> Vec<usize> {
        let scopes = match namespace {
            Some(name) => vec![Namespaces::Namespace(name), Namespaces::NoNamespace],
            None => vec![Namespaces::Everywhere],
        };
        let mut found: Vec<_> =
            scopes.into_iter().flat_map(|scope| self.candidates(scope, selector)).collect();
        found.retain(|&index| selector.matches(self.labels[index]));
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The workloads that meet the selector's rarest term. The caller tests them against the other
    /// terms.
    fn candidates(&self, scope: Namespaces<'_>, selector: &Selector) -> Vec<usize> {
        let list = |label| self.lists.get(&(scope, label)).map_or(&[][..], Vec::as_slice);
        let mut terms = vec![vec![list(None)]];
        for (key, value) in &selector.match_labels {
            terms.push(vec![list(Some((key, value)))]);
        }
        for term in selector.match_expressions.iter().filter(|one| one.operator == Operator::In) {
            terms.push(term.values.iter().map(|value| list(Some((&term.key, value)))).collect());
        }
        let size = |lists: &Vec<&[usize]>| lists.iter().map(|list| list.len()).sum::<usize>();
        terms.into_iter().min_by_key(size).unwrap_or_default().concat()
    }
}
