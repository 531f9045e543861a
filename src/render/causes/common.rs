//! The words for what several controllers have in common.

use super::Words;
use super::phrases::{one_of, whole_number};
use crate::k8s::Object;
use crate::lb::ControllerInfo;
use crate::lb::common::{Advice, Cause, Expected};
use crate::model::findings::{PATH_PLACEHOLDER, Step};
use crate::model::phrases::statuses;

pub fn words(cause: &Cause, object: &Object, info: &ControllerInfo) -> Words {
    let builder = info.builder;
    match cause {
        Cause::BadValue { key, written, expected, is_fatal } => {
            let is =
                written.as_ref().map(|text| format!(", and is \"{text}\"")).unwrap_or_default();
            let result = if *is_fatal {
                "cannot apply the load balancer's settings"
            } else {
                "will not use it"
            };
            Words::of(format!(
                "in {object}, {key} must be {}{is}. So {builder} {result}",
                described(expected)
            ))
            .then("Correct the annotation.")
        }
        Cause::NotAString { key } => Words::of(format!(
            "in {object}, {key} is not a string, so Kubernetes refuses the object"
        ))
        .then("Put its value in quotes."),
        Cause::Misspelt { key, meant } => {
            Words::of(format!("{object} has the annotation {key}, which {builder} does not know"))
                .then(format!("The key is {meant}."))
        }
        Cause::Foreign { key, read_for, meant } => {
            let message =
                format!("{key} has no effect on {object}: that setting counts only {read_for}");
            let correction = if key == meant {
                "Set it there instead.".to_owned()
            } else {
                format!("The key here is {meant}.")
            };
            Words::of(message).then(correction)
        }
        Cause::PathWithTcp { key } => {
            Words::of(format!("the check only opens a TCP connection, so {key} has no effect"))
                .then("A path needs a check over HTTP or HTTPS.")
        }
        Cause::DefaultCheck { path, accepted, action, probe_path, probe_port } => {
            let on_port = probe_port.map(|port| format!(" on port {port}")).unwrap_or_default();
            let probe = match probe_path {
                Some(probe_path) => format!("asks for {probe_path}{on_port}"),
                None => format!("is of type {action}, and shows no path that does"),
            };
            Words::of(format!(
                "{builder} reads no probe and nothing sets a path, so {path} is checked and must \
                 answer {}. The readiness probe {probe}",
                statuses(accepted)
            ))
        }
        Cause::NetworkPolicyBlocks { port, is_checked } => {
            let result = if *is_checked {
                "the checks cannot reach the pods, though the kubelet's probes do"
            } else {
                "users' requests cannot reach the pods, though the check passes"
            };
            Words::of(format!(
                "{object} applies to the pods, and no policy admits any outside address to port \
                 {port}. So {result}"
            ))
        }
    }
}

pub fn advice(advice: &Advice) -> Vec<Step> {
    let sentence = match advice {
        Advice::Split { kind } => format!(
            "An annotation covers every backend of the {kind}, and they need different checks. \
             First give this backend a separate {kind}."
        ),
        Advice::AdmitPrivateRanges => "Add a policy that admits the load balancer. This one \
                                       admits all private addresses, those of other pods too: \
                                       narrow it to the load balancer's subnets."
            .to_owned(),
        Advice::AdmitClients => "Add a policy that admits both clients and nodes, since either \
                                 address can arrive. Narrow it to your own ranges where you can."
            .to_owned(),
        Advice::IfPortDiffers { key, value } => format!(
            "If that path is on another port than the one that is checked now, add {key}= with \
             {value}."
        ),
        Advice::Behind(balancer) => format!("Behind {balancer}:"),
    };
    vec![Step::Say(sentence)]
}

fn described(expected: &Expected) -> String {
    match expected {
        Expected::OneOf(allowed) => one_of(allowed),
        Expected::Number(range) => whole_number(range),
        Expected::Statuses(range) => {
            format!("a list or a range of codes from {} to {}", range.start(), range.end())
        }
        Expected::Path => format!("a path that starts with a slash, other than {PATH_PLACEHOLDER}"),
        Expected::ServicePort => "a number, or the name of a port of the Service".to_owned(),
    }
}
