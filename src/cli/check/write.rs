//! `--diff` and `--fix`: the fixes as changes to the files that they are about.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use similar::TextDiff;
use tempfile::NamedTempFile;

use super::Args;
use crate::check::{FileDraft, Report, file_edits};
use crate::cli::output;
use crate::k8s::rewrite::{Edits, insert_after, rewrite};
use crate::k8s::{Input, load};
use crate::render::fix::{self, Kubectl};
use crate::sources::manifests::Overlays;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The least that `git apply` takes. More would show lines that may be secret.
const CONTEXT_LINES: usize = 1;

pub struct FixedFile {
    /// Absolute, and with its links followed, so that a link stays a link.
    path: PathBuf,
    name: String,
    before: String,
    after: String,
}

/// What each file becomes. Every fault that stays is named in a warning.
pub fn fixed_files(report: &Report, args: &Args) -> anyhow::Result<Vec<FixedFile>> {
    let overlays = Overlays::around(&args.files);
    let edits = file_edits(report, |file| overlays.obstacle(file));
    for (fault, why) in &edits.left {
        let mut warning =
            format!("{} on {} is left as it is: {why}.", fault.rule.code, fault.at.object);
        // After `--fix`, the report gives the fix.
        if args.report.diff {
            let kubectl = Kubectl { is_for_files: true, ..Kubectl::default() };
            warning += &format!("\n{}", fix::text([&fault.fix], &kubectl));
        }
        output::print_warning(&warning);
    }
    for warning in fix::warnings(&edits.fixed, "--diff or --fix") {
        output::print_warning(&warning);
    }

    let fixed = edits.files.iter().map(|(name, drafts)| {
        FixedFile::new(name, drafts, args.namespace.as_deref())
            .with_context(|| format!("cannot edit {name}, so no file was changed"))
    });
    fixed.collect()
}

/// Every new file is ready before the first one takes its place, and a reader never sees a part of
/// one.
pub fn write_all(files: &[FixedFile]) -> anyhow::Result<()> {
    let prepare = |file: &FixedFile| {
        file.prepare()
            .with_context(|| format!("cannot write {}, so no file was changed", file.name))
    };
    let prepared: Vec<_> = files.iter().map(prepare).collect::<Result<_, _>>()?;
    for (file, new) in files.iter().zip(prepared) {
        new.persist(&file.path).with_context(|| format!("cannot write {}", file.name))?;
        output::print_note(&format!("fixed {}", file.name));
    }
    Ok(())
}

impl FixedFile {
    fn new(name: &str, drafts: &[FileDraft], namespace: Option<&str>) -> anyhow::Result<Self> {
        let before = String::from_utf8(fs::read(name)?).ok().context("it is not in UTF-8")?;
        let read = |text: &str| load(name, text.as_bytes(), namespace);
        let input = read(&before);
        let mark = if before.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        ensure!(input.text == before[mark.len()..], "it has a byte order mark in its middle");

        let mut text = with_changes(&input, drafts)?;
        for new in drafts.iter().rev().filter(|one| one.draft.is_new) {
            text = with_new_object(&read(&text), new, read)?;
        }
        Ok(Self {
            path: fs::canonicalize(name)?,
            name: name.to_owned(),
            after: format!("{mark}{text}"),
            before,
        })
    }

    /// As `git apply` and `patch -p1` take it, in the current folder.
    pub fn diff(&self) -> anyhow::Result<String> {
        let Ok(path) = self.path.strip_prefix(fs::canonicalize(".")?) else {
            bail!("a patch cannot reach {}. Run this in a folder that holds it", self.name);
        };
        // A tab ends a name that has spaces.
        let end = if path.to_string_lossy().contains(' ') { "\t" } else { "" };
        let [old, new] = ["a", "b"].map(|side| format!("{side}/{}{end}", path.display()));
        let diff = TextDiff::from_lines(&self.before, &self.after);
        Ok(diff.unified_diff().context_radius(CONTEXT_LINES).header(&old, &new).to_string())
    }

    fn prepare(&self) -> anyhow::Result<NamedTempFile> {
        let old = self.path.metadata()?;
        ensure!(!old.permissions().readonly(), "it is read-only");

        let mut new = NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
        new.write_all(self.after.as_bytes())?;
        // Only root can give a file away, and anyone else's editor would take it over too.
        fchown(&new, Some(old.uid()), Some(old.gid())).ok();
        new.as_file().set_permissions(old.permissions())?;
        new.as_file().sync_all()?;
        Ok(new)
    }
}

fn with_changes(input: &Input, drafts: &[FileDraft]) -> anyhow::Result<String> {
    let mut edits = Edits::default();
    for FileDraft { draft, .. } in drafts.iter().filter(|one| !one.draft.is_new) {
        let position = input.objects.iter().rposition(|object| object.tree == draft.object.tree);
        edits
            .changed
            .insert(position.context("it has changed since it was read")?, draft.changes.clone());
    }
    let rewritten = rewrite(std::slice::from_ref(input), &edits);
    if let Some(object) = rewritten.reformatted.first() {
        bail!("the change to {object} would reach a value that a YAML alias shares");
    }
    Ok(rewritten.text)
}

fn with_new_object(
    input: &Input,
    new: &FileDraft,
    read: impl Fn(&str) -> Input,
) -> anyhow::Result<String> {
    let holder = input.objects.iter().rfind(|object| object.key() == new.holder.key());
    let holder = holder.context("it has changed since it was read")?;
    let mut tree = new.draft.after.clone();
    // The namespace of `-n` belongs to this run, and not to the files.
    if holder.tree["metadata"]["namespace"].is_null() {
        tree.remove(&["metadata", "namespace"]);
    }

    let text = insert_after(&input.text, holder, &tree);
    let after = read(&text);
    let others = after.objects.iter().map(|object| &object.tree).filter(|other| **other != tree);
    ensure!(
        after.errors.is_empty() && others.eq(input.objects.iter().map(|object| &object.tree)),
        "a new object after {holder} would change how the rest is read"
    );
    Ok(text)
}
