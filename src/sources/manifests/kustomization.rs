//! Finds what a kustomization patches. A patch is only a part of an object, and the object that it
//! is laid over is not what gets deployed. So neither is judged until kustomize has joined them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use super::folder::kustomizations_under;
use super::{Folder, read_file};
use crate::check::Unwritten;
use crate::clouds::CONTROLLERS;
use crate::k8s::Object;
use crate::k8s::pod_spec::template_path;
use crate::k8s::resource::NETWORK_POLICIES;
use crate::lb::network::MESH_RESOURCES;
use crate::yaml::Node;
use crate::yaml::parse::parse;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// A patch of a workload that names none of these, such as of its image, leaves its check as it is.
const KEYS_OF_CHECKS: [&str; 6] = ["ports", "Probe", "labels", "hostNetwork", "istio", "$patch"];

#[derive(Debug)]
pub struct Kustomization {
    /// As it was found, while the other paths have no dots.
    pub file: PathBuf,
    folder: PathBuf,
    /// The files and folders that it builds on.
    resources: Vec<PathBuf>,
    patch_files: HashSet<PathBuf>,
    patches: Vec<Patch>,
    /// It has a `namePrefix` or a `nameSuffix`.
    renames: bool,
}

#[derive(Debug)]
struct Patch {
    /// The kind and the name are each empty if the patch applies to any.
    kind: String,
    name: String,
    text: String,
}

pub fn is_one(path: &Path) -> bool {
    path.file_name().is_some_and(|name| FILE_NAMES.iter().any(|known| name == *known))
}

