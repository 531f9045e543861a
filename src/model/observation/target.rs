//! The names of the pods that verdicts are about.

use std::fmt;
use std::sync::Arc;

use crate::model::text::printable;

/// The longest name that Kubernetes allows.
const MAX_NAME_CHARS: usize = 253;

/// A pod's name, printable and of bounded length.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodName {
    namespace: Arc<str>,
    pod: Arc<str>,
    is_real: bool,
}

impl PodName {
    /// Either part is empty where it is not known.
    pub fn new(namespace: &str, pod: &str) -> Self {
        let clean = |name| printable(name).chars().take(MAX_NAME_CHARS).collect::<String>().into();
        Self { namespace: clean(namespace), pod: clean(pod), is_real: !pod.is_empty() }
    }

    /// A pod whose name is not known, called after a file or a URL.
    pub fn standing_for(namespace: &str, label: &str) -> Self {
        Self { is_real: false, ..Self::new(namespace, label) }
    }

    /// Whether `kubectl` would know the name.
    pub fn is_real(&self) -> bool {
        self.is_real
    }

    /// The same pod, in `namespace` if its own is not known.
    pub fn or_in(&self, namespace: &str) -> Self {
        if self.namespace.is_empty() {
            Self { is_real: self.is_real, ..Self::new(namespace, &self.pod) }
        } else {
            self.clone()
        }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn pod(&self) -> &str {
        &self.pod
    }
}

impl fmt::Display for PodName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.namespace(), self.pod()) {
            (only, "") | ("", only) => f.write_str(only),
            (namespace, pod) => write!(f, "{namespace}/{pod}"),
        }
    }
}
