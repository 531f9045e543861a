//! The kubelet's log folder: `NAMESPACE_POD_UID/CONTAINER/RESTARTS.log`.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use crate::k8s::conventions::{log_folder, run_of_log};
use crate::model::observation::PodName;

/// The pod and the uid that a folder is named for.
pub fn pod_of(folder: &str) -> Option<(PodName, &str)> {
    log_folder(folder).map(|[namespace, pod, uid]| (PodName::new(namespace, pod), uid))
}

pub fn subfolders(folder: &Path) -> io::Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            names.extend(entry.file_name().into_string());
        }
    }
    Ok(names)
}

/// The runs of a container that have a log. A rotated file counts, as it is all there is for a
/// moment in every rotation.
pub fn runs(container: &Path) -> io::Result<BTreeSet<u32>> {
    let names =
        container.read_dir()?.map(|entry| Ok(entry?.file_name().to_str().and_then(run_of_log)));
    names.filter_map(Result::transpose).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_kubelets_names_are_pods() {
        assert_eq!(pod_of("shop_web-0_12ab"), Some((PodName::new("shop", "web-0"), "12ab")));
        for other in ["lost+found", "shop_web", "shop__12ab", "a_b_c_d"] {
            assert_eq!(pod_of(other), None, "{other}");
        }
    }
}
