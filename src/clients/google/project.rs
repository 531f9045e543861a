//! Finds the Google Cloud project of a cluster from the cluster's own objects.

use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams};
use serde_json::Value;

use super::link::{Link, is_name};

/// Any Node names it. Someone who may read only one namespace still finds it in a NEG's status.
pub async fn find_project(client: &Client, namespace: &str) -> Option<String> {
    let nodes = Api::all_with(client.clone(), &resource("", "v1", "Node"));
    let of_node = |node: &Value| {
        let id = node["spec"]["providerID"].as_str()?.strip_prefix("gce://")?;
        id.split('/').next().filter(|project| is_name(project)).map(str::to_owned)
    };
    if let Some(project) = first_of(nodes, of_node).await {
        return Some(project);
    }
    let kind = resource("networking.gke.io", "v1beta1", "ServiceNetworkEndpointGroup");
    let of_group = |group: &Value| {
        let link = group["status"]["networkEndpointGroups"][0]["selfLink"].as_str()?;
        Some(Link::parse(link)?.project)
    };
    first_of(Api::namespaced_with(client.clone(), namespace, &kind), of_group).await
}

fn resource(group: &str, version: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

/// A few objects are read, since a new one may lack the field.
async fn first_of(
    objects: Api<DynamicObject>,
    project_of: impl Fn(&Value) -> Option<String>,
) -> Option<String> {
    let list = objects.list(&ListParams::default().limit(10)).await.ok()?;
    list.items.iter().find_map(|object| project_of(&object.data))
}
