//! Plain HTTP aimed at a TLS port, or the reverse.

use crate::lb::cause::{Shared, TlsSign};
use crate::lb::fixes::Caution;
use crate::lb::{Case, Problem};
use crate::model::findings::Severity;
use crate::model::protocol::Protocol;

pub fn problem(case: &Case<'_, '_>) -> Option<Problem> {
    let prediction = case.prediction;
    let of_check = Some(prediction.check.protocol)
        .filter(|protocol| protocol.has_paths())
        .and_then(|protocol| shown_by_probe(case, prediction.checked_port()?, protocol, false));
    let of_traffic =
        || shown_by_probe(case, case.target.serving_port()?, prediction.traffic_protocol, true);
    of_check.or_else(of_traffic).or_else(|| likely(case))
}

fn shown_by_probe(
    case: &Case<'_, '_>,
    port: u16,
    spoken: Protocol,
    is_users_traffic: bool,
) -> Option<Problem> {
    let (probed, http) = case.target.http_probe_on(Some(port))?;
    if http.is_tls == spoken.is_tls() || !spoken.has_paths() {
        return None;
    }
    let is_set_for_check = spoken != case.prediction.traffic_protocol;
    let (object, line) = match &case.prediction.settings {
        Some(settings) if is_set_for_check && settings.overrides.protocol == Some(spoken) => {
            (&settings.object, settings.overrides.lines.protocol)
        }
        _ => (&case.target.service.object, case.target.port.line),
    };
    let cause =
        Shared::WrongProtocol { port, spoken, probe_name: probed.probe.name(), is_users_traffic };
    Some(Problem::new(cause, object, line).fix(case.speak_on(Some(port), http.is_tls)))
}

fn likely(case: &Case<'_, '_>) -> Option<Problem> {
    let target = case.target;
    let number = case.prediction.checked_port();
    let mut declared = target.pods.iter().flat_map(|pod| pod.spec.ports());
    let name = declared.find(|port| Some(port.number) == number).map_or("", |port| &port.name);
    let plain_probe = target.http_probe_on(number).map(|(probed, _)| probed);
    let is_proved_plain = plain_probe.is_some_and(|probed| probed.pod.is_ready() == Some(true));
    // On the serving port a type can be copied from an example, but on another it was chosen.
    let is_chosen = case.prediction.overrides().is_some_and(|set| set.protocol.is_some())
        && !case.prediction.checks_serving_port();
    if case.prediction.check.protocol != Protocol::Http
        || is_chosen
        || case.is_known_to_pass()
        || is_proved_plain
        || name == "http"
    {
        return None;
    }

    // The Service's side of a port is often named for what users speak, so it counts for least.
    let port = target.port;
    let service_counts =
        plain_probe.is_none() && case.prediction.checks_serving_port() && number != Some(80);
    let is_named_https = (plain_probe.is_none() && name == "https")
        || (service_counts && (port.name == "https" || port.target.to_string() == "https"));
    let sign = match number {
        Some(number @ (443 | 8443)) => TlsSign::PortNumber(number),
        _ if is_named_https => TlsSign::PortName,
        _ if service_counts && port.app_protocol.eq_ignore_ascii_case("https") => {
            TlsSign::AppProtocol(port.app_protocol.clone())
        }
        _ => return None,
    };

    let mut remedy = case.speak_on(number, true).caution(Caution::OnlyIfTls);
    if let Some(probed) = plain_probe {
        remedy = remedy.and(probed.switch_port_to_tls());
    }
    let problem = Problem::new(Shared::LikelyTls(sign), &target.service.object, port.line);
    Some(problem.severity(Severity::Warning).fix(remedy))
}
