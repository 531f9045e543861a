use super::lb_errors;
use crate::lb::{Facts, Finding, Fix, Rule, Spot, TimeoutChange};
use crate::model::lb_log::Cause;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "short-timeout",
    stage: Stage::Connections,
    severity: Severity::Info,
    summary: "the load balancer ends requests or WebSockets that are meant to last",
    explanation: "Google and Application Gateway wait 30 s by default, and an ALB 60 s. nginx's \
        timeout annotations do nothing here, but show that more is expected. Google's classic \
        load balancer and Application Gateway also end a WebSocket that is in use.",
    fix: "Raise `timeoutSec` in a BackendConfig or GCPBackendPolicy, an ALB's \
        `idle_timeout.timeout_seconds`, or Application Gateway's `request-timeout`.",
    conditions: &[is_below_annotation, ends_websockets],
    on_pod: None,
};

const NGINX_TIMEOUTS: [&str; 4] = [
    "nginx.ingress.kubernetes.io/proxy-read-timeout",
    "nginx.ingress.kubernetes.io/proxy-send-timeout",
    "nginx.org/proxy-read-timeout",
    "nginx.org/proxy-send-timeout",
];

const NGINX_WEBSOCKETS: &str = "nginx.org/websocket-services";

/// The words that mark a port or a path as one for WebSockets.
const WEBSOCKET_WORDS: [&str; 5] = ["ws", "wss", "websocket", "websockets", "socket.io"];

/// What a fix gives a WebSocket. A timeout of ten minutes or more was chosen with them in mind.
const WEBSOCKET_SECONDS: i64 = 3600;
const LEAST_WEBSOCKET_SECONDS: i64 = 600;

fn is_below_annotation(facts: &Facts<'_, '_>) -> Option<Finding> {
    let timeout = request_seconds(facts)?;
    let annotations = facts.backend.frontends().flat_map(|frontend| {
        NGINX_TIMEOUTS.into_iter().filter_map(|key| {
            let node = &frontend.object.annotations()[key];
            let seconds: u32 = node.text().trim_end_matches('s').parse().ok()?;
            Some((i64::from(seconds), key, Spot::new(&frontend.object, node.line)))
        })
    });
    let (expected, key, at) = annotations.filter(|it| it.0 > timeout).max_by_key(|it| it.0)?;

    let message = format!(
        "{} waits only {timeout} s for an answer, and {} expects {expected} s. Only nginx reads \
        its annotation {key}",
        facts.info.cloud, at.object
    );
    Some(raise_to(facts, expected, RULE.finding(at, message).reason("annotation")))
}

fn ends_websockets(facts: &Facts<'_, '_>) -> Option<Finding> {
    let timeout = request_seconds(facts).filter(|&timeout| timeout < LEAST_WEBSOCKET_SECONDS)?;
    if !facts.timeouts.ends_busy_websockets {
        return None;
    }
    let (sign, at) = sign_of_websockets(facts)?;
    let message = format!(
        "{} ends a WebSocket after {timeout} s, even while it is in use, and {sign} suggests \
        that there are some",
        facts.info.cloud
    );
    Some(raise_to(facts, WEBSOCKET_SECONDS, RULE.finding(at, message).reason("websocket")))
}

fn sign_of_websockets(facts: &Facts<'_, '_>) -> Option<(String, Spot)> {
    let has_word = |text: &str| text.split(['/', '-']).any(|word| WEBSOCKET_WORDS.contains(&word));
    let target = facts.target()?;
    if has_word(&target.port.name) || has_word(&target.port.app_protocol) {
        return Some(("the Service's port".to_owned(), target.at_port()));
    }
    facts.backend.uses.iter().find_map(|one| {
        let listed = one.frontend.object.annotations()[NGINX_WEBSOCKETS].text();
        if listed.split(',').any(|name| name.trim() == one.reference.service.name) {
            return Some((format!("the annotation {NGINX_WEBSOCKETS}"), one.spot()));
        }
        let path = one.reference.paths.iter().find(|path| has_word(path))?;
        Some((format!("the path {path}"), one.spot()))
    })
}

fn request_seconds(facts: &Facts<'_, '_>) -> Option<i64> {
    facts.prediction().filter(|prediction| prediction.is_created)?;
    facts.timeouts.request_seconds
}

fn raise_to(facts: &Facts<'_, '_>, seconds: i64, finding: Finding) -> Finding {
    let change = facts.model.map(|model| model.set_timeout(TimeoutChange::RequestSeconds(seconds)));
    let fix = Fix::saying(format!("Let the load balancer wait {seconds} s."));
    lb_errors::confirm(facts, Cause::Timeout, finding.fix(fix.and(change.unwrap_or_default())))
}
