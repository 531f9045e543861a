//! The words for GKE's standalone NEGs.

use super::Words;
use crate::k8s::Object;
use crate::lb::gke::service::{Advice, Cause};
use crate::model::findings::Step;
use crate::model::intent::{PortChoice, Timing};
use crate::model::protocol::Protocol;
use crate::model::text::shell_word;

pub fn words(cause: &Cause, object: &Object) -> Words {
    let refused = |fault: &str| {
        Words::of(format!(
            "in {object}, the annotation cloud.google.com/neg {fault}. So GKE makes no NEG"
        ))
    };
    match cause {
        Cause::NegNotJson => refused("cannot be read")
            .then("Write it as '{\"exposed_ports\":{\"80\":{}}}', with the Service's port."),
        Cause::NoSuchExposedPort { port } => {
            refused(&format!("exposes port {port}, which the Service does not have"))
                .then("Give the number of the Service's own port.")
        }
        Cause::NamedNegWithIngress => {
            refused("gives a NEG a name, which is not allowed with \"ingress\": true")
                .then("Remove the name, or give the Ingress a Service of its own.")
        }
        Cause::LivePathDiffers { check, path, probe_path } => Words::of(format!(
            "the health check {check} asks for {path}, and the readiness probe asks for \
             {probe_path}"
        )),
    }
}

pub fn advice(advice: &Advice) -> Vec<Step> {
    let Advice::UpdateCheck { live, change } = advice;
    // gcloud refuses to update a check under the name of another protocol.
    let protocol = change.protocol.or(live.as_ref().and_then(|live| live.protocol));
    let protocol = protocol.unwrap_or(Protocol::Http).name().to_lowercase();
    let mut command = format!(
        "gcloud compute health-checks update {protocol} {}",
        shell_word(live.as_ref().map_or("CHECK", |live| &live.name))
    );
    if let Some(path) = &change.path {
        command += &format!(" --request-path={}", shell_word(path.as_str()));
    }
    match change.port {
        Some(PortChoice::Fixed(port)) => command += &format!(" --port={port}"),
        Some(PortChoice::Serving) => command += " --use-serving-port",
        None => {}
    }
    if let Some(host) = &change.host {
        command += &format!(" --host={}", shell_word(host));
    }
    if let Some(service) = &change.grpc_service {
        command += &format!(" --grpc-service-name={}", shell_word(service));
    }
    if let Some(Timing { interval_seconds, timeout_seconds }) = change.timing {
        command += &format!(" --check-interval={interval_seconds}s --timeout={timeout_seconds}s");
    }
    let mut text = "The check of a standalone NEG is your own, so change it where you made it, or \
                    with this command. Add --region for a regional check."
        .to_owned();
    if change.protocol.is_some() {
        text += " gcloud cannot change a check's protocol. If that differs, use `create` with a \
                 new name in place of `update`, and give the new check to the backend service.";
    }
    vec![Step::Say(text), Step::Run(command)]
}
