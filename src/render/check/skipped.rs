//! What was passed over in a repository, in a few lines however much it was.

use std::path::PathBuf;

use crate::check::Skipped;
use crate::model::phrases::count_of;
use crate::model::text::shell_word;

pub fn notes(skipped: &Skipped) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(first) = skipped.charts.first() {
        notes.push(format!(
            "Skipped {}. Render each: `helm template {} | probelens check -f -`",
            count_of(skipped.charts.len() as u64, "Helm chart"),
            shell_word(&first.to_string_lossy())
        ));
    }
    if let Some(first) = skipped.kustomizations.first() {
        notes.push(format!(
            "Skipped the patches of {}, and the objects that they change. Render each: `kubectl \
             kustomize {} | probelens check -f -`",
            count_of(skipped.kustomizations.len() as u64, "kustomization"),
            shell_word(&first.to_string_lossy())
        ));
    }
    let kinds = [
        ("unrendered template", &skipped.templates),
        ("other YAML or JSON file", &skipped.other_files),
    ];
    let files: Vec<_> =
        kinds.into_iter().filter_map(|(noun, paths)| with_example(noun, paths)).collect();
    if !files.is_empty() {
        notes.push(format!("Skipped {}.", files.join(", and ")));
    }
    notes
}

fn with_example(noun: &str, paths: &[PathBuf]) -> Option<String> {
    let first = paths.first()?.display();
    let more = if paths.len() > 1 { ", ..." } else { "" };
    Some(format!("{} ({first}{more})", count_of(paths.len() as u64, noun)))
}
