//! Backends whose truth is known: their objects, and the nginx servers that play their pods.

use serde_json::{Value, json};

use crate::probing::cluster::{PORT, neg_name};
use crate::support::http::GOOGLE_HC;
use crate::support::process::free_port;

const HEALTH_PATHS: [&str; 3] = ["/healthz", "/ready", "/api/v2/alive"];
const WRONG_PATHS: [&str; 2] = ["/status", "/old/check"];
const CLOSED_PORT: u16 = 8081;
/// Just under the interval that GKE takes from the probe.
const TIMEOUT_SECONDS: u32 = 9;
const ALB_PATH: &str = "alb.ingress.kubernetes.io/healthcheck-path";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Controller {
    GkeIngress,
    Alb,
}

/// What is special about a site, apart from the path of its check.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    KnowsExactAgent,
    SomePodsFail,
    WrongTargetPort,
    LocalhostOnly,
    PolicyBlocks,
    MeshBlocks,
    NoReadyPods,
    HostRefused,
}

const KINDS: [Kind; 9] = [
    Kind::Plain,
    Kind::KnowsExactAgent,
    Kind::SomePodsFail,
    Kind::WrongTargetPort,
    Kind::LocalhostOnly,
    Kind::PolicyBlocks,
    Kind::MeshBlocks,
    Kind::NoReadyPods,
    Kind::HostRefused,
];

#[derive(Debug)]
pub struct Site {
    pub name: String,
    pub controller: Controller,
    pub kind: Kind,
    pub health_path: &'static str,
    pub checked_path: &'static str,
    /// What the app answers on a path that it does not have.
    other_status: u16,
    /// Whether GKE has written the backend's health on the Ingress yet.
    is_reported: bool,
    pub pods: Vec<Pod>,
}

#[derive(Debug)]
pub struct Pod {
    pub name: String,
    pub address: String,
    /// Where nginx plays this pod, on loopback.
    pub app_port: u16,
    is_sick: bool,
}

/// A linear congruential generator, so that a seed means the same on every machine.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// Every kind behind each controller, once with the right path and once with a wrong one. The seed
/// decides the rest.
pub fn generate(seed: u64) -> Vec<Site> {
    let mut dice = Dice(seed);
    let mut sites = Vec::new();
    for controller in [Controller::GkeIngress, Controller::Alb] {
        for kind in KINDS {
            for has_right_path in [true, false] {
                let number = sites.len();
                let health_path = dice.pick(&HEALTH_PATHS);
                let wrong_path = dice.pick(&WRONG_PATHS);
                sites.push(Site {
                    name: format!("site{number}"),
                    controller,
                    kind,
                    health_path,
                    checked_path: if has_right_path { health_path } else { wrong_path },
                    other_status: dice.pick(&[401, 404]),
                    is_reported: dice.pick(&[true, false]),
                    pods: generate_pods(&mut dice, number, kind),
                });
            }
        }
    }
    sites
}

fn generate_pods(dice: &mut Dice, site: usize, kind: Kind) -> Vec<Pod> {
    let count = 2 + dice.below(4);
    let sick_count = match kind {
        Kind::SomePodsFail => 1 + dice.below(count - 1),
        Kind::NoReadyPods => count,
        _ => 0,
    };
    let first_sick = dice.below(count);
    let pod = |index| Pod {
        name: format!("site{site}-{index}"),
        address: format!("192.0.2.{}", 1 + site * 5 + index),
        app_port: free_port(),
        is_sick: (index + count - first_sick) % count < sick_count,
    };
    (0..count).map(pod).collect()
}

impl Site {
    /// Whether every pod serves users and passes, if the check asks for this path.
    pub fn works_with(&self, path: &str) -> bool {
        matches!(self.kind, Kind::Plain | Kind::KnowsExactAgent)
            && [self.health_path, "/"].contains(&path)
    }

    pub fn works(&self) -> bool {
        self.works_with(self.checked_path)
    }

