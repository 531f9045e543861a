//! The names of the pods that verdicts are about.

use std::fmt;
use std::sync::Arc;

use crate::text::printable;

/// The longest name that Kubernetes allows.
const MAX_NAME_CHARS: usize = 253;

/// A pod's name, printable and of bounded length.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodName {
    namespace: Arc<str>,
    pod: Arc<str>,
}

impl PodName {
    /// Either part is empty where it is not known.
    pub fn new(namespace: &str, pod: &str) -> Self {
        let clean = |name| printable(name).chars().take(MAX_NAME_CHARS).collect::<String>().into();
        Self { namespace: clean(namespace), pod: clean(pod) }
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
