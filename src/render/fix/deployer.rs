//! Says where a change belongs, when a tool deploys the objects.

use std::collections::BTreeMap;

use crate::check::Plan;
use crate::k8s::Object;
use crate::k8s::helm::{HELM_RELEASE, MANAGED_BY};
use crate::model::phrases::listed;

const MAX_NAMED: usize = 3;

/// Each holds the name of the application, release or source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Deployer {
    ArgoCd(String),
    FluxKustomization(String),
    FluxHelmRelease(String),
    ConfigSync(String),
    Helm(String),
    Kustomize,
}

impl Deployer {
    /// The outermost tool counts: Flux runs Helm, and both leave their marks.
    fn of(object: &Object) -> Option<Self> {
        let label = |key| object.tree["metadata"]["labels"][key].as_str().map(str::to_owned);
        let annotation = |key| object.annotations()[key].as_str().map(str::to_owned);

        // A tracking id is "application:group/kind:namespace/name".
        let tracked = annotation("argocd.argoproj.io/tracking-id");
        let application = tracked.and_then(|id| Some(id.split_once(':')?.0.to_owned()));
        let is_kustomized = label(MANAGED_BY).is_some_and(|tool| tool.starts_with("kustomize"))
            || annotation("config.kubernetes.io/origin").is_some();

        let marks = [
            application.or(label("argocd.argoproj.io/instance")).map(Self::ArgoCd),
            label("helm.toolkit.fluxcd.io/name").map(Self::FluxHelmRelease),
            label("kustomize.toolkit.fluxcd.io/name").map(Self::FluxKustomization),
            annotation("configmanagement.gke.io/source-path").map(Self::ConfigSync),
            annotation(HELM_RELEASE).map(Self::Helm),
            is_kustomized.then_some(Self::Kustomize),
        ];
        marks.into_iter().flatten().next()
    }
}

/// One sentence for each tool that owns a live object of the plan.
pub fn sentences(plan: &Plan) -> Vec<String> {
    let mut owned: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for draft in plan.drafts.iter().filter(|draft| draft.object.is_live()) {
        if let Some(deployer) = Deployer::of(&draft.object) {
            owned.entry(deployer).or_default().push(&draft.object);
        }
    }
    let describe =
        |(deployer, objects): (_, Vec<_>)| sentence(&deployer, &listed(objects.iter(), MAX_NAMED));
    owned.into_iter().map(describe).collect()
}

fn sentence(deployer: &Deployer, objects: &str) -> String {
    match deployer {
        Deployer::ArgoCd(name) => {
            format!(
                "Argo CD application {name} owns {objects}, and its next sync can undo a \
                change by hand. Commit this to its source."
            )
        }
        Deployer::FluxKustomization(name) => {
            format!(
                "Flux Kustomization {name} owns {objects}, and will undo a change by hand. \
                Commit this to its source."
            )
        }
        Deployer::FluxHelmRelease(name) => {
            format!(
                "Flux HelmRelease {name} owns {objects}, and can undo a change by hand. \
                Commit this to its chart or values."
            )
        }
        Deployer::ConfigSync(path) => {
            format!(
                "Config Sync owns {objects}, and will undo a change by hand. Commit this to \
                {path} in its source."
            )
        }
        Deployer::Helm(name) => {
            format!("Helm release {name} owns {objects}, so add this to its chart too.")
        }
        Deployer::Kustomize => {
            format!(
                "Kustomize builds {objects}, so add this to its files too, or the next deploy \
                can undo it."
            )
        }
    }
}
