//! What the report assumed, left out, or cannot know.

use super::{Report, has_fault};
use crate::lb::gke::{Examined, Origin};
use crate::model::findings::traffic::PROTOCOL_MISMATCH;
use crate::model::text::count_of;

/// Further Ingresses of other controllers are only counted.
const MAX_FOREIGN_NAMED: usize = 3;

impl Report<'_> {
    pub(super) fn all_notes(&self) -> Vec<String> {
        let (diagnosis, foreign) = (self.diagnosis, &self.topology.foreign);
        let mut notes = self.notes.clone();
        notes.extend(diagnosis.notes.iter().cloned());
        notes.extend(foreign.iter().take(MAX_FOREIGN_NAMED).map(|(frontend, why)| {
            format!("{} is not GKE's, so it is not checked: {why}.", frontend.object)
        }));
        if let Some(more @ 1..) = foreign.len().checked_sub(MAX_FOREIGN_NAMED) {
            notes.push(format!("The same goes for {more} more."));
        }
        let faulty = || {
            diagnosis
                .backends
                .iter()
                .filter(|one| has_fault(one))
                .flat_map(|one| &one.backend.uses)
                .map(|(frontend, _)| *frontend)
        };
        let inventory = self.topology.inventory;
        if let Some(gateway) = faulty()
            .flat_map(|route| route.gateways())
            .find(|name| !inventory.gateway_classes.contains_key(name))
        {
            notes.push(format!(
                "The Gateway {gateway} was not seen, and is taken to be one of GKE's."
            ));
        }
        let is_down = |one: &&Examined| {
            let speaks_wrongly =
                one.problems.iter().any(|problem| *problem.kind == PROTOCOL_MISMATCH);
            speaks_wrongly || one.backend.passes() == Some(false)
        };
        let mut in_front_of_down =
            diagnosis.backends.iter().filter(is_down).flat_map(|one| &one.backend.uses);
        if diagnosis.ingresses.is_empty()
            && in_front_of_down.any(|(ingress, _)| ingress.gets_default_backend())
        {
            notes.push(
                "Google shows one more backend than the Ingress names. That is GKE's default backend, \
                 kube-system/default-http-backend, and its health says nothing of your app."
                    .to_owned(),
            );
        }
        if diagnosis.has_failing_default_backend() {
            notes.push(
                "GKE's own default backend is UNHEALTHY, which no setting of your app causes. Look at \
                 the firewall, and at the pod l7-default-backend in kube-system."
                    .to_owned(),
            );
        }
        if diagnosis.has_sync_error() {
            notes.push(
                "While GKE cannot sync, the live checks may differ from these. An event also outlasts \
                 its cause, so look at its time."
                    .to_owned(),
            );
        }
        let rests_on_probe = |one: &Examined| {
            one.check.as_ref().is_some_and(|check| check.origin == Origin::ReadinessProbe)
                && one.backend.passes() != Some(true)
                && one.backend.live_check.is_none()
                && !one.is_silent()
                && one.backend.seen_checks().next().is_none()
        };
        if diagnosis.backends.iter().any(rests_on_probe) {
            notes.push(
                "GKE copies a probe only when it creates the check, so an older check may still ask for /. \
                 Compare with --logs or --health-check."
                    .to_owned(),
            );
        }
        if diagnosis.accepted > 0 {
            notes.push(format!(
                "{} accepted, by --ignore or an annotation.",
                count_of(diagnosis.accepted as u64, "finding")
            ));
        }
        notes
    }
}
