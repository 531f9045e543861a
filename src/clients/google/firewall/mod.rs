//! A node, and the firewall rules and policies that are in effect on it.

mod rules;
#[cfg(test)]
mod tests;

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

impl CloudReader {
    pub(super) async fn firewall(&self, instance: &Instance) -> Option<Firewall> {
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
        Some(Firewall { node, layers, policies_first })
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
