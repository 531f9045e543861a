//! How GKE turns the paths of an Ingress into those of Google's URL map.

use foldhash::{HashMap, HashSet};

use super::class::Class;
use crate::k8s::{Frontend, Name, PathPlace};
use crate::lb::{Backend, Use};
use crate::yaml::Node;

/// One entry of a rule's `paths`.
#[derive(Clone, Copy)]
pub struct Path<'a> {
    pub place: PathPlace,
    /// Empty for any host.
    pub host: &'a str,
    pub node: &'a Node,
}

/// A path that gets no request, since a later one of its host matches the same.
pub struct Shadowed<'a> {
    pub path: Path<'a>,
    pub by: Path<'a>,
}

/// Which of the Ingresses' references to backends end up in a URL map.
pub struct Routing<'a> {
    shadowed: HashMap<&'a Name, HashSet<PathPlace>>,
}

impl<'a> Routing<'a> {
    pub fn new(backends: &[&'a Backend<'a>]) -> Self {
        let mut by_ingress = HashMap::default();
        for ingress in backends.iter().flat_map(|backend| backend.frontends()) {
            let places = || shadowed(ingress).iter().map(|one| one.path.place).collect();
            by_ingress.entry(&ingress.object.name).or_insert_with(places);
        }
        Self { shadowed: by_ingress }
    }

    /// GKE keeps only the last rule for a host, and the last of the paths that match the same.
    pub fn serves(&self, Use { frontend, reference }: &Use<'_>) -> bool {
        let shadowed = self.shadowed.get(&frontend.object.name);
        let is_shadowed =
            reference.path_place.zip(shadowed).is_some_and(|(path, all)| all.contains(&path));
        let is_ignored = matches!(Class::of(frontend), Some(Class::Ignored(_)));
        !(reference.has_later_rule || is_shadowed || is_ignored)
    }
}

pub fn all_in(ingress: &Frontend) -> impl Iterator<Item = Path<'_>> {
    let rules = ingress.object.tree["spec"]["rules"].items().iter().enumerate();
    rules.flat_map(|(rule, node)| {
        let host = node["host"].as_str().unwrap_or_default();
        let paths = node["http"]["paths"].items().iter().enumerate();
        paths.map(move |(path, node)| Path { place: PathPlace { rule, path }, host, node })
    })
}

/// The last in the Ingress comes first.
pub fn shadowed(ingress: &Frontend) -> Vec<Shadowed<'_>> {
    let mut winners = HashMap::default();
    let mut found = Vec::new();
    for path in Vec::from_iter(all_in(ingress)).into_iter().rev() {
        let winner_of = |pattern| *winners.entry((path.host, pattern)).or_insert(path);
        let own: Vec<_> = path.patterns().into_iter().map(winner_of).collect();
        if own.iter().all(|winner| winner.place != path.place) {
            found.extend(own.last().map(|&by| Shadowed { path, by }));
        }
    }
    found
}

impl<'a> Path<'a> {
    pub fn text(&self) -> &'a str {
        self.node["path"].as_str().unwrap_or_default()
    }

    pub fn path_type(&self) -> &'a str {
        self.node["pathType"].as_str().unwrap_or("ImplementationSpecific")
    }

    /// Any other type goes into the URL map as it is, which allows `*` only in a last `/*`.
    pub fn allows_last_wildcard(&self) -> bool {
        !matches!(self.path_type(), "Prefix" | "Exact")
    }

    pub fn has_refused_wildcard(&self) -> bool {
        match self.text().strip_suffix("/*") {
            Some(stem) if self.allows_last_wildcard() => stem.contains('*'),
            _ => self.text().contains('*'),
        }
    }

    /// The prefix that a refused path was meant to be, as `/api` for `/api(/|$)(.*)`. There is none
    /// for `/*.*` or `/a/*/b`, where a prefix would take other backends' requests.
    pub fn meant_prefix(&self) -> Option<&'a str> {
        let (start, rest) = self.text().split_once(['*', '('])?;
        let (_, after_wildcard) = self.text().split_once('*')?;
        let is_prefix = after_wildcard.chars().all(|it| "*)?$".contains(it))
            && !start.contains(['[', '\\', '+', '?', '|'])
            && rest.chars().all(|it| "*.()/|$?".contains(it));
        let stem = start.trim_end_matches(['/', '.']);
        (is_prefix && self.has_refused_wildcard()).then_some(if stem.is_empty() {
            "/"
        } else {
            stem
        })
    }

    fn patterns(&self) -> Vec<String> {
        let prefix = match (self.meant_prefix(), self.path_type(), self.text()) {
            (Some(prefix), ..) => prefix,
            (_, _, "") => "/",
            (_, "Prefix", prefix) => prefix,
            (_, _, other) => return vec![other.to_owned()],
        };
        match prefix.strip_suffix('/').unwrap_or(prefix) {
            "" => vec!["/*".to_owned()],
            stem => vec![stem.to_owned(), format!("{stem}/*")],
        }
    }
}
