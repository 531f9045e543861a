//! Words that depend on more than the cause's own facts.

use super::{gke_service, words};
use crate::k8s::{Labels, Name, load};
use crate::lb::cause::Shared;
use crate::lb::{Cause, Problem, gke};
use crate::model::findings::Step;
use crate::model::intent::{CheckChange, Timing};

#[test]
fn what_a_cluster_did_not_show_is_not_blamed_on_the_input() {
    let manifest = b"{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}}";
    let in_file = load("web.yaml", manifest, None).objects.remove(0);
    let in_cluster = in_file.clone().with_origin(None, None);
    let name = Name::new("shop", "web");
    let causes: [Cause; 3] = [
        Shared::NoPods { selector: Labels::new(), is_sure: false }.into(),
        Shared::MissingService { service: name.clone(), is_sure: false, found_in: None }.into(),
        gke::Cause::MissingBackendConfig { name, is_sure: false, unused: None }.into(),
    ];
    for cause in causes {
        let text = |object| {
            let words = words(&Problem::new(cause.clone(), object, 0), &gke::ingress::INFO);
            format!("{}. {}", words.message, words.correction.unwrap())
        };
        assert!(text(&in_file).contains("in the input"), "{}", text(&in_file));
        let of_cluster = text(&in_cluster);
        assert!(of_cluster.contains("the right to list"), "{of_cluster}");
        assert!(!of_cluster.contains("input"), "{of_cluster}");
    }
}

#[test]
fn the_command_for_a_standalone_neg_makes_the_whole_change() {
    let change = CheckChange {
        host: Some("shop.example.com".to_owned()),
        timing: Some(Timing { interval_seconds: 10, timeout_seconds: 7 }),
        ..CheckChange::default()
    };
    let advice = gke::service::Advice::UpdateCheck { live: None, change };
    let want = "gcloud compute health-checks update http CHECK --host=shop.example.com \
                --check-interval=10s --timeout=7s";
    assert_eq!(gke_service::advice(&advice).last(), Some(&Step::Run(want.to_owned())));
}
