//! Decides which fixes can be written into which files.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{BackendReport, Draft, Plan, Report};
use crate::findings::{missing_backend_config, missing_frontend_config, missing_service};
use crate::k8s::{Object, STANDARD_INPUT};
use crate::lb::fixes::Start;
use crate::lb::{BackendId, Finding, Rule};
use crate::model::text::printable;

static OF_MISSING_OBJECTS: [&Rule; 3] =
    [&missing_service::RULE, &missing_backend_config::RULE, &missing_frontend_config::RULE];

#[derive(Debug, Default)]
pub struct FileEdits<'a> {
    /// By the name of the file.
    pub files: BTreeMap<Arc<str>, Vec<FileDraft>>,
    pub left: Vec<(&'a Finding, Unwritten)>,
    /// The faults whose fixes are in `files`.
    pub fixed: Vec<&'a Finding>,
}

#[derive(Debug)]
pub struct FileDraft {
    pub draft: Draft,
    /// The object itself, or the Service that a new one follows. Whatever deploys the one then
    /// deploys the other.
    pub holder: Object,
}

/// Why a fault's fix is in no file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unwritten {
    #[error("no manifest fixes it")]
    NoEdit,
    #[error("its fix needs a value that only you know")]
    Placeholder,
    #[error("{0} is a Helm template, which is never edited")]
    Template(Arc<str>),
    #[error("its objects are in no file that can be written")]
    NoFile,
    #[error(
        "the kustomization in {0} renames objects, but not the references to them that this \
        fix needs. Name a new object without the prefix or suffix, and refer to it with them"
    )]
    Renamed(String),
    #[error(
        "the kustomization in {0} builds on these files, and may have a fix of its own. Give \
        -f a folder that holds it too"
    )]
    Unread(String),
    #[error("{0} has variables that are filled in later")]
    Variables(String),
    #[error("a new object cannot join the JSON in {0}")]
    Json(String),
    #[error("{0} is deployed in several ways, which need different fixes")]
    Conflict(Arc<str>),
}

/// A fault, with the object beside which its new objects go.
struct Placed<'a> {
    fault: &'a Finding,
    beside: &'a Object,
    /// Another folder deploys that same object, and lacks this fault.
    is_sound_elsewhere: bool,
}

/// `overlay_obstacle` names a kustomization that a new name in a file could break.
pub fn file_edits<'a>(
    report: &'a Report,
    overlay_obstacle: impl Fn(&str) -> Option<Unwritten>,
) -> FileEdits<'a> {
    let mut edits = FileEdits::default();
    for faults in by_folder(report).into_values() {
        let mut writable = Vec::new();
        for placed in faults {
            match obstacle(&placed, &overlay_obstacle) {
                Some(why) => edits.left.push((placed.fault, why)),
                None => writable.push(placed),
            }
        }
        edits.add(&writable);
    }
    edits
}

