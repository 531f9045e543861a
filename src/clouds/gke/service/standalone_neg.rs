//! Standalone NEGs. GKE makes only the NEGs, so their check is known only from the cloud.

use serde_json::{Value as Json, json};

use crate::clouds::common::{self, Annotation};
use crate::clouds::gke::timeouts;
use crate::clouds::gke::{firewall_rule, gateway, reported_by_gates};
use crate::findings::no_health_check;
use crate::k8s::{BackendRef, Frontend, Store};
use crate::lb::evidence::LiveCheck;
use crate::lb::fixes::Fix;
use crate::lb::{
    Backend, BackendModel, Controller, ControllerInfo, Facts, Finding, Modelled, Prediction,
    Target, TargetMode, Timeouts, Topology,
};
use crate::model::check::{Check, CheckFields, PortChoice, Timing};
use crate::model::phrases::joined;
use crate::model::probers::GOOGLE_HC;
use crate::model::protocol::Protocol;
use crate::model::text::shell_word;
use crate::yaml::Port;

const ANNOTATION: &str = "cloud.google.com/neg";
const EXPOSED: &str = "exposed_ports";

static INFO: ControllerInfo = ControllerInfo {
    name: "gke-standalone-neg",
    resources: &[],
    settings_kind: "gcloud command",
    settings_origin: "live-check",
    error_reasons: &[],
    interval_margin: None,
    ..gateway::INFO
};

#[derive(Debug)]
pub struct StandaloneNeg;

impl Controller for StandaloneNeg {
    fn info(&self) -> &'static ControllerInfo {
        &INFO
    }

    /// GKE Gateway writes the same annotation on the Services of its routes.
    fn claims(&self, store: &Store, service: &Frontend) -> bool {
        let Some(annotation) = Annotation::on(&service.object, ANNOTATION) else { return false };
        if !service.is_service() || !annotation.text.contains(EXPOSED) {
            return false;
        }
        let is_readable = read(&annotation).is_some();
        // Behind an Ingress, that controller reports an annotation that cannot be read.
        store.frontends_of(&service.object.name).all(|other| other.is_ingress() && is_readable)
    }

    /// A port that an Ingress leads to has one NEG for both, and is judged behind the Ingress.
    fn serves(&self, store: &Store, service: &Frontend, reference: &BackendRef) -> bool {
        let negs =
            Annotation::on(&service.object, ANNOTATION).and_then(|annotation| read(&annotation));
        negs.is_some_and(|negs| negs[EXPOSED].get(reference.port.to_string()).is_some())
            && common::is_for_tcp(store, reference)
            && !is_behind_frontend(store, reference)
    }

    fn model<'a>(
        &self,
        _topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        common::model_each(
            backends,
            |backend| reported_by_gates(&INFO, backend),
            |_, target| UnknownCheck::new(target),
        )
    }

    fn validate_frontend(&self, store: &Store, frontend: &Frontend) -> Vec<Finding> {
        let annotation = Annotation::on(&frontend.object, ANNOTATION);
        let Some((annotation, service)) =
            annotation.zip(store.services().get(&frontend.object.name))
        else {
            return Vec::new();
        };
        let refused = |fault: &str| {
            let message = format!(
                "in {}, the annotation {ANNOTATION} {fault}. GKE then makes no NEG",
                frontend.object
            );
            annotation.invalid("malformed", message)
        };
        let Some(mut negs) = read(&annotation) else {
            let fix = Fix::saying(
                r#"Write it as '{"exposed_ports":{"80":{}}}', with the Service's port."#,
            );
            return vec![refused("cannot be read").fix(fix)];
        };
        let is_for_ingress = negs["ingress"] == true;
        let written = negs[EXPOSED].as_object().cloned().unwrap_or_default();

        let mut faults = Vec::new();
        let mut repaired = serde_json::Map::new();
        for (port, mut neg) in written {
            if !(neg.is_object() || neg.is_null())
                || !(neg["name"].is_string() || neg["name"].is_null())
            {
                let fault =
                    format!("must have a mapping for port {port}, with any name as a string");
                faults.push((fault, r#"Write it as {} or as {"name":"NAME"}."#));
                neg = neg.as_str().map_or(json!({}), |name| json!({"name": name}));
            }
            if is_for_ingress
                && neg.as_object_mut().and_then(|neg| neg.shift_remove("name")).is_some()
            {
                let fault = r#"gives a NEG a name, which is not allowed with "ingress": true"#;
                faults.push((
                    fault.to_owned(),
                    "Remove the name, or give the Ingress a Service of its own.",
                ));
            }
            let number = Port::Number(port.parse().unwrap_or_default());
            if service.port(&number).is_some() {
                repaired.insert(port, neg);
                continue;
            }
            let by_target =
                service.ports.iter().find(|one| one.target == number || one.name == port);
            let meant = if service.ports.len() == 1 { service.ports.first() } else { by_target };
            if let Some(meant) = meant {
                repaired.entry(meant.number.to_string()).or_insert(neg);
            }
            faults.push((
                format!("exposes port {port}, which the Service does not have"),
                "Give the number of the Service's own port.",
            ));
        }
        negs[EXPOSED] = repaired.into();
        faults
            .into_iter()
            .map(|(fault, advice)| {
                refused(&fault).fix(Fix::saying(advice).and(annotation.set(&negs)))
            })
            .collect()
    }
}

fn is_behind_frontend(store: &Store, exposed: &BackendRef) -> bool {
    let Some(service) = store.services().get(&exposed.service) else { return false };
    let number_of = |reference: &BackendRef| service.port(&reference.port).map(|port| port.number);
    let mut references = store.frontends_of(&exposed.service).flat_map(|one| &one.backends);
    references.any(|one| one.service == exposed.service && number_of(one) == number_of(exposed))
}

fn read(annotation: &Annotation<'_>) -> Option<Json> {
    serde_json::from_str(&annotation.text).ok().filter(|negs: &Json| negs[EXPOSED].is_object())
}

#[derive(Debug)]
struct UnknownCheck<'a>(Prediction<'a>);

