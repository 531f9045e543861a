//! Fixes for a pod that only traffic has shown, so that its Service and Ingress have no names.

use super::{Advice, Remedy};
use crate::lb::CONTROLLERS;
use crate::model::intent::Intent;
use crate::model::probers::Prober;
use crate::yaml::edit::keys;

/// For checkers whose controllers are not modelled: the object and annotation that set the path.
const PATH_ANNOTATIONS: [(&str, [&str; 2], &str); 2] = [
    ("aws-elb", ["ingress", "INGRESS"], "alb.ingress.kubernetes.io/healthcheck-path"),
    (
        "azure-lb",
        ["service", "SERVICE"],
        "service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path",
    ),
];

/// What is known of the pod.
#[derive(Debug, Clone, Copy)]
pub struct Placeholders<'a> {
    /// Empty if it is not known.
    pub namespace: &'a str,
    pub workload: Option<&'a str>,
}

impl Placeholders<'_> {
    /// Traffic does not show which controller made a check, so each that sends this checker has a say.
    pub fn remedy(&self, prober: &Prober, intent: &Intent) -> Remedy {
        let controllers =
            CONTROLLERS.iter().filter(|controller| controller.info().prober == prober);
        let remedies = controllers.map(|controller| controller.with_placeholders(intent, self));
        remedies.fold(self.annotation(prober, intent).unwrap_or_default(), Remedy::and)
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Advice {
        let namespace = Some(self.namespace).filter(|name| !name.is_empty()).map(str::to_owned);
        Advice::Kubectl { namespace, arguments: keys(arguments) }
    }

    fn annotation(&self, prober: &Prober, intent: &Intent) -> Option<Remedy> {
        let Intent::SetCheck(change) = intent else { return None };
        let (_, [kind, name], key) =
            PATH_ANNOTATIONS.iter().find(|(name, ..)| *name == prober.name)?;
        let annotation = format!("{key}={}", change.path.as_ref()?.as_str());
        Some(Remedy::of(self.kubectl(&["annotate", kind, name, &annotation])))
    }
}
