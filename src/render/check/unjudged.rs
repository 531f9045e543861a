//! Why something that leads to pods was seen and not judged.

use crate::check::Unclaimed;
use crate::clouds::gke::gateway::is_multi_cluster;
use crate::clouds::{by_marks, unmodelled};
use crate::model::phrases::listed;
use crate::model::probers::Provider;

const MAX_BACKENDS_NAMED: usize = 3;

pub fn note(Unclaimed { object, class, backends }: &Unclaimed) -> String {
    if !backends.is_empty() {
        let backends = listed(backends.iter(), MAX_BACKENDS_NAMED);
        return format!("{object} leads to {backends}, which was seen and not judged.");
    }
    let of_service = object.tree["spec"]["loadBalancerClass"].as_str();
    let why = match (object.kind.as_str(), class.as_deref().or(of_service)) {
        ("Ingress" | "Service", Some(class)) => format!("its class is {class}"),
        ("Ingress", None) if by_marks(object) == Some(Provider::Azure) => {
            "it has no class. For Application Gateway, set `ingressClassName: \
             azure-application-gateway`"
                .to_owned()
        }
        ("Ingress", None) => "it has no class. For an ALB, set `ingressClassName: alb`".to_owned(),
        ("Service", None) => {
            "nothing shows which cloud builds its load balancer. Give --provider".to_owned()
        }
        _ if object.group == unmodelled::OBSOLETE_GROUP => format!(
            "{} is obsolete. Move it to gateway.networking.k8s.io/v1",
            object.tree["apiVersion"].text()
        ),
        ("TCPRoute" | "TLSRoute" | "UDPRoute", _) => {
            "routes of that kind are judged only behind AWS's GatewayClass".to_owned()
        }
        ("TargetGroupBinding", _) => "it names no port of a Service".to_owned(),
        (kind, _) if kind.starts_with("MultiCluster") => {
            "multi-cluster Services are not modelled".to_owned()
        }
        (_, Some(class)) if is_multi_cluster(class) => {
            "its Gateway is a multi-cluster one. There each backend, and the target of its \
             HealthCheckPolicy, must be a ServiceImport"
                .to_owned()
        }
        (_, Some(class)) => format!("its Gateway's class is {class}"),
        (_, None) => {
            "it has no Gateway that was seen. If that is GKE's, add it to the input, or give \
             --provider gke"
                .to_owned()
        }
    };
    format!("{object} was seen and not judged: {why}.")
}
