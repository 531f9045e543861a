//! The words for what Azure's controllers do.

use super::Words;
use crate::k8s::Object;
use crate::lb::azure::{Advice, Cause, WhyNotAdopted};
use crate::model::findings::Step;
use crate::model::protocol::Protocol;

pub fn words(cause: &Cause, object: &Object) -> Words {
    match cause {
        Cause::AppProtocol { name, probe_path } => {
            let probe = probe_path
                .as_ref()
                .map(|path| format!(", while the readiness probe asks for {path}"));
            Words::of(format!(
                "the port's appProtocol {name} turns Azure's probe into GET /{}. Unless / answers \
                 200, every node is marked down and connections hang",
                probe.unwrap_or_default()
            ))
        }
        Cause::SlowProbes { seconds } => Words::of(format!(
            "in {object}, the probe's interval times its number of probes is {seconds} s. It must \
             be under 120 s, or Azure cannot apply the load balancer's settings"
        ))
        .then("Lower the number of probes."),
        Cause::ProbeNotAdopted { why, path } => {
            let why = match why {
                WhyNotAdopted::DefaultBackend => {
                    "a default backend gets neither a probe nor the annotations"
                }
                WhyNotAdopted::NotHttp => "it is not an httpGet probe",
                WhyNotAdopted::PortUndeclared => {
                    "its container does not list the target port under `ports`"
                }
                WhyNotAdopted::OtherContainer => {
                    "it is not in the first regular container that lists the target port"
                }
            };
            Words::of(format!(
                "Application Gateway will not copy the readiness probe: {why}. So it checks \
                 {path}, and answers 502 if that fails"
            ))
        }
        Cause::ProbeProtocolDiffers { is_probe_tls } => {
            let of_traffic = Protocol::over(!is_probe_tls);
            Words::of(format!(
                "Application Gateway copies a probe over {}, and sends users' requests over \
                 {of_traffic}. The two must be the same",
                Protocol::over(*is_probe_tls)
            ))
            .then(format!(
                "Give the container a readiness probe on a port that speaks {of_traffic}."
            ))
        }
    }
}

pub fn advice(advice: &Advice) -> Vec<Step> {
    let sentence = match advice {
        Advice::OnlyConnect { path_key, path } => {
            const CONNECT: &str = "a TCP one, which reaches only ready pods";
            match path {
                Some(path) => format!(
                    "No port of the Service leads to the readiness probe's port, so make Azure's \
                     probe {CONNECT}. If the serving port answers {path} too, as ingress-nginx \
                     does, set {path_key}={path} instead."
                ),
                None => format!(
                    "Make Azure's probe {CONNECT}. If the port has a path that answers 200, set it \
                     in {path_key} instead."
                ),
            }
        }
        Advice::DeclarePort(port) => {
            format!("List port {port} in that container, and the probe is copied.")
        }
        Advice::MakeItARule => "Make the default backend a rule for the path /.".to_owned(),
        Advice::OpenSecurityGroup => "The network security group must admit the probes to the \
                                      checked port: from the tag AzureLoadBalancer, or from the \
                                      subnet of an Application Gateway."
            .to_owned(),
    };
    vec![Step::Say(sentence)]
}
