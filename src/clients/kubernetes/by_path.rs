//! Requests by path, until `check` asks by resource.

use std::fmt::Write;
use std::pin::pin;

use futures_util::AsyncReadExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Access, ApiClient, ApiError, ConnectError, PAGE_SIZE, REQUEST_TIMEOUT};

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PageMetadata {
    r#continue: String,
}

pub struct Api(ApiClient);

impl std::ops::Deref for Api {
    type Target = ApiClient;

    fn deref(&self) -> &ApiClient {
        &self.0
    }
}

impl Api {
    pub async fn connect(access: &Access) -> Result<Self, ConnectError> {
        ApiClient::connect(access).await.map(Self)
    }

    /// Bytes, since a log need not be UTF-8.
    pub async fn get_bytes(&self, path: &str, query: &[(&str, &str)]) -> Result<Vec<u8>, ApiError> {
        let answer = async {
            let mut body = pin!(self.client.request_stream(get_request(path, query)?).await?);
            let mut bytes = Vec::new();
            body.read_to_end(&mut bytes)
                .await
                .map_err(|error| ApiError::Unreachable(error.to_string()))?;
            Ok(bytes)
        };
        let late = |_| ApiError::Unreachable("no answer within a minute".to_owned());
        tokio::time::timeout(REQUEST_TIMEOUT, answer).await.map_err(late)?
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<T, ApiError> {
        let bytes = self.get_bytes(path, query).await?;
        serde_json::from_slice(&bytes).map_err(|error| ApiError::Unreadable(error.to_string()))
    }

    /// Reads a list page by page.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>, ApiError> {
        let (limit, mut token, mut items) = (PAGE_SIZE.to_string(), String::new(), Vec::new());
        loop {
            let paging = [("limit", limit.as_str()), ("continue", token.as_str())];
            let page: Page<T> = self.get(path, &[query, &paging].concat()).await?;
            items.extend(page.items.into_iter().flatten());
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(items);
            }
        }
    }
}

/// A GET request. Parameters with empty values are left out.
pub fn get_request(path: &str, query: &[(&str, &str)]) -> Result<http::Request<Vec<u8>>, ApiError> {
    let mut target = path.to_owned();
    for (index, (key, value)) in query.iter().filter(|(_, value)| !value.is_empty()).enumerate() {
        let _ = write!(target, "{}{key}={}", if index == 0 { '?' } else { '&' }, escape(value));
    }
    let request = http::Request::get(target).body(Vec::new());
    request.map_err(|error| ApiError::Unreachable(format!("cannot ask for {path}: {error}")))
}

/// Makes text safe as one segment of a path, or as a parameter's value.
pub fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
            escaped.push(char::from(byte));
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
}
