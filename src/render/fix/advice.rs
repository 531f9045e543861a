//! The words for the steps of a fix that are not edits.

use super::Kubectl;
use crate::lb::ControllerInfo;
use crate::lb::fixes::{Advice, Caution};
use crate::model::findings::{PATH_PLACEHOLDER, Step};
use crate::render::causes;
use crate::yaml::write;

pub fn steps(advice: &Advice, info: &ControllerInfo, kubectl: &Kubectl) -> Vec<Step> {
    let kind = info.settings_kind;
    let sentence = match advice {
        Advice::PointCheckAt { path, port: None } => {
            format!("Point the check at {path} with a {kind}.")
        }
        Advice::PointCheckAt { path, port: Some(port) } => {
            format!("Point the check at {path} on port {port} with a {kind}.")
        }
        Advice::PathIsOf { probe_name } => format!("That is the path of the {probe_name}."),
        Advice::ProbeIsReadOnce => format!(
            "Editing the probe will not do it: {} reads the probe only when it creates the check.",
            info.builder
        ),
        Advice::ChoosePath => {
            format!("Give the check a path that answers 200 without a login, in a {kind}.")
        }
        Advice::NoGrpcChecks => {
            "This load balancer makes no gRPC checks here, so a server that speaks only gRPC \
             needs an HTTP port for this."
                .to_owned()
        }
        Advice::CheckOverGrpc => {
            format!("Make the check a gRPC one, like the probe, with a {kind}.")
        }
        Advice::ExistingCheckKeeps { path } => {
            format!("A check that exists keeps its old path, so write {path} down in a {kind} too.")
        }
        Advice::IsSetAlready { path } => format!(
            "The {kind} sets {path} already. Once it is applied, {} needs a few minutes to move the check.",
            info.builder
        ),
        Advice::FollowUp(problem) => {
            let words = causes::words(problem, info);
            let lead = format!("That alone would leave another fault: {}.", words.message);
            return [vec![Step::Say(lead)], super::advice_for(problem, info, kubectl)].concat();
        }
        Advice::Remains(problem) => {
            let words = causes::words(problem, info);
            let lead = format!("No manifest mends what is left then: {}.", words.message);
            return [vec![Step::Say(lead)], super::advice_for(problem, info, kubectl)].concat();
        }
        Advice::KeepPath { path } => format!("Write {path} down in a {kind}."),
        Advice::FollowServingPort => "Let the check follow the serving port.".to_owned(),
        Advice::CheckPort(port) => format!("Check port {port}."),
        Advice::SetCheckType(protocol) => format!("Set the check's type to {protocol}."),
        Advice::ProbesNeedTls => "The probes on that port need `scheme: HTTPS` too.".to_owned(),
        Advice::SetTargetPort(port) => format!("Set the Service's targetPort to {port}."),
        Advice::NameContainerPort(name) => {
            format!("Give the name {name} to the container's port that serves the app.")
        }
        Advice::SelectByLabel { owner, key, value } => {
            format!("Select only {owner}, by its label {key}={value}.")
        }
        Advice::AddLabel { owner, key, value } => {
            format!("Give the pods of {owner} the label {key}={value}, and select by it.")
        }
        Advice::RelabelJob { owner, key, value } => format!(
            "Give the pods of {owner} the label {key}={value}. A Job that exists must be deleted and \
             created again for that."
        ),
        Advice::Mind(warning) => caution(warning),
        Advice::LookAtApp => "The app itself is starting or failing, so look there:".to_owned(),
        Advice::Kubectl { namespace, arguments } => {
            return vec![Step::Run(kubectl.command(namespace.as_deref(), arguments))];
        }
        Advice::Apply(object) => return vec![Step::Yaml(write::block(object, 0))],
        Advice::Gke(advice) => return causes::gke::advice(advice),
        Advice::Common(advice) => return causes::common::advice(advice),
        Advice::GkeService(advice) => return causes::gke_service::advice(advice),
        Advice::Aws(advice) => return causes::aws::advice(advice),
        Advice::Azure(advice) => return causes::azure::advice(advice),
        Advice::Rollout(advice) => return causes::rollout::advice(advice),
        Advice::Asked(advice) => return causes::asked::advice(advice),
        Advice::Cloud(advice) => return causes::cloud::advice(advice),
    };
    vec![Step::Say(sentence)]
}

pub fn caution(caution: &Caution) -> String {
    match caution {
        Caution::FillInPath => {
            format!("Only you know that path: put it in place of {PATH_PLACEHOLDER}.")
        }
        Caution::QueryIsLeftOut { path } => format!(
            "The probe's query is left out, since queries can hold secrets: add it to {path} if the \
             app needs it."
        ),
        Caution::PathFailsNow { path, outcome } => {
            format!(
                "First make {path} answer 200: it answers {outcome} now, which would fail the check."
            )
        }
        Caution::HeadersAreLost { path, names } => format!(
            "The check will not send the probe's {}, so {path} must answer without that.",
            names.join(" and ")
        ),
        Caution::OnlyIfTls => "Do this only if the app really serves TLS there.".to_owned(),
        Caution::PortMayBeUndeclared(port) => {
            format!(
                "If the app does listen on {port}, list that under the container's `ports` instead."
            )
        }
        Caution::RelabelFirst => "Change the selector only once the relabelled pods are ready, or \
                                  the Service will have no endpoints."
            .to_owned(),
        Caution::SettingsAreUnknown => {
            "Only you know what it was meant to set, such as a security policy: add that first."
                .to_owned()
        }
    }
}
