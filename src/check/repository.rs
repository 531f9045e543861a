//! Tells which manifests of a repository are deployed together.
//!
//! `staging/` and `prod/` hold objects of the same names, and unrelated samples share labels by
//! chance. Judged as one, they would hide faults and invent others. So a folder is split where its
//! parts define one object differently, or where two of them are each a whole app. Every part with
//! an Ingress or route then borrows what it lacks from the nearest other part.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::clouds;
use crate::k8s::pod_spec::template_path;
use crate::k8s::resource::FRONTENDS;
use crate::k8s::{Name, Object, Service, Store};

/// Objects that are applied to one cluster, in this order.
#[derive(Debug)]
pub struct ManifestSet {
    pub folder: PathBuf,
    pub objects: Vec<Object>,
}

/// What was passed over in the folders that were read.
#[derive(Debug, Clone, Default)]
pub struct Skipped {
    pub charts: Vec<PathBuf>,
    /// Files that are no valid manifests until something has filled them in.
    pub templates: Vec<PathBuf>,
    /// The folders of the kustomizations whose patches, and the objects under those, were left out.
    pub kustomizations: Vec<PathBuf>,
    /// YAML and JSON files that are not manifests.
    pub other_files: Vec<PathBuf>,
}

/// The objects of one folder that is not split further.
struct Part {
    set: ManifestSet,
    store: Store,
    has_frontend: bool,
    has_workload: bool,
}

/// The parts, by what they can lend.
struct Lenders<'a> {
    all: &'a [Part],
    by_service: HashMap<&'a Name, Vec<&'a Part>>,
    /// Policies and settings with no app, by the folder above them. They are taken to hold for
    /// every part under that folder.
    shared: HashMap<&'a Path, Vec<&'a Part>>,
    of_cluster: Vec<&'a Object>,
}

type File = (PathBuf, Vec<Object>);

impl Skipped {
    pub fn needs_rendering(&self) -> bool {
        !(self.charts.is_empty() && self.templates.is_empty() && self.kustomizations.is_empty())
    }

    pub fn extend(&mut self, other: Self) {
        self.charts.extend(other.charts);
        self.templates.extend(other.templates);
        self.kustomizations.extend(other.kustomizations);
        self.other_files.extend(other.other_files);
    }
}

/// `files` are all under `root`. Parts with nothing behind a load balancer count only
/// where another borrows from them.
pub fn separate(root: &Path, files: Vec<File>) -> Vec<ManifestSet> {
    let sets = split(root, files);
    if sets.len() == 1 {
        return sets;
    }
    let parts: Vec<_> = sets.into_iter().map(Part::new).collect();
    let lenders = Lenders::new(&parts);
    parts.iter().filter(|part| part.has_frontend).map(|part| part.with_borrowed(&lenders)).collect()
}

fn split(folder: &Path, files: Vec<File>) -> Vec<ManifestSet> {
    let mut own = ManifestSet { folder: folder.to_owned(), objects: Vec::new() };
    let mut subfolders: BTreeMap<PathBuf, Vec<File>> = BTreeMap::new();
    for (path, objects) in files {
        let below =
            path.parent().and_then(|parent| parent.strip_prefix(folder).ok()?.iter().next());
        match below {
            Some(name) => subfolders.entry(folder.join(name)).or_default().push((path, objects)),
            None => own.objects.extend(objects),
        }
    }

    let subfolder_count = subfolders.len();
    let mut sets = vec![own];
    sets.extend(subfolders.into_iter().flat_map(|(subfolder, files)| split(&subfolder, files)));
    let is_any_subfolder_split = sets.len() > subfolder_count + 1;
    let whole_apps = sets.iter().filter(|set| set.is_whole_app()).count();
    if is_any_subfolder_split || whole_apps > 1 || define_one_object_differently(&sets) {
        sets.retain(|set| !set.objects.is_empty());
        return sets;
    }
    let objects = sets.into_iter().flat_map(|set| set.objects).collect();
    vec![ManifestSet { folder: folder.to_owned(), objects }]
}

fn define_one_object_differently(sets: &[ManifestSet]) -> bool {
    let mut first = HashMap::default();
    sets.iter().enumerate().any(|(place, set)| {
        set.objects.iter().any(|object| {
            let (other_place, other) = *first.entry(key_of(object)).or_insert((place, object));
            other_place != place && other.tree.to_json() != object.tree.to_json()
        })
    })
}

impl ManifestSet {
    fn is_whole_app(&self) -> bool {
        let has = |is_wanted: fn(&Object) -> bool| self.objects.iter().any(is_wanted);
        has(is_frontend) && has(is_workload) && has(|object| object.kind == "Service")
    }
}

