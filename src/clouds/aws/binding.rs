//! TargetGroupBindings. One that the user writes puts pods in a target group whose check is set
//! outside the cluster, so that check is known only if it is given.

use super::keys::{ALB, NLB, TRAFFIC_PORT};
use super::registration::{self, Registration};
use super::security_groups::{aws, flag};
use super::{alb, ports};
use crate::clouds::common::{give_node_port, parse_statuses, status_list};
use crate::findings::{invalid_ingress, no_health_check};
use crate::k8s::{BackendRef, Frontend, Object, Resource, Store};
use crate::lb::evidence::LiveCheck;
use crate::lb::{
    Backend, BackendModel, Controller, ControllerInfo, Facts, Finding, Fix, Modelled, NodePortNeed,
    Prediction, Reported, Spot, Target, TargetMode, Topology,
};
use crate::model::check::{Check, CheckFields, PortChoice, Timing};
use crate::model::phrases::joined;
use crate::model::probers::AWS_ELB;
use crate::model::protocol::Protocol;
use crate::model::requests::Abilities;
use crate::model::text::shell_word;
use crate::yaml::{Change, Node};

const KIND: &str = "TargetGroupBinding";
const LOSS: &str = "your own are left out";

pub(super) static OF_CONTROLLER: Resource =
    Resource::namespaced(KIND, "elbv2.k8s.aws/v1beta1", "targetgroupbindings", LOSS);
pub(super) static OF_AUTO_MODE: Resource =
    Resource::namespaced(KIND, "eks.amazonaws.com/v1", "targetgroupbindings", LOSS);
pub static BINDINGS: [&Resource; 2] = [&OF_CONTROLLER, &OF_AUTO_MODE];

static INFO: ControllerInfo = ControllerInfo {
    name: "aws-target-group-binding",
    resources: &BINDINGS,
    settings_kind: "target group's setting",
    settings_origin: "live-check",
    error_reasons: &[],
    abilities: Abilities { statuses: true, ..Abilities::NONE },
    interval_margin: None,
    check_follows_traffic: false,
    ..alb::INFO
};

/// What a controller has made a binding for.
pub struct Stack<'a> {
    /// `ingress`, `service` or `gateway`.
    pub kind: &'a str,
    /// `None` for an IngressGroup.
    pub name: Option<&'a str>,
}

/// `None` for a binding that the user wrote. The controller labels its own.
pub fn stack_of(binding: &Object) -> Option<Stack<'_>> {
    binding.tree["metadata"]["labels"].entries().find_map(|(key, value)| {
        let (domain, label) = key.split_once('/')?;
        let (kind, owner) = domain.split_once('.')?;
        let is_of_aws = owner.starts_with("k8s.aws") || owner.starts_with("eks.amazonaws.com");
        match label {
            "stack" if is_of_aws => Some(Stack { kind, name: None }),
            "stack-name" if is_of_aws => Some(Stack { kind, name: value.as_str() }),
            _ => None,
        }
    })
}

pub fn backend_of(binding: &Object) -> Option<BackendRef> {
    let reference = &binding.tree["spec"]["serviceRef"];
    let service = binding.name.sibling(reference["name"].as_str()?);
    Some(BackendRef::new(service, reference.port("port").ok()??, reference))
}

/// Whether it is the user's own, and too incomplete to be a frontend.
pub fn names_no_service(binding: &Object) -> bool {
    is_own(binding) && backend_of(binding).is_none()
}

/// Whether it is a binding that the user wrote.
fn is_own(object: &Object) -> bool {
    object.kind == KIND
        && BINDINGS.iter().any(|resource| resource.group() == object.group)
        && stack_of(object).is_none()
}

