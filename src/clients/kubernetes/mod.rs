//! The client of the Kubernetes API server.
//!
//! kube does the protocol. This module finds the cluster as kubectl would, turns every answer into
//! a [`k8s::Object`](Object), and turns every failure into an [`ApiError`] that is safe to show.
//! A failed request is not repeated behind the caller's back, unless the server asks for that.

mod config;
mod error;
mod list;
mod logs;
mod raw_object;
mod watch;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use kube::api::{GetParams, ListParams, PostParams};
use kube::core::Request;
use kube::{Client, Resource as _};
use tokio::sync::OnceCell;

pub use config::Access;
pub use error::{ApiError, ConnectError};
pub use logs::LogStart;
use raw_object::RawObject;
pub use watch::{Backoff, WatchEvent, WatchScope};

use crate::k8s::Labels;
use crate::k8s::{LoadError, Object, Resource};

/// The objects in one answer to a list, which bounds the API server's work on it.
const PAGE_SIZE: u32 = 250;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For a whole answer, or for the head of a stream.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// How often a read is sent to a server that answers 429, Too Many Requests.
const THROTTLED_ATTEMPTS: u32 = 3;
const THROTTLED_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct ApiClient {
    client: Client,
    server: String,
    context: Option<String>,
}

impl ApiClient {
    /// Sends no request, but runs the kubeconfig's credential plugin if it has one.
    pub async fn connect(access: &Access) -> Result<Self, ConnectError> {
        let (mut config, context) = access.load().await?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        // kube would send a dozen more requests after a 503, and hide its message for a minute.
        config.default_retry = false;
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let plugin = config.auth_info.exec.clone();
        match Client::try_from(config) {
            Ok(client) => Ok(Self { client, server, context }),
            Err(error) => Err(ConnectError::of_client(error, server, plugin)),
        }
    }

    /// For port-forwards.
    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// The kubeconfig's context, or in a pod the server's address.
    pub fn context(&self) -> &str {
        self.context.as_deref().unwrap_or(&self.server)
    }

    /// RBAC refuses a kind before anyone looks whether it exists. Anyone may ask which kinds do, so
    /// a refusal of one that does not becomes `NotFound`.
    pub async fn unless_absent(&self, resource: &Resource, error: ApiError) -> ApiError {
        if !matches!(error, ApiError::Forbidden(_)) || resource.group().is_empty() {
            return error;
        }
        match in_time(self.client.list_api_group_resources(resource.api_version)).await {
            Ok(kinds) if !kinds.resources.iter().any(|kind| kind.name == resource.plural) => {
                ApiError::NotFound(error.to_string())
            }
            Err(absent @ ApiError::NotFound(_)) => absent,
            _ => error,
        }
    }

    /// The name and the labels of each node. The rest of a node is large, and is not fetched.
    pub async fn node_labels(&self) -> Result<Vec<(String, Labels)>, ApiError> {
        const MAX_NODES: u32 = 5000;
        let api = kube::Api::<k8s_openapi::api::core::v1::Node>::all(self.client.clone());
        let params = ListParams::default().limit(MAX_NODES);
        let nodes =
            read(|| api.list_metadata(&params)).await?.items.into_iter().map(|node| node.metadata);
        Ok(nodes.filter_map(|node| Some((node.name?, node.labels?))).collect())
    }

    /// The namespace of the context, or of this pod.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Reads from the API server's cache, which may be a moment behind, and so spares etcd.
    pub async fn get(
        &self,
        resource: &'static Resource,
        namespace: &str,
        name: &str,
    ) -> Result<Object, ApiError> {
        let api = self.api(resource, Some(namespace));
        let params = GetParams::any();
        let object = read(|| api.get_with(name, &params)).await?.into_object(resource);
        object.map_err(|error| ApiError::Unreadable(error.cause))
    }

    /// Reads a list page by page, and hands over each object as it comes, so that the caller can
    /// drop its bulk. With no namespace it is for them all. An empty selector selects everything.
    pub async fn list(
        &self,
        resource: &'static Resource,
        namespace: Option<&str>,
        field_selector: &str,
        mut each: impl FnMut(Result<Object, LoadError>),
    ) -> Result<(), ApiError> {
        let params = ListParams::default().fields(field_selector);
        let each = |item: RawObject| each(item.into_object(resource));
        self.list_pages(resource, namespace, params, each).await.map(drop)
    }

    /// Any one object of a kind, from any namespace.
    pub async fn first(&self, resource: &'static Resource) -> Result<Option<Object>, ApiError> {
        let api = self.api(resource, None);
        let params = ListParams::default().limit(1);
        let first = read(|| api.list(&params)).await?.items.into_iter().next();
        let object = first.map(|item| item.into_object(resource)).transpose();
        object.map_err(|error| ApiError::Unreadable(error.cause))
    }

    /// `None` if there are more than one page holds.
    pub async fn namespace_names(&self) -> Result<Option<BTreeSet<String>>, ApiError> {
        let api = kube::Api::<Namespace>::all(self.client.clone());
        let params = ListParams::default().limit(PAGE_SIZE);
        let page = read(|| api.list_metadata(&params)).await?;
        let is_whole = page.metadata.continue_.as_deref().is_none_or(str::is_empty);
        let names = page.items.into_iter().filter_map(|item| item.metadata.name);
        Ok(is_whole.then(|| names.collect()))
    }

    pub async fn create(
        &self,
        resource: &'static Resource,
        namespace: &str,
        object: &serde_json::Value,
    ) -> Result<(), ApiError> {
        let request = requests_for(resource, Some(namespace))
            .create(&PostParams::default(), object.to_string().into_bytes())
            .map_err(kube::Error::BuildRequest)?;
        in_time(self.client.request_text(request)).await.map(drop)
    }

    fn api(&self, resource: &'static Resource, namespace: Option<&str>) -> kube::Api<RawObject> {
        let client = self.client.clone();
        match namespace {
            Some(namespace) if resource.is_namespaced => {
                kube::Api::namespaced_with(client, namespace, &resource)
            }
            _ => kube::Api::all_with(client, &resource),
        }
    }
}

/// A client for a process that must outlive any failure to connect, as a sidecar must. It reads
/// no credentials until it is first used, and tries again at each use until that works.
#[derive(Clone, Default)]
pub struct LazyClient {
    access: Access,
    client: Arc<OnceCell<ApiClient>>,
}

impl LazyClient {
    pub async fn get(&self) -> Result<&ApiClient, ApiError> {
        let client = self.client.get_or_try_init(|| ApiClient::connect(&self.access)).await;
        client.map_err(|error| ApiError::Unreachable(error.to_string()))
    }
}

impl From<ApiClient> for LazyClient {
    fn from(client: ApiClient) -> Self {
        Self { access: Access::default(), client: Arc::new(OnceCell::from(client)) }
    }
}

fn requests_for(resource: &'static Resource, namespace: Option<&str>) -> Request {
    Request::new(RawObject::url_path(&resource, namespace.filter(|_| resource.is_namespaced)))
}

/// Sends a request that is safe to repeat.
async fn read<T, F>(send: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = kube::Result<T>>,
{
    for _ in 1..THROTTLED_ATTEMPTS {
        match in_time(send()).await {
            Err(ApiError::Refused { code: 429, .. }) => {}
            answer => return answer,
        }
        tokio::time::sleep(THROTTLED_PAUSE).await;
    }
    in_time(send()).await
}

async fn in_time<T>(answer: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    let answer = tokio::time::timeout(REQUEST_TIMEOUT, answer).await;
    Ok(answer.map_err(|_| ApiError::timed_out())??)
}
