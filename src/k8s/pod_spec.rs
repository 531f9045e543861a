//! What a pod or a template declares: its labels, containers, ports and probes.

use super::conventions::{ISTIO_PROBES, LINKERD_POLICY, OWN_CONTAINER};
use super::server_command::ServerCommand;
use super::shutdown::{PreStop, drain_seconds};
use super::{Labels, Object};
use crate::model::spot_nodes::SPOT_LABELS;
use crate::yaml::{Invalid, Node, Port};

/// The keys that lead to an object's pod template, if it is a workload.
pub fn template_path(object: &Object) -> Option<&'static [&'static str]> {
    match (object.group.as_str(), object.kind.as_str()) {
        ("", "Pod") => Some(&[]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template"]),
        // A Knative Service brings its own routing.
        ("serving.knative.dev", _) => None,
        // Deployment, StatefulSet, DaemonSet, ReplicaSet, Job, and custom kinds such as Argo's
        // Rollout.
        _ => {
            let containers = object.tree.at(&["spec", "template", "spec", "containers"]);
            (!containers.is_null()).then_some(&["spec", "template"])
        }
    }
}

pub fn labels_of(node: &Node) -> Labels {
    node.entries().map(|(key, value)| (key.to_owned(), value.text())).collect()
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PodSpec {
    pub labels: Labels,
    pub annotations: Labels,
    /// The regular containers in order, then the native sidecars.
    pub containers: Box<[Container]>,
    pub uses_host_network: bool,
    pub may_run_on_spot: bool,
    /// How long a pod may take to stop, its preStop hooks included.
    pub grace_seconds: i64,
    /// What Linkerd's injected proxy does with a request that no policy is about.
    pub linkerd_policy: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Container {
    pub name: String,
    pub image: String,
    pub line: u32,
    /// Its place in `containers`, or for a native sidecar in `initContainers`.
    pub index: usize,
    pub is_native_sidecar: bool,
    /// It runs probelens, whose log names checkers and so must never be read.
    pub is_probelens: bool,
    pub ports: Vec<ContainerPort>,
    pub readiness: Option<Probe>,
    /// The liveness and startup probes.
    pub other_probes: Vec<Probe>,
    pub pre_stop: Option<PreStop>,
    /// How long it is known to outlast SIGTERM.
    pub(super) drain_seconds: Option<i64>,
    pub server: Option<ServerCommand>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ContainerPort {
    pub name: String,
    pub number: u16,
    pub is_tcp: bool,
    pub host_port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Probe {
    /// The container's field that holds it, such as `readinessProbe`.
    pub field: &'static str,
    /// `httpGet`, `tcpSocket`, `grpc` or `exec`.
    pub action: &'static str,
    pub port: Option<Port>,
    pub http: Option<HttpGet>,
    /// The service that a gRPC probe asks about, if it names one.
    pub grpc_service: Option<String>,
    /// The words of an exec probe's command. They can hold secrets, so they are never shown.
    pub command: Vec<String>,
    pub period_seconds: i64,
    pub timeout_seconds: i64,
    pub failure_threshold: i64,
    pub line: u32,
    /// Istio moved it to its own port. The other fields are what the author wrote.
    pub is_rewritten: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HttpGet {
    /// As written, with any query.
    pub target: String,
    pub is_tls: bool,

    /// The address to ask in place of the pod's. Empty if there is none.
    pub host: String,
    pub headers: Vec<Header>,
}

/// A header that a probe sends.
#[derive(Clone, PartialEq, Eq)]
pub struct Header {
    pub name: String,
    /// It can be a token, so it is sent to the pod and never shown.
    pub value: String,
}

impl PodSpec {
    pub fn read(template: &Node) -> Result<Self, Invalid> {
        let (metadata, spec) = (template.map("metadata")?, template.map("spec")?);
        let regular = spec.list("containers")?.iter().enumerate().map(|item| (item, false));
        let sidecars = spec.list("initContainers")?.iter().enumerate().map(|item| (item, true));
        let sidecars =
            sidecars.filter(|((_, node), _)| node["restartPolicy"].as_str() == Some("Always"));
        let nodes: Vec<_> = regular.chain(sidecars).collect();
        let originals = probes_before_istio(nodes.iter().map(|((_, node), _)| *node));
        let linkerd_policy = variable(nodes.iter().map(|((_, node), _)| *node), LINKERD_POLICY);
        let containers = nodes.into_iter().map(|((index, node), is_native_sidecar)| {
            let probe = |field| Probe::read(node, field, &originals);
            Ok(Container {
                name: node["name"].text(),
                image: node["image"].text(),
                line: node.line,
                index,
                is_native_sidecar,
                is_probelens: is_probelens(node),
                ports: node
                    .list("ports")?
                    .iter()
                    .map(ContainerPort::read)
                    .collect::<Result<_, _>>()?,
                readiness: probe("readinessProbe")?,
                other_probes: probe("livenessProbe")?
                    .into_iter()
                    .chain(probe("startupProbe")?)
                    .collect(),
                pre_stop: PreStop::read(&node["lifecycle"]["preStop"]),
                drain_seconds: drain_seconds(node),
                server: ServerCommand::read(node),
            })
        });
        Ok(Self {
            labels: labels_of(metadata.map("labels")?),
            annotations: labels_of(metadata.map("annotations")?),
            containers: containers.collect::<Result<_, _>>()?,
            uses_host_network: spec["hostNetwork"].is_true(),
            may_run_on_spot: may_run_on_spot(spec),
            grace_seconds: spec["terminationGracePeriodSeconds"].as_int().unwrap_or(30),
            linkerd_policy: linkerd_policy.map(str::to_owned),
        })
    }

    pub fn ports(&self) -> impl Iterator<Item = &ContainerPort> {
        self.containers.iter().flat_map(|container| &container.ports)
    }

    /// `None` for a name that no container declares.
    pub fn port_number(&self, port: &Port) -> Option<u16> {
        match port {
            Port::Number(number) => Some(*number),
            Port::Name(_) => {
                self.ports().find(|declared| declared.is(port)).map(|port| port.number)
            }
        }
    }

    /// The container that declares a port, or else the first.
    pub fn container_for(&self, port: &Port) -> Option<&Container> {
        let declaring = self.containers.iter().find(|container| container.declared(port).is_some());
        declaring.or(self.containers.first())
    }

    /// Every probe of every container, each readiness probe before the others.
    pub fn probes(&self) -> impl Iterator<Item = (&Container, &Probe)> {
        self.containers.iter().flat_map(|container| {
            container
                .readiness
                .iter()
                .chain(&container.other_probes)
                .map(move |probe| (container, probe))
        })
    }
}

fn probes_before_istio<'a>(containers: impl Iterator<Item = &'a Node>) -> Node {
    let json = variable(containers, ISTIO_PROBES).and_then(|text| serde_json::from_str(text).ok());
    Node::from(json.unwrap_or(serde_json::Value::Null))
}

/// The value of an environment variable in the first container that has it.
pub(super) fn variable<'a>(
    containers: impl Iterator<Item = &'a Node>,
    name: &str,
) -> Option<&'a str> {
    let mut variables = containers.flat_map(|container| container["env"].items());
    variables.find(|variable| variable["name"].as_str() == Some(name))?["value"].as_str()
}

/// A sidecar that was added by hand can have any name.
fn is_probelens(container: &Node) -> bool {
    let is_follow_flag = |argument: &Node| argument.as_str() == Some("--follow-pod");
    let is_follow_variable =
        |variable: &Node| variable["name"].as_str() == Some("PROBELENS_FOLLOW_POD");
    container["name"].as_str() == Some(OWN_CONTAINER)
        || container["args"].items().iter().any(is_follow_flag)
        || container["env"].items().iter().any(is_follow_variable)
}

/// Whether a pod asks for spot nodes, or tolerates the taint that keeps others off them.
fn may_run_on_spot(spec: &Node) -> bool {
    SPOT_LABELS.iter().any(|&(key, value)| {
        let tolerates = |it: &Node| it["key"].as_str() == Some(key);
        spec["nodeSelector"][key].text() == value
            || spec["tolerations"].items().iter().any(tolerates)
    })
}

impl HttpGet {
    pub fn header_names(&self) -> Vec<&str> {
        self.headers.iter().map(|header| header.name.as_str()).collect()
    }

    pub fn host_header(&self) -> Option<&str> {
        let host = self.headers.iter().find(|header| header.name.eq_ignore_ascii_case("host"))?;
        Some(&host.value)
    }
}

impl Header {
    fn read(node: &Node) -> Self {
        Self { name: node["name"].text(), value: node["value"].text() }
    }
}

impl std::fmt::Debug for Header {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Header").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Container {
    pub fn declared(&self, port: &Port) -> Option<&ContainerPort> {
        self.ports.iter().find(|declared| declared.is(port))
    }

    /// The number of the port that one of its probes asks. A name counts only within the container.
    pub fn probed_port(&self, probe: &Probe) -> Option<u16> {
        match probe.port.as_ref()? {
            Port::Number(number) => Some(*number),
            name => self.declared(name).map(|port| port.number),
        }
    }
}

impl ContainerPort {
    fn read(node: &Node) -> Result<Self, Invalid> {
        Ok(Self {
            name: node["name"].text(),
            number: node
                .port_number("containerPort")?
                .ok_or_else(|| node.lacks("containerPort"))?,
            is_tcp: node["protocol"].as_str().is_none_or(|protocol| protocol == "TCP"),
            host_port: node.port_number("hostPort")?,
        })
    }

    pub fn is(&self, port: &Port) -> bool {
        match port {
            Port::Number(number) => self.number == *number,
            Port::Name(name) => self.name == *name,
        }
    }
}

impl Probe {
    /// "readiness probe".
    pub fn name(&self) -> String {
        self.field.replace("Probe", " probe")
    }

    fn read(
        container: &Node,
        field: &'static str,
        originals: &Node,
    ) -> Result<Option<Self>, Invalid> {
        let written = container.map(field)?;
        let original = &originals[written["httpGet"]["path"].as_str().unwrap_or_default()];
        let source = if original.is_null() { written } else { original };
        let actions = ["httpGet", "tcpSocket", "grpc", "exec"];
        let Some(action) = actions.into_iter().find(|action| !source[action].is_null()) else {
            if source.entries().next().is_none() {
                return Ok(None);
            }
            let cause = format!("`{field}` needs one of {}", actions.join(", "));
            return Err(Invalid { line: written.line, cause });
        };
        let node = source.map(action)?;
        let seconds = |key, default| match written[key].as_int() {
            Some(seconds) if seconds > 0 => Ok(seconds),
            Some(0) => Ok(default),
            None if written[key].is_null() => Ok(default),
            _ => Err(written[key].must_be(key, "a whole number of seconds")),
        };
        let headers = node.list("httpHeaders")?;
        Ok(Some(Self {
            field,
            action,
            port: node.port("port")?,
            http: (action == "httpGet").then(|| HttpGet {
                target: node["path"].text(),
                is_tls: node["scheme"].text().eq_ignore_ascii_case("HTTPS"),

                host: node["host"].text(),
                headers: headers.iter().map(Header::read).collect(),
            }),
            grpc_service: node["service"]
                .as_str()
                .filter(|name| !name.is_empty())
                .map(String::from),
            command: node["command"].items().iter().map(Node::text).collect(),
            period_seconds: seconds("periodSeconds", 10)?,
            timeout_seconds: seconds("timeoutSeconds", 1)?,
            failure_threshold: written["failureThreshold"]
                .as_int()
                .filter(|&it| it > 0)
                .unwrap_or(3),
            line: written.line,
            is_rewritten: !original.is_null(),
        }))
    }
}
