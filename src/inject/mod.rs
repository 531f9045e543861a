//! Adds the sidecar to manifests.
//!
//! Files go in, and one stream of manifests comes out, with warnings. Nothing here reads a file or
//! asks a cluster. Each chosen workload first loses any sidecar that an earlier run gave it, so
//! twice is the same as once, and a second run can change the mode or the image. Each mode then
//! plans an `Injection` for the workload. Besides workloads, only the sidecar's own account and RBAC
//! objects are written, and the NetworkPolicies that would block the proxy. Where the result would harm the
//! app, there is an error and no output.

mod capture;
mod choice;
mod error;
mod exposure;
mod label_index;
mod log_files;
mod proxy;
mod rbac;
mod resources;
mod side_effects;
mod sidecar;
mod workload;

use std::collections::{HashMap, HashSet};

pub use choice::WorkloadName;
pub use error::InjectError;
pub use log_files::LogGlob;

use crate::k8s::rewrite::{Edits, rewrite};
use crate::k8s::{Input, Object};
use sidecar::Sidecar;
use workload::Workload;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum SidecarMode {
    /// In the app's standard output, read through the API server
    #[default]
    LogApi,
    /// In a log file, on a volume shared with the app
    File,
    /// In the pod's packets, for an app that does not log them. Needs NET_RAW
    Capture,
    /// In the traffic, which it relays to the app
    Proxy,
}

#[derive(Debug)]
pub struct InjectOptions {
    pub mode: SidecarMode,
    pub image: String,
    /// The workloads to change. With none named, all are.
    pub only: Vec<WorkloadName>,
    pub logs: Vec<LogGlob>,
    pub raises_events: bool,
    /// Whether the sidecar is an init container that keeps running, and not an ordinary container.
    pub is_native: bool,
}

impl InjectOptions {
    fn needs_api_server(&self) -> bool {
        self.mode == SidecarMode::LogApi || self.raises_events
    }
}

#[derive(Debug)]
pub struct Injected {
    pub text: String,
    pub sidecars: usize,
    pub warnings: Vec<String>,
}

/// A workload, and the sidecar that it is to get.
#[derive(Debug)]
struct Injection<'a> {
    workload: Workload<'a>,
    sidecar: Sidecar,
}

/// What a run has decided so far.
#[derive(Debug, Default)]
struct Decisions {
    edits: Edits,
    warnings: Vec<String>,
}

/// The files must have no errors.
pub fn inject(files: &[Input], options: &InjectOptions) -> Result<Injected, InjectError> {
    let objects: Vec<&Object> = files.iter().flat_map(|file| &file.objects).collect();
    let mut decisions =
        Decisions { warnings: repeated_in_other_files(&objects), ..Decisions::default() };

    let chosen = choice::workloads(&objects, &options.only)?;
    if chosen.iter().all(|one| one.is_opted_out && one.earlier_sidecar.is_none()) {
        decisions.warnings.push("the input holds no workload to add a sidecar to".to_owned());
    }
    // Every earlier sidecar is taken out. A workload that gets a new one has this edit replaced
    // below.
    let mut stripped = Vec::new();
    for workload in chosen.iter().filter(|one| one.earlier_sidecar.is_some()) {
        decisions.edits.changed.insert(workload.position, sidecar::removal(workload));
        stripped.push(workload.position);
    }

    let workloads = choice::without_obstacles(&objects, chosen, options, &mut decisions.warnings);
    let injections = match options.mode {
        SidecarMode::LogApi => workloads.into_iter().map(Injection::with_log_api).collect(),
        SidecarMode::File => log_files::plan(workloads, &options.logs, &mut decisions.warnings)?,
        SidecarMode::Capture => capture::plan(workloads, &mut decisions.warnings),
        SidecarMode::Proxy => proxy::plan(&objects, workloads, options, &mut decisions)?,
    };
    for injection in &injections {
        decisions.edits.changed.insert(injection.workload.position, injection.changes(options));
    }

    let planned: HashSet<_> =
        injections.iter().map(|injection| injection.workload.position).collect();
    stripped.retain(|position| !planned.contains(position));
    let stripped: Vec<_> = stripped.into_iter().map(|position| objects[position]).collect();
    decisions.warnings.extend(stripped.iter().map(|object| format!("{object} loses its sidecar")));
    if options.only.is_empty() {
        decisions.warnings.extend(exposure::unexposed_warning(&objects, &injections));
    }
    decisions.warnings.extend(side_effects::warnings(&objects, &injections, options.mode));
    rbac::update(&objects, &injections, &stripped, options, &mut decisions);

    let Decisions { edits, mut warnings } = decisions;
    let rewritten = rewrite(files, &edits);
    warnings.extend(rewritten.reformatted.iter().map(|object| {
        format!(
            "{object} cannot be changed in place, so it is written anew, without comments or \
             anchors"
        )
    }));
    if files.iter().any(|file| file.text.contains(char::REPLACEMENT_CHARACTER)) {
        warnings.push("the input has bytes that are not UTF-8, and each became U+FFFD".to_owned());
    }
    Ok(Injected { text: rewritten.text, sidecars: injections.len(), warnings })
}

/// A folder can hold both `staging/` and `prod/`, which nobody means to apply together.
fn repeated_in_other_files(objects: &[&Object]) -> Vec<String> {
    let mut seen = HashMap::new();
    let mut warnings = Vec::new();
    for &object in objects {
        let earlier = seen.insert((&object.group, &object.kind, &object.name), object);
        let Some(earlier) = earlier.filter(|earlier| earlier.file != object.file) else { continue };
        if let (Some(first), Some(second)) = (earlier.place(0), object.place(0)) {
            warnings.push(format!(
                "{object} is at {first} and again at {second}. Both are printed, and kubectl keeps \
                 the later one"
            ));
        }
    }
    warnings
}
