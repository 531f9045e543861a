//! What any source of traffic should make of an app that is [behind a login].
//!
//! [behind a login]: crate::rig::app::App::behind_login

use crate::rig::scene::Pod;
use crate::support::metrics::{GOOGLE, KUBELET, REQUESTS};

/// Waits until the probelens in `observer` has seen both checkers at `app`, and that they disagree.
#[track_caller]
pub fn wait_for_divergence(observer: &Pod, app: &Pod) {
    let pod = ("target_pod", app.name.as_str());
    observer.wait_for_metrics("both checkers, and their divergence", |metrics| {
        metrics.sum(REQUESTS, &[pod, GOOGLE, ("path", "/"), ("code", "302")]) > 0.0
            && metrics.sum(REQUESTS, &[pod, KUBELET, ("path", "/ready"), ("code", "200")]) > 0.0
            && metrics.sum("probelens_target_verdict", &[pod, ("verdict", "diverge")]) == 1.0
    });
}
