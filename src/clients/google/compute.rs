//! One call to the Compute Engine API, and what its refusals mean.

use std::str::FromStr;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Method, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::ConfigBuilderExt;
use hyper_util::client::proxy::matcher::Matcher;
use rustls::ClientConfig;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::token::Token;
use super::transport::Transport;
use crate::clients::{tls, unverified};
use crate::clouds::gke::compute::CloudError;
use crate::decode::request::ip_address;

const GOOGLE: &str = "https://compute.googleapis.com";
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_CALLS_AT_ONCE: usize = 16;
const MAX_ANSWER_BYTES: usize = 32 << 20;
const MAX_MESSAGE_CHARS: usize = 300;

/// Where the API is: at Google, or for a test on this machine. The token goes nowhere else.
#[derive(Debug, Clone, Default)]
pub struct BaseUrl {
    loopback: Option<String>,
}

impl FromStr for BaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a loopback address, such as http://127.0.0.1:8080";
        let url: Uri = text.parse().map_err(|_| EXPECTED)?;
        let address = url.host().and_then(ip_address).filter(|address| address.is_loopback());
        match (url.scheme_str(), address, url.port_u16()) {
            (Some("http"), Some(address), Some(port)) => {
                let address = std::net::SocketAddr::new(address, port);
                Ok(Self { loopback: Some(format!("http://{address}")) })
            }
            _ => Err(EXPECTED),
        }
    }
}

pub struct ApiCall<'a> {
    pub project: &'a str,
    /// The path under the project, with its query.
    pub path: String,
    /// A call with a body is a POST, which `getHealth` is although it only reads.
    pub body: Option<Value>,
    /// What to name if Google refuses the call without saying what it lacks.
    pub permission: &'a str,
}

pub struct Compute {
    client: Transport,
    base: String,
    token: Token,
    permits: Semaphore,
}

impl Compute {
    pub fn new(base: BaseUrl, token: Token) -> Result<Self, CloudError> {
        let tls = if base.loopback.is_some() {
            // It is plain HTTP, so this configuration is never used, and needs no CA certificates.
            unverified::client_config().map_err(|error| unreachable(&error))?
        } else {
            let builder = ClientConfig::builder_with_provider(tls::provider());
            let builder = builder
                .with_safe_default_protocol_versions()
                .map_err(|error| unreachable(&error))?;
            builder.with_native_roots().map_err(|error| unreachable(&error))?.with_no_client_auth()
        };
        let base = base.loopback.unwrap_or_else(|| GOOGLE.to_owned());
        let api = base.parse::<Uri>().map_err(|error| unreachable(&error))?;
        Ok(Self {
            client: Transport::new(&api, tls, &Matcher::from_env())?,
            base,
            token,
            permits: Semaphore::new(MAX_CALLS_AT_ONCE),
        })
    }

    pub async fn call<T: DeserializeOwned>(&self, call: ApiCall<'_>) -> Result<T, CloudError> {
        let _permit = self.permits.acquire().await;
        let (status, body) = tokio::time::timeout(TIMEOUT, self.send(&call))
            .await
            .map_err(|_| CloudError::Unreachable("no answer in time".to_owned()))??;
        let body = self.token.redact(&String::from_utf8_lossy(&body));
        if !status.is_success() {
            let body: Value = serde_json::from_str(&body).unwrap_or_default();
            return Err(refusal(status, &body["error"], &call));
        }
        serde_json::from_str(&body).map_err(|error| CloudError::Unreadable(error.to_string()))
    }

    async fn send(&self, call: &ApiCall<'_>) -> Result<(StatusCode, Bytes), CloudError> {
        let request = Request::builder()
            .uri(format!("{}/compute/v1/projects/{}/{}", self.base, call.project, call.path))
            .header(AUTHORIZATION, self.token.authorization());
        let request = match &call.body {
            Some(body) => request
                .method(Method::POST)
                .header(CONTENT_TYPE, "application/json")
                .body(Full::from(body.to_string())),
            None => request.body(Full::default()),
        };
        let request = request.map_err(|error| unreachable(&error))?;
        let response = self.client.request(request).await.map_err(|error| unreachable(&error))?;
        let status = response.status();
        let body = Limited::new(response.into_body(), MAX_ANSWER_BYTES).collect().await;
        Ok((status, body.map_err(|error| unreachable(&*error))?.to_bytes()))
    }
}

fn unreachable(mut error: &dyn std::error::Error) -> CloudError {
    while let Some(source) = error.source() {
        error = source;
    }
    CloudError::Unreachable(error.to_string())
}

/// A 403 can mean a missing permission, a disabled API or a rate limit.
fn refusal(status: StatusCode, error: &Value, call: &ApiCall) -> CloudError {
    let entries = ["errors", "details"].into_iter().filter_map(|key| error[key].as_array());
    let reasons: Vec<_> = entries.flatten().filter_map(|entry| entry["reason"].as_str()).collect();
    let has_any = |wanted: &[&str]| reasons.iter().any(|reason| wanted.contains(reason));
    let message = error["message"].as_str().or(status.canonical_reason()).unwrap_or_default();
    let required = message.strip_prefix("Required '").and_then(|rest| rest.split('\'').next());
    let project = call.project.to_owned();

    if status == StatusCode::UNAUTHORIZED {
        CloudError::Unauthenticated
    } else if status == StatusCode::TOO_MANY_REQUESTS
        || has_any(&["rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"])
    {
        CloudError::RateLimited { project }
    } else if has_any(&["accessNotConfigured", "SERVICE_DISABLED"]) {
        // The project that is charged for a call need not be the one that it reads.
        let mut details = error["details"].as_array().into_iter().flatten();
        let consumer = details.find_map(|detail| detail["metadata"]["consumer"].as_str());
        let consumer = consumer.map(|name| name.trim_start_matches("projects/").to_owned());
        CloudError::ApiDisabled { project: consumer.unwrap_or(project) }
    } else if status == StatusCode::FORBIDDEN && (required.is_some() || has_any(&["forbidden"])) {
        let named =
            message.split_once("'projects/").and_then(|(_, it)| it.split(['/', '\'']).next());
        CloudError::MissingPermission {
            permission: required.unwrap_or(call.permission).to_owned(),
            project: named.map_or(project, str::to_owned),
        }
    } else {
        let message = message.chars().take(MAX_MESSAGE_CHARS).collect();
        CloudError::Refused { status: status.as_u16(), message }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_can_be_sent_only_to_google_or_to_loopback() {
        let base = "http://127.0.0.1:8080/x".parse::<BaseUrl>().unwrap();
        assert_eq!(base.loopback.as_deref(), Some("http://127.0.0.1:8080"));
        for text in [
            "http://192.0.2.1:80",
            "http://127.0.0.1.example.com:80",
            "http://127.0.0.1:1@a.b:2",
            "",
        ] {
            assert!(text.parse::<BaseUrl>().is_err(), "{text}");
        }
    }
}
