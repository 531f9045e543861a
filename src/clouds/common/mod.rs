//! The parts that several controllers are made of, above all those that take their settings from
//! annotations.

mod annotations;
mod check;
mod keys;

use crate::lb::{Backend, BackendModel, Fix, Modelled, Reported, Target};
use crate::model::check::Statuses;
use crate::model::phrases::{joined, status_range};

pub use annotations::{Annotation, Annotations};
pub use check::{AnnotatedCheck, CheckedPort, KUBE_PROXY_PORT, probed_protocol};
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

/// Whether these ports of one Service have different readiness probes, so that no one check suits
/// all.
pub fn do_probes_differ(ports: &[&Backend<'_>]) -> bool {
    let targets = ports.iter().filter_map(|backend| backend.target.as_ref());
    let mut probes =
        targets.map(|target| target.readiness_probe().map(|probe| (probe.path(), probe.port())));
    let Some(first) = probes.next() else { return false };
    probes.any(|other| other != first)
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
