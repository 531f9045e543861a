//! Adds the sidecar to manifests. Pure: an input in, its new text and warnings out.
//!
//! Each workload first loses any sidecar that an earlier run gave it. So twice is the same as once,
//! and a second run can change the mode or the image.

mod error;
mod log_files;
mod proxy;
mod resources;
mod rights;
mod side_effects;
mod sidecar;
mod workload;

use serde_json::Value as Json;

pub use error::InjectError;
pub use log_files::LogGlob;

use crate::k8s::rewrite::rewrite;
use crate::k8s::{Input, Object};
use sidecar::Sidecar;
use workload::Workload;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// In the app's standard output, read through the API server
    #[default]
    LogApi,
    /// In a log file, on a volume shared with the app
    File,
    /// In the traffic, which it relays to the app
    Proxy,
}

#[derive(Debug)]
pub struct Options {
    pub mode: Mode,
    pub image: String,
    pub logs: Vec<LogGlob>,
    pub raises_events: bool,
    /// An init container that keeps running, rather than an ordinary container.
    pub is_native: bool,
}

#[derive(Debug)]
pub struct Injected {
    pub text: String,
    pub sidecars: usize,
    pub warnings: Vec<String>,
}

pub fn inject(input: &Input, options: &Options) -> Result<Injected, InjectError> {
    let (mut workloads, mut warnings, mut stripped) = (Vec::new(), Vec::new(), Vec::new());
    for object in &input.objects {
        let Some(workload) = Workload::read(object)? else { continue };
        stripped.extend(workload.earlier.is_some().then(|| (object, sidecar::unmarked(&workload))));
        match workload.obstacle(options) {
            _ if workload.is_opted_out => {}
            Some(why) => warnings.push(format!("{object} gets no sidecar: {why}")),
            None => workloads.push(workload),
        }
    }
    if workloads.is_empty() && warnings.is_empty() && stripped.is_empty() {
        warnings.push("the input holds no workload to add a sidecar to".to_owned());
    }

    let plans = match options.mode {
        Mode::LogApi => workloads.into_iter().map(|one| (one, Sidecar::on_log_api())).collect(),
        Mode::File => log_files::share(workloads, &options.logs, &mut warnings)?,
        Mode::Proxy => proxy::put_in_front(input, workloads, options, &mut warnings)?,
    };
    let planned = || plans.iter().map(|(workload, _)| workload);
    stripped.retain(|(object, _)| !planned().any(|one| std::ptr::eq(one.object, *object)));
    warnings.extend(stripped.iter().map(|(object, _)| format!("{object} loses its sidecar")));
    warnings.extend(planned().flat_map(|one| side_effects::warnings(input, one, options)));
    let rights = rights::grant(input, planned(), options, &mut warnings);
    let revoked = Vec::from_iter(stripped.iter().filter_map(|(one, _)| rights::revoke(input, one)));
    let sidecars = plans.len();
    let add = |(workload, sidecar): &(Workload<'_>, Sidecar)| sidecar.added_to(workload, options);
    let mut changed: Vec<(&Object, Json)> =
        plans.iter().map(|plan| (plan.0.object, add(plan))).chain(rights.changed).collect();
    changed.extend(stripped.into_iter().chain(revoked));
    changed.sort_by_key(|(object, _)| object.tree.span.start);

    let rewritten = rewrite(input, &changed, &rights.added);
    warnings.extend(rewritten.reformatted.iter().map(|object| {
        format!("{object} cannot be changed in place, so it is written anew, without comments or anchors")
    }));
    if input.text.contains(char::REPLACEMENT_CHARACTER) {
        warnings.push("the input has bytes that are not UTF-8, and each became U+FFFD".to_owned());
    }
    Ok(Injected { text: rewritten.text, sidecars, warnings })
}
