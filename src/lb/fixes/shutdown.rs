//! Keeps a pod serving until the load balancer has let go of it.

use serde_json::{Value as Json, json};

use crate::k8s::Pod;
use crate::k8s::pod_spec::Container;
use crate::k8s::shutdown::PreStop;
use crate::lb::{Facts, Fix, Shutdown, TimeoutChange};
use crate::model::phrases::joined;
use crate::yaml::Change;

/// What is to change in a pod's template.
struct TemplateChange<'a> {
    /// These get a preStop hook that sleeps.
    containers: Vec<&'a Container>,
    sleep_seconds: i64,
    grace_seconds: i64,
    annotation: Option<(&'static str, String)>,
}

impl Facts<'_, '_> {
    /// The cloud's whole rule. With `replaces_commands`, a sleep in the image gives way to the
    /// kubelet's own.
    pub fn delay_shutdown(&self, shutdown: &Shutdown<'_>, replaces_commands: bool) -> Fix {
        let Shutdown { pod, rule, sidecar, .. } = *shutdown;
        let seconds = rule.delay_seconds.max(shutdown.sleep_seconds());
        // The app keeps the time that it has now for its own shutdown.
        let left = pod.spec.grace_seconds.saturating_sub(shutdown.sleep_seconds());
        let grace_seconds = seconds.saturating_add(left.max(rule.shutdown_seconds));

        let is_early = |container: &&Container| {
            container.stop_delay_seconds().is_some_and(|delay| delay < rule.delay_seconds)
                || (replaces_commands && matches!(container.pre_stop, Some(PreStop::ShellSleep(_))))
        };
        let is_mesh =
            |container: &Container| sidecar.is_some_and(|it| it.container() == container.name);
        let early = || shutdown.containers.iter().copied().filter(is_early);
        let mut change = TemplateChange {
            containers: early().filter(|it| !it.is_probelens && !is_mesh(it)).collect(),
            sleep_seconds: seconds,
            grace_seconds,
            annotation: None,
        };

        let mut fix = Fix::saying(change.describe());
        if let Some(sidecar) = sidecar
            && (shutdown.sidecar_to_come().is_some() || early().any(is_mesh))
        {
            let (key, value) = sidecar.drain_annotation(seconds);
            let need = format!(
                "{}'s sidecar must last as long, by `{value}` in the annotation {key}.",
                sidecar.name()
            );
            // An annotation that is there can hold other settings, so it is left to the user.
            if pod.spec.annotations.contains_key(key) {
                fix = fix.caution(need);
            } else {
                fix = fix.say(need);
                change.annotation = Some((key, value));
            }
        }
        if early().any(|container| container.is_probelens) {
            fix =
                fix.caution("Then run `probelens inject` again, so that its proxy lasts as long.");
        }

        fix = fix.and(change.of(pod));
        let Some((model, draining)) = self.model.zip(rule.draining_seconds) else { return fix };
        let drain = model.set_timeout(TimeoutChange::DrainingSeconds(draining));
        if !pod.is_editable() && !drain.edits.is_empty() {
            fix = fix.caution(format!(
                "The delay goes into {} itself, and not into a manifest here. It counts once the \
                new pods run.",
                pod.owner
            ));
        }
        fix.say(format!("Give requests that are under way {draining} s, by connection draining."))
            .and(drain)
    }
}

impl TemplateChange<'_> {
    fn describe(&self) -> String {
        let grace = self.grace_seconds;
        if self.containers.is_empty() {
            return format!("Give the pods a grace period of {grace} s.");
        }
        format!(
            "Let the kubelet wait {} s before it stops {}, within a grace period of {grace} s. \
            This preStop hook needs no shell, and Kubernetes 1.30 or later.",
            self.sleep_seconds,
            joined(self.containers.iter().map(|container| &container.name), " and ")
        )
    }

    fn of(&self, pod: &Pod) -> Fix {
        if pod.is_editable() { self.edits(pod) } else { self.patch(pod) }
    }

    fn edits(&self, pod: &Pod) -> Fix {
        let set = |at: &[&str], value: Json| Change::set(&[pod.template_path, at].concat(), value);
        let hooks = self.containers.iter().map(|container| {
            let at = ["spec", "containers", &container.index.to_string(), "lifecycle", "preStop"];
            set(&at, json!({"sleep": {"seconds": self.sleep_seconds}}))
        });
        let grace = set(&["spec", "terminationGracePeriodSeconds"], self.grace_seconds.into());
        let annotation = self.annotation.iter();
        let annotation =
            annotation.map(|(key, value)| set(&["metadata", "annotations", key], json!(value)));
        Fix::default().edit_all(&pod.object, hooks.chain([grace]).chain(annotation))
    }

    /// Only Kubernetes' own workloads take a patch that merges containers by name.
    fn patch(&self, pod: &Pod) -> Fix {
        let owner = &pod.owner;
        if !matches!(owner.kind.as_str(), "Deployment" | "StatefulSet" | "DaemonSet") {
            return Fix::default();
        }

        let mut template = json!({"spec": {"terminationGracePeriodSeconds": self.grace_seconds}});
        if !self.containers.is_empty() {
            // A hook has only one action, so the patch removes any command.
            let hook = json!({"exec": null, "sleep": {"seconds": self.sleep_seconds}});
            let with_hook =
                |it: &&Container| json!({"name": it.name, "lifecycle": {"preStop": hook}});
            template["spec"]["containers"] = self.containers.iter().map(with_hook).collect();
        }
        if let Some((key, value)) = &self.annotation {
            template["metadata"] = json!({"annotations": {*key: value}});
        }
        let patch = json!({"spec": {"template": template}}).to_string();
        Fix::default()
            .kubectl(&pod.object, &["patch", &owner.kind.to_lowercase(), &owner.name, "-p", &patch])
    }
}