/// Reads what `aws elbv2 describe-target-groups` prints.
pub fn live_checks_in(tree: &Node) -> Vec<LiveCheck> {
    let checks = tree["TargetGroups"].items().iter().map(|group| {
        // A check over gRPC or HTTP/2 is not one that these fields can describe.
        let is_http1 = group["ProtocolVersion"].as_str().is_none_or(|version| version == "HTTP1");
        let protocol = Protocol::named(&group["HealthCheckProtocol"].text()).filter(|_| is_http1);
        let of_path = group["HealthCheckPath"].as_str().map(CheckFields::of_target);
        let codes = group["Matcher"]["HttpCode"].text();
        let fields = CheckFields {
            protocol,
            port: group["HealthCheckPort"].text().parse().ok().map(PortChoice::Fixed),
            interval_seconds: group["HealthCheckIntervalSeconds"].as_int(),
            timeout_seconds: group["HealthCheckTimeoutSeconds"].as_int(),
            accepted_statuses: parse_statuses(&codes, &NLB.limits.statuses).ok(),
            ..of_path.unwrap_or_default()
        };
        LiveCheck { name: group["TargetGroupArn"].text(), fields }
    });
    checks.collect()
}

#[derive(Debug)]
pub struct OwnBinding;

impl Controller for OwnBinding {
    fn info(&self) -> &'static ControllerInfo {
        &INFO
    }

    fn reads(&self, binding: &Frontend, resource: &Resource) -> bool {
        resource.group() == binding.object.group
    }

    fn claims(&self, _store: &Store, frontend: &Frontend) -> bool {
        is_own(&frontend.object)
    }

    fn further_backends(&self, object: &Object) -> Vec<BackendRef> {
        Vec::from_iter(is_own(object).then(|| backend_of(object)).flatten())
    }

    fn has_check_per_frontend(&self) -> bool {
        true
    }

    fn gate_implies_requests(&self) -> bool {
        false
    }

    fn model<'a>(
        &self,
        topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        registration::model_each(topology.store, backends, BoundBackend::new)
    }

    /// What the controller's webhook refuses.
    fn validate_frontend(&self, store: &Store, frontend: &Frontend) -> Vec<Finding> {
        let binding = &frontend.object;
        let spec = &binding.tree["spec"];
        let is_set = |key| !spec[key].is_null();
        let target_type = spec["targetType"].text();
        let needs_type = is_set("targetType") || binding.group == OF_AUTO_MODE.group();
        let mut faults = Vec::new();
        if !is_set("targetGroupARN") && !is_set("targetGroupName") {
            faults.push(("names no target group".to_owned(), Fix::saying("Set `targetGroupARN`.")));
        }
        if needs_type && ports::mode_of(&target_type).is_none() {
            let fix = Fix::saying("Set it to the target group's own type.");
            faults.push(("needs the `targetType` ip or instance".to_owned(), fix));
        }
        if target_type == "ip" && is_set("nodeSelector") {
            let fix = Fix::saying("Remove `nodeSelector`.")
                .edit(binding, Change::remove(&["spec", "nodeSelector"]));
            faults.push(("has a `nodeSelector`, although its targets are pods".to_owned(), fix));
        }
        if target_type == "instance" && is_set("iamRoleArnToAssume") {
            let fix = Fix::saying("Bind a target group of the type ip.");
            faults.push(("puts nodes in a target group of another account".to_owned(), fix));
        }
        if let Some(other) = rival_of(store, binding) {
            let fix = Fix::saying(
                "Give each a target group of its own, or set `multiClusterTargetGroup` in both.",
            );
            faults.push((format!("binds the same target group as {other}"), fix));
        }
        let finding = |(fault, fix)| {
            let message = format!("{binding} {fault}. Its controller refuses that");
            invalid_ingress::RULE.finding(Spot::new(binding, 0), message).reason("binding").fix(fix)
        };
        faults.into_iter().map(finding).collect()
    }

    fn names_check(&self, backend: &Backend<'_>, _reported: &Reported, name: &str) -> bool {
        backend
            .frontends()
            .any(|it| it.object.tree["spec"]["targetGroupARN"].as_str() == Some(name))
    }
}

