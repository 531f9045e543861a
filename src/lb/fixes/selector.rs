//! Narrows a Service's selector to the pods that it is meant for.

use serde_json::{Value as Json, json};

use super::{Advice, Caution, Remedy};
use crate::k8s::Pod;
use crate::lb::Target;
use crate::yaml::Change;

/// Parts of the labels whose values change with each release, or are set by a controller.
const UNSTABLE_LABELS: [&str; 7] =
    ["hash", "version", "chart", "revision", "pod-name", "pod-index", "uid"];
const NEW_LABEL: &str = "app.kubernetes.io/component";

impl Target<'_> {
    /// Takes Jobs out of the Service by changing one of their labels.
    pub fn relabel_jobs(&self, jobs: &[&Pod]) -> Remedy {
        let mut remedy = Remedy::default();
        let Some((key, selected)) = self.service.selector.first_key_value() else { return remedy };
        let value = format!("{selected}-job");
        for job in jobs {
            let owner = job.owner.clone();
            remedy =
                remedy.then(Advice::RelabelJob { owner, key: key.clone(), value: value.clone() });
            // The template of a Job that exists cannot be changed.
            if job.object.kind == "CronJob" || !job.object.is_live() {
                let at = [job.template_path, &["metadata", "labels", key]].concat();
                remedy = remedy.edit(&job.object, Change::set(&at, value.as_str()));
            }
        }
        remedy
    }

    /// `kept` are the releases of the app that is `meant`, itself included.
    pub fn narrow_selector(&self, meant: &Pod, kept: &[&Pod], others: &[&Pod]) -> Remedy {
        let service = &self.service.object;
        let select = |key: &str, value: &str| Change::set(&["spec", "selector", key], value);
        let owner = meant.owner.clone();

        let tells_apart = |(key, value): &(&String, &String)| {
            let has = |pod: &&Pod| pod.spec.labels.get(*key) == Some(value);
            !UNSTABLE_LABELS.iter().any(|word| key.contains(word))
                && kept.iter().all(has)
                && !others.iter().any(has)
        };
        if let Some((key, value)) = meant.spec.labels.iter().find(tells_apart) {
            let advice = Advice::SelectByLabel { owner, key: key.clone(), value: value.clone() };
            return Remedy::of(advice).edit(service, select(key, value));
        }

        let is_in_use =
            kept.iter().chain(others).any(|pod| pod.spec.labels.contains_key(NEW_LABEL));
        let key = if is_in_use { "workload" } else { NEW_LABEL };
        let value = meant.owner.name.as_str();
        let mut remedy =
            Remedy::of(Advice::AddLabel { owner, key: key.to_owned(), value: value.to_owned() });
        if kept.iter().all(|pod| pod.owner.kind == pod.object.kind && pod.is_editable()) {
            for pod in kept {
                let at = [pod.template_path, &["metadata", "labels", key]].concat();
                remedy = remedy.edit(&pod.object, Change::set(&at, value));
            }
            return remedy.edit(service, select(key, value)).caution(Caution::RelabelFirst);
        }

        // Only pods were read, so what owns them is changed by command.
        let patch = |kind: &str, name: &str, patch: Json| {
            let patch = patch.to_string();
            Advice::kubectl(
                service,
                &["patch", &kind.to_lowercase(), name, "--type=merge", "-p", &patch],
            )
        };
        for pod in kept {
            let labelled = json!({"metadata": {"labels": {key: value}}});
            let whole = if pod.owner.kind == "Pod" {
                labelled
            } else {
                json!({"spec": {"template": labelled}})
            };
            remedy = remedy.then(patch(&pod.owner.kind, &pod.owner.name, whole));
        }
        let selecting = json!({"spec": {"selector": {key: value}}});
        remedy.then(Advice::Mind(Caution::RelabelFirst)).then(patch(
            "service",
            &service.name.name,
            selecting,
        ))
    }
}
