//! Helps a controller go through its backends.

use crate::lb::{Backend, BackendModel, Modelled, Reported, Target};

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

/// Whether these ports of one Service have different readiness probes, so that no one check suits all.
pub fn do_probes_differ(ports: &[&Backend<'_>]) -> bool {
    let targets = ports.iter().filter_map(|backend| backend.target.as_ref());
    let mut probes =
        targets.map(|target| target.readiness_probe().map(|probed| (probed.path(), probed.port())));
    let Some(first) = probes.next() else { return false };
    probes.any(|other| other != first)
}