impl Kustomization {
    pub fn new(path: &Path, tree: &Node) -> Self {
        let folder = without_dots(path.parent().unwrap_or(path));
        let listed = |keys: [&'static str; 3]| keys.into_iter().flat_map(|key| tree[key].items());
        let resources = listed(["resources", "bases", "components"]).filter_map(Node::as_str);
        let resources = resources.map(|resource| without_dots(&folder.join(resource))).collect();

        let mut this = Self {
            file: path.to_owned(),
            folder,
            resources,
            patch_files: HashSet::new(),
            patches: Vec::new(),
            renames: ["namePrefix", "nameSuffix"].iter().any(|key| !tree[*key].text().is_empty()),
        };
        for entry in listed(["patches", "patchesStrategicMerge", "patchesJson6902"]) {
            this.add_patch(entry);
        }
        this
    }

    pub fn has_patch_file(&self, path: &Path) -> bool {
        self.patch_files.contains(&without_dots(path))
    }

    /// An entry is a file's name or a patch's text, either alone or in a mapping with a target.
    fn add_patch(&mut self, entry: &Node) {
        let written = entry.as_str().or(entry["path"].as_str()).or(entry["patch"].as_str());
        let Some(written) = written else { return };
        let file = self.folder.join(written);
        let text = if file.is_file() {
            self.patch_files.insert(without_dots(&file));
            read_file(&file, None).text
        } else {
            written.to_owned()
        };

        let target = &entry["target"];
        if target.is_map() {
            return self.patches.push(Patch {
                kind: target["kind"].text(),
                name: target["name"].text(),
                text,
            });
        }
        for document in parse(&text).into_iter().flatten().filter(|node| !node["kind"].is_null()) {
            let kind = document["kind"].text();
            let name = document["metadata"]["name"].text();
            self.patches.push(Patch { kind, name, text: document.text() });
        }
    }

    /// Its own folder, and all that it builds on, directly or through other kustomizations.
    fn reach<'a>(&'a self, all: &'a [Self]) -> Vec<&'a Path> {
        let mut reached = vec![self.folder.as_path()];
        let mut next = 0;
        while let Some(&path) = reached.get(next) {
            let there = all.iter().filter(|other| other.folder == path);
            for resource in there.flat_map(|other| &other.resources) {
                if !reached.contains(&resource.as_path()) {
                    reached.push(resource);
                }
            }
            next += 1;
        }
        reached
    }
}

impl Patch {
    fn may_change_check_of(&self, object: &Object) -> bool {
        // A target's name is a regular expression, and one that is not plain may match any name.
        let is_for_any_name = self.name.is_empty() || self.name.contains(['*', '+', '|', '[']);
        let is_target = (self.kind.is_empty() || self.kind == object.kind)
            && (is_for_any_name || self.name == object.name.name);
        let is_workload = template_path(object).is_some();
        is_target && (!is_workload || KEYS_OF_CHECKS.iter().any(|key| self.text.contains(key)))
    }
}

pub fn leave_out_patched(kustomizations: &[Kustomization], folder: &mut Folder) {
    let mut patched = HashSet::new();
    for kustomization in kustomizations.iter().filter(|one| !one.patches.is_empty()) {
        let reach = kustomization.reach(kustomizations);
        let mut does_patch = false;
        for (place, (path, input)) in folder.files.iter().enumerate() {
            let path = without_dots(path);
            if !reach.iter().any(|reached| path.starts_with(reached)) {
                continue;
            }
            for object in &input.objects {
                if kustomization.patches.iter().any(|patch| patch.may_change_check_of(object)) {
                    patched.insert((place, object.tree.offset));
                    does_patch = true;
                }
            }
        }
        if does_patch {
            folder.skipped.kustomizations.push(kustomization.folder.clone());
        }
    }
    for (place, (_, input)) in folder.files.iter_mut().enumerate() {
        input.objects.retain(|object| !patched.contains(&(place, object.tree.offset)));
    }
}

/// Overlays of one base are deployed apart, so the policy that one of them adds does not hold for
/// the others. Where there is such a policy, each overlay gets the base's files as its own.
pub fn share_out_bases(kustomizations: &[Kustomization], files: &mut Vec<(PathBuf, Vec<Object>)>) {
    let built_on: HashSet<_> = kustomizations.iter().flat_map(|one| &one.resources).collect();
    let mut overlays_of: BTreeMap<&Path, Vec<&Kustomization>> = BTreeMap::new();
    for overlay in kustomizations.iter().filter(|one| !built_on.contains(&one.folder)) {
        for base in overlay.reach(kustomizations) {
            if !base.starts_with(&overlay.folder) {
                overlays_of.entry(base).or_default().push(overlay);
            }
        }
    }

    let with_settings = files.iter().filter(|(_, objects)| objects.iter().any(is_setting));
    let with_settings = Vec::from_iter(with_settings.map(|(path, _)| without_dots(path)));
    let adds_setting =
        |overlay: &&Kustomization| with_settings.iter().any(|it| it.starts_with(&overlay.folder));
    overlays_of.retain(|_, overlays| overlays.len() > 1 && overlays.iter().any(adds_setting));

    for (path, objects) in std::mem::take(files) {
        match without_dots(&path).ancestors().find_map(|it| overlays_of.get(it)) {
            Some(overlays) => {
                files.extend(overlays.iter().map(|it| (it.file.clone(), objects.clone())));
            }
            None => files.push((path, objects)),
        }
    }
}

/// Whether it sets the check of an app that lies elsewhere, or who may reach that app.
fn is_setting(object: &Object) -> bool {
    let of_controllers = CONTROLLERS.iter().flat_map(|controller| controller.info().resources);
    let mut resources = of_controllers.chain(&MESH_RESOURCES);
    object.kind == NETWORK_POLICIES.kind || resources.any(|it| it.kind == object.kind)
}

/// The kustomizations that may build on some files and folders. Its paths are absolute.
pub struct Overlays {
    inputs: Vec<PathBuf>,
    all: Vec<Kustomization>,
}

impl Overlays {
    pub fn around(inputs: &[PathBuf]) -> Self {
        let inputs = Vec::from_iter(inputs.iter().filter_map(|input| input.canonicalize().ok()));
        let roots = BTreeSet::from_iter(inputs.iter().map(|input| search_root(input)));
        let read = |file: PathBuf| {
            let tree = parse(&read_file(&file, None).text).into_iter().next()?.ok()?;
            Some(Kustomization::new(&file, &tree))
        };
        let all = roots.into_iter().flat_map(kustomizations_under).filter_map(read).collect();
        Self { inputs, all }
    }

    /// One that renames the objects of this file, or whose own objects were not seen.
    pub fn obstacle(&self, file: &str) -> Option<Unwritten> {
        let file = Path::new(file).canonicalize().ok()?;
        let builds_on_it = |one: &&Kustomization| {
            one.reach(&self.all).iter().any(|reached| file.starts_with(reached))
        };
        self.all.iter().filter(builds_on_it).find_map(|one| {
            let folder = one.folder.display().to_string();
            let was_read = self
                .inputs
                .iter()
                .any(|input| one.folder.starts_with(input) || input.starts_with(&one.folder));
            if one.renames {
                Some(Unwritten::Renamed(folder))
            } else {
                (!was_read).then_some(Unwritten::Unread(folder))
            }
        })
    }
}

/// The whole repository. Outside of one, only a base is expected to have overlays, and beside it.
fn search_root(input: &Path) -> &Path {
    let folder = if input.is_dir() { input } else { input.parent().unwrap_or(input) };
    let is_base = FILE_NAMES.iter().any(|name| folder.join(name).exists());
    let repository = folder.ancestors().find(|it| it.join(".git").exists());
    repository.or(if is_base { folder.parent() } else { None }).unwrap_or(folder)
}

/// The same path without `.` and `..`, so that two ways to one file compare equal.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}
