//! Connects to the API server, and reads its objects into small structs of our own.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use anyhow::Context;
use futures_util::AsyncReadExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The objects in one answer to a list, which bounds the memory that it takes.
const PAGE_SIZE: usize = 250;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For a whole answer. Streams have no such limit.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Which cluster to use. The default is kubectl's: `KUBECONFIG`, `~/.kube/config`, then the pod's own.
#[derive(Debug, Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("the API server does not accept the credentials")]
    Unauthorized,
    #[error("{0}")]
    Forbidden(String),
    /// The object, or its whole kind, does not exist.
    #[error("{0}")]
    NotFound(String),
    #[error("{message} (status {code})")]
    Refused { code: u16, message: String },
    #[error("{0}")]
    Unreachable(String),
    #[error("the API server's answer cannot be read: {0}")]
    Unreadable(String),
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => match status.code {
                401 => Self::Unauthorized,
                403 => Self::Forbidden(status.message),
                404 => Self::NotFound(status.message),
                code => Self::Refused { code, message: status.message },
            },
            other => Self::Unreachable(anyhow::Error::new(other).root_cause().to_string()),
        }
    }
}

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

#[derive(Clone)]
pub struct Api {
    client: Client,
    server: String,
}

impl Api {
    /// Sends no request, but runs the kubeconfig's credential plugin if it has one.
    pub async fn connect(access: &Access) -> anyhow::Result<Self> {
        let mut config = configuration(access).await?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let plugin = config.auth_info.exec.as_ref().and_then(|exec| exec.command.clone());
        let client = Client::try_from(config).map_err(|error| match (error, plugin) {
            (kube::Error::Auth(error), Some(plugin)) => {
                anyhow::anyhow!("the kubeconfig's credential plugin `{plugin}` failed: {error}")
            }
            (error, _) => anyhow::anyhow!("cannot connect to {server}: {error}"),
        })?;
        Ok(Self { client, server })
    }

    /// For watches, streams and writes.
    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// The namespace of the context, or of this pod.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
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

async fn configuration(access: &Access) -> anyhow::Result<Config> {
    let is_set = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
    let has_default_file = || {
        std::env::var_os("HOME").is_some_and(|home| Path::new(&home).join(".kube/config").exists())
    };
    let is_chosen = access.kubeconfig.is_some() || access.context.is_some() || is_set("KUBECONFIG");
    // A kubeconfig that is broken must never fall back to some other cluster.
    if !is_chosen && is_set("KUBERNETES_SERVICE_HOST") && !has_default_file() {
        return Config::incluster().context("cannot use this pod's service account");
    }
    let kubeconfig =
        access.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    let options = KubeConfigOptions { context: access.context.clone(), ..Default::default() };
    let config = async { Config::from_custom_kubeconfig(kubeconfig?, &options).await }.await;
    config.map_err(|error| match error {
        // The parser's own message quotes the file, which holds credentials.
        kube::config::KubeconfigError::Parse(_) => anyhow::anyhow!("the kubeconfig is not valid"),
        other => anyhow::anyhow!("{other}"),
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_escaped_and_empty_ones_dropped() {
        let query = [("continue", ""), ("fieldSelector", "spec.nodeName=a&b"), ("limit", "5")];
        let request = get_request("/api/v1/pods", &query).unwrap();
        assert_eq!(request.uri(), "/api/v1/pods?fieldSelector=spec.nodeName%3Da%26b&limit=5");
    }
}
