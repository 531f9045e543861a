//! What the cluster shows of a backend's target group: its bindings, their Events, and the pods'
//! readiness gates.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::binding::{self, BINDINGS};
use super::security_groups::{self, OwnGroups};
use crate::clouds::common;
use crate::findings::{firewall_blocks, lb_failing};
use crate::k8s::{Condition, Event, Frontend, Name, Object, Pod, Store};
use crate::lb::{
    Backend, BackendModel, Basis, ClosedGate, Facts, Finding, Fix, Health, Modelled, Prediction,
    Reported, RolloutRule, Target,
};
use crate::model::stages::{Severity, Stage};

/// The controller's domain follows, or EKS Auto Mode's, and then the name of a binding.
pub const GATE: &str = "target-health.";

/// The label of a namespace whose pods get that gate.
const GATE_LABEL: (&str, &str) = ("elbv2.k8s.aws/pod-readiness-gate-inject", "enabled");

const FAILURES: [&str; 3] =
    ["Target.ResponseCodeMismatch", "Target.Timeout", "Target.FailedHealthChecks"];
const NOT_IN_USE: &str = "Target.NotInUse";

/// The reason of the Event by which a binding says that it cannot open the targets' groups.
pub const NETWORK_FAILURE: &str = "FailedNetworkReconcile";
/// The same for any other failure to register its targets.
pub const SYNC_FAILURE: &str = "FailedReconcile";

#[derive(Debug, Default)]
pub struct Registration<'a> {
    bindings: Vec<&'a Object>,
    /// How the controller starts the names of this backend's bindings. Empty if it makes none.
    name_start: String,
    /// Set where the controller leaves the targets' security groups alone.
    pub own_groups: Option<OwnGroups>,
}

/// Models each backend beside what the cluster shows of its target group.
pub fn model_each<'a, Model: BackendModel<'a> + 'a>(
    store: &'a Store,
    backends: &[&'a Backend<'a>],
    model: impl Fn(&'a Backend<'a>, &'a Target<'a>, Registration<'a>) -> Model,
) -> Vec<Modelled<'a>> {
    let namespaces = BTreeSet::from_iter(backends.iter().map(|it| &it.id.service.namespace));
    let mut by_service: HashMap<Name, Vec<&Object>> = HashMap::default();
    for namespace in namespaces {
        for binding in BINDINGS.iter().flat_map(|kind| store.objects_in(kind, namespace)) {
            let Some(reference) = binding::backend_of(binding) else { continue };
            by_service.entry(reference.service).or_default().push(binding);
        }
    }
    let registration = |backend: &Backend<'a>| {
        Registration::new(backend, by_service.get(&backend.id.service).map_or(&[], Vec::as_slice))
    };
    common::model_each(
        backends,
        |backend| registration(backend).reported(backend),
        |backend, target| model(backend, target, registration(backend)),
    )
}

