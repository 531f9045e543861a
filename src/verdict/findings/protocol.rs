//! `protocol-mismatch`.

use super::Rule;
use crate::model::findings::Step;
use crate::model::findings::traffic::PROTOCOL_MISMATCH;
use crate::model::observation::{Mismatch, Outcome};
use crate::model::probers::GOOGLE_HC;
use crate::verdict::evidence::Series;
use crate::verdict::judgement::Divergence;
use crate::verdict::words::{Advisor, say};

pub static RULE: Rule = Rule {
    kind: &PROTOCOL_MISMATCH,
    divergence: Some(Divergence::Protocol),
    holds: |check, _| check.is_protocol_error(),
    headline: |check| format!("{check} speaks the wrong protocol"),
    message: |check, _| {
        let what = match check.outcome {
            Outcome::Protocol(Mismatch::PlainToTls) => {
                "speaks plain HTTP, and this port expects TLS"
            }
            Outcome::Protocol(Mismatch::TlsToPlain) => {
                "speaks TLS, and this port expects plain HTTP"
            }
            _ => "asks for HTTP/2, and this port does not offer h2 in ALPN",
        };
        format!("{} {what}", check.prober.label)
    },
    fix,
};

fn fix(check: &Series, advisor: &Advisor<'_>) -> Vec<Step> {
    let (protocol, or_else) = match check.outcome {
        Outcome::Protocol(Mismatch::PlainToTls) => ("HTTPS", ""),
        Outcome::Protocol(Mismatch::TlsToPlain) => ("HTTP", ""),
        _ => ("HTTPS", "make the app offer h2 in ALPN. Or else "),
    };
    let advice = format!("{or_else}tell the load balancer that this port speaks {protocol}.");
    if *advisor.prober != GOOGLE_HC {
        return vec![say(advice)];
    }
    vec![
        say(advice + " Give the Service's port a name, since GKE ignores a number here:"),
        advisor.annotate(
            "service SERVICE --overwrite",
            "cloud.google.com/app-protocols",
            &format!(r#"{{"PORT-NAME":"{protocol}"}}"#),
        ),
        say("If a BackendConfig sets healthCheck.type, change that too. Behind a Gateway, set \
             the port's appProtocol instead. `probelens check` prints the fix with the real names."),
    ]
}
