//! Cloud Logging's entries for a load balancer's requests and health checks.

use std::borrow::Cow;
use std::net::SocketAddr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value as Json};

use crate::model::lb_log::{Entry, Event, Kind, Reason};
use crate::model::probers::Provider;

const RESOURCES: [&str; 3] =
    ["http_load_balancer", "http_external_regional_lb_rule", "internal_http_lb_rule"];

/// The `statusDetails` of global load balancers, and then the `error` of regional ones.
const REASONS: [(&str, Kind); 21] = [
    ("response_sent_by_backend", Kind::App),
    ("failed_to_pick_backend", Kind::NoPod),
    ("failed_to_connect_to_backend", Kind::NoConnection),
    ("backend_connection_closed_before_data_sent_to_client", Kind::ClosedAtOnce),
    ("backend_connection_closed_after_partial_response_sent", Kind::ClosedLater),
    ("backend_timeout", Kind::Timeout),
    ("backend_early_response_with_non_error_status", Kind::BadAnswer),
    ("backend_response_corrupted", Kind::BadAnswer),
    ("backend_response_headers_too_long", Kind::BadAnswer),
    ("failed_to_negotiate_alpn", Kind::BadAnswer),
    ("config_not_found", Kind::Other),
    ("retriable_error", Kind::Other),
    ("internal_error", Kind::Other),
    ("destination_unavailable", Kind::NoPod),
    ("connection_timeout", Kind::NoConnection),
    ("connection_refused", Kind::NoConnection),
    ("connection_terminated", Kind::ClosedAtOnce),
    ("http_response_timeout", Kind::Timeout),
    ("http_protocol_error", Kind::BadAnswer),
    ("destination_not_found", Kind::Other),
    ("connection_limit_reached", Kind::Other),
];

/// Only these fields are read, so a URL and a user's address are never held.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct LogEntry<'a> {
    #[serde(borrow)]
    timestamp: Cow<'a, str>,
    #[serde(borrow)]
    resource: Resource<'a>,
    #[serde(borrow)]
    http_request: Request<'a>,
    #[serde(borrow)]
    json_payload: Payload<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Resource<'a> {
    #[serde(borrow)]
    r#type: Cow<'a, str>,
    #[serde(borrow)]
    labels: Labels<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Labels<'a> {
    #[serde(borrow)]
    backend_service_name: Cow<'a, str>,
    #[serde(borrow)]
    backend_target_name: Cow<'a, str>,
    #[serde(borrow)]
    network_endpoint_group_id: Cow<'a, str>,
    #[serde(borrow)]
    instance_group_name: Cow<'a, str>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Request<'a> {
    #[serde(deserialize_with = "status")]
    status: u16,
    #[serde(borrow)]
    latency: Cow<'a, str>,
    #[serde(borrow)]
    server_ip: Cow<'a, str>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Payload<'a> {
    #[serde(borrow)]
    status_details: Cow<'a, str>,
    #[serde(borrow)]
    proxy_status: Cow<'a, str>,
    health_check_probe_result: Option<CheckResult>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct CheckResult {
    detailed_health_state: String,
    health_state: String,
    ip_address: String,
    target_ip: String,
}

pub fn entry(line: &[u8]) -> Option<Entry<'_>> {
    if let Some(entry) = serde_json::from_slice::<LogEntry>(line).ok()?.into_entry() {
        return Some(entry);
    }
    let nested = nested(serde_json::from_slice(line).ok()?);
    let entry = LogEntry::deserialize(&nested).ok()?.into_entry()?;
    Some(Entry { backend: entry.backend.into_owned().into(), ..entry })
}

/// CSV has a status as text, and a table that lacks one in some rows writes it as `502.0`.
fn status<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u16, D::Error> {
    let number = match Json::deserialize(deserializer)? {
        Json::Null => Some(0.0),
        Json::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    number.map(|number| number as u16).ok_or_else(|| D::Error::custom("not a status"))
}

/// A row of CSV has keys such as `httpRequest.status`.
fn nested(row: Map<String, Json>) -> Json {
    let mut entry = Json::Object(Map::new());
    for (key, value) in row {
        let place = key.splitn(4, '.').try_fold(&mut entry, |parent, part| {
            Some(parent.as_object_mut()?.entry(part).or_insert_with(|| Map::new().into()))
        });
        if let Some(place) = place {
            *place = value;
        }
    }
    entry
}

impl<'a> LogEntry<'a> {
    fn into_entry(self) -> Option<Entry<'a>> {
        let (labels, payload) = (self.resource.labels, &self.json_payload);
        let (backend, address, event) = if let Some(result) = &payload.health_check_probe_result {
            let backend = match &*labels.network_endpoint_group_id {
                "" => labels.instance_group_name,
                id => format!("NEG {id}").into(),
            };
            let address = result.target_ip.parse().or(result.ip_address.parse()).ok();
            (backend, address, result.event())
        } else if RESOURCES.contains(&&*self.resource.r#type)
            || !payload.status_details.is_empty()
            || !payload.proxy_status.is_empty()
        {
            let backend = match &*labels.backend_service_name {
                "" => labels.backend_target_name,
                _ => labels.backend_service_name,
            };
            // Regional load balancers add the port.
            let request = &self.http_request;
            let with_port = || Some(request.server_ip.parse::<SocketAddr>().ok()?.ip());
            let address = request.server_ip.parse().ok().or_else(with_port);
            // A request that the client gave up on says nothing of the pod.
            (backend, address.filter(|_| request.status != 0), request.event(payload))
        } else {
            return None;
        };
        let time = self.timestamp.parse().ok();
        Some(Entry { provider: Provider::Gke, backend, time, address, event })
    }
}

impl Request<'_> {
    fn event(&self, payload: &Payload<'_>) -> Event {
        const WEBSOCKET: u16 = 101;
        let error =
            payload.proxy_status.split("error=").nth(1).and_then(|rest| rest.split(';').next());
        let word = match (&*payload.status_details, error) {
            ("", Some(error)) => error.trim_matches(['"', ' ']),
            // Regional load balancers give no reason where the app answered.
            ("", None) if !self.server_ip.is_empty() => "response_sent_by_backend",
            (details, _) => details,
        };
        let known = REASONS.into_iter().find(|(name, _)| *name == word);
        let (name, kind) = known.unwrap_or(("another reason", Kind::Other));

        if self.status < 500 && (self.status, kind) != (WEBSOCKET, Kind::Timeout) {
            return Event::Served;
        }
        let kind = match kind {
            Kind::ClosedAtOnce => {
                Kind::closed_after(self.latency.trim_end_matches('s').parse().ok())
            }
            other => other,
        };
        Event::Failed(Reason { kind, name })
    }
}

impl CheckResult {
    fn event(&self) -> Event {
        let name = match (self.detailed_health_state.as_str(), self.health_state.as_str()) {
            ("TIMEOUT", _) => "TIMEOUT",
            ("UNHEALTHY", _) | ("", "UNHEALTHY") => "UNHEALTHY",
            _ => return Event::CheckPassed,
        };
        Event::Failed(Reason { kind: Kind::Check, name })
    }
}