impl<'a> Lenders<'a> {
    fn new(all: &'a [Part]) -> Self {
        let mut by_service: HashMap<_, Vec<_>> = HashMap::default();
        let mut shared: HashMap<_, Vec<_>> = HashMap::default();
        for part in all {
            for name in part.store.services().keys() {
                by_service.entry(name).or_default().push(part);
            }
            if !part.has_frontend && !part.has_workload {
                let above = part.set.folder.parent().unwrap_or(&part.set.folder);
                shared.entry(above).or_default().push(part);
            }
        }
        let objects = all.iter().flat_map(|part| &part.set.objects);
        let of_cluster = objects.filter(|object| object.kind.starts_with("IngressClass")).collect();
        Self { all, by_service, shared, of_cluster }
    }

    /// In order of folder.
    fn shared_with(&self, part: &Part) -> Vec<&'a Part> {
        let above = part.set.folder.ancestors().filter_map(|folder| self.shared.get(folder));
        let mut shared = Vec::from_iter(above.flatten().copied());
        shared.sort_by_key(|part| &part.set.folder);
        shared
    }
}

impl Part {
    fn new(set: ManifestSet) -> Self {
        let mut store = Store::default();
        for object in &set.objects {
            // An object that cannot be read is reported when the set that needs it is loaded.
            let _ = store.add(object.clone());
        }
        // An Ingress that cannot be read counts too, so that its error is told.
        let has_frontend = clouds::has_frontends(&store) || set.objects.iter().any(is_frontend);
        let has_workload = set.objects.iter().any(is_workload);
        Self { set, store, has_frontend, has_workload }
    }

    /// Its own objects, after those of other parts that it needs or that hold for everything near.
    fn with_borrowed(&self, others: &Lenders<'_>) -> ManifestSet {
        let mut lenders: Vec<&Self> = Vec::new();
        let references = self.store.frontends().flat_map(|frontend| &frontend.backends);
        for name in references.map(|reference| &reference.service) {
            let homes = others.by_service.get(name).into_iter().flatten().copied();
            let has_service = |part: &Self| part.store.services().contains_key(name);
            let Some(home) = self.nearest(homes, has_service) else { continue };
            lenders.push(home);
            let Some(service) = home.store.services().get(name) else { continue };
            if !home.has_pods_of(service) {
                lenders.extend(self.nearest(others.all.iter(), |part| part.has_pods_of(service)));
            }
        }
        lenders.extend(others.shared_with(self));

        let mut taken: HashSet<_> = self.set.objects.iter().map(key_of).collect();
        let of_cluster = others.of_cluster.iter().copied();
        let lent = lenders.iter().flat_map(|lender| &lender.set.objects).chain(of_cluster);
        // A lender's own Ingresses are judged with its own set.
        let lent =
            lent.filter(|object| !is_ingress_or_route(object) && taken.insert(key_of(object)));
        ManifestSet {
            folder: self.set.folder.clone(),
            objects: lent.chain(&self.set.objects).cloned().collect(),
        }
    }

    /// This part if it fits, or else the one other that is nearer than all the rest.
    fn nearest<'a>(
        &'a self,
        parts: impl Iterator<Item = &'a Self>,
        fits: impl Fn(&Self) -> bool,
    ) -> Option<&'a Self> {
        if fits(self) {
            return Some(self);
        }
        // Another app's Service is this Ingress's only if this folder holds no app of its own.
        let holds_app = self.has_workload || !self.store.services().is_empty();
        let fitting = parts.filter(|part| !(holds_app && part.has_frontend) && fits(part));
        let nearness = |part: &Self| {
            let pairs = self.set.folder.iter().zip(&part.set.folder);
            pairs.take_while(|(one, other)| one == other).count()
        };
        let mut ranked: Vec<_> = fitting.map(|part| (nearness(part), part)).collect();
        ranked.sort_by_key(|(nearness, _)| *nearness);
        match ranked[..] {
            [.., (second, _), (first, _)] if second == first => None,
            [.., (_, part)] => Some(part),
            [] => None,
        }
    }

    fn has_pods_of(&self, service: &Service) -> bool {
        let mut pods = self.store.pods_in(&service.object.name.namespace);
        service.selector.is_empty() || pods.any(|pod| pod.has_labels(&service.selector))
    }
}

fn key_of(object: &Object) -> (&str, &str, &Name) {
    (&object.group, &object.kind, &object.name)
}

fn is_ingress_or_route(object: &Object) -> bool {
    FRONTENDS.iter().any(|resource| resource.kind == object.kind)
}

fn is_frontend(object: &Object) -> bool {
    is_ingress_or_route(object) || object.tree["spec"]["type"].as_str() == Some("LoadBalancer")
}

fn is_workload(object: &Object) -> bool {
    template_path(object).is_some()
}