impl<'a> UnknownCheck<'a> {
    fn new(target: &'a Target<'a>) -> Self {
        // These are the defaults of a check that gcloud creates.
        let check = Check::new(Protocol::Http, Timing::even(5), GOOGLE_HC.success);
        Self(Prediction::unknown(target, check, TargetMode::Pods))
    }
}

impl<'a> BackendModel<'a> for UnknownCheck<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.0
    }

    fn adopt(&mut self, live: &LiveCheck) {
        self.0.adopt(live);
    }

    fn validate(&self, facts: &Facts<'_, 'a>) -> Vec<Finding> {
        let command = "gcloud compute health-checks describe CHECK --format=json > check.json";
        Vec::from_iter(no_health_check::is_not_given(facts, command.to_owned()))
    }

    /// The check is the user's own, so no object of the cluster sets it.
    fn set_check(&self, change: &CheckFields) -> Fix {
        self.set_live_check(change, None)
    }

    fn set_live_check(&self, change: &CheckFields, live: Option<&LiveCheck>) -> Fix {
        // gcloud refuses to update a check under the name of another protocol.
        let protocol = change
            .protocol
            .or(live.and_then(|live| live.fields.protocol))
            .unwrap_or(Protocol::Http);
        let name = shell_word(live.map_or("CHECK", |live| &live.name));
        let flags = [
            change
                .path
                .as_ref()
                .map(|path| format!("--request-path={}", shell_word(path.as_str()))),
            change.port.map(|port| match port {
                PortChoice::Fixed(port) => format!("--port={port}"),
                PortChoice::Serving => "--use-serving-port".to_owned(),
            }),
            change.host.as_ref().map(|host| format!("--host={}", shell_word(host))),
            change
                .grpc_service
                .as_ref()
                .map(|service| format!("--grpc-service-name={}", shell_word(service))),
            change.timing().map(|it| {
                format!(
                    "--check-interval={}s --timeout={}s",
                    it.interval_seconds, it.timeout_seconds
                )
            }),
        ];
        let mut fix = Fix::saying(
            "The check of a standalone NEG is your own, so if a tool such as Terraform made it, \
             change it there instead. Add --region for a regional check.",
        );
        if change.protocol.is_some() {
            fix = fix.say(
                "gcloud cannot change a check's protocol. If that differs, use `create` \
                    with a new name in place of `update`, and give the new check to the backend \
                    service.",
            );
        }
        fix.run(format!(
            "gcloud compute health-checks update {} {name} {}",
            protocol.name().to_lowercase(),
            joined(flags.into_iter().flatten(), " ")
        ))
    }

    /// Its backend service is the user's own, so only what holds for every NEG is known.
    fn timeouts(&self) -> Timeouts {
        Timeouts { rollout: timeouts::rollout(None), ..Timeouts::default() }
    }

    fn admit_checkers(&self) -> Fix {
        firewall_rule::for_backend(&self.0)
    }
}
