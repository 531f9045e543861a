//! The notes of a report that depend on the kind of load balancer.

use crate::check::{BackendReport, Report, Unclaimed};
use crate::lb::unmodelled;
use crate::model::probers::Provider;

/// Why something that was seen is not judged.
pub fn unjudged(Unclaimed { object, class }: &Unclaimed) -> String {
    let of_service = object.tree["spec"]["loadBalancerClass"].as_str();
    let why = match (object.kind.as_str(), class.as_deref().or(of_service)) {
        ("Ingress" | "Service", Some(class)) => format!("its class is {class}"),
        ("Ingress", None) => "it has no class. For an ALB, set `ingressClassName: alb`".to_owned(),
        ("Service", None) => "nothing shows which controller builds its load balancer. On GKE or \
                              Azure give --provider, and on AWS give it a loadBalancerClass, such \
                              as service.k8s.aws/nlb"
            .to_owned(),
        _ if object.group == unmodelled::OBSOLETE_GROUP => format!(
            "{} is obsolete. Move it to gateway.networking.k8s.io/v1",
            object.tree["apiVersion"].text()
        ),
        ("TCPRoute" | "TLSRoute" | "UDPRoute", _) => {
            "routes of that kind are not modelled".to_owned()
        }
        ("TargetGroupBinding", _) => "its check is set outside the cluster".to_owned(),
        (kind, _) if kind.starts_with("MultiCluster") => {
            "multi-cluster Services are not modelled".to_owned()
        }
        _ if unmodelled::has_imported_backend(object) => {
            "a backend is a multi-cluster Service, and those are not modelled".to_owned()
        }
        (_, Some(class)) => format!("its Gateway's class is {class}"),
        (_, None) => "it has no Gateway that was seen".to_owned(),
    };
    format!("{object} was seen and not judged: {why}.")
}

/// What a failing check leads to, where that is not what GKE's users know.
pub fn notes(report: &Report) -> Vec<String> {
    let is_at_risk_on_aws = |backend: &BackendReport| {
        backend.controller.prober.provider == Some(Provider::Aws)
            && backend.check.is_some()
            && backend.has_fault()
    };
    let mut notes = Vec::new();
    if report.backends.iter().any(is_at_risk_on_aws) {
        let note = "When every target fails its check, AWS sends traffic to all of them, so users \
                    may notice nothing. But a broken pod is then not taken out, one that passes \
                    gets all the load, and with a readiness gate a rollout never ends.";
        notes.push(note.to_owned());
    }
    notes
}
