use super::shared::bad_answer::check_http_port;
use super::shared::seen;
use super::wrong_check_port;
use crate::lb::{Basis, Description, Facts, Finding, PodRule, Prediction, Rule};
use crate::model::check::CheckFields;
use crate::model::intent::Intent;
use crate::model::observation::{Mismatch, Outcome};
use crate::model::probers::Prober;
use crate::model::protocol::Protocol;
use crate::model::requests::{Answer, Conclusion, Purpose};
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "protocol-mismatch",
    stage: Stage::HealthCheck,
    severity: Severity::Critical,
    summary: "the load balancer speaks plain HTTP to a TLS port, or the reverse",
    explanation: "A load balancer speaks plain HTTP/1.1 unless it is told otherwise. With the \
        `reason` `traffic`, users' requests are affected and the check is not. It is a warning \
        where it is only `likely`, as on port 443, or where a port serves `grpc`.",
    fix: "On GKE, name the Service's port, and give that name HTTP, HTTPS or HTTP2, which always \
        uses TLS. A BackendConfig's `type` must agree.\n\n    \
        kubectl annotate service SERVICE --overwrite \
        'cloud.google.com/app-protocols={\"PORT-NAME\":\"HTTPS\"}'\n\n\
        Behind a Gateway, set `appProtocol`. For an ALB or Application Gateway, set \
        `backend-protocol`. For a layer-4 balancer, set the check's own protocol.",
    conditions: &[
        |facts| seen::failure(&RULE, facts),
        of_check,
        tls_to_kube_proxy,
        of_traffic,
        seen_in_users_request,
        is_likely,
        cannot_carry_grpc,
    ],
    on_pod: Some(PodRule { severity, describe }),
};

fn of_check(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods()?;
    let finding = shown_by_probe(
        facts,
        prediction,
        prediction.checked_port()?,
        prediction.check.protocol,
        "checks",
    )?;
    // A port can speak both, and then it is the answer that counts.
    let is_answered = facts.transcripts().any(|asked| asked.conclusion == Conclusion::Passes);
    (!is_answered).then(|| finding.follows([&wrong_check_port::RULE]))
}

fn tls_to_kube_proxy(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.prediction().filter(|it| it.can_be_judged && !it.checks_pods)?;
    let protocol = Some(prediction.check.protocol).filter(|protocol| protocol.is_tls())?;
    let message = format!(
        "the check asks kube-proxy in {protocol}, and it speaks only plain HTTP. So every node fails"
    );
    let fix = facts.set_check("Check over HTTP.", CheckFields::of_protocol(Protocol::Http));
    Some(RULE.finding(prediction.spot(|at| &at.protocol), message).reason("kube-proxy").fix(fix))
}

fn of_traffic(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods()?;
    let finding = shown_by_probe(
        facts,
        prediction,
        prediction.target.serving_port()?,
        prediction.traffic_protocol,
        "sends users' requests to",
    )?;
    let is_served = |answer: &Answer| answer.outcome.status().is_some_and(|status| status != 400);
    let is_answered =
        facts.transcripts().any(|asked| asked.answer(Purpose::Traffic).is_some_and(is_served));
    (!is_answered).then(|| finding.reason("traffic").stage(Stage::Traffic))
}

fn shown_by_probe(
    facts: &Facts<'_, '_>,
    prediction: &Prediction<'_>,
    port: u16,
    sent: Protocol,
    verb: &str,
) -> Option<Finding> {
    let (probe, http) = prediction.target.http_probe_on(Some(port))?;
    if http.is_tls == sent.is_tls() || !sent.has_paths() {
        return None;
    }
    let at = match &prediction.settings {
        Some(settings)
            if sent != prediction.traffic_protocol && settings.fields.protocol == Some(sent) =>
        {
            settings.at.protocol.clone()
        }
        _ => facts.at_port(),
    };
    let message = format!(
        "the load balancer {verb} port {port} in {}, but the {} shows that the port speaks {}",
        name(sent),
        probe.spec.name(),
        name(Protocol::over(http.is_tls))
    );
    Some(RULE.finding(at, message).fix(facts.speak_on(Some(port), http.is_tls)))
}

fn seen_in_users_request(facts: &Facts<'_, '_>) -> Option<Finding> {
    let (port, mismatch) = facts.transcripts().find_map(|asked| {
        let exchange = asked.exchange(Purpose::Traffic)?;
        let Outcome::Protocol(mismatch) = exchange.answer()?.outcome else { return None };
        Some((exchange.attempt.request.port, mismatch))
    })?;
    let fix = match mismatch {
        Mismatch::PlainToTls => facts.speak_on(Some(port), true),
        Mismatch::TlsToPlain => facts.speak_on(Some(port), false),
        Mismatch::NoHttp2 => facts.model?.set_traffic_protocol(Protocol::Https),
    };
    let message = format!("users' requests to port {port} fail: {}", Outcome::Protocol(mismatch));
    Some(
        RULE.finding(facts.at_port(), message)
            .reason("traffic")
            .stage(Stage::Traffic)
            .basis(Basis::Seen)
            .fix(fix),
    )
}

