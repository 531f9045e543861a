//! Gathers the manifests that `-f` names. What cannot be read is reported, and the rest is still
//! judged.

use std::mem::ManuallyDrop;

use anyhow::ensure;

use super::report_flags::Judged;
use super::{Args, Input, judge, not_found, with_evidence};
use crate::check::{AllEvidence, Baseline, Options, Report, evaluate};
use crate::cli::output;
use crate::clouds;
use crate::clouds::CONTROLLERS;
use crate::k8s::resource::{FRONTENDS, OF_BACKENDS, PODS};
use crate::k8s::{Refusal, Store};
use crate::render::check::skipped;
use crate::sources::manifests;

const NAME: &str = "the input";

/// Further objects that are defined twice are only counted.
const MAX_WARNINGS: usize = 3;

pub async fn judge_files(
    args: &Args,
    options: &Options,
    baseline: &Baseline,
) -> anyhow::Result<Judged> {
    let mut loaded = manifests::load_all(&args.files, args.namespace.as_deref());
    loaded.warnings.iter().take(MAX_WARNINGS).for_each(|warning| output::print_warning(warning));
    if let Some(more @ 1..) = loaded.warnings.len().checked_sub(MAX_WARNINGS) {
        output::print_warning(&format!("{more} more objects replace an earlier one"));
    }
    let errors = Vec::from_iter(loaded.errors.iter().map(ToString::to_string));
    loaded.errors.into_iter().for_each(|error| output::print_error(&error.into()));
    for (_, store) in &mut loaded.stores {
        store.provider = options.provider;
        if loaded.skipped.needs_rendering() || !errors.is_empty() {
            store.coverage.note_refusal(&PODS, None, Refusal::Skipped);
        }
        if args.strict {
            assume_complete(store);
        }
    }

    let has_frontends = loaded.stores.iter().any(|(_, store)| clouds::has_frontends(store));
    let mut judged = match <[_; 1]>::try_from(loaded.stores) {
        Ok([(_, store)]) if has_frontends || errors.is_empty() => {
            // The process is about to end, and freeing every object would take a tenth of its time.
            let input = ManuallyDrop::new(Input { store, name: NAME.to_owned(), api: None });
            judge(args, options, &input, baseline).await?
        }
        Ok(_) => Judged::of(Report::default(), NAME),
        Err(stores) => {
            ensure!(
                args.logs.is_empty() && args.health_check.is_empty(),
                "the input holds {} sets of manifests that are deployed apart, and --logs and \
                 --health-check are about one. Give only its folder",
                stores.len()
            );
            let note = format!(
                "{} folders are deployed apart, so each was judged by itself.",
                stores.len()
            );
            let reports = stores.iter().map(|(folder, store)| {
                let mut evidence = AllEvidence::new();
                let report = evaluate(store, &evidence, options);
                baseline.add_earlier_paths(&report, folder.as_deref(), &mut evidence);
                (folder.clone(), with_evidence(report, store, &evidence, options))
            });
            let report = Report::join(reports);
            let stores = Vec::from_iter(stores.iter().map(|(_, store)| store));
            not_found::ensure_targets(options, &stores, NAME)?;
            Judged { notes: vec![note], ..Judged::of(report, NAME) }
        }
    };
    judged.notes.extend(skipped::notes(&loaded.skipped));
    Ok(Judged { errors, ..judged })
}

/// An object that is not in the input is then taken not to exist.
fn assume_complete(store: &mut Store) {
    let of_controllers = CONTROLLERS.iter().flat_map(|controller| controller.info().resources);
    // Gateways and classes belong to the cluster, and are no part of an app's manifests.
    let of_controllers = of_controllers.filter(|resource| resource.is_namespaced);
    for resource in FRONTENDS.iter().chain(&OF_BACKENDS).chain(of_controllers) {
        store.coverage.note_listed(resource, None);
    }
}
