use super::lb_errors;
use crate::lb::{Basis, Facts, Finding, Fix, Rule, Spot};
use crate::model::lb_log::Cause;
use crate::model::stages::{Severity, Stage};
use crate::model::web_servers::{self, WebServer};

pub static RULE: Rule = Rule {
    code: "short-keep-alive",
    stage: Stage::Connections,
    severity: Severity::Info,
    summary: "the app closes an idle connection before the load balancer does",
    explanation: "A request that is sent just as the app closes gets 502. POSTs suffer most, \
        since Google tries a GET again. Google reuses a connection for 600 s, and an ALB for its \
        idle timeout.",
    fix: "Make the app's keep-alive longer: 620 s behind Google. The finding gives its server's \
        setting.",
    conditions: &[is_short],
    on_pod: None,
};

/// Google's own margin over its 600 s.
const MARGIN_SECONDS: i64 = 20;

fn is_short(facts: &Facts<'_, '_>) -> Option<Finding> {
    let (reuse_seconds, keep_alive) = (facts.reuse_seconds()?, facts.keep_alive());
    if keep_alive.outlasts(reuse_seconds)? {
        return None;
    }

    let mut message = format!(
        "{}, and {} reuses a connection for {reuse_seconds} s. A request that is sent just as the \
        app closes gets 502",
        keep_alive.describe(),
        facts.info.cloud
    );
    if !keep_alive.is_seen() {
        message += ". This is inferred, and the app's own configuration may say otherwise";
    }
    let (pod, container) = facts.serving_container()?;
    let finding = RULE
        .finding(Spot::new(&pod.object, container.line), message)
        .basis(if keep_alive.is_seen() { Basis::Seen } else { Basis::Objects })
        .fix(Fix::saying(setting(facts.web_server(), reuse_seconds)));
    Some(lb_errors::confirm(facts, Cause::KeepAlive, finding))
}

/// How to outlast a load balancer that reuses connections for that long.
pub fn setting(server: Option<&WebServer>, reuse_seconds: i64) -> String {
    let seconds = reuse_seconds.saturating_add(MARGIN_SECONDS);
    server.map_or_else(|| web_servers::setting_of_unknown(seconds), |it| it.setting(seconds))
}
