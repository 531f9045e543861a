//! `check -f -` as a function, for the tests and the fuzzer that judge thousands of inputs.
//!
//! It is no interface for other programs, and can change in any version.

use crate::check::{AllEvidence, Options, evaluate};
use crate::clouds;
use crate::k8s::{Store, load};
use crate::render::check::View;
use crate::render::fix::{self, Kubectl};

#[derive(Debug)]
pub struct Checked {
    /// What `--format json` prints. Its `errors` say what could not be read.
    pub report: serde_json::Value,
    /// What `--print-fix` prints.
    pub fix: String,
}

pub fn check(manifests: &str) -> serde_json::Result<Checked> {
    with_view(manifests.as_bytes(), |view| {
        let report = serde_json::to_value(view.json())?;
        Ok(Checked { report, fix: fix::manifests(view.report, view.kubectl).yaml })
    })
}

/// Judges the manifests with the default options, and lends the result to `show`.
pub(crate) fn with_view<T>(manifests: &[u8], show: impl FnOnce(&View<'_>) -> T) -> T {
    let input = load("<stdin>", manifests, None);
    let mut errors = input.errors;
    let mut store = Store::default();
    for object in input.objects {
        errors.extend(clouds::add_to(&mut store, object).err());
    }
    let report = evaluate(&store, &AllEvidence::new(), &Options::default());
    show(&View {
        report: &report,
        kubectl: &Kubectl { is_for_files: true, ..Kubectl::default() },
        source: "the input",
        notes: Vec::new(),
        errors: &Vec::from_iter(errors.iter().map(ToString::to_string)),
        context: None,
        time: None,
    })
}
