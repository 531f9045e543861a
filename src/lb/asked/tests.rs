//! What a failed question means behind a Gateway, which reports no health in the cluster.

use std::time::Duration;

use foldhash::HashMap;

use serde_json::json;

use crate::k8s::{Store, load};
use crate::lb::{Case, Cause, Observed, Subject, Topology, add_to, rules};
use crate::model::findings::Severity;
use crate::model::observation::Outcome;
use crate::model::probing::{Answer, Exchange, Inquiry, NextStep, Transcript};

const ROUTE_AND_SERVICE: &str = "
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: web, port: 80}]}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
";

const POLICY: &str = "
apiVersion: networking.gke.io/v1
kind: HealthCheckPolicy
metadata: {name: web}
spec:
  targetRef: {group: '', kind: Service, name: web}
  default:
    config: {type: HTTP, httpHealthCheck: {portSpecification: USE_SERVING_PORT, requestPath: /a}}
";

const GATEWAYS_BACKEND: &str = "gkegw1-ab12-default-web-80-0123456789ab";
/// An Ingress gives its backend service the name of the NEG.
const NEG: &str = "k8s1-01234567-default-web-80-0123abcd";

fn pod_healthy_in(backend_service: &str) -> String {
    let neg = format!("Key{{{NEG:?}, zone: \"a\"}}");
    let service = format!("Key{{{backend_service:?}}}");
    let message =
        format!("Pod has become Healthy in NEG {neg:?} attached to BackendService {service:?}.");
    let gate = json!({
        "type": "cloud.google.com/load-balancer-neg-ready",
        "status": "True",
        "reason": "LoadBalancerNegReady",
        "message": message,
    });
    let ready = json!({"type": "ContainersReady", "status": "True"});
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web-0", "labels": {"app": "web"}},
        "spec": {"containers": [{"name": "app", "ports": [{"containerPort": 8080}]}]},
        "status": {"podIP": "192.0.2.7", "conditions": [ready, gate]},
    });
    pod.to_string()
}

fn always_answering(status: u16, inquiry: Inquiry) -> Transcript {
    let answer = Answer::new(Outcome::Status(status), Duration::from_millis(5));
    let mut transcript = Transcript::new(inquiry);
    while let NextStep::Ask(attempts) = transcript.next() {
        for attempt in attempts {
            transcript.exchanges.push(Exchange { attempt, result: Ok(answer.clone()) });
        }
    }
    transcript
}

/// The severity of what asking finds, where the pod gives this status to every question.
fn severity(objects: &[&str], status: u16) -> Severity {
    let input = load("test", objects.join("\n---\n").as_bytes(), None);
    assert_eq!(input.errors, []);
    let mut store = Store::default();
    for object in input.objects {
        add_to(&mut store, object).unwrap();
    }
    let topology = Topology::new(&store, None);
    let modelled = topology.model();
    let (backend, modelled) = &modelled[0];
    let model = modelled.model.as_deref().unwrap();
    let unasked = Subject {
        topology: &topology,
        backend,
        reported: &modelled.reported,
        observed: &Observed::default(),
        checked_paths: &HashMap::default(),
    };
    let inquiries = Case::new(unasked, model).inquiries();
    let probes = inquiries.into_iter().map(|inquiry| always_answering(status, inquiry)).collect();
    let observed = Observed { probes, ..Observed::default() };
    let problems = rules::problems(Subject { observed: &observed, ..unasked }, Some(model));
    let asked = problems.iter().find(|problem| matches!(problem.cause, Cause::Asked(_)));
    asked.unwrap().severity
}

#[test]
fn a_pod_that_passed_the_real_check_is_not_called_failing_for_refusing_probelens() {
    let pod = pod_healthy_in(GATEWAYS_BACKEND);
    for status in [302, 401, 404] {
        assert_eq!(severity(&[ROUTE_AND_SERVICE, &pod], status), Severity::Info, "{status}");
    }
}

#[test]
fn an_open_gate_excuses_no_other_check_and_no_broken_app() {
    let behind_ingress = pod_healthy_in(NEG);
    assert_eq!(severity(&[ROUTE_AND_SERVICE, &behind_ingress], 404), Severity::Critical);
    let pod = pod_healthy_in(GATEWAYS_BACKEND);
    assert_eq!(severity(&[ROUTE_AND_SERVICE, &pod, POLICY], 404), Severity::Critical);
    assert_eq!(severity(&[ROUTE_AND_SERVICE, &pod], 503), Severity::Critical);
}