impl<'a> Registration<'a> {
    fn new(backend: &Backend<'_>, of_service: &[&'a Object]) -> Self {
        let frontend = backend.uses[0].frontend;
        let is_for_port = |binding: &Object| {
            let port = backend.target.as_ref().zip(binding::backend_of(binding));
            port.is_some_and(|(target, named)| {
                target.service.port(&named.port).is_some_and(|it| it.number == target.port.number)
            })
        };
        let bindings = of_service.iter().copied();
        let bindings = bindings.filter(|one| is_for_port(one) && is_made_for(one, frontend));

        Self { bindings: bindings.collect(), name_start: start_of_name(backend), own_groups: None }
    }

    /// An open gate is not refreshed, so it does not show that the check passes now.
    fn reported(&self, backend: &Backend<'_>) -> Reported {
        let closed = self.gates_closed_by(&FAILURES, backend.pods());
        let closed_gates = Vec::from_iter(closed.map(|(pod, gate)| ClosedGate {
            pod: pod.object.name.name.clone(),
            reason: gate.reason.clone(),
            message: gate.message.clone(),
            is_timeout: gate.reason == "Target.Timeout",
            since: gate.since,
        }));
        let has_gate_failed = !closed_gates.is_empty();
        let health = has_gate_failed.then_some(Health::Unhealthy);
        Reported { health, has_gate_failed, closed_gates, ..Reported::default() }
    }

    /// For each pod whose containers are ready, the gate that one of these reasons keeps closed.
    fn gates_closed_by<'p>(
        &self,
        reasons: &[&str],
        pods: &[&'p Pod],
    ) -> impl Iterator<Item = (&'p Pod, &'p Condition)> {
        let is_closed =
            |gate: &Condition| gate.is_true != Some(true) && reasons.contains(&&*gate.reason);
        let ready = pods.iter().filter(|pod| !pod.is_gone() && pod.is_ready() == Some(true));
        ready.filter_map(move |&pod| {
            let mut own = pod.status.gates.iter().filter(|gate| self.has_gate(gate));
            // Where several may be this backend's, all of them must agree.
            let first = own.next().filter(|gate| is_closed(gate))?;
            own.all(is_closed).then_some((pod, first))
        })
    }

    fn has_gate(&self, gate: &Condition) -> bool {
        let name = gate.name.strip_prefix(GATE).and_then(|rest| rest.split_once('/'));
        name.is_some_and(|(_, name)| match &self.bindings[..] {
            [] => name.starts_with(&self.name_start),
            bindings => bindings.iter().any(|binding| binding.name.name == name),
        })
    }

    /// The ARN of the target group, where a binding shows it.
    pub fn arn(&self) -> Option<&'a str> {
        self.bindings.iter().find_map(|binding| binding.tree["spec"]["targetGroupARN"].as_str())
    }

    pub fn findings(&self, facts: &Facts<'_, '_>) -> Vec<Finding> {
        let of_own_groups = self.own_groups.as_ref().and_then(|groups| groups.finding(facts));
        let of_events = [self.cannot_open_groups(facts), self.cannot_register(facts)];
        of_events.into_iter().chain([self.not_in_use(facts), of_own_groups]).flatten().collect()
    }

    pub fn admit_checkers(&self, prediction: &Prediction<'_>) -> Fix {
        if self.name_start.is_empty() {
            return security_groups::advice();
        }
        security_groups::admit(prediction, self.arn(), self.own_groups.as_ref())
    }

    fn event<'s>(&self, store: &'s Store, reason: &str) -> Option<&'s Event> {
        let events = store.events().in_namespace(&self.bindings.first()?.name.namespace);
        let is_of_binding = |event: &&Event| {
            self.bindings.iter().any(|binding| binding.key() == (event.kind.as_str(), &event.name))
        };
        events.filter(|event| event.reason == reason).filter(is_of_binding).max_by_key(|it| it.time)
    }

    fn cannot_open_groups(&self, facts: &Facts<'_, '_>) -> Option<Finding> {
        let event = self.event(facts.store, NETWORK_FAILURE)?;
        let message = format!(
            "the controller cannot open the targets' security groups to the load balancer. \
             TargetGroupBinding {} says: {:.300}",
            event.name, event.message
        );
        let fix = Fix::saying(
            "Of the security groups on each target's interface, exactly one must have the tag \
             kubernetes.io/cluster/CLUSTER, and the controller must be allowed to change it.",
        );
        let finding = firewall_blocks::RULE.finding(facts.at_port(), message);
        let finding = finding.reason("security-group").says_why([&firewall_blocks::RULE]);
        Some(of_event(finding, facts).fix(fix.and(self.admit_checkers(facts.prediction()?))))
    }

    fn cannot_register(&self, facts: &Facts<'_, '_>) -> Option<Finding> {
        let event = self.event(facts.store, SYNC_FAILURE)?;
        let message = format!(
            "the controller cannot keep the target group up to date. TargetGroupBinding {} says: \
             {:.300}",
            event.name, event.message
        );
        let fix = Fix::saying("An Event outlasts its cause, so see whether this one still recurs:")
            .kubectl(self.bindings.first()?, &["describe", "targetgroupbinding", &event.name.name]);
        let finding = lb_failing::RULE.finding(facts.at_port(), message).reason("binding");
        Some(of_event(finding, facts).stage(Stage::Config).fix(fix))
    }

    /// AWS sends such a target neither checks nor traffic. Every new one is so for a moment.
    fn not_in_use(&self, facts: &Facts<'_, '_>) -> Option<Finding> {
        let mut closed = self.gates_closed_by(&[NOT_IN_USE], facts.backend.pods());
        let (pod, gate) = closed.find(|(pod, _)| !facts.is_young(pod))?;
        let message = format!(
            "AWS does not use pod {} as a target, so it gets no traffic and its rollout waits. Its \
             readiness gate says {NOT_IN_USE}: {:.300}",
            pod.object.name.name, gate.message
        );
        let fix = Fix::saying(
            "Give the load balancer a subnet in every zone that runs a pod, and see that a \
             listener's rule leads to the target group.",
        );
        let finding = lb_failing::RULE.finding(facts.at_port(), message).reason("not-in-use");
        Some(finding.stage(Stage::Config).severity(Severity::Warning).basis(Basis::Seen).fix(fix))
    }
}

/// An Event is of the past, so a check that is seen to pass outweighs it.
fn of_event(finding: Finding, facts: &Facts<'_, '_>) -> Finding {
    let passes = facts.real_check_passes() == Some(true);
    finding.basis(Basis::Seen).severity(Severity::Warning).only_info_if(passes)
}

fn is_made_for(binding: &Object, frontend: &Frontend) -> bool {
    let Some(stack) = binding::stack_of(binding) else {
        return binding.key() == frontend.object.key();
    };
    if frontend.is_ingress() {
        stack.kind == "ingress" && stack.name.is_none_or(|name| name == frontend.object.name.name)
    } else if frontend.is_service() {
        stack.kind == "service"
    } else {
        stack.kind == "gateway" && frontend.gateways.iter().any(|it| stack.name == Some(&it.name))
    }
}

/// A target that AWS drains gets no new requests, so a pod need not outlast the draining.
pub fn rollout() -> RolloutRule {
    RolloutRule { gate_label: Some(GATE_LABEL), ..RolloutRule::default() }
}

/// How the name of a backend's target group starts. A hash follows.
pub fn start_of_name(backend: &Backend<'_>) -> String {
    let frontend = backend.uses[0].frontend;
    // Behind a Gateway, a target group is named after the route.
    let is_route = !frontend.gateways.is_empty();
    let Name { namespace, name } =
        if is_route { &frontend.object.name } else { &backend.id.service };
    format!("k8s-{}-{}-", shortened(namespace), shortened(name))
}

/// Whether a target group of this name or ARN could be the one that is made for a backend.
pub fn could_name(backend: &Backend<'_>, name: &str) -> bool {
    let name = name.split_once(":targetgroup/").map_or(name, |(_, name)| name);
    name.starts_with(&start_of_name(backend))
}

/// What the controller keeps of a namespace or a name in a target group's name.
fn shortened(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).take(8).collect()
}