/// An earlier binding of the same target group, where they would remove each other's targets.
fn rival_of<'a>(store: &'a Store, binding: &Object) -> Option<&'a Object> {
    let arn = binding.tree["spec"]["targetGroupARN"].as_str()?;
    let is_shared = |one: &Object| one.tree["spec"]["multiClusterTargetGroup"].is_true();
    let earlier = store.objects(&binding.group, KIND).take_while(|it| it.name != binding.name);
    let mut same = earlier.filter(|it| it.tree["spec"]["targetGroupARN"].as_str() == Some(arn));
    same.find(|other| !is_shared(other) || !is_shared(binding))
}

#[derive(Debug)]
struct BoundBackend<'a> {
    prediction: Prediction<'a>,
    registration: Registration<'a>,
}

impl<'a> BoundBackend<'a> {
    fn new(backend: &Backend<'a>, target: &'a Target<'a>, registration: Registration<'a>) -> Self {
        let target_type = backend.uses[0].frontend.object.tree["spec"]["targetType"].text();
        let mode = ports::mode_of(&target_type).unwrap_or(TargetMode::Unknown);
        let timing = Timing { interval_seconds: 30, timeout_seconds: 5 };
        let defaults = Check::new(Protocol::Http, timing, AWS_ELB.success);
        let need = ports::node_port_need(target, mode).map(|it| NodePortNeed { note: None, ..it });
        let prediction = Prediction {
            is_created: need.is_none(),
            node_port_need: need,
            ..Prediction::unknown(target, defaults, mode)
        };
        Self { prediction, registration }
    }

    fn arn(&self) -> &str {
        self.registration.arn().unwrap_or("ARN")
    }
}

impl<'a> BackendModel<'a> for BoundBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn adopt(&mut self, live: &LiveCheck) {
        self.prediction.adopt(live);
    }

    fn validate(&self, facts: &Facts<'_, 'a>) -> Vec<Finding> {
        let mut findings = self.registration.findings(facts);
        let arn = self.arn();
        let command = format!(
            "{} --output json \\\n  {} > check.json",
            aws("elbv2 describe-target-groups", arn),
            flag("target-group-arns", arn)
        );
        findings.extend(no_health_check::is_not_given(facts, command));
        findings
    }

    fn set_check(&self, change: &CheckFields) -> Fix {
        let Prediction { target, mode, .. } = self.prediction;
        let port = change.port.map(|port| match port {
            PortChoice::Serving => TRAFFIC_PORT.to_owned(),
            PortChoice::Fixed(port) if mode != TargetMode::Nodes => port.to_string(),
            PortChoice::Fixed(port) => {
                let node_port = target.service_port_to(port).and_then(|port| port.node_port);
                node_port.map_or("NODEPORT".to_owned(), |port| port.to_string())
            }
        });
        let codes = change.accepted_statuses.as_ref().map(status_list);
        let timing = change.timing().map(|timing| ALB.limits.fit(timing));
        let flags = [
            ("health-check-protocol", change.protocol.map(|protocol| protocol.to_string())),
            ("health-check-path", change.path.as_ref().map(|path| path.as_str().to_owned())),
            ("health-check-port", port),
            ("health-check-interval-seconds", timing.map(|it| it.interval_seconds.to_string())),
            ("health-check-timeout-seconds", timing.map(|it| it.timeout_seconds.to_string())),
            ("matcher", codes.map(|codes| format!(r#"{{"HttpCode":"{codes}"}}"#))),
        ];
        let flags = flags.into_iter();
        let flags = flags.filter_map(|(name, it)| Some(format!("--{name} {}", shell_word(&it?))));
        let arn = self.arn();
        Fix::saying(
            "The target group is your own, so if a tool such as Terraform made it, change it there \
             instead.",
        )
        .run(format!(
            "{} \\\n  {} \\\n  {}",
            aws("elbv2 modify-target-group", arn),
            flag("target-group-arn", arn),
            joined(flags, " ")
        ))
    }

    fn use_pod_targets(&self) -> Fix {
        give_node_port(self.prediction.target.service)
    }

    fn admit_checkers(&self) -> Fix {
        self.registration.admit_checkers(&self.prediction)
    }
}
