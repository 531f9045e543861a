//! A GET through the API server's `pods/proxy`, which dials the pod's own address.

use http_body_util::{BodyExt, Limited};

use super::kubernetes::ApiError;

/// An error of the API server's own fits in this much.
const MAX_BODY_BYTES: usize = 4096;

pub struct Place<'a> {
    pub namespace: &'a str,
    pub pod: &'a str,
    pub port: u16,
    pub is_tls: bool,
    pub path: &'a str,
}

/// The app's status, or `None` if the pod refused the connection.
pub async fn get(
    client: &kube::Client,
    place: &Place<'_>,
    user_agent: &str,
) -> Result<Option<u16>, ApiError> {
    let Place { namespace, pod, port, is_tls, path } = *place;
    let scheme = if is_tls { "https" } else { "http" };
    // The path comes from an object, and with dots it could climb out to another of the API
    // server's.
    let path = if path.contains("..") || path.contains('%') { "/" } else { path };
    let request = http::Request::get(format!(
        "/api/v1/namespaces/{namespace}/pods/{scheme}:{pod}:{port}/proxy{path}"
    ))
    .header(http::header::USER_AGENT, user_agent)
    .body(kube::client::Body::empty())
    .map_err(|error| ApiError::Unreachable(error.to_string()))?;
    let response = client.send(request).await?;
    let status = response.status().as_u16();
    if status < 400 {
        return Ok(Some(status));
    }

    // The app's errors and the API server's come back alike, but only the latter are a `Status`.
    let body = Limited::new(response.into_body(), MAX_BODY_BYTES)
        .collect()
        .await
        .map(|body| body.to_bytes());
    let error: serde_json::Value =
        serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
    match error["message"].as_str() {
        Some(_) if error["kind"] != "Status" => Ok(Some(status)),
        None => Ok(Some(status)),
        Some(message) if message.contains("connection refused") => Ok(None),
        Some(message) if status == 403 => Err(ApiError::Forbidden(message.to_owned())),
        Some(_) => Err(ApiError::Unreachable("the API server's proxy cannot reach it".to_owned())),
    }
}
