//! Fixes for a pod that only traffic has shown, so that its Service and Ingress have no names.

use super::Step;

/// What is known of the pod.
#[derive(Debug, Clone, Copy)]
pub struct Placeholders<'a> {
    /// Empty if it is not known.
    pub namespace: &'a str,
    pub workload: Option<&'a str>,
}

impl Placeholders<'_> {
    pub fn kubectl(&self, arguments: &[&str]) -> Step {
        let namespace = Some(self.namespace).filter(|name| !name.is_empty()).map(str::to_owned);
        Step::Kubectl {
            namespace,
            arguments: arguments.iter().map(|&word| word.to_owned()).collect(),
        }
    }

    /// Sets annotations on an object of this kind, whether or not they are set already.
    pub fn annotate(
        &self,
        kind: &str,
        annotations: impl IntoIterator<Item = (String, String)>,
    ) -> Step {
        let name = kind.to_uppercase();
        let pairs =
            Vec::from_iter(annotations.into_iter().map(|(key, value)| format!("{key}={value}")));
        let mut arguments = vec!["annotate", kind, &name, "--overwrite"];
        arguments.extend(pairs.iter().map(String::as_str));
        self.kubectl(&arguments)
    }
}
