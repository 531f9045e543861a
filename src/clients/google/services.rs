//! Backend services, with their health checks and the health of their endpoints.

use std::collections::BTreeMap;

use crate::clouds::gke::live_check;
use crate::lb::evidence::LiveCheck;
use crate::yaml::Node;
use futures_util::future::{join, join_all};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;

use super::CloudReader;
use super::compute::ApiCall;
use super::link::{Link, ResourceScope};
use crate::clouds::gke::compute::{
    BackendEndpoint, BackendService, CloudError, CloudPart, Instance,
};

/// A page holds up to 500 backend services.
const MAX_PAGES: usize = 40;
const LIST_FIELDS: &str = "nextPageToken,unreachables,items/*/backendServices(selfLink,healthChecks,\
                           backends/group,loadBalancingScheme,ipAddressSelectionPolicy)";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListPage {
    items: BTreeMap<String, ScopedList>,
    unreachables: Vec<String>,
    next_page_token: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopedList {
    backend_services: Vec<ListedService>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListedService {
    self_link: String,
    health_checks: Vec<String>,
    backends: Vec<BackendGroup>,
    load_balancing_scheme: String,
    ip_address_selection_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BackendGroup {
    group: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GroupHealth {
    health_status: Vec<HealthStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HealthStatus {
    health_state: String,
    instance: String,
    ip_address: String,
    ipv6_address: String,
    ipv6_health_state: String,
    port: Option<u16>,
}

impl CloudReader {
    /// Gives the wanted services, and whether the list that they were picked from was whole.
    /// One list covers every scope, and finds a NEG's users whatever they are called.
    pub(super) async fn backend_services(
        &self,
        project: &str,
        names: &[String],
    ) -> (Vec<BackendService>, bool) {
        let is_named = |link: &str| names.iter().any(|name| last_part(link) == name);
        let is_wanted = |service: &ListedService| {
            is_named(&service.self_link) || service.backends.iter().any(|it| is_named(&it.group))
        };
        let mut wanted = Vec::new();
        let listed = self.list(project, |service| {
            if is_wanted(&service) {
                wanted.push(service);
            }
        });
        let is_complete = self.or_gap(CloudPart::BackendServices, listed.await).is_some();
        let services = join_all(wanted.iter().map(|service| self.describe(service))).await;
        (services.into_iter().flatten().collect(), is_complete)
    }

    async fn list(
        &self,
        project: &str,
        mut take: impl FnMut(ListedService),
    ) -> Result<(), CloudError> {
        let mut paging = String::new();
        let mut unreachable = Vec::new();
        for _ in 0..MAX_PAGES {
            let path = format!(
                "aggregated/backendServices?returnPartialSuccess=true&fields={LIST_FIELDS}{paging}"
            );
            let permission = "compute.backendServices.list";
            let page: ListPage =
                self.compute.call(ApiCall { project, path, body: None, permission }).await?;
            page.items.into_values().flat_map(|list| list.backend_services).for_each(&mut take);
            unreachable.extend(page.unreachables);
            if page.next_page_token.is_empty() {
                if unreachable.is_empty() {
                    return Ok(());
                }
                return Err(CloudError::PartlyListed(unreachable.join(", ")));
            }
            let token = utf8_percent_encode(&page.next_page_token, NON_ALPHANUMERIC);
            paging = format!("&pageToken={token}");
        }
        Err(CloudError::TooMany(format!("{MAX_PAGES} pages of them")))
    }

    async fn describe(&self, listed: &ListedService) -> Option<BackendService> {
        let link = Link::parse(&listed.self_link)?;
        let policy = &listed.ip_address_selection_policy;
        let groups = listed.backends.iter().map(|backend| backend.group.as_str());
        let healths = join_all(groups.clone().map(|group| self.endpoints(&link, group, policy)));
        let (check, healths) = join(self.live_check(listed), healths).await;
        Some(BackendService {
            groups: groups.map(|group| last_part(group).to_owned()).collect(),
            check,
            endpoints: healths.into_iter().collect::<Option<Vec<_>>>().map(|all| all.concat()),
            has_own_proxies: link.scope != ResourceScope::Global
                && listed.load_balancing_scheme.ends_with("_MANAGED"),
            region: match link.scope {
                ResourceScope::Region(region) => Some(region),
                _ => None,
            },
            project: link.project,
            name: link.name,
        })
    }

    async fn live_check(&self, listed: &ListedService) -> Option<LiveCheck> {
        let link = Link::parse(listed.health_checks.first()?)?;
        let permission = match link.scope {
            ResourceScope::Global => "compute.healthChecks.get",
            _ => "compute.regionHealthChecks.get",
        };
        let call = ApiCall { project: &link.project, path: link.path(), body: None, permission };
        let check: serde_json::Value =
            self.or_gap(CloudPart::LiveCheck, self.compute.call(call).await)?;
        Some(LiveCheck { name: link.name, ..live_check::from_tree(&Node::from(check)) })
    }

    async fn endpoints(
        &self,
        service: &Link,
        group: &str,
        policy: &str,
    ) -> Option<Vec<BackendEndpoint>> {
        let call = ApiCall {
            project: &service.project,
            path: format!("{}/getHealth", service.path()),
            body: Some(json!({"group": group})),
            permission: match service.scope {
                ResourceScope::Global => "compute.backendServices.get",
                _ => "compute.regionBackendServices.get",
            },
        };
        let health: GroupHealth =
            self.or_gap(CloudPart::EndpointHealth, self.compute.call(call).await)?;
        Some(health.health_status.into_iter().map(|status| endpoint(status, policy)).collect())
    }
}

/// Of an endpoint's two addresses, the one that the backend service's `policy` sends to.
fn endpoint(status: HealthStatus, policy: &str) -> BackendEndpoint {
    let is_ipv6 =
        policy == "IPV6_ONLY" || (policy == "PREFER_IPV6" && status.ipv6_health_state == "HEALTHY");
    let (address, state) = if is_ipv6 {
        (status.ipv6_address, status.ipv6_health_state)
    } else {
        (status.ip_address, status.health_state)
    };
    BackendEndpoint {
        address: address.parse().ok(),
        port: status.port,
        instance: match Link::parse(&status.instance) {
            Some(Link { project, scope: ResourceScope::Zone(zone), name, .. }) => {
                Some(Instance { project, zone, name })
            }
            _ => None,
        },
        is_healthy: match state.as_str() {
            "HEALTHY" => Some(true),
            "UNHEALTHY" => Some(false),
            _ => None,
        },
    }
}

fn last_part(link: &str) -> &str {
    link.rsplit('/').next().unwrap_or(link)
}
