//! Answers `/metrics`, `/healthz`, `/status` and the page at `/`.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Response, StatusCode, header};
use http_body_util::Full;
use prometheus::TextEncoder;
use tokio::sync::Mutex;

use crate::export::Exported;

const TEXT: &str = "text/plain; charset=utf-8";

/// The state, behind a lock that lets one answer be made at a time. That bounds the threads and
/// the memory that a burst of scrapes can take.
pub type SharedState = Arc<Mutex<Arc<dyn Exported>>>;

const ONLY_LOCALHOST: &str = "this is served only to localhost: use `kubectl port-forward`, or start \
    probelens with --expose-page\n";

pub async fn respond(
    request: http::request::Parts,
    state: SharedState,
    is_reader: bool,
) -> Response<Full<Bytes>> {
    if !matches!(request.method, Method::GET | Method::HEAD) {
        return response(StatusCode::METHOD_NOT_ALLOWED, TEXT, "only GET and HEAD\n".into());
    }
    let make = match request.uri.path() {
        // Always 200: a restart would not bring a missing log back, and could unready the pod.
        "/healthz" => return response(StatusCode::OK, TEXT, "ok\n".into()),
        "/" | "/status" if !is_reader => {
            return response(StatusCode::FORBIDDEN, TEXT, ONLY_LOCALHOST.into());
        }
        "/" => page,
        "/metrics" => metrics,
        "/status" => status,
        _ => return response(StatusCode::NOT_FOUND, TEXT, "try /, /metrics or /status\n".into()),
    };
    let state = state.lock_owned().await;
    tokio::task::spawn_blocking(move || make(state.as_ref())).await.unwrap_or_else(server_error)
}

fn metrics(state: &dyn Exported) -> Response<Full<Bytes>> {
    let text = TextEncoder::new().encode_to_string(&state.metrics());
    text.map_or_else(server_error, |text| response(StatusCode::OK, prometheus::TEXT_FORMAT, text))
}

fn status(state: &dyn Exported) -> Response<Full<Bytes>> {
    let json = state.status();
    json.map_or_else(server_error, |json| response(StatusCode::OK, "application/json", json + "\n"))
}

/// Should escaping ever fail, the browser still runs no script but the page's own.
fn page(state: &dyn Exported) -> Response<Full<Bytes>> {
    let nonce = format!("{:016x}", RandomState::new().hash_one(()));
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; \
         connect-src 'self'; img-src data:; base-uri 'none'"
    );
    let mut response = response(StatusCode::OK, "text/html; charset=utf-8", state.page(&nonce));
    response
        .headers_mut()
        .extend(policy.parse().map(|value| (header::CONTENT_SECURITY_POLICY, value)));
    response
}

fn server_error(error: impl ToString) -> Response<Full<Bytes>> {
    response(StatusCode::INTERNAL_SERVER_ERROR, TEXT, error.to_string())
}

fn response(status: StatusCode, content_type: &'static str, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    for (name, value) in headers {
        response.headers_mut().insert(name, header::HeaderValue::from_static(value));
    }
    response
}
