//! A node, and the firewall rules and policies that are in effect on it.

mod rules;
#[cfg(test)]
mod tests;

use ipnet::IpNet;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::CloudReader;
use super::compute::ApiCall;
use super::link::Link;
use crate::clouds::gke::compute::firewall::{Firewall, FirewallTarget, Network};
use crate::clouds::gke::compute::{CloudError, CloudPart, Instance};

/// An instance's metadata holds the node's credentials, so only these fields are asked for.
const INSTANCE_FIELDS: &str = "tags/items,serviceAccounts/email,networkInterfaces(name,network)";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Machine {
    tags: Tags,
    service_accounts: Vec<Account>,
    network_interfaces: Vec<Interface>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tags {
    items: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Account {
    email: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Interface {
    network: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NetworkSettings {
    network_firewall_policy_enforcement_order: String,
}

const SUBNET_FIELDS: &str = "items(network,purpose,ipCidrRange,internalIpv6Prefix)";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Subnets {
    items: Vec<Subnet>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Subnet {
    network: String,
    purpose: String,
    ip_cidr_range: String,
    internal_ipv6_prefix: String,
}

impl CloudReader {
    pub(super) async fn firewall(
        &self,
        instance: &Instance,
        has_proxies: bool,
    ) -> Option<Firewall> {
        let node = self.or_gap(CloudPart::Firewall, self.node(instance).await)?;
        let effective = ApiCall {
            project: &instance.project,
            path: format!("{}/getEffectiveFirewalls?networkInterface=nic0", path_of(instance)),
            body: None,
            permission: "compute.instances.getEffectiveFirewalls",
        };
        let layers =
            self.read_of::<rules::EffectiveFirewalls>(&node, effective).await?.into_layers();
        let mut policies_first = Some(false);
        if layers.iter().any(|layer| layer.kind.is_network_policy()) {
            policies_first = self.has_policies_first(&node).await;
        }
        let proxy_subnets = if has_proxies { self.proxy_subnets(&node).await } else { None };
        Some(Firewall {
            node,
            layers,
            policies_first,
            proxy_subnets: proxy_subnets.unwrap_or_default(),
        })
    }

    /// Only proxy-only subnets have a role, and a network has one that is active in each region.
    async fn proxy_subnets(&self, node: &FirewallTarget) -> Option<Vec<IpNet>> {
        let (region, _) = node.instance.zone.rsplit_once('-')?;
        let call = ApiCall {
            project: &node.network.project,
            path: format!(
                "regions/{region}/subnetworks?filter=role%3DACTIVE&fields={SUBNET_FIELDS}"
            ),
            body: None,
            permission: "compute.subnetworks.list",
        };
        let subnets: Subnets = self.read_of(node, call).await?;
        let is_for_proxies = |subnet: &&Subnet| {
            matches!(&*subnet.purpose, "REGIONAL_MANAGED_PROXY" | "INTERNAL_HTTPS_LOAD_BALANCER")
                && network_at(&subnet.network).as_ref() == Some(&node.network)
        };
        let own = subnets.items.iter().filter(is_for_proxies);
        let ranges = own.flat_map(|subnet| [&subnet.ip_cidr_range, &subnet.internal_ipv6_prefix]);
        Some(ranges.filter_map(|range| range.parse().ok()).collect())
    }

    async fn node(&self, instance: &Instance) -> Result<FirewallTarget, CloudError> {
        let call = ApiCall {
            project: &instance.project,
            path: format!("{}?fields={INSTANCE_FIELDS}", path_of(instance)),
            body: None,
            permission: "compute.instances.get",
        };
        let machine: Machine = self.compute.call(call).await?;
        let network = machine.network_interfaces.first().and_then(|it| network_at(&it.network));
        let no_network = || CloudError::Unreadable(format!("{} has no network", instance.name));
        Ok(FirewallTarget {
            instance: instance.clone(),
            network: network.ok_or_else(no_network)?,
            tags: machine.tags.items,
            service_accounts: machine.service_accounts.into_iter().map(|it| it.email).collect(),
        })
    }

    async fn has_policies_first(&self, node: &FirewallTarget) -> Option<bool> {
        let Network { project, name } = &node.network;
        let call = ApiCall {
            project,
            path: format!("global/networks/{name}?fields=networkFirewallPolicyEnforcementOrder"),
            body: None,
            permission: "compute.networks.get",
        };
        let settings: NetworkSettings = self.read_of(node, call).await?;
        Some(settings.network_firewall_policy_enforcement_order == "BEFORE_CLASSIC_FIREWALL")
    }

    /// In a Shared VPC the rules live in the host project, and so must the permission.
    async fn read_of<T: DeserializeOwned>(
        &self,
        node: &FirewallTarget,
        call: ApiCall<'_>,
    ) -> Option<T> {
        let result = self.compute.call(call).await.map_err(|error| match error {
            CloudError::MissingPermission { permission, project }
                if project == node.network.project && project != node.instance.project =>
            {
                CloudError::SharedVpc { permission, project }
            }
            other => other,
        });
        self.or_gap(CloudPart::Firewall, result)
    }
}

fn path_of(instance: &Instance) -> String {
    format!("zones/{}/instances/{}", instance.zone, instance.name)
}

fn network_at(link: &str) -> Option<Network> {
    Link::parse(link).map(|link| Network { project: link.project, name: link.name })
}
