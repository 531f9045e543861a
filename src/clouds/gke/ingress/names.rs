//! The names that GKE gives backend services and their health checks.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use crate::k8s::{Name, Object};
use crate::lb::Health;

pub const BACKENDS_ANNOTATION: &str = "ingress.kubernetes.io/backends";
/// One object's names come from one cluster, so this only bounds the work on made-up input.
const MAX_CLUSTERS: usize = 4;

/// What identifies a backend in its name. The readable parts are cut short, so they do not.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Identity {
    NodePort(u16),
    Neg { cluster: String, hash: String },
}

impl Identity {
    pub fn in_name(name: &str) -> Option<Self> {
        if let Some(rest) = name.strip_prefix("k8s-be-") {
            return rest.split('-').next()?.parse().ok().map(Self::NodePort);
        }
        let (cluster, rest) = name.strip_prefix("k8s1-")?.split_once('-')?;
        Some(Self::Neg { cluster: cluster.to_owned(), hash: rest.rsplit('-').next()?.to_owned() })
    }

    pub fn of_neg(cluster: &str, service: &Name, port: u16) -> Self {
        let digest =
            Sha256::digest(format!("{cluster};{};{};{port}", service.namespace, service.name));
        let hash = digest.iter().take(4).map(|byte| format!("{byte:02x}")).collect();
        Self::Neg { cluster: cluster.to_owned(), hash }
    }
}

/// One entry of an Ingress's annotation.
#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    pub health: Health,
    pub identity: Option<Identity>,
}

/// The health of its backends, as GKE last wrote it on an Ingress.
#[derive(Debug, Default)]
pub struct ReportedBackends {
    pub entries: Vec<Entry>,
    clusters: BTreeSet<String>,
    by_identity: HashMap<Identity, usize>,
}

impl ReportedBackends {
    pub fn of(ingress: &Object) -> Self {
        let text = ingress.annotations()[BACKENDS_ANNOTATION].text();
        let mut this = Self::default();
        for (name, state) in
            serde_json::from_str::<serde_json::Map<_, _>>(&text).unwrap_or_default()
        {
            let health = match state.as_str() {
                Some("HEALTHY") => Health::Healthy,
                Some("UNHEALTHY") => Health::Unhealthy,
                _ => Health::Unknown,
            };
            let identity = Identity::in_name(&name);
            if let Some(Identity::Neg { cluster, .. }) = &identity
                && this.clusters.len() < MAX_CLUSTERS
            {
                this.clusters.insert(cluster.clone());
            }
            this.by_identity.extend(identity.clone().zip(Some(this.entries.len())));
            this.entries.push(Entry { name, health, identity });
        }
        this
    }

    pub fn find(&self, service: &Name, port: u16, node_port: Option<u16>) -> Option<&Entry> {
        let negs = self.clusters.iter().map(|cluster| Identity::of_neg(cluster, service, port));
        let mut identities = negs.chain(node_port.map(Identity::NodePort));
        identities.find_map(|identity| self.entries.get(*self.by_identity.get(&identity)?))
    }
}

/// The backend that GKE adds to an Ingress with no default, and its port.
pub fn default_backend() -> (Name, u16) {
    (Name::new("kube-system", "default-http-backend"), 80)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_matched_by_hash_however_they_are_cut() {
        let long = "0123456789".repeat(5);
        let (payments, checkout) = ("payments-production", "checkout-frontend-service");
        for (namespace, service, port, name) in [
            ("namespace", "name", 80, "k8s1-01234567-namespace-name-80-5104b449"),
            (&long, &long, 0, "k8s1-01234567-0123456789012345678-0123456789012345678--9129e3d2"),
            (
                payments,
                checkout,
                8080,
                "k8s1-01234567-payments-product-checkout-frontend-s-808-3d4e2973",
            ),
            (
                payments,
                checkout,
                8080,
                "k8s1-01234567-e-payments-produc-checkout-frontend-s-80-3d4e2973",
            ),
        ] {
            let identity =
                |port| Some(Identity::of_neg("01234567", &Name::new(namespace, service), port));
            assert_eq!(Identity::in_name(name), identity(port));
            assert_ne!(Identity::in_name(name), identity(port + 1));
        }
    }
}
