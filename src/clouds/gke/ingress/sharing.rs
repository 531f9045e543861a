//! Who else uses a BackendConfig, so that a fix for one backend leaves the others' checks alone.

use foldhash::{HashMap, HashSet};

use super::BACKEND_CONFIGS;
use super::annotations::{BACKEND_CONFIG, backend_config_for};
use crate::clouds::gke::{IF_MEANT, gateway, meant_for};
use crate::k8s::{Name, Object, Service, ServicePort, Store};
use crate::lb::fixes::likeness::{MAX_SEARCHED, is_alike};
use crate::lb::{Backend, Target};

pub struct Sharing<'a> {
    /// The Services that name each BackendConfig. Their Ingress need not be in the input.
    users: HashMap<Name, HashSet<&'a Name>>,
    /// The ports of each Service that are backends.
    ports: HashMap<&'a Name, Vec<&'a ServicePort>>,
    /// Files may lack the Ingress of a Service's other port.
    has_every_ingress: bool,
    /// By namespace, the BackendConfigs that no Service names.
    unused: HashMap<&'a str, Vec<&'a Object>>,
    /// The Services that a Gateway's HealthCheckPolicy is for.
    policy_targets: HashSet<Name>,
}

impl<'a> Sharing<'a> {
    pub fn new(store: &'a Store, backends: &[&'a Backend<'a>]) -> Self {
        let mut ports: HashMap<_, Vec<_>> = HashMap::default();
        for target in backends.iter().filter_map(|backend| backend.target.as_ref()) {
            ports.entry(&target.service.object.name).or_default().push(target.port);
        }

        let namespaces: HashSet<_> = ports.keys().map(|name| &name.namespace).collect();
        let mut users: HashMap<_, HashSet<_>> = HashMap::default();
        for service in namespaces.iter().flat_map(|one| store.services().in_namespace(one)) {
            for config in config_names(service, service.ports.iter()) {
                users.entry(config).or_default().insert(&service.object.name);
            }
        }

        let mut unused: HashMap<_, Vec<_>> = HashMap::default();
        for config in store.objects(BACKEND_CONFIGS.group(), BACKEND_CONFIGS.kind) {
            if namespaces.contains(&config.name.namespace) && !users.contains_key(&config.name) {
                unused.entry(config.name.namespace.as_str()).or_default().push(config);
            }
        }
        Self {
            users,
            ports,
            has_every_ingress: store.is_from_cluster,
            unused,
            policy_targets: gateway::policy_targets(store),
        }
    }

    /// Whether another port of the Service is a backend too.
    pub fn has_sibling_ports(&self, service: &Service) -> bool {
        self.ports.get(&service.object.name).is_some_and(|ports| ports.len() > 1)
    }

    /// Whether a change to the BackendConfig would change another check than that of one port.
    pub fn is_shared(&self, service: &Service, config: &Name) -> bool {
        let configs = if self.has_every_ingress {
            let backends = self.ports.get(&service.object.name).into_iter().flatten();
            config_names(service, backends.copied())
        } else {
            config_names(service, service.ports.iter())
        };
        let uses_by_service = configs.iter().filter(|&one| one == config).count();
        uses_by_service > 1 || self.users.get(config).is_some_and(|services| services.len() > 1)
    }

    /// A BackendConfig that no Service names, and that may have been meant for this one.
    pub fn unattached(&self, target: &Target<'_>) -> Option<String> {
        let config = meant_for(target, self.unused.get(target.namespace())?)?;
        Some(format!("{config} is named by no Service's annotation: {IF_MEANT}"))
    }

    /// A BackendConfig that no Service names, and whose name is like one that is missing.
    pub fn unused_like(&self, missing: &Name) -> Option<String> {
        let unused = self.unused.get(missing.namespace.as_str())?.iter().take(MAX_SEARCHED);
        unused.map(|config| &config.name.name).find(|name| is_alike(name, &missing.name)).cloned()
    }

    /// Settings of the wrong kind are a common reason to expect another path.
    pub fn misdirected_policy(&self, service: &Service) -> Option<String> {
        self.policy_targets
            .contains(&service.object.name)
            .then(|| "A HealthCheckPolicy has no effect behind an Ingress".to_owned())
    }
}

/// The BackendConfig of each of these ports that has one.
fn config_names<'a>(service: &Service, ports: impl Iterator<Item = &'a ServicePort>) -> Vec<Name> {
    let Some(entries) = BACKEND_CONFIG.entries(&service.object) else { return Vec::new() };
    let names = ports.filter_map(|port| backend_config_for(&entries, port));
    names.map(|name| service.object.name.sibling(name)).collect()
}