fn is_likely(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods()?;
    let (target, number) = (prediction.target, prediction.checked_port());
    let mut declared = target.pods.iter().flat_map(|pod| pod.spec.ports());
    let name = declared.find(|port| Some(port.number) == number).map_or("", |port| &port.name);
    let plain_probe = target.http_probe_on(number).map(|(probe, _)| probe);
    let is_proved_plain = plain_probe.is_some_and(|probe| probe.pod.is_ready() == Some(true));
    // On the serving port a type can be copied from an example, but on another it was chosen.
    let is_chosen = prediction.is_protocol_set() && !prediction.checks_serving_port();
    let is_known = facts.is_known_to_pass() || facts.searched().is_some();
    if prediction.check.protocol != Protocol::Http
        || is_chosen
        || is_known
        || is_proved_plain
        || name == "http"
    {
        return None;
    }

    // The Service's side of a port is often named for what users speak, so it counts for least.
    let port = target.port;
    let service_counts =
        plain_probe.is_none() && prediction.checks_serving_port() && number != Some(80);
    let is_named_https = (plain_probe.is_none() && name == "https")
        || (service_counts && (port.name == "https" || port.target.to_string() == "https"));
    let sign = match number {
        Some(number @ (443 | 8443)) => format!("port {number}"),
        _ if is_named_https => "a port named https".to_owned(),
        _ if service_counts && port.app_protocol.eq_ignore_ascii_case("https") => {
            format!("a port with the appProtocol {}, which it does not take up", port.app_protocol)
        }
        _ => return None,
    };
    let mut fix =
        facts.speak_on(number, true).caution("Do this only if the app really serves TLS there.");
    if let Some(probe) = plain_probe {
        fix = fix.and(probe.switch_port_to_tls());
    }
    let finding = RULE.finding(
        target.at_port(),
        format!("the load balancer speaks plain HTTP to {sign}, where TLS is likely"),
    );
    Some(
        finding
            .reason("likely")
            .severity(Severity::Warning)
            .follows([&wrong_check_port::RULE])
            .fix(fix),
    )
}

fn cannot_carry_grpc(facts: &Facts<'_, '_>) -> Option<Finding> {
    let Prediction { target, traffic_protocol, .. } = *facts.check_at_pods()?;
    let port = target.serving_port();
    let http_probe = target.http_probe_on(port).map(|(_, http)| http);
    let has_grpc_probe =
        target.probes().any(|probe| probe.spec.action == "grpc" && probe.port() == port);
    let sign = if target.is_named_for_grpc() {
        "the port is named for gRPC"
    } else if has_grpc_probe && !facts.is_known_to_pass() {
        "a probe shows that the serving port speaks gRPC"
    } else {
        return None;
    };
    // The kubelet's gRPC probes never use TLS.
    let fix =
        facts.model?.speak_grpc(has_grpc_probe || http_probe.is_some_and(|http| !http.is_tls))?;
    let message = if has_grpc_probe && traffic_protocol.is_tls() {
        format!("{sign} without TLS, and the load balancer speaks TLS to it")
    } else {
        format!("{sign}, which needs HTTP/2, and the load balancer speaks HTTP/1.1 to it")
    };
    let finding = RULE.finding(target.at_port(), message);
    // A port that answers HTTP/1.1 too may get only that through this load balancer.
    Some(
        finding
            .reason("grpc")
            .stage(Stage::Traffic)
            .severity(Severity::Warning)
            .only_info_if(http_probe.is_some())
            .fix(fix),
    )
}

fn name(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Http => "plain HTTP",
        Protocol::Http2 => "HTTP2, which is always TLS",
        other => other.name(),
    }
}

fn severity(sign: &Sign) -> Option<Severity> {
    matches!(sign, Sign::OtherProtocol { .. }).then_some(Severity::Critical)
}

fn describe(symptom: &Symptom) -> Description {
    let Prober { label, title, .. } = symptom.checker();
    let port = symptom.port.map_or("this port".to_owned(), |port| format!("port {port}"));
    let tell = |is_tls| {
        (
            format!("tell the load balancer that this port speaks {}.", Protocol::over(is_tls)),
            Intent::SpeakTls(is_tls),
        )
    };
    let (message, (advice, intent)) = match symptom.sign {
        Sign::OtherProtocol { sent: Protocol::Http2, spoken: Protocol::Https } => (
            format!("{label} asks for HTTP/2, and {port} does not offer h2 in ALPN"),
            (
                "make the app offer h2 in ALPN. Or else tell the load balancer that this port \
                 speaks HTTPS."
                    .to_owned(),
                Intent::SpeakTls(true),
            ),
        ),
        Sign::OtherProtocol { sent: Protocol::Http, spoken } if spoken.is_tls() => {
            (format!("{label} speaks plain HTTP, and {port} expects TLS"), tell(true))
        }
        Sign::OtherProtocol { sent, spoken: Protocol::Http } if sent.is_tls() => {
            (format!("{label} speaks TLS, and {port} expects plain HTTP"), tell(false))
        }
        Sign::OtherProtocol { sent, spoken } if spoken.has_paths() => (
            format!("{label} speaks {sent}, and {port} speaks {spoken}"),
            (format!("make the check one of type {spoken}."), Intent::ChangeApp),
        ),
        _ => (
            format!("{label} speaks HTTP, and {port} speaks only gRPC"),
            (check_http_port(symptom.checker()), Intent::ChangeApp),
        ),
    };
    Description {
        reason: None,
        headline: format!("{title} speaks the wrong protocol"),
        message,
        advice,
        intent: Some(intent),
    }
}
