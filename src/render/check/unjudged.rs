//! Why something that leads to pods was seen and not judged.

use crate::check::Unclaimed;
use crate::clouds::unmodelled;

pub fn note(Unclaimed { object, class }: &Unclaimed) -> String {
    let of_service = object.tree["spec"]["loadBalancerClass"].as_str();
    let why = match (object.kind.as_str(), class.as_deref().or(of_service)) {
        ("Ingress" | "Service", Some(class)) => format!("its class is {class}"),
        ("Ingress", None) => "it has no class. For an ALB, set `ingressClassName: alb`".to_owned(),
        ("Service", None) => {
            "nothing shows which controller builds its load balancer. On GKE or Azure give \
             --provider. On AWS, a Service that has yet to be created can take the \
             loadBalancerClass service.k8s.aws/nlb"
                .to_owned()
        }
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
        (_, None) => {
            "it has no Gateway that was seen. If that is GKE's, add it to the input, or give \
             --provider gke"
                .to_owned()
        }
    };
    format!("{object} was seen and not judged: {why}.")
}