impl<'a> FileEdits<'a> {
    /// Adds the fixes of one set of manifests, unless they clash with those of another set.
    fn add(&mut self, faults: &[Placed<'a>]) {
        let plan = Plan::new(faults.iter().map(|placed| &placed.fault.fix));
        let file_of = |draft: Draft| {
            let edits_it = |placed: &&Placed| {
                placed.fault.fix.edits.iter().any(|edit| edit.object.key() == draft.object.key())
            };
            let holder =
                if draft.is_new { faults.iter().find(edits_it)?.beside } else { &draft.object };
            Some((holder.file.clone()?, FileDraft { holder: holder.clone(), draft }))
        };
        let drafts = Vec::from_iter(plan.drafts.into_iter().filter_map(file_of));

        let clash = drafts.iter().find(|(file, new)| {
            self.draft_like(file, &new.draft).is_some_and(|it| it.after != new.draft.after)
        });
        if let Some((file, _)) = clash {
            self.left.extend(
                faults.iter().map(|placed| (placed.fault, Unwritten::Conflict(file.clone()))),
            );
            return;
        }
        self.fixed.extend(faults.iter().map(|placed| placed.fault));
        for (file, new) in drafts {
            if self.draft_like(&file, &new.draft).is_none() {
                self.files.entry(file).or_default().push(new);
            }
        }
    }

    fn draft_like(&self, file: &str, draft: &Draft) -> Option<&Draft> {
        self.files
            .get(file)?
            .iter()
            .map(|one| &one.draft)
            .find(|other| other.object.key() == draft.object.key())
    }
}

fn by_folder(report: &Report) -> BTreeMap<Option<&str>, Vec<Placed<'_>>> {
    let mut folders: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for frontend in &report.frontends {
        let faults = frontend.findings.iter().filter(|finding| finding.is_fault());
        let placed = faults.map(|fault| Placed {
            fault,
            beside: &frontend.object,
            is_sound_elsewhere: false,
        });
        folders.entry(frontend.folder.as_deref()).or_default().extend(placed);
    }
    let mut deployments: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for backend in &report.backends {
        deployments.entry(source_of(backend)).or_default().push(backend);
    }
    for backend in &report.backends {
        let is_sound_elsewhere = |fault: &Finding| {
            let lacks_it = |other: &&BackendReport| other.faults().all(|it| it.rule != fault.rule);
            deployments[&source_of(backend)].iter().any(lacks_it)
        };
        let faults = backend.findings.iter().filter(|finding| finding.is_fault());
        let placed = faults.map(|fault| Placed {
            fault,
            beside: backend.service.as_ref().unwrap_or(&fault.at.object),
            is_sound_elsewhere: is_sound_elsewhere(fault),
        });
        folders.entry(backend.folder.as_deref()).or_default().extend(placed);
    }
    folders
}

/// It is the same for the folders that deploy one backend from one file.
fn source_of(backend: &BackendReport) -> (&BackendId, Option<&str>) {
    (&backend.id, backend.service.as_ref().and_then(|service| service.file.as_deref()))
}

/// Half of a fix can be worse than none, so one object that cannot be written stops it all.
fn obstacle(
    placed: &Placed<'_>,
    overlay_obstacle: impl Fn(&str) -> Option<Unwritten>,
) -> Option<Unwritten> {
    let fix = &placed.fault.fix;
    if fix.has_placeholder {
        return Some(Unwritten::Placeholder);
    }
    if fix.edits.is_empty() && !fix.is_covered_by_others {
        return Some(Unwritten::NoEdit);
    }
    let is_created = |object: &Object| {
        fix.edits
            .iter()
            .any(|edit| edit.start != Start::Existing && edit.object.key() == object.key())
    };
    // What the files call a mistake in a name can be right once the kustomization has renamed it.
    let needs_names = fix.edits.iter().any(|edit| edit.start != Start::Existing)
        || OF_MISSING_OBJECTS.contains(&placed.fault.rule);
    fix.edits.iter().find_map(|edit| {
        let holder = if is_created(&edit.object) { placed.beside } else { &edit.object };
        match (&holder.template, holder.file.as_deref()) {
            (Some(template), _) => Some(Unwritten::Template(template.clone())),
            (None, None | Some(STANDARD_INPUT)) => Some(Unwritten::NoFile),
            (None, Some(file)) if printable(file) != file => Some(Unwritten::NoFile),
            (None, Some(file))
                if is_created(&edit.object) && file.to_lowercase().ends_with(".json") =>
            {
                Some(Unwritten::Json(file.to_owned()))
            }
            _ if ["${", "{{"].iter().any(|mark| edit.object.tree.text().contains(mark)) => {
                Some(Unwritten::Variables(edit.object.to_string()))
            }
            (None, Some(file))
                if placed.is_sound_elsewhere && holder.file == placed.beside.file =>
            {
                Some(Unwritten::Conflict(file.into()))
            }
            (None, Some(file)) if needs_names => overlay_obstacle(file),
            (None, Some(_)) => None,
        }
    })
}