    /// The path that the controller would read from these objects, which are all of a namespace.
    pub fn path_in<'a>(&self, objects: &'a [Value]) -> &'a str {
        let find = |kind: &str| {
            let is_own = |it: &&Value| it["kind"] == kind && it["metadata"]["name"] == *self.name;
            objects.iter().find(is_own).unwrap()
        };
        let path = match self.controller {
            Controller::GkeIngress => &find("BackendConfig")["spec"]["healthCheck"]["requestPath"],
            Controller::Alb => {
                let of_service = &find("Service")["metadata"]["annotations"][ALB_PATH];
                let of_ingress = &find("Ingress")["metadata"]["annotations"][ALB_PATH];
                if of_service.is_null() { of_ingress } else { of_service }
            }
        };
        path.as_str().unwrap()
    }

    pub fn nginx_server(&self, pod: &Pod) -> String {
        let agent = match self.controller {
            Controller::GkeIngress => GOOGLE_HC,
            Controller::Alb => "ELB-HealthChecker/2.0",
        };
        let guard = match self.kind {
            Kind::KnowsExactAgent => {
                format!("if ($http_user_agent != '{agent}') {{ return 403; }}")
            }
            Kind::HostRefused => format!("if ($host = {}) {{ return 400; }}", self.host()),
            _ => String::new(),
        };
        let status = if pod.is_sick { 503 } else { 200 };
        let Self { health_path, other_status, .. } = self;
        format!(
            "server {{ listen 127.0.0.1:{}; access_log ports.log ports; {guard}
               location = / {{ return {status}; }}
               location = {health_path} {{ return {status}; }}
               location / {{ return {other_status}; }} }}",
            pod.app_port
        )
    }

    pub fn pod_object(&self, pod: &Pod) -> Value {
        let mut probe = match self.kind {
            Kind::LocalhostOnly => json!({"exec": {"command": ["true"]}}),
            Kind::KnowsExactAgent | Kind::SomePodsFail => json!({"tcpSocket": {"port": PORT}}),
            _ => json!({"httpGet": {"path": self.health_path, "port": PORT}}),
        };
        // GKE's check takes this timeout. One process plays every kubelet, and on a busy machine
        // its queue would pass for a slow app.
        probe["timeoutSeconds"] = TIMEOUT_SECONDS.into();
        let mut containers = vec![json!({
            "name": "app", "image": "app", "ports": [{"containerPort": PORT}],
            "readinessProbe": probe,
        })];
        if self.kind == Kind::MeshBlocks {
            containers.push(json!({"name": "istio-proxy", "image": "proxy"}));
        }
        let ready = if self.kind == Kind::NoReadyPods { "False" } else { "True" };
        let conditions = ["Ready", "ContainersReady"].map(|name| {
            json!({"type": name, "status": ready, "lastTransitionTime": "2020-01-01T00:00:00Z"})
        });
        let owner = json!({
            "apiVersion": "apps/v1", "kind": "StatefulSet", "name": self.name, "uid": "1",
            "controller": true,
        });
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {
                "name": pod.name, "namespace": "shop", "labels": {"app": self.name},
                "ownerReferences": [owner],
            },
            "spec": {"nodeName": "node-1", "containers": containers},
            "status": {"phase": "Running", "podIP": pod.address, "conditions": conditions},
        })
    }

    /// All but the pods.
    pub fn objects(&self) -> Vec<Value> {
        let mut objects = vec![self.service(), self.ingress()];
        let selector = json!({"matchLabels": {"app": self.name}});
        if self.controller == Controller::GkeIngress {
            let spec = json!({"healthCheck": {"type": "HTTP", "requestPath": self.checked_path}});
            objects.push(self.object("cloud.google.com/v1", "BackendConfig", spec));
        }
        if self.kind == Kind::PolicyBlocks {
            let spec = json!({"podSelector": selector, "policyTypes": ["Ingress"]});
            objects.push(self.object("networking.k8s.io/v1", "NetworkPolicy", spec));
        }
        if self.kind == Kind::MeshBlocks {
            let spec = json!({"selector": selector, "mtls": {"mode": "STRICT"}});
            objects.push(self.object("security.istio.io/v1", "PeerAuthentication", spec));
        }
        objects
    }

    fn service(&self) -> Value {
        let target = if self.kind == Kind::WrongTargetPort { CLOSED_PORT } else { PORT };
        let ports = json!([{"port": 80, "targetPort": target}]);
        let spec = json!({"selector": {"app": self.name}, "ports": ports});
        let mut service = self.object("v1", "Service", spec);
        if self.controller == Controller::GkeIngress {
            service["metadata"]["annotations"] = json!({
                "cloud.google.com/neg": json!({"ingress": true}).to_string(),
                "cloud.google.com/backend-config": json!({"default": self.name}).to_string(),
            });
        }
        service
    }

    fn ingress(&self) -> Value {
        let backend = json!({"service": {"name": self.name, "port": {"number": 80}}});
        let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
        let spec = json!({"rules": [{"host": self.host(), "http": {"paths": paths}}]});
        let mut ingress = self.object("networking.k8s.io/v1", "Ingress", spec);
        let annotations = &mut ingress["metadata"]["annotations"];
        if self.controller == Controller::Alb {
            annotations["kubernetes.io/ingress.class"] = "alb".into();
            annotations["alb.ingress.kubernetes.io/target-type"] = "ip".into();
            annotations["alb.ingress.kubernetes.io/healthcheck-timeout-seconds"] =
                TIMEOUT_SECONDS.to_string().into();
            annotations[ALB_PATH] = self.checked_path.into();
        } else {
            annotations["kubernetes.io/ingress.class"] = "gce".into();
            if self.is_reported {
                let health = if self.passes_on_some_pod() { "HEALTHY" } else { "UNHEALTHY" };
                annotations["ingress.kubernetes.io/backends"] =
                    json!({neg_name(&self.name): health}).to_string().into();
            }
        }
        ingress
    }

    fn passes_on_some_pod(&self) -> bool {
        let kinds = [Kind::Plain, Kind::KnowsExactAgent, Kind::SomePodsFail, Kind::HostRefused];
        kinds.contains(&self.kind) && self.checked_path == self.health_path
    }

    fn host(&self) -> String {
        format!("{}.example.com", self.name)
    }

    fn object(&self, api_version: &str, kind: &str, spec: Value) -> Value {
        let metadata = json!({"name": self.name, "namespace": "shop"});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    }
}
