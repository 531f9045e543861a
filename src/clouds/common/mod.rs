//! The parts that several controllers are made of, above all those that take their settings from
//! annotations.

mod annotations;
mod check;
pub mod fields;
mod forms;
mod keys;

use foldhash::HashMap;

use crate::k8s::{BackendRef, Name, Service, Store};
use crate::lb::{Backend, BackendModel, Fix, Modelled, Reported, Target};
use crate::model::check::{CheckFields, Statuses};
use crate::model::phrases::{joined, status_range};
use crate::yaml::Change;

pub use annotations::{Annotation, Annotations};
pub use check::{AnnotatedCheck, CheckedPort, KUBE_PROXY_PORT, probed_protocol};
pub use forms::{Constraint, Form, parse_list, parse_pairs, parse_statuses};
pub use keys::{foreign_key, key_findings, path_with_tcp};

/// `ControllerInfo::settings_kind` and `settings_origin` of a controller that reads annotations.
pub const SETTINGS_KIND: &str = "health check annotation";
pub const SETTINGS_ORIGIN: &str = "annotation";

/// For a controller whose backends share no settings, so that each is modelled by itself.
pub fn model_each<'a, Model: BackendModel<'a> + 'a>(
    backends: &[&'a Backend<'a>],
    reported: impl Fn(&Backend<'a>) -> Reported,
    model: impl Fn(&'a Backend<'a>, &'a Target<'a>) -> Model,
) -> Vec<Modelled<'a>> {
    let modelled = backends.iter().map(|&backend| {
        let model = backend.target.as_ref().map(|target| model(backend, target));
        Modelled { reported: reported(backend), ..Modelled::of(model) }
    });
    modelled.collect()
}

/// The other ports of a backend's Service that are backends too. A setting of the whole Service
/// reaches them as well.
#[derive(Debug, Clone, Copy, Default)]
pub struct Siblings {
    pub exist: bool,
    /// They have different readiness probes, so that no one check suits all.
    pub do_probes_differ: bool,
}

impl Siblings {
    /// `ports` are all of one Service's backends.
    pub fn among(ports: &[&Backend<'_>]) -> Self {
        let targets = ports.iter().filter_map(|backend| backend.target.as_ref());
        let mut probes = targets
            .map(|target| target.readiness_probe().map(|probe| (probe.path(), probe.port())));
        Self {
            exist: ports.windows(2).any(|pair| pair[0].id.port != pair[1].id.port),
            do_probes_differ: probes.next().is_some_and(|first| probes.any(|it| it != first)),
        }
    }

    /// Whether a change that is meant for one port's check would not suit another's.
    pub fn would_suffer_from(self, change: &CheckFields) -> bool {
        self.do_probes_differ && !change.is_only_timing()
    }
}

/// What to do where one annotation covers backends that need different settings.
pub fn split(kind: &str) -> Fix {
    Fix::saying(format!(
        "An annotation covers every backend of the {kind}, and they need \
        different settings. First give this backend a separate {kind}."
    ))
}

/// Traffic seldom shows ports, so only the user knows whether this key is needed too.
pub fn if_port_differs(key: &str, value: &str) -> String {
    format!(
        "If that path is on another port than the one that is checked now, add {key}= with \
        {value}."
    )
}

/// The value of an annotation that lists statuses, such as `200,300-399`.
pub fn status_list(statuses: &Statuses) -> String {
    joined(statuses.iter().map(status_range), ",")
}

/// For a load balancer that can only go through the nodes.
pub fn give_node_port(service: &Service) -> Fix {
    let change = if service.has_node_ports() {
        Change::set(&["spec", "allocateLoadBalancerNodePorts"], true)
    } else {
        Change::set(&["spec", "type"], "NodePort")
    };
    Fix::saying("The targets are nodes here, so give the Service a nodePort.")
        .edit(&service.object, change)
}

/// Whether a Service's own backend is a port for TCP.
pub fn is_for_tcp(store: &Store, reference: &BackendRef) -> bool {
    let service = store.services().get(&reference.service);
    service.and_then(|service| service.port(&reference.port)).is_some_and(|port| port.is_tcp)
}

/// The backends of each Service. They must be in order of Service.
pub fn by_service<'b, 'a>(
    backends: &'b [&'a Backend<'a>],
) -> HashMap<&'a Name, &'b [&'a Backend<'a>]> {
    let chunks = backends.chunk_by(|one, other| one.id.service == other.id.service);
    chunks.map(|ports| (&ports[0].id.service, ports)).collect()
}
