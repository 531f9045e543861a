//! Fixes for a pod that only traffic has shown, so that its Service and Ingress have no names.

use super::{Advice, Remedy};
use crate::lb::{CONTROLLERS, ControllerInfo};
use crate::model::intent::Intent;
use crate::model::probers::Prober;
use crate::yaml::edit::keys;

/// What is known of the pod.
#[derive(Debug, Clone, Copy)]
pub struct Placeholders<'a> {
    /// Empty if it is not known.
    pub namespace: &'a str,
    pub workload: Option<&'a str>,
}

impl Placeholders<'_> {
    /// Traffic does not show which controller made a check, so each that sends this checker has a say.
    pub fn remedies(
        &self,
        prober: &Prober,
        intent: &Intent,
    ) -> Vec<(Remedy, &'static ControllerInfo)> {
        let controllers = CONTROLLERS.iter().filter(|one| one.info().prober == prober);
        controllers.map(|one| (one.with_placeholders(intent, self), one.info())).collect()
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Advice {
        let namespace = Some(self.namespace).filter(|name| !name.is_empty()).map(str::to_owned);
        Advice::Kubectl { namespace, arguments: keys(arguments) }
    }

    /// Sets annotations on an object of this kind, whether or not they are set already.
    pub fn annotate(
        &self,
        kind: &str,
        annotations: impl IntoIterator<Item = (String, String)>,
    ) -> Advice {
        let name = kind.to_uppercase();
        let pairs =
            Vec::from_iter(annotations.into_iter().map(|(key, value)| format!("{key}={value}")));
        let mut arguments = vec!["annotate", kind, &name, "--overwrite"];
        arguments.extend(pairs.iter().map(String::as_str));
        self.kubectl(&arguments)
    }
}
