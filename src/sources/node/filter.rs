//! Which pods a daemon looks at.

use crate::model::observation::PodName;

/// The choice made with `--namespace` and `--exclude-namespace`.
#[derive(Debug, Clone, Default)]
pub struct Namespaces {
    /// Empty for all.
    pub only: Vec<String>,
    pub except: Vec<String>,
}

impl Namespaces {
    pub fn admits(&self, namespace: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| name == namespace);
        (self.only.is_empty() || is_in(&self.only)) && !is_in(&self.except)
    }
}

/// The pods of a node that an agent judges: those of the chosen namespaces, but not itself.
#[derive(Debug, Clone)]
pub struct PodFilter {
    pub namespaces: Namespaces,
    pub own_pod: PodName,
}

impl PodFilter {
    pub fn admits(&self, pod: &PodName) -> bool {
        let own_pod = self.own_pod.or_in(pod.namespace());
        *pod != own_pod && self.namespaces.admits(pod.namespace())
    }
}
